"""The variables that steer Slurm's commands: which are followed, and which are dropped."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from shlex import quote

from hpcconsole.base.errors import BadInput

PLACEMENT = ("partition", "account", "qos", "reservation")
"""Each is a setting, an option of sbatch's, and the end of an SBATCH_ variable's name."""
_CLUSTERS = ("SBATCH_CLUSTERS", "SLURM_CLUSTERS")

# srun(1), INPUT ENVIRONMENT VARIABLES, less SLURM_MPI_TYPE and those that a step does not use.
_STEP_INPUTS = [
    f"SLURM_{name}"
    for name in """ACCTG_FREQ ARBITRARY_NODELIST BCAST BCAST_EXCLUDE COMPRESS CONSTRAINT CONTAINER
    CONTAINER_ID CONTAINER_TYPE CORE_SPEC CPU_BIND CPU_FREQ_REQ CPUS_PER_GPU CPUS_PER_TASK DEBUG
    DEPENDENCY DISTRIBUTION EPILOG EXACT EXCLUSIVE EXIT_ERROR EXIT_IMMEDIATE EXPORT_ENV
    EXTERNAL_LAUNCHER GPU_BIND GPU_FREQ GPUS GPUS_PER_NODE GPUS_PER_SOCKET GPUS_PER_TASK GRES
    GRES_FLAGS HET_SIZE HINT HOSTFILE KILL_BAD_EXIT LABELIO MEM_BIND MEM_PER_CPU MEM_PER_GPU
    MEM_PER_NODE NCORES_PER_SOCKET NETWORK NNODES NO_KILL NPROCS NSOCKETS_PER_NODE NTASKS
    NTASKS_PER_CORE NTASKS_PER_GPU NTASKS_PER_NODE NTASKS_PER_TRES OOM_KILL_STEP OPEN_MODE
    OVERCOMMIT OVERLAP PROFILE PROLOG REMOTE_CWD RESV_PORTS SEND_LIBS SIGNAL SPREAD_JOB SRUN_MULTI
    STDERRMODE STDINMODE STDOUTMODE STEP_GRES TASK_EPILOG TASK_PROLOG TEST_EXEC THREAD_SPEC THREADS
    THREADS_PER_CORE TIMELIMIT TRES_BIND TRES_PER_TASK UMASK UNBUFFEREDIO WAIT WORKING_DIR
    ARRAY_JOB_ID ARRAY_TASK_ID""".split()  # noqa: SIM905
]
_FOR_STEPS = f'"${{!SRUN_@}}" {" ".join(_STEP_INPUTS)}'
_IN_ALLOCATION = "[[ ${SLURM_JOB_ID-}${SLURM_JOBID-} ]]"
_PRINT = '[[ -z ${!hc_name+set} ]] || printf "%s\\0" "$hc_name=${!hc_name}"'

BEFORE_SETUP = f"""\
if {_IN_ALLOCATION}; then
    for hc_name in "${{!SLURM_@}}" "${{!SLURMD_@}}" "${{!PMI@}}"; do
        [[ $hc_name =~ ^SLURM_(CONF|JWT|MPI_TYPE|CLUSTERS$) ]] || unset "$hc_name"
    done
fi
unset {_FOR_STEPS}
"""
"""Drops what the user's shell would tell each job step. What the setup then sets is meant."""

# These beat #SBATCH lines, or hide jobs and nodes.
AFTER_SETUP = """
unset "${!SBATCH_@}" "${!SQUEUE_@}" "${!SACCT_@}" "${!SINFO_@}" "${!SCANCEL_@}" "${!SCONTROL_@}"
unset SLURM_CLUSTERS
export SLURM_BITSTR_LEN=0 SLURM_TIME_FORMAT=%s
"""

