"""The next step for common causes."""

import re
from collections.abc import Sequence

_ADVICE = {
    r"suspended its job|was preempted|interrupted and requeued": (
        "That says nothing about the test or its nodes. Rerun it, best in a --reservation, or in a "
        "--partition or --qos that is not preempted."
    ),
    r"scheduler did not answer while": "That says nothing about the test or its nodes. Rerun it.",
    r"was not let onto its node": (
        "The site's prolog or health check turns jobs away there. Its log on that node says why."
    ),
    r"No space left|quota exceeded": (
        "Free some space with `hpcconsole prune`, or pick another --workdir."
    ),
    r"started alone|direct launched|PMI\w* ?(init|error|support)|OPAL ERROR|MPI_Init": (
        "The launcher and the MPI library do not speak the same PMI. Set `launcher` in "
        "config.toml, or --launcher, to 'srun --mpi=pmix' (Open MPI), 'srun --mpi=pmi2' "
        "(MPICH, MVAPICH, Intel MPI) or mpirun, and rerun."
    ),
    r"osu_\w+ (was not found|is not in)": (
        "Point --osu-dir at the OSU binaries, or load their module with --setup."
    ),
    r"module load|module: command not found|Unable to locate a modulefile": (
        "Check the name with `module avail`. If `module` itself is missing, source its init "
        "file in the cluster's `setup`."
    ),
    r"error while loading shared libraries": (
        "A library is missing in the job. Load its module with `modules` or the cluster's `setup`."
    ),
    r"command not found|exit code 127|execve\(\).*No such file": (
        "The program is not on the job's PATH. Add its module to `modules`, or list it in `files`."
    ),
    r"memory limit|out of memory|oom.kill": "Raise resources.memory, as in --set memory=8G.",
    r"PartitionTimeLimit|time limit is invalid|MaxWall": (
        "Ask for less time, as in --set time=5m, or pick another --partition."
    ),
    r"its time limit": "If it only needs longer, raise resources.time, as in --set time=30m.",
    r"invalid account|account.*(required|specif)": (
        "Check --account, or `account` in config.toml. "
        "`sacctmgr show associations user=$USER` lists yours."
    ),
    r"invalid partition|no partition specified|unknown queue": (
        "Check the name: in --partition, config.toml, or the test's own resources or parameters. "
        "`hpcconsole doctor` lists the partitions or queues."
    ),
    r"nodes, which the local backend": "To try it on this one machine, set the parameter nodes=1.",
    r"invalid qos": "Pass another --qos. `sacctmgr show qos` lists them.",
    r"not permitted|may not use|Invalid(Account|QOS)": (
        "Pass another --account, --qos or --partition."
    ),
    r"can never run.*(limit of|allows)": "Ask for less, or pick another --qos or --partition.",
    r"node configuration is not available|can never run": (
        "No node has what the test asks for. Lower its resources, or pick another --partition."
    ),
}


def next_step(reason: str, evidence: Sequence[str]) -> str:
    for text in (reason, "\n".join(evidence)):
        for pattern, advice in _ADVICE.items():
            if re.search(pattern, text, re.IGNORECASE):
                return advice
    return ""
