hc_describe_build() { # variable...: writes down what, on this node and in this shell, shapes a build
    builtin set +e +o pipefail
    hc_create "$HC_BASE.kind"
    builtin local IFS=' '
    {
        hc_describe_node
        for hc_word in $HC_NAMES "$@"; do
            if [[ ${!hc_word+set} ]]; then
                builtin printf '%s=%q\n' "$hc_word" "${!hc_word}"
            fi
        done
    } >>"$HC_BASE.kind" || hc_error "No space left in ${HC_BASE%/*}"
}

hc_describe_node() {
    builtin local hc_root="${HPCCONSOLE_SYSROOT-}" hc_gpus
    command uname -m
    command -p getconf GNU_LIBC_VERSION
    command -p grep -E '^(ID|VERSION_ID)=' "$hc_root/etc/os-release"
    # Not the clock rate or the microcode, which differ between like nodes.
    command -p grep -E '^(model|model name|flags|Features|CPU part|cpu|isa)[[:space:]]*:' \
        "$hc_root/proc/cpuinfo" | command -p sort -u
    # NVIDIA's, AMD's and Intel's GPUs, by their PCI ids: a sick GPU can hang its vendor's tool.
    hc_gpus=$(command -p grep -hE '^PCI_(CLASS|ID)=' "$hc_root"/sys/bus/pci/devices/*/uevent |
        command -p grep -A1 -E '^PCI_CLASS=(3|12)....$' |
        command -p grep -E '^PCI_ID=(10DE|1002|8086):' | command -p sort -u)
    builtin echo "$hc_gpus"
    if [[ $hc_gpus != *=10DE:* ]] && builtin type -P nvidia-smi >/dev/null; then
        command timeout 10 nvidia-smi --query-gpu=name --format=csv,noheader | command -p sort -u
    fi
    builtin true
} 2>/dev/null
