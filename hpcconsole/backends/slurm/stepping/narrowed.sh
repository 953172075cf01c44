#!/bin/bash -p
# squeue and scontrol for a case that runs as a step: they list its own nodes as the job's.

next() { # program: the first on PATH that is not ours
    local found
    while read -r found; do
        if [[ ! ${found%/*} -ef ${0%/*} ]]; then
            echo "$found"
            return
        fi
    done < <(type -aP "$1")
}

real=$(next "${0##*/}") squeue=$(next squeue)
PATH=${PATH//"${0%/*}:"/} # so that a site's wrapper does not come back here
[[ ${0##*/} == squeue || " $* " == *\ [Jj][Oo][Bb]* ]] || exec "$real" "$@"
read -r own count _ <<<"$HPCCONSOLE_STEP_JOB"
read -r all all_count < <("$squeue" --noheader --jobs="$SLURM_JOB_ID" --format='%N %D' 2>/dev/null)
[[ $all ]] || exec "$real" "$@"
set -o pipefail
"$real" "$@" | while IFS= read -r line; do
    line=${line//"$all"/"$own"}
    printf '%s\n' "${line/NumNodes=$all_count /NumNodes=$count }"
done
