"""Cancels and reruns, passed as files to whichever process drives the run."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from hpcconsole.base import paths
from hpcconsole.store import codec
from hpcconsole.store.events import AttemptsAdded, Cancelling, Event, NewAttempt
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

_EMPTY_CANCEL = re.compile(r"\d+-cancel-(?:all|(?P<case>\d+)\.(?P<attempt>\d+))")


def post(folder: Path, events: list[Event]) -> None:
    (folder / "requests").mkdir(mode=0o700, exist_ok=True)
    name = f"{time.time_ns()}-{os.urandom(4).hex()}.json"
    paths.write_whole(folder / "requests" / name, codec.encode(events))


def pending(folder: Path) -> list[Path]:
    try:
        names = os.listdir(folder / "requests")
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [folder / "requests" / name for name in sorted(names) if name[0] != "."]


def events_of(request: Path, run: Run) -> Iterator[Event]:
    """Without the reruns that were made already, by this very request or by another console."""
    for event in _read(request):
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
    """A damaged request asks for nothing, so that it cannot hold up the run."""
    if named := _EMPTY_CANCEL.fullmatch(request.name):
        attempts = [(int(named["case"]), int(named["attempt"]))] if named["case"] else []
        return [Cancelling(attempts, all=not attempts)]
    try:
        return codec.decode_list(request.read_bytes())
    except ValueError:
        return []


def cancel(folder: Path, cases: Sequence[CaseRun], *, whole_run: bool) -> None:
    attempts = [(case.index, case.last.number) for case in cases]
    post(folder, [Cancelling(attempts, all=whole_run)])


def cancel_without_space(folder: Path, cases: Sequence[CaseRun], *, whole_run: bool) -> None:
    """As empty files, which say it by their names. A full disk mostly still has room for those."""
    (folder / "requests").mkdir(mode=0o700, exist_ok=True)
    for what in ["all"] if whole_run else [f"{case.index}.{case.last.number}" for case in cases]:
        (folder / "requests" / f"{time.time_ns()}-cancel-{what}").touch(mode=0o600)
