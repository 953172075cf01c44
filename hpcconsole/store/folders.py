"""Runs on disk: a folder each, under the user's data directory."""

import contextlib
import json
import os
import random
import shutil
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, Problem, describe
from hpcconsole.config import Settings
from hpcconsole.diagnosis.status import Status, tally
from hpcconsole.store import header
from hpcconsole.store.journal import Reader, Writer
from hpcconsole.store.model import Options
from hpcconsole.store.state import Run

_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError)


@dataclass(frozen=True)
class Summary:
    """What listings show. It is a cache: the journals can rebuild it."""

    id: str
    created: float
    cluster: str
    backend: str
    title: str
    finished: bool
    counts: dict[Status, int]
    tests: tuple[str, ...] = ()
    name: str = ""
    baseline: bool = False
    labels_damaged: bool = False

    @property
    def readable(self) -> bool:
        return bool(self.backend)

    @property
    def outcome(self) -> str:
        if not self.readable:
            return "unreadable"
        return tally(self.counts) if self.finished else f"{tally(self.counts)} so far"

    @property
    def place(self) -> str:
        return f"{self.cluster} ({self.backend})" if self.cluster else self.backend

    @property
    def caption(self) -> str:
        words = ["baseline"] if self.baseline else []
        words.append("labels.json is damaged" if self.labels_damaged else self.name)
        return "".join(f"[{word}] " for word in words if word) + self.title


@dataclass(frozen=True)
class Labels:
    name: str = ""
    baseline: bool = False
    damaged: bool = False
    """Then nobody knows whether the run has a name or is a baseline."""


@dataclass
class Stored:
    """One run's folder, and the run as far as it has been read."""

    folder: Path
    run: Run = field(init=False)
    reader: Reader = field(init=False)

    def __post_init__(self) -> None:
        try:
            head = header.read(self.folder)
            self.run = Run(self.folder.name, head.created, head.settings, head.options)
            self.reader = Reader(self.folder)
            self.refresh()
        except _DAMAGE as error:
            why = describe(error)
            if not isinstance(error, OSError):
                why = f"a file in {self.folder} is damaged ({why})"
            raise Problem(f"Cannot read run {self.folder.name}: {why}.") from None
        if not self.run.cases:
            raise Problem(f"Cannot read run {self.folder.name}: {self.folder} has lost its cases.")

    def refresh(self) -> None:
        for event in self.reader.events():
            self.run.apply(event)

    def save_summary(self) -> None:
        """It is only a cache: if it cannot be written, it is better gone than out of date."""
        path = self.folder / "summary.json"
        try:
            paths.write_whole(path, _json(_summary_fields(self.run)))
        except OSError:
            with contextlib.suppress(OSError):
                path.unlink()
            raise


def root() -> Path:
    return paths.user_data() / "runs"


def new_id() -> str:
    """UTC, so that ids sort by age. The last part orders runs within a second."""
    now = time.time()
    part = int(now % 1 * 1000) * 65 + random.SystemRandom().randrange(65)
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{part:04x}"


@contextlib.contextmanager
def creating(run_id: str, settings: Settings, options: Options) -> Iterator[tuple[Path, Writer]]:
    """The run appears whole when the block ends, or not at all."""
    paths.user_data().mkdir(mode=0o700, parents=True, exist_ok=True)
    root().mkdir(mode=0o700, exist_ok=True)
    draft = root() / f".{run_id}"
    draft.mkdir(mode=0o700)
    try:
        header.write(draft, header.Header(header.FORMAT, time.time(), settings, options))
        (draft / "requests").mkdir(mode=0o700)  # now, while there is room for a folder
        writer = Writer(draft, 1)
        try:
            yield draft, writer
            writer.close()
        finally:
            writer.abandon()
        draft.rename(root() / run_id)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def ids() -> list[str]:
    """Newest first."""
    with contextlib.suppress(FileNotFoundError), os.scandir(root()) as entries:
        return sorted((e.name for e in entries if e.name[0].isdigit() and e.is_dir()), reverse=True)
    return []


def labels(run_id: str, folder: Path | None = None) -> Labels:
    try:
        stored = _read(f"{folder or root()}/{run_id}/labels.json")
        name, baseline = stored["name"], stored["baseline"]
    except FileNotFoundError:
        return Labels()
    except _DAMAGE:
        return Labels(damaged=True)
    if isinstance(name, str) and isinstance(baseline, bool):
        return Labels(name, baseline)
    return Labels(damaged=True)


def check_name(name: str, run_id: str = "") -> None:
    if not name.isprintable() or name in ("latest", "baseline"):
        raise BadInput(f"'{name}' cannot name a run.")
    for other in ids():
        if other != run_id and labels(other).name == name:
            raise BadInput(f"Run {other} is already named '{name}'.")


def label(run_id: str, *, name: str | None = None, baseline: bool | None = None) -> None:
    """A name belongs to one run, and each cluster has one baseline."""
    if name:
        check_name(name, run_id)
    own = next(summaries([run_id]))
    # This one first: if the disk is full, the cluster keeps the baseline that it had.
    _save_labels(
        run_id, own.name if name is None else name, own.baseline if baseline is None else baseline
    )
    if baseline:
        for other in summaries():
            if other.baseline and other.cluster == own.cluster and other.id != run_id:
                _save_labels(other.id, other.name, False)


def _save_labels(run_id: str, name: str, baseline: bool) -> None:
    paths.write_whole(root() / run_id / "labels.json", _json({"name": name, "baseline": baseline}))


def summaries(run_ids: Iterable[str] | None = None) -> Iterator[Summary]:
    folder = root()
    for run_id in ids() if run_ids is None else run_ids:
        own = labels(run_id, folder)
        try:
            yield _summary(run_id, _read(f"{folder}/{run_id}/summary.json"), own)
        except _DAMAGE:
            yield _summary(run_id, _rebuilt(folder / run_id), own)


def _summary(run_id: str, stored: dict[str, Any], own: Labels) -> Summary:
    texts = [stored["cluster"], stored["backend"], stored["title"], *stored["tests"]]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("a text is expected")
    return Summary(
        id=run_id,
        created=float(stored["created"]),
        cluster=stored["cluster"],
        backend=stored["backend"],
        title=stored["title"],
        finished=stored["finished"] is True,
        counts={Status(word): int(number) for word, number in stored["counts"].items()},
        tests=tuple(stored["tests"]),
        name=own.name,
        baseline=own.baseline,
        labels_damaged=own.damaged,
    )


def _rebuilt(folder: Path) -> dict[str, Any]:
    try:
        stored = Stored(folder)
    except Problem as error:  # one damaged run must not hide the others
        run = Run(folder.name, 0, Settings(), Options(title=str(error)))
        return _summary_fields(run) | {"finished": False, "backend": ""}
    if stored.run.finished:
        with contextlib.suppress(OSError):
            stored.save_summary()
    return _summary_fields(stored.run)


def _summary_fields(run: Run) -> dict[str, Any]:
    return {
        "id": run.id,
        "created": run.created,
        "cluster": run.cluster,
        "backend": run.backend,
        "title": run.options.title,
        "finished": run.finished,
        "counts": dict(+run.counts),
        "tests": sorted({definition.name for definition in run.definitions.values()}),
    }


def _read(path: Path | str) -> dict[str, Any]:
    with open(path, "rb") as file:
        document: dict[str, Any] = json.loads(file.read())
    return document


def _json(document: dict[str, Any]) -> bytes:
    return json.dumps(document, indent=1).encode() + b"\n"
