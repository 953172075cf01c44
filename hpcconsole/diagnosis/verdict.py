"""From how a step ended to a status and its reason."""

import signal
from typing import NamedTuple

from hpcconsole.base.units import format_duration
from hpcconsole.diagnosis.status import Status


class Exit(NamedTuple):
    """A step's exit record, which the job wrote."""

    at: float
    code: int
    ok: bool = False
    stopped: str = ""
    """`timeout` or `cancel` when the job ended it, `signal` when the job itself was told to end."""
    said: str = ""
    """`fail`, `skip` or `error`, when the command called one."""
    why: str = ""
    stdout: int = 0
    stderr: int = 0
    cleanup: str = ""
    artifacts: tuple[str, ...] = ()
    suspended: bool = False
    """Its job was stopped for a while, which did not count towards its time limit."""
    disk_full: bool = False
    """It went wrong, and just afterwards the work directory took no data."""


class Verdict(NamedTuple):
    status: Status
    reason: str = ""
    cause: str = ""


BLOCKED = "blocked"
"""What it needs did not pass, so a rerun of that takes it along."""
UNTESTED = "untested"
NODE_FAILURE = "node failure"
SITE = "site"
"""The scheduler or a shared disk got in its way, which says nothing about its nodes."""
REFUSED = "refused"
"""A prolog or a health check kept its job off a node."""
FILES_GONE = "files gone"
"""A rerun cannot resume it."""

CANCELLED = Verdict(Status.CANCELLED, "cancelled from hpcconsole")


def timed_out(limit: int) -> Verdict:
    return Verdict(Status.FAILED, f"it ran past its time limit of {format_duration(limit)}")


def untested(why: str, allowed: bool) -> Verdict:
    return Verdict(Status.SKIPPED if allowed else Status.ERROR, f"untested: {why}", UNTESTED)


def of_exit(exit: Exit, expected: tuple[int, ...], limit: int) -> Verdict | None:
    """None when the step ended as it should, which leaves its output to be judged."""
    if exit.stopped == "timeout":
        return timed_out(limit)
    if exit.stopped == "cancel":
        return CANCELLED
    if exit.stopped:
        return Verdict(Status.ERROR, "its job was told to end, and the scheduler does not say why")
    if exit.said == "skip" and exit.code:  # it was said in a subshell, and the command went on
        return Verdict(Status.FAILED, f"exit code {exit.code}, after skip was called ({exit.why})")
    if exit.said:
        status = {"fail": Status.FAILED, "skip": Status.SKIPPED}.get(exit.said, Status.ERROR)
        return Verdict(status, exit.why or f"the test called {exit.said} without a reason")
    if exit.code in expected:
        return None
    reason = f"exit code {exit.code}"
    if exit.code - 128 in tuple(signal.Signals):
        reason += f" ({signal.Signals(exit.code - 128).name})"
    if expected != (0,):
        reason += f", not {' or '.join(map(str, expected))}"
    return Verdict(Status.FAILED, reason)
