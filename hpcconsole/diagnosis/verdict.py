"""From how a step ended to a status and its cause."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Union

from msgspec import Struct

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.causes import Cause, Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.readers.facts import Rise

if TYPE_CHECKING:
    from hpcconsole.readers.base import Fault

    AnyCause = Cause
else:  # msgspec reads back only the classes that an annotation names
    AnyCause = Union[*causes.every_cause()]


class Exit(Struct, frozen=True, array_like=True, gc=False):
    """A step's exit record, which the job wrote. It is stored as a list: add fields at the end."""

    at: float
    code: int
    ok: bool = False
    stopped: str = ""
    """`timeout` or `cancel` when the job ended it, `signal` when the job itself was told to end."""
    said: str = ""
    """`fail`, `skip`, `hang` or `error`, when the command called one."""
    why: str = ""
    stdout: int = 0
    stderr: int = 0
    cleanup: str = ""
    artifacts: tuple[str, ...] = ()
    suspended: bool = False
    """Its job was stopped for a while, which did not count towards its time limit."""
    disk_full: bool = False
    """It went wrong, and just afterwards the work directory took no data."""
    files: tuple[int, ...] = ()
    """The sizes of its copies of the files that are judged. 0 for one that it did not write."""
    rises: tuple[Rise, ...] = ()
    """The node's error counters that rose since its job last read them."""
    building: float = 0.0
    """Seconds that it spent on its build, or waiting for it."""
    unbuilt: bool = False
    """It ended without its build, so its command never began."""
    failed_build: str = ""
    """Which build failed, and after a comma the node that it ran on."""


class Verdict(Struct, frozen=True, omit_defaults=True, gc=False):
    status: Status
    cause: AnyCause | None = None
    symptom: AnyCause | None = None
    """The failure that the site's trouble showed as."""
    last_line: str = ""
    """Of its output, where the cause alone says little."""
    stage: str = ""
    """The stage at which it stopped."""
    later_stage: str = ""
    """The stage that the cause is about, if that is one still to come."""
    cleanup: AnyCause | None = None
    sentence: str = ""
    """All of the above, as a format-1 run worded it."""

    @property
    def kind(self) -> Kind:
        kind = self.cause.kind if self.cause else Kind.NONE
        if self.cleanup and kind in (Kind.NONE, Kind.SKIP):
            return self.cleanup.kind
        return kind


PASSED = Verdict(Status.PASSED)
CANCELLED = Verdict(Status.CANCELLED, causes.CancelledHere())


def timed_out(limit: int) -> Verdict:
    return Verdict(Status.FAILED, causes.TimeLimit(limit))


def untested(cause: causes.Untested, *, allowed: bool) -> Verdict:
    return Verdict(Status.SKIPPED if allowed else Status.ERROR, cause)


def of_output(faults: Sequence["Fault"], assumption: str = "") -> Verdict:
    """Of a program whose output is all there, and could be judged."""
    if not faults:
        return Verdict(Status.PASSED, causes.Remark(assumption)) if assumption else PASSED
    from hpcconsole.readers.base import Kind as FaultKind  # opening a stored run does without

    unjudgeable = (FaultKind.VOID_METRIC, FaultKind.UNREAD_FACT)
    failures = [fault for fault in faults if fault.kind not in unjudgeable]
    if not failures and faults[0].kind is FaultKind.UNREAD_FACT:
        return Verdict(Status.ERROR, causes.UnreadFact(faults[0].reason))
    if not failures:
        return Verdict(Status.ERROR, causes.Unjudgeable(faults[0].reason))
    first = failures[0]
    sort = causes.WrongFact if first.kind is FaultKind.WRONG_FACT else causes.BadOutput
    cause = sort(
        first.reason,
        more=len(failures) - 1,
        metric=first.metric,
        hosts=first.hosts,
        devices=first.devices,
        started_alone=first.started_alone,
    )
    return Verdict(Status.FAILED, cause)


def of_exit(exit: Exit, expected: tuple[int, ...], limit: int) -> Verdict | None:
    """None when the step ended as it should, which leaves its output to be judged."""
    if exit.stopped == "timeout":
        return timed_out(limit)
    if exit.stopped == "cancel":
        return CANCELLED
    if exit.stopped:
        return Verdict(Status.ERROR, causes.ToldToEnd())
    if exit.said:
        return of_call(exit)
    if exit.code in expected:
        return None
    return Verdict(Status.FAILED, causes.ExitCode(exit.code, expected))


def of_call(exit: Exit) -> Verdict:
    """The verdict of a step that called `fail` or `skip`, or that the job gave up on."""
    if exit.said == "fail":
        return Verdict(Status.FAILED, causes.CalledFail(exit.why))
    if exit.said == "hang":
        return Verdict(Status.FAILED, causes.Stalled(exit.why))
    if exit.said != "skip":
        return Verdict(Status.ERROR, causes.JobError(exit.why))
    if exit.code:
        return Verdict(Status.FAILED, causes.ExitAfterSkip(exit.code, exit.why))
    return Verdict(Status.SKIPPED, causes.CalledSkip(exit.why))
