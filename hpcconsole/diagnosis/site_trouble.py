"""Tells the site's trouble from a failure of the test or of its node."""

import re

from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.base.text import decode
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Exit, Verdict

_TAIL = 16384
_NO_SCHEDULER = lazy_regex(
    r"Unable to contact slurm controller|cannot connect to server.*errno"
    r"|^(?:srun|sbatch|salloc|scontrol|squeue|sinfo): .*(?:Slurm backup controller in standby"
    r"|Rate limit exceeded|(?:Unable to (?:confirm|create|allocate)|slurm_load).*"
    r"(?:Socket timed out|Zero Bytes|Connection re(?:fused|set)|Communication \w+ failure))",
    re.MULTILINE,
)
_PREEMPTED = lazy_regex(r"CANCELLED AT \S+ DUE TO PREEMPTION")
_BY_A_SIGNAL = (137, 143)
_ONLY_A_CANCEL = lazy_regex(
    r"(?:srun: Job step aborted.*\n)?"
    r".*\*\*\* STEP \S+ ON \S+ CANCELLED AT \S+ (?:DUE to SIGNAL \w+ )?\*\*\*\n"
    r"(?:srun: (?=.*(?:step aborted|Terminating StepId|: Killed|: Terminated)).*\n)*"
)
_NODE_FAILED = lazy_regex(r"^srun: error: Node failure on (\S+)", re.MULTILINE)
_NO_ROOM = lazy_regex(r"No space left on device|Disk quota exceeded", re.IGNORECASE)
_NODES_OWN_DISK = lazy_regex(
    r"(?<![\w/.-])/(?:tmp|var|run|dev/shm|local\w*|lscratch|scratch[/_-]local|raid|nvme\w*)\b"
)


def excuse(
    found: Verdict, exit: Exit, output: bytes, errors: bytes, *, workdir: str, measured: bool
) -> Verdict:
    """The verdict, made an error that accuses no node where the site had a hand in it."""
    # A job that was told to end gets the signal that also ends a suspension.
    suspended = exit.suspended and exit.stopped != "signal"
    if found.status is Status.PASSED and suspended and measured:
        return Verdict(Status.ERROR, causes.MeasuredWhileSuspended())
    if found.status is not Status.FAILED:
        return found
    stderr = decode(errors[-_TAIL:])
    trouble: causes.SiteTrouble
    if suspended:
        trouble = causes.Suspended()
    elif exit.disk_full:
        trouble = causes.DiskFull(workdir)
    elif _PREEMPTED.search(stderr):
        trouble = causes.Preempted()
    elif _step_was_cancelled(found, stderr, output):
        trouble = causes.StepCancelled()
    elif _NO_SCHEDULER.search(stderr):
        trouble = causes.SchedulerSilent()
    elif _shared_disk_is_full(f"{decode(output[-_TAIL:])}\n{stderr}", workdir):
        trouble = causes.DiskFull()
    else:
        return found
    return Verdict(Status.ERROR, trouble, symptom=found.cause)


def node_failure(found: Verdict, errors: bytes, job: str) -> Verdict:
    """The verdict, made an error where srun saw a node go before the job was told to end.

    That goes for a pass too: srun may exit 0 when the tasks that it lost gave no exit code.
    """
    if found.status not in (Status.PASSED, Status.FAILED) or not errors:
        return found
    if node := _NODE_FAILED.search(decode(errors[-_TAIL:])):
        return Verdict(Status.ERROR, causes.NodeDied(job, node[1]))
    return found


def _step_was_cancelled(found: Verdict, stderr: str, output: bytes) -> bool:
    """Slurm words a rank's own abort the same way. Then there are other words too, or first."""
    if not isinstance(found.cause, causes.ExitCode) or found.cause.code not in _BY_A_SIGNAL:
        return False
    return bool(_ONLY_A_CANCEL.fullmatch(stderr)) and b"abort" not in output[-_TAIL:].lower()


def _shared_disk_is_full(text: str, workdir: str) -> bool:
    """A full /tmp is the node's own fault, unless the work directory lies in it."""
    lines = filter(_NO_ROOM.search, text.split("\n"))
    return any(workdir in line or not _NODES_OWN_DISK.search(line) for line in lines)
