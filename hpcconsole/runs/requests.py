"""Cancels and reruns, passed as files to whichever process drives the run."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from hpcconsole.base import paths
from hpcconsole.runs.model import CaseRun
from hpcconsole.runs.state import Event, Run


def post(folder: Path, events: list[Event]) -> None:
    (folder / "requests").mkdir(mode=0o700, exist_ok=True)
    name = f"{time.time_ns()}-{os.urandom(4).hex()}.json"
    paths.write_whole(folder / "requests" / name, json.dumps(events).encode())


def pending(folder: Path) -> list[Path]:
    try:
        names = os.listdir(folder / "requests")
    except FileNotFoundError:
        return []
    return [folder / "requests" / name for name in sorted(names) if name[0] != "."]


def events_of(request: Path, run: Run) -> Iterator[Event]:
    """Without the reruns that were made already, by this very request or by another console."""
    for event in json.loads(request.read_bytes()):
        if event["e"] == "attempts":
            event["attempts"] = [
                row
                for row in event["attempts"]
                if (last := run.cases[row["case"]].last).number == row["after"]
                and last not in run.live
            ]
        elif event["e"] == "cancelling" and event["all"]:  # with the retries made since
            event["attempts"] = [(attempt.case.index, attempt.number) for attempt in run.live]
        yield event


def cancel(folder: Path, cases: Sequence[CaseRun], *, whole_run: bool) -> None:
    attempts = [(case.index, case.last.number) for case in cases]
    post(folder, [{"e": "cancelling", "attempts": attempts, "all": whole_run}])
