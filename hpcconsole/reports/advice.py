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
_OTHER_LAUNCHER = (
    "The launcher and the MPI library do not speak the same PMI. Set `launcher` in "
    "config.toml, or --launcher, to 'srun --mpi=pmix' (Open MPI), 'srun --mpi=pmi2' "
    "(MPICH, MVAPICH, Intel MPI) or mpirun, and rerun."
)
_NOT_FOUND = 127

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
    causes.Stalled: "If the call only needs longer, pass --set patience=SECONDS.",
    causes.Hang: "If it only needs longer, raise resources.time, as in --set time=30m.",
}
# Only other programs' words: the scheduler's, a launcher's, MPI's, the shell's or a module tool's.
_BY_QUOTATION = {
    r"No space left|quota exceeded": FREE_SPACE,
    r"direct launched|PMI\w* ?(init|error|support)|OPAL ERROR|MPI_Init": _OTHER_LAUNCHER,
    r"module: command not found|Unable to locate a modulefile|module\(s\) are unknown": (
        "Check the name with `module avail`. If `module` itself is missing, source its init "
        "file in the cluster's `setup`."
    ),
    r"error while loading shared libraries": (
        "A library is missing in the job. Load its module with `modules` or the cluster's `setup`."
    ),
    r"command not found|execve\(\).*No such file": _NOT_ON_PATH,
    r"exceeded (job )?memory limit|out of memory|oom.kill": _MORE_MEMORY,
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
    r"invalid qos": "Pass another --qos. `sacctmgr show qos` lists them.",
    r"not permitted to (use this partition|run)|not in group permitted|Access to queue is denied"
    r"|Invalid(Account|QOS)|(Account|QOS)NotAllowed": (
        "Pass another --account, --qos or --partition."
    ),
    r"node configuration is not available|BadConstraints": _NO_SUCH_NODE,
}


def next_step(verdict: Verdict, evidence: Sequence[str]) -> str:
    """By its cause, or else by what that quotes, or else by the telling lines of its output."""
    if advice := _for_cause(verdict.cause) or _for_text(_quotations(verdict)):
        return advice
    if isinstance(verdict.cause, causes.NeverRuns):
        return "Ask for less, or pick another --qos or --partition."
    if advice := _for_text("\n".join(evidence)):
        return advice
    is_not_found = isinstance(verdict.cause, causes.ExitCode) and verdict.cause.code == _NOT_FOUND
    return _NOT_ON_PATH if is_not_found else ""


def _for_cause(cause: causes.Cause | None) -> str:
    match cause:
        case causes.BadOutput(started_alone=True):
            return _OTHER_LAUNCHER
        case causes.NeverRuns(too_large=True):
            return _NO_SUCH_NODE
        case causes.ClusterLacks(more_nodes=True):
            return "To try it on this one machine, set the parameter nodes=1."
    return next((text for kind, text in _BY_CAUSE.items() if isinstance(cause, kind)), "")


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
