hc_add_wrapper() { # Extends hc_words with a shell around each rank, which names its files.
    local attempt=${HC_BASE##*/}
    mkdir -p "$HC_HOME/artifacts"
    # The quoted script is for each rank's shell.
    hc_words+=(sh -c 'rank=${PMIX_RANK:-${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}}}
        export HPCCONSOLE_ARTIFACT="$1.rank$rank.$$" GMON_OUT_PREFIX="$1.rank$rank.gmon"
        wrapper=$2 cores=$3
        shift 3
        [ -n "$cores" ] || eval "exec $wrapper \"\$@\""
        ulimit -c "$(ulimit -H -c)"
        eval "$wrapper \"\$@\""
        code=$?
        [ $code -le 128 ] || [ ! -f core ] || mv core "$HPCCONSOLE_ARTIFACT.core"
        exit $code' rank "$HC_HOME/artifacts/${HC_STAGE:-case}.${attempt#*.}" "$HC_WRAPPER" "$HC_CORES")
}

hc_keep_artifacts() { # What tools leave under their default names, the next stage would overwrite.
    local file
    for file in core core.[0-9]* core.*.[0-9]* vgcore.* {callgrind,cachegrind,massif,dhat}.out.* \
        gmon.out perf.data ./*.nsys-rep ./*.ncu-rep; do
        [[ -f $file ]] && mkdir -p artifacts || continue
        mv -- "$file" "artifacts/${HC_STAGE:-case}.${hc_key#*.}.${file#./}"
    done
}
export -f hc_add_wrapper
