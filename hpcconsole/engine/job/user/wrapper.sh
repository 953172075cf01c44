hc_add_wrapper() { # Extends hc_words with a shell around each rank, which names its files.
    builtin local hc_key="${HC_BASE##*/}"
    command -p mkdir -p "$HC_HOME/artifacts"
    # The quoted script is for each rank's shell.
    hc_words+=(/bin/sh -c 'hc_rank=${PMIX_RANK:-${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}}}
        export HPCCONSOLE_ARTIFACT="$1.rank$hc_rank.$$"
        export GMON_OUT_PREFIX="${GMON_OUT_PREFIX:-$1.rank$hc_rank.gmon}"
        hc_wrapper=$2 hc_cores=$3
        shift 3
        [ -n "$hc_cores" ] || eval "exec $hc_wrapper \"\$@\""
        ulimit -c "$(ulimit -H -c)"
        eval "$hc_wrapper \"\$@\""
        hc_code=$?
        [ $hc_code -le 128 ] || [ ! -f core ] || command -p mv core "$HPCCONSOLE_ARTIFACT.core"
        exit $hc_code' rank "$HC_HOME/artifacts/${HC_STAGE:-case}.${hc_key#*.}" "$HC_WRAPPER" "$HC_CORES")
}
builtin export -f hc_add_wrapper
