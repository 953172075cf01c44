# Runs in a step, and makes it look like a job that has only the step's nodes.
# Arguments: the allocation's folder, the job's script, its nodes, VARIABLE=VALUE...
# shellcheck shell=bash disable=SC1091

for hc_name in "${!SLURM_@}" "${!SRUN_@}"; do
    case $hc_name in
    SLURM_CONF* | SLURM_TOPOLOGY_ADDR* | SLURM_[CG]PUS_ON_NODE | SLURM_TASK_PID) ;;
    SLURM_STEP_GPUS) export SLURM_JOB_GPUS=$SLURM_STEP_GPUS && unset SLURM_STEP_GPUS ;;
    *) unset "$hc_name" ;;
    esac
done
source "$1/job.env" || exit
export "${@:4}" HPCCONSOLE_STEP_BIN=$1/bin HPCCONSOLE_STEP_NODES=$3
export HPCCONSOLE_STEP_JOB="$SLURM_JOB_NODELIST $SLURM_JOB_NUM_NODES $SLURM_JOB_CPUS_PER_NODE"

# Cases find our srun first. Any other srun takes its nodes from this file, and so stays on them.
export SLURM_HOSTFILE=${2%.sh}.hosts SLURM_TASK_PROLOG=$1/bin/hpcconsole-rank
for hc_name in ${3//,/ }; do
    for ((hc_rank = 0; hc_rank < SLURM_NTASKS_PER_NODE; hc_rank++)); do
        echo "$hc_name"
    done
done >"$SLURM_HOSTFILE" || exit
exec "$BASH" -p "$2"
