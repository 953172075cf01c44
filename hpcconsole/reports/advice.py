"""The next step for common causes."""

import re
from collections.abc import Sequence

from msgspec.structs import astuple

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.verdict import Verdict

FREE_SPACE = "Free some space with `hpcconsole prune`, or pick another --workdir."
_AVOID_PREEMPTION = (
    "That says nothing about the test or its nodes. Rerun it, best in a --reservation, or in a "
    "--partition or --qos that is not preempted."
)
_MORE_MEMORY = "Raise resources.memory, as in --set memory=8G."
_NOT_ON_PATH = (
    "The program is not on the job's PATH. Add its module to `modules`, or list it in `files`."
)
_NO_SUCH_NODE = (
    "No node has what the test asks for. Lower its resources, or pick another --partition."
)
_COMMAND_NOT_FOUND = 127

_BY_CAUSE: dict[type[causes.Cause], str] = {
    causes.Suspended: _AVOID_PREEMPTION,
    causes.MeasuredWhileSuspended: _AVOID_PREEMPTION,
    causes.Preempted: _AVOID_PREEMPTION,
    causes.Requeued: _AVOID_PREEMPTION,
    causes.SchedulerSilent: "That says nothing about the test or its nodes. Rerun it.",
    causes.Refused: (
        "The site's prolog or health check turns jobs away there. Its log on that node says why."
    ),
    causes.DiskFull: FREE_SPACE,
    causes.OutOfMemory: _MORE_MEMORY,
    causes.Hang: "If it only needs longer, raise resources.time, as in --set time=30m.",
}
# What the scheduler, a launcher, the job's shell or a reader may have said.
_BY_QUOTATION = {
    r"No space left|quota exceeded": FREE_SPACE,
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
    r"command not found|execve\(\).*No such file": _NOT_ON_PATH,
    r"memory limit|out of memory|oom.kill": _MORE_MEMORY,
    r"PartitionTimeLimit|time limit is invalid|MaxWall": (
        "Ask for less time, as in --set time=5m, or pick another --partition."
    ),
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
    r"node configuration is not available": _NO_SUCH_NODE,
}


def next_step(verdict: Verdict, evidence: Sequence[str]) -> str:
    """By its cause, or else by what that quotes, or else by the telling lines of its output."""
    cause = verdict.cause
    for cause_class, advice in _BY_CAUSE.items():
        if isinstance(cause, cause_class):
            return advice
    if advice := _for_text(_quotations(verdict)):
        return advice
    if isinstance(cause, causes.ExitCode) and cause.code == _COMMAND_NOT_FOUND:
        return _NOT_ON_PATH
    if isinstance(cause, causes.NeverRuns):
        if re.search("limit of|allows", cause.why):
            return "Ask for less, or pick another --qos or --partition."
        return _NO_SUCH_NODE
    return _for_text("\n".join(evidence))


def _quotations(verdict: Verdict) -> str:
    texts = [verdict.sentence, verdict.last_line]
    for cause in filter(None, (verdict.cause, verdict.symptom, verdict.cleanup)):
        texts += [value for value in astuple(cause) if isinstance(value, str)]
    return "\n".join(texts)


def _for_text(text: str) -> str:
    if text.strip():
        for pattern, advice in _BY_QUOTATION.items():
            if re.search(pattern, text, re.IGNORECASE):
                return advice
    return ""