IN_JOB = """\
hc_task=${SLURM_ARRAY_TASK_ID:-0} hc_job=${SLURM_JOB_ID-}
[[ -z ${SLURM_ARRAY_JOB_ID-} ]] || hc_job=${SLURM_ARRAY_JOB_ID}_$hc_task
HPCCONSOLE_NODES=${SLURM_JOB_NODELIST-}
for ((hc_i = 1; hc_i < ${SLURM_HET_SIZE:-1}; hc_i++)); do
    hc_name=SLURM_JOB_NODELIST_HET_GROUP_$hc_i && HPCCONSOLE_NODES+=,${!hc_name}
done
if [[ $HPCCONSOLE_NODES == *[,[]* ]]; then
    HPCCONSOLE_NODES=$(scontrol show hostnames "$HPCCONSOLE_NODES" | awk '!seen[$0]++' | paste -sd,)
fi
[[ $HPCCONSOLE_NODES != "${hc_pair#*,},${hc_pair%,*}" ]] || HPCCONSOLE_NODES=$hc_pair
if ((${SLURM_HET_SIZE:-1} > 1)); then
    # srun would apply the first component's values to the others too, and die of the clash.
    unset SLURM_{CPUS,TRES}_PER_TASK SLURM_MEM_PER_{CPU,GPU,NODE}
    # Nor can it take memory of two kinds. A step that asks for none gets all of its component's.
    hc_name=${!SLURM_MEM_PER_*}
    [[ $hc_name != *_PER_CPU_*_PER_NODE_* ]] || unset $hc_name
    for ((hc_i = 0; hc_i < SLURM_HET_SIZE; hc_i++)); do # 22.05 reads only SRUN_CPUS_PER_TASK
        hc_name=SLURM_CPUS_PER_TASK_HET_GROUP_$hc_i
        export "SRUN_CPUS_PER_TASK_HET_GROUP_$hc_i=${!hc_name:-1}"
    done
fi
unset SLURM_TIME_FORMAT SLURM_BITSTR_LEN
export SLURM_EXPORT_ENV=ALL
((hc_lanes == 1)) || export SLURM_OVERLAP=1"""

RUN_PROLOGS = """\
# Slurm runs the other nodes' prologs at the first step, which would charge them to a case's time.
if ((${SLURM_JOB_NUM_NODES:-1} > 1 && ${SLURM_HET_SIZE:-1} == 1)); then
    timeout 45 srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" \\
        --ntasks-per-node=1 --overlap --mem=0 --mpi=none --cpu-bind=none --quiet /bin/true
fi"""


def move_script(pair: Sequence[str], script: str) -> str:
    """bash that goes on with a pair's job on its first node."""
    function = Path(__file__).with_name("first_node.sh").read_text()
    return f"{function}hc_pair={quote(','.join(pair))}\nhc_move_to {quote(pair[0])} {quote(script)}"


def show_script(setup: str) -> str:
    """bash that prints the variables that matter, for `parse`. `setup` is the cluster's prelude."""
    return (
        f"{_IN_ALLOCATION} || for hc_name in {_FOR_STEPS}; do {_PRINT}; done\n{setup}\n"
        f'for hc_name in "${{!SBATCH_@}}" SLURM_CLUSTERS; do {_PRINT}; done'
    )


def parse(text: str) -> dict[str, str]:
    entries = (entry.partition("=") for entry in text.split("\0"))
    return {name: value for name, _, value in entries if name.isidentifier()}


def defaults(variables: Mapping[str, str]) -> dict[str, str]:
    values = {key: variables.get(f"SBATCH_{key.upper()}", "") for key in PLACEMENT}
    return {key: value for key, value in values.items() if value and value.isprintable()}


def cluster(variables: Mapping[str, str]) -> tuple[str, str]:
    """The variable that names a cluster, and that name. Both are empty if none does."""
    named = [(name, variables[name]) for name in _CLUSTERS if variables.get(name)]
    if len({value for _, value in named}) > 1:
        both = " and ".join(f"{name}={value}" for name, value in named)
        raise BadInput(f"{both} disagree. Unset one.")
    return named[0] if named else ("", "")


def notes(variables: Mapping[str, str]) -> list[str]:
    followed = {*_CLUSTERS, *(f"SBATCH_{key.upper()}" for key in defaults(variables))}
    dropped = sorted(name for name, value in variables.items() if name not in followed and value)
    for_jobs = [name for name in dropped if name.startswith("SBATCH_")]
    for_steps = [name for name in dropped if name not in for_jobs]
    found = []
    if for_jobs:
        found.append(f"Ignoring {', '.join(for_jobs)}, which would change the jobs.")
    if for_steps:
        found.append(
            f"Ignoring {', '.join(for_steps)}, which would change what srun starts. "
            "Those that a test's `env` or the cluster's `setup` sets are kept."
        )
    return found
