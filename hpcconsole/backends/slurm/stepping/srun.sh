#!/bin/bash -p
# srun for a case that runs as a step: the real one, with all other nodes of the allocation excluded.

shopt -s extglob
bin=${0%/*}
own=",$HPCCONSOLE_STEP_NODES,"
options=() # the caller's, up to its program
excluded=''

takes_a_value() { # option
    case $1 in
    --*=*) return 1 ;;
    --exact | --exclusive | --label | --overlap | --overcommit | --oversubscribe | --pty) return 1 ;;
    --quiet | --verbose | --unbuffered | --whole | --multi-prog | --preserve-env) return 1 ;;
    --kill-on-bad-exit | --no-kill | --immediate | --external-launcher | --bcast) return 1 ;;
    --propagate | --disable-status | --quit-on-interrupt | --contiguous | --test-only) return 1 ;;
    --?* | -[AbBcCdDeFGiJLmMnNopqrStTwWx]) return 0 ;;
    esac
    return 1
}

skip_first() { # so many of the case's nodes, since srun refuses --relative beside --exclude
    local names
    mapfile -t names < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
    for name in "${names[@]:0:$1}"; do excluded+=,$name; done
}

while [[ ${1-} == -?* && $1 != -- ]]; do
    words=1
    if (($# > 1)) && takes_a_value "$1"; then words=2; fi
    case $1 in
    -x | --exclude) excluded+=,$2 ;;
    -x*) excluded+=,${1#-x} ;;
    --exclude=*) excluded+=,${1#*=} ;;
    -r | --relative) skip_first "$2" ;;
    -r*) skip_first "${1#-r}" ;;
    --relative=*) skip_first "${1#*=}" ;;
    *) options+=("${@:1:words}") ;;
    esac
    shift "$words"
done
while read -r name; do
    [[ $own == *",$name,"* ]] || excluded+=,$name
done <"$bin/../nodes" || exit

# What the job would have had. The caller's options come later, and win.
given=()
for word in $HPCCONSOLE_STEP_OPTIONS; do
    case $word in
    --gres=*) [[ " ${options[*]}" != *\ @(--gpus|-G)* ]] || continue ;;
    *) [[ " ${options[*]}" != *' --whole'* ]] || continue ;;
    esac
    given+=("$word")
done
# MPI starts one daemon a node, for all the ranks there.
if [[ ${given[0]-} == --exact && ${1-} == *@(orted|prted|_proxy) ]]; then
    read -r _ _ cpus <<<"$HPCCONSOLE_STEP_JOB"
    given+=("--cpus-per-task=${cpus%%(*}")
fi

# A site's wrapper may look for srun on PATH, and so come back here. Then the last one is the real one.
real=''
while read -r found; do
    [[ ! $found -ef $0 ]] || continue
    real=$found
    [[ ${HPCCONSOLE_STEP_WRAPPED-} ]] || break
done < <(type -aP srun)
export HPCCONSOLE_STEP_WRAPPED=1
[[ ${SLURM_HOSTFILE-} != "${bin%/*/*}"/*.hosts ]] || unset SLURM_HOSTFILE
exec "${real:?srun is not on PATH}" "${given[@]}" ${excluded:+"--exclude=${excluded#,}"} \
    "${options[@]}" "$@"
