"""Why an attempt ended as it did, as data. Decide by a cause's `kind` or class, never by words.

A class's name and fields are the stored format. Its texts are quotations: the test's, a reader's
or the scheduler's own words, to be shown and not to be searched.
"""

from enum import StrEnum
from typing import ClassVar

from msgspec import Struct

from hpcconsole.diagnosis.rounds import Rounds
from hpcconsole.diagnosis.status import Status


class Kind(StrEnum):
    """What a cause says about the attempt's nodes. Only the first three can accuse one."""

    FAILURE = "failure"
    """It ran, and its exit code, its output or the test itself says that it failed."""
    HANG = "hang"
    NODE_FAILURE = "node failure"
    """A node died under its job."""
    SITE = "site"
    """The scheduler or a shared disk got in its way."""
    TEST = "test"
    """It cannot be run or judged as it is written or asked for."""
    UNKNOWN = "unknown"
    """An error that nothing pins on the node, the site or the test."""
    SKIP = "skip"
    """It does not apply there."""
    BLOCKED = "blocked"
    """What it needs did not pass, so a rerun of that takes it along."""
    UNTESTED = "untested"
    """It applies there, and did not get to run."""
    CANCELLED = "cancelled"
    NONE = "none"
    """It passed, or has not ended."""


ACCUSING = frozenset({Kind.FAILURE, Kind.HANG, Kind.NODE_FAILURE})


class Cause(Struct, frozen=True, tag=True, tag_field="is", omit_defaults=True, gc=False):
    kind: ClassVar[Kind] = Kind.NONE


# A cause takes its kind from one of these. By itself, each stands for a cause of which no more
# is known, as in a run that was stored with only a sentence.


class Failure(Cause, frozen=True):
    kind = Kind.FAILURE


class Hang(Cause, frozen=True):
    kind = Kind.HANG


class NodeFailure(Cause, frozen=True):
    kind = Kind.NODE_FAILURE


class SiteTrouble(Cause, frozen=True):
    kind = Kind.SITE


class Unrunnable(Cause, frozen=True):
    kind = Kind.TEST


class Unexplained(Cause, frozen=True):
    kind = Kind.UNKNOWN


class FilesGone(Unexplained, frozen=True):
    """A rerun cannot resume it."""


class Skip(Cause, frozen=True):
    kind = Kind.SKIP


class Blocked(Cause, frozen=True):
    kind = Kind.BLOCKED


class Untested(Cause, frozen=True):
    kind = Kind.UNTESTED


class Cancelled(Cause, frozen=True):
    kind = Kind.CANCELLED


# It ran, and failed.


class ExitCode(Failure, frozen=True):
    code: int
    expected: tuple[int, ...] = (0,)


class ExitAfterSkip(Failure, frozen=True):
    """`skip` was called in a subshell, and the command went on."""

    code: int
    why: str


class CalledFail(Failure, frozen=True):
    why: str


class BadOutput(Failure, frozen=True):
    fault: str
    """The first one, as its reader or check describes it."""
    more: int = 0
    metric: str = ""
    """The one that is missing or out of bounds, if that is the fault."""
    hosts: tuple[str, ...] = ()
    """Those that the program itself names as having failed."""
    devices: tuple[str, ...] = ()
    """Likewise, the GPUs or adapters."""
    started_alone: bool = False
    """Each rank ran as a job of one."""


class WrongFact(BadOutput, frozen=True):
    """Nothing is wrong with it but facts that lack their one right value."""


class OutOfMemory(Failure, frozen=True):
    pass


class TimeLimit(Hang, frozen=True):
    seconds: int


class Stalled(Hang, frozen=True):
    """Its own watchdog said so."""

    why: str


class NodeDied(NodeFailure, frozen=True):
    job: str
    nodes: str
    """A hostlist of all the job's nodes. The scheduler does not say which one it was."""


# The site got in its way.


class Preempted(SiteTrouble, frozen=True):
    job: str = ""
    """Empty when only its stderr told of it."""


class StepCancelled(SiteTrouble, frozen=True):
    """Somebody cancelled what `launch` had started, and left the job alone."""


class CutOff(SiteTrouble, frozen=True):
    """It ran as a step of an allocation, which cost it its result. It is always run again."""

    job: str
    why: str = ""
    """Why the allocation ended."""
    as_a_step: bool = False
    """The allocation went on, but the case cannot do as a step what it would in a job."""


class Requeued(SiteTrouble, frozen=True):
    job: str


class Refused(SiteTrouble, frozen=True):
    """A prolog or a health check kept its job off a node."""

    job: str
    why: str


class NeverStarted(SiteTrouble, frozen=True):
    job: str
    why: str


class JobOutOfTime(SiteTrouble, frozen=True):
    """Its job's time ran out before its own."""

    job: str


class Suspended(SiteTrouble, frozen=True):
    pass


class MeasuredWhileSuspended(SiteTrouble, frozen=True):
    pass


class SchedulerSilent(SiteTrouble, frozen=True):
    pass


class DiskFull(SiteTrouble, frozen=True):
    workdir: str = ""
    """Empty when it was some other shared disk."""


class CannotWrite(SiteTrouble, frozen=True):
    folder: str
    why: str


class SubmitUnanswered(SiteTrouble, frozen=True):
    tries: int
    reply: str


# It cannot be run or judged.


class BadRequest(Unrunnable, frozen=True):
    """Its definition or the settings ask for something that makes no sense here."""

    why: str


class Rejected(Unrunnable, frozen=True):
    reply: str
    too_large: str = ""


class NeverRuns(Unrunnable, frozen=True):
    why: str
    too_large: bool = False
    """The nodes lack what it asks for. Otherwise a limit or a rule may be in its way."""


