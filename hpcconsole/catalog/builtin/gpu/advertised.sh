# How many GPUs the scheduler says that a node has.

# Gres=gpu:a100:2(S:0,1),gpu:3g.20gb:4,mps:200. An entry without a count is one GPU.
slurm_gpus() {
    sed -n 's/([^)]*)//g; s/^ *Gres=//p' | tr , '\n' |
        awk -F: '$1 == "gpu" { n += $NF ~ /^[0-9]+$/ ? $NF : 1 } END { print n + 0 }'
}

pbs_gpus() {
    awk '$1 == "resources_available.ngpus" { n += $3 } END { print n + 0 }'
}

# shellcheck disable=SC2034 # the caller reads it
count_advertised() { # node: sets advertised, which is 0 with no scheduler
    local query counter record
    advertised=0
    case $HPCCONSOLE_SCHEDULER in
    slurm) query=(scontrol show node) counter=slurm_gpus ;;
    pbs) query=(pbsnodes -H) counter=pbs_gpus ;;
    *) return 0 ;;
    esac
    record=$("${query[@]}" "$1" 2>&1) ||
        hc_error "${query[0]} could not say how many GPUs are advertised: $record"
    advertised=$($counter <<<"$record")
}
