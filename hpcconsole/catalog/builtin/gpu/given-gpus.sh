# Which GPUs the job was given. A pass must be for all of a node's, unless the user says otherwise.
# shellcheck disable=SC2154 # the tests' parameter
source advertised.sh

export CUDA_DEVICE_ORDER=PCI_BUS_ID # so that gpu3 is the one that nvidia-smi calls 3

visible_gpus() {
    local listed=${CUDA_VISIBLE_DEVICES:-${ROCR_VISIBLE_DEVICES:-}}
    if [[ $listed && $listed != NoDevFiles && $listed != -1 ]]; then
        awk -F, '{ print NF }' <<<"$listed"
    elif type -P nvidia-smi >/dev/null; then
        { nvidia-smi -L || true; } | awk '/^GPU [0-9]+:/ { n++ } END { print n + 0 }'
    elif type -P rocm-smi >/dev/null; then
        { rocm-smi --showid || true; } | awk '/^GPU\[/ && !seen[$1]++ { n++ } END { print n + 0 }'
    else
        echo 0
    fi
}

count_given_gpus() { # Sets given_gpus: how many the program must test.
    local listed=${CUDA_VISIBLE_DEVICES:-${ROCR_VISIBLE_DEVICES:-}}
    [[ $all_gpus =~ ^(true|false)$ ]] || hc_error "all_gpus is '$all_gpus', and should be true or false"
    [[ $listed != *MIG-*,* ]] || skip "one program can use only one of the job's MIG instances"
    given_gpus=$(visible_gpus)
    if [[ $all_gpus == true ]]; then
        count_advertised "${HPCCONSOLE_NODES%%,*}"
        if [[ $listed ]] && ((given_gpus < advertised)); then
            skip "the job was given $given_gpus of $advertised GPUs; ask for all with" \
                "--set gpus=$advertised, or test just those with --set all_gpus=false"
        fi
        # With no list, a GPU that the vendor's tool has lost is still owed.
        given_gpus=$((advertised > given_gpus ? advertised : given_gpus))
    fi
    ((given_gpus > 0)) || skip "this node has no GPU"
}