class NeedsAbsent(Unrunnable, frozen=True):
    test: str


class BuildFailed(Unrunnable, frozen=True):
    build: str
    """Its folder under the run's `built`."""
    node: str
    why: str


class BuildUnfinished(Unrunnable, frozen=True):
    """It was killed, or its job's time or memory ran out first."""


class Unjudgeable(Unrunnable, frozen=True):
    why: str


class UnreadFact(Unjudgeable, frozen=True):
    """Nothing is wrong with it, but a fact that has one right value could not be read."""


# Nobody knows whose fault it is.


class JobError(Unexplained, frozen=True):
    """The job could not set it up, or lost its output."""

    why: str


class ToldToEnd(Unexplained, frozen=True):
    pass


class Lost(Unexplained, frozen=True):
    job: str


class Killed(Unexplained, frozen=True):
    job: str


class NoRecord(Unexplained, frozen=True):
    job: str
    nodes: str
    workdir: str


class StageOutOfOrder(Unexplained, frozen=True):
    stage: str


class OutputMissing(FilesGone, frozen=True):
    stream: str
    size: int
    path: str


class StageFilesGone(FilesGone, frozen=True):
    pass


# It was not run.


class CalledSkip(Skip, frozen=True):
    why: str


class ClusterLacks(Skip, frozen=True):
    why: str
    more_nodes: bool = False
    """It needs several nodes, and there is only this machine."""


class FaultLeftOut(Skip, frozen=True):
    """The user's selection lacks a test that found a fault in these nodes."""

    run: str


class NodeLacks(Skip, frozen=True):
    node: str
    lack: str


class NeedsUnmet(Blocked, frozen=True):
    case: str
    status: Status


class BuildUnmet(Blocked, frozen=True):
    build: str
    case: str
    """The one that has the build's error, and its log."""


class NodeUnusable(Untested, frozen=True):
    node: str
    state: str


class RuledOut(Untested, frozen=True):
    """The cluster's `extra_args` ask for what the node lacks."""

    node: str
    lack: str


class Misplaced(Untested, frozen=True):
    ran_on: tuple[str, ...]
    asked_for: tuple[str, ...]


class QueuedAtDeadline(Untested, frozen=True):
    pinned: bool = False
    """It waited for certain nodes."""
    busy: tuple[str, ...] = ()
    wait_reason: str = ""


class GaveUpWaiting(QueuedAtDeadline, frozen=True):
    """A check ended before its deadline, since nothing else was left for it to do."""


class StillBusy(Untested, frozen=True):
    """What `GaveUpWaiting` says of a node that it names."""


class BusyAtDeadline(Untested, frozen=True):
    """What `QueuedAtDeadline` says of a node that it names."""


class ControlTooLate(Untested, frozen=True):
    """A control was still queued long after the retests that it was to run beside."""


class NoPartners(Untested, frozen=True):
    """Too few other nodes of its block or tree are usable to make up a pair or a group."""


class FaultStillOpen(Untested, frozen=True):
    """An earlier run found a fault in the node, and this check cannot tell that it is gone."""

    test: str
    run: str


class FaultNotTried(FaultStillOpen, frozen=True):
    pass


class FaultTestGone(FaultStillOpen, frozen=True):
    pass


class FaultNotJudged(FaultStillOpen, frozen=True):
    pass


class FaultAtScale(FaultStillOpen, frozen=True):
    nodes: int


class FaultAmong(FaultStillOpen, frozen=True):
    nodes: str
    """A hostlist."""


class FaultNotMeasured(FaultStillOpen, frozen=True):
    pass


class FaultNowAndThen(FaultStillOpen, frozen=True):
    pass


class FaultInBurnIn(FaultStillOpen, frozen=True):
    rounds: int
    seconds: int
    """How long a burn-in it takes, in either measure."""


class PackedAtDeadline(Untested, frozen=True):
    """Its job was running, and had not got to it."""


class UntestedInWords(Untested, frozen=True):
    """From a format-1 run."""

    why: str


class CancelledHere(Cancelled, frozen=True):
    pass


class BundledEarly(Cancelled, frozen=True):
    """It had not ended when its run was put in a bundle."""


class CancelledOutside(Cancelled, frozen=True):
    job: str


# It passed or has not ended, and there is something to say all the same.


class Remark(Cause, frozen=True):
    """What a pass took on trust, or why an attempt waits."""

    text: str


class NotComparedYet(Cause, frozen=True):
    pass


class BeingRetested(Cause, frozen=True):
    pass


# What a format-1 run's diagnosis made of a pass.


class Outlier(Failure, frozen=True):
    figures: str


class Doubt(Untested, frozen=True):
    figures: str


# What a burn-in makes of all its rounds.


class FailedInRounds(Failure, frozen=True):
    rounds: Rounds
    of: int
    see: str = ""
    """The id under which the first such attempt is kept."""


class ErredInRounds(Unexplained, frozen=True):
    rounds: Rounds
    of: int
    see: str = ""


class MissedRounds(Untested, frozen=True):
    rounds: Rounds
    of: int


# What became of its cleanup, beside its own cause.


class CleanupFailed(Unexplained, frozen=True):
    why: str


class CleanupRejected(Unexplained, frozen=True):
    reply: str
    script: str
    nodes: tuple[str, ...] = ()


class CleanupUnfinished(Unexplained, frozen=True):
    job: str


def every_cause(base: type[Cause] = Cause) -> list[type[Cause]]:
    """The classes under `base`, at any depth."""
    return [each for child in base.__subclasses__() for each in (child, *every_cause(child))]
