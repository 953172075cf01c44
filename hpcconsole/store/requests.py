"""Cancels and reruns, passed as files to whichever process drives the run."""

import contextlib
import logging
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from hpcconsole.base import paths
from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.store import codec
from hpcconsole.store.events import (
    AttemptsAdded,
    Cancelling,
    Defined,
    Event,
    NewAttempt,
    SettingsChanged,
)
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

_log = logging.getLogger(__name__)
_EMPTY_CANCEL = lazy_regex(r"\d+-cancel-(?:all|(?P<case>\d+)\.(?P<attempt>\d+))")


def post(folder: Path, events: list[Event]) -> None:
    (folder / "requests").mkdir(mode=0o700, exist_ok=True)
    name = f"{time.time_ns()}-{os.urandom(4).hex()}.json"
    paths.write_whole(folder / "requests" / name, codec.encode(events))


def pending(folder: Path) -> list[Path]:
    """Oldest first. A name that begins with a dot is a request still being written."""
    with contextlib.suppress(OSError), os.scandir(folder / "requests") as entries:
        files = (entry for entry in entries if entry.is_file() and not entry.name.startswith("."))
        return sorted(Path(entry.path) for entry in files)
    return []


def events_of(request: Path, run: Run) -> Iterator[Event]:
    """Without the reruns that were made already, by this very request or by another console.

    A damaged request asks for nothing, so that it cannot hold up the run or spoil its journal.
    """
    try:
        events = _read(request)
        _check(events, run)
    except (OSError, ValueError) as error:
        _log.warning("passed over the damaged request %s: %s", request.name, error)
        return
    for event in events:
        if isinstance(event, AttemptsAdded):
            yield replace(event, attempts=[new for new in event.attempts if _is_due(new, run)])
        elif isinstance(event, Cancelling) and event.all:  # with the retries made since
            yield replace(event, attempts=[(each.case.index, each.number) for each in run.live])
        else:
            yield event


def _is_due(new: NewAttempt, run: Run) -> bool:
    last = run.cases[new.case].last
    return last.number == new.after and last not in run.live


def _read(request: Path) -> list[Event]:
    named = _EMPTY_CANCEL.fullmatch(request.name)
    if not named:
        return codec.decode_as(request.read_bytes(), list[Event])
    if named["case"]:
        return [Cancelling([(int(named["case"]), int(named["attempt"]))], all=False)]
    return [Cancelling([], all=True)]


def _check(events: list[Event], run: Run) -> None:
    """Raises ValueError unless the run could apply them all."""
    digests = set(run.definitions)
    for event in events:
        if isinstance(event, Defined):
            digests.add(event.digest)
        elif isinstance(event, Cancelling):
            # A cancel of the whole run holds whichever round of a burn-in it was made in.
            if not event.all and not all(
                _has_attempt(run, case, number) for case, number in event.attempts
            ):
                raise ValueError("it cancels an attempt that the run does not have")
        elif isinstance(event, AttemptsAdded):
            if not all(_can_follow(new, run, digests) for new in event.attempts):
                raise ValueError("it reruns an attempt that the run does not have")
        elif not isinstance(event, SettingsChanged):
            raise ValueError("it holds an event that only a driver writes")


def _has_attempt(run: Run, case: int, number: int) -> bool:
    return 0 <= case < len(run.cases) and 1 <= number <= len(run.cases[case].attempts)


def _can_follow(new: NewAttempt, run: Run, digests: set[str]) -> bool:
    return _has_attempt(run, new.case, new.after) and new.definition in digests


def cancel(folder: Path, cases: Sequence[CaseRun], *, whole_run: bool) -> None:
    attempts = [(case.index, case.last.number) for case in cases]
    post(folder, [Cancelling(attempts, all=whole_run)])


def cancel_without_space(folder: Path, cases: Sequence[CaseRun], *, whole_run: bool) -> None:
    """As empty files, which say it by their names. A full disk mostly still has room for those."""
    (folder / "requests").mkdir(mode=0o700, exist_ok=True)
    targets = ["all"] if whole_run else [f"{case.index}.{case.last.number}" for case in cases]
    for target in targets:
        (folder / "requests" / f"{time.time_ns()}-cancel-{target}").touch(mode=0o600)
