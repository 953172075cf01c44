# Builds one of our CUDA programs for this node's GPUs.

build_cuda() { # name
    local targets target
    # A check is run without being asked for this test, and the GPUs may be another maker's.
    [[ -z ${HPCCONSOLE_CHECK-} ]] || type -P nvidia-smi >/dev/null ||
        skip "it needs NVIDIA's driver, and nvidia-smi is not on the job's PATH"
    type -P nvcc >/dev/null ||
        skip "it needs nvcc, which is not on the job's PATH; load the CUDA toolkit in setup"
    # Toolkits before 11.6 lack "native". There the driver compiles for its GPU at the start.
    targets=(native compute_70 compute_60)
    for target in "${targets[@]}"; do
        if nvcc -O2 "-arch=$target" -Xcompiler -pthread "$1.cu" -o "$1" 2>"nvcc-$target"; then return 0; fi
    done
    cat "nvcc-${targets[0]}" >&2
    return 1
}
