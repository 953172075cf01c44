# Slurm's part of an allocation's script.
# shellcheck shell=bash disable=SC2034,SC2154 # engine/job/allocation.sh and steps.py set these

hc_prepare() { # Sets hc_host. Fails if steps cannot be confined here.
    local name kept=()
    hc_host=$SLURMD_NODENAME
    hc_find_default_memory
    # What describes the whole allocation, or this node, must not reach a step.
    unset SLURM_{NTASKS,NPROCS,NTASKS_PER_NODE,TASKS_PER_NODE,NO_KILL,JOB_GPUS,GPUS_ON_NODE} \
        SLURM_{CPUS,TRES}_PER_TASK SRUN_CPUS_PER_TASK \
        SLURM_MEM_PER_{CPU,NODE} {CUDA,ROCR}_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK
    for name in "${!SLURM_@}" "${!SRUN_@}"; do
        case $name in
        SLURM_CONF* | SLURM_TOPOLOGY_ADDR* | SLURM_CPUS_ON_NODE | SLURM_TASK_PID) ;;
        *) kept+=("$name") ;;
        esac
    done
    scontrol show hostnames "$SLURM_JOB_NODELIST" >"$hc_folder/nodes" || return
    declare -p "${kept[@]}" >"$hc_folder/job.env" || return
    unset "${!SRUN_@}" SLURM_{CPU_BIND,HINT,DISTRIBUTION,EXCLUSIVE,LABELIO} # the setup's, for tests
    command -p mkdir -p "$hc_folder/bin" || return
    printf %s "$hc_enter_text" >"$hc_folder/enter.sh" || return
    printf %s "$hc_srun_text" >"$hc_folder/bin/srun" || return
    printf %s "$hc_rank_text" >"$hc_folder/bin/hpcconsole-rank" || return
    printf %s "$hc_narrowed_text" >"$hc_folder/bin/squeue" || return
    printf %s "$hc_narrowed_text" >"$hc_folder/bin/scontrol" || return
    command -p chmod u+x "$hc_folder"/bin/* || return
    # A folder that is mounted noexec, or has a colon in its path, would leave the real srun first.
    [[ $hc_folder != *:* ]] && "$hc_folder/bin/hpcconsole-rank" >/dev/null
}

hc_find_default_memory() { # The partition's, or else the cluster's.
    local settings
    hc_default_a_cpu='' hc_default_a_node=''
    settings="$(scontrol show partition "$SLURM_JOB_PARTITION") $hc_site_memory"
    [[ $settings =~ DefMemPer(CPU|Node)=([1-9][0-9]*) ]] || return 0
    if [[ ${BASH_REMATCH[1]} == CPU ]]; then
        hc_default_a_cpu=${BASH_REMATCH[2]}
    else
        hc_default_a_node=${BASH_REMATCH[2]}
    fi
}

hc_probe() { # node...
    local IFS=,
    srun --nodelist="$*" --nodes=$# --ntasks=$# --overlap --mem=0 --mpi=none --cpu-bind=none \
        --input=none --quiet --job-name=warm-up /bin/true
}

hc_launch() { # script nodes MB-a-node MB-a-CPU CPUs node's-MB srun-options VARIABLE=VALUE...
    local a_node=$3 a_cpu=$4 memory=() megabytes=0 options
    if [[ -z $a_node$a_cpu ]]; then
        a_node=$hc_default_a_node a_cpu=$hc_default_a_cpu
    fi
    if [[ $a_cpu ]]; then
        memory=("SLURM_MEM_PER_CPU=$a_cpu") megabytes=$((a_cpu * $5))
    elif [[ $a_node ]]; then
        memory=("SLURM_MEM_PER_NODE=$a_node") megabytes=$a_node
    fi
    ((megabytes != $6)) || megabytes=0 # all, less what the site keeps back
    read -r -a options <<<"$7"
    # With --overlap it leaves all its resources to the steps that its cases start.
    srun --nodelist="${2%%,*}" --nodes=1 --ntasks=1 --overlap --mem="${megabytes}M" --mpi=none \
        --input=none --export=ALL --quiet --job-name="${1##*/}" "${options[@]}" \
        bash -p "$hc_folder/enter.sh" "$hc_folder" "$1" "$2" "${memory[@]}" "${@:8}"
}

hc_name_fate() { # the end of a step's log: sets hc_fate
    case $1 in
    *'DUE TO TIME LIMIT'*) hc_fate='timeout' ;;
    *oom[-_]kill* | *'Out Of Memory'* | *'exceeded memory limit'*) hc_fate=memory ;;
    esac
}
