"""Runs on disk: a folder each, under the user's data directory.

The journal and its replay are imported only to open or create a run: a listing needs neither.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, Problem, describe
from hpcconsole.config import Settings
from hpcconsole.diagnosis.status import NodeVerdict, Status, none_tested, succeeded
from hpcconsole.store import cache, codec

if TYPE_CHECKING:
    from hpcconsole.store.journal import Position, Writer
    from hpcconsole.store.model import Options
    from hpcconsole.store.state import Run

RUN_WORDS = ("latest", "previous", "baseline")
"""They name a run by its place among the others, so no run can have one as its name."""
_DAMAGE = (OSError, ValueError, LookupError)
_IDS_A_MILLISECOND = 0x10000 // 1000


class Summary(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What listings show. But for its labels it is `summary.json`, a cache of the journals."""

    id: str
    created: codec.Moment
    cluster: str
    backend: str
    """Empty if the run cannot be read. Its `title` then says why."""
    title: str
    finished: bool
    counts: dict[Status, int]
    tests: tuple[str, ...]
    verdicts: dict[NodeVerdict, int] = {}
    """How many nodes of a sweep have each."""
    findings: int = 0
    allow_untested: bool = False
    check: str = ""
    """Its level, if it is a check."""
    burn_in_failed: bool = False
    """It is a burn-in that went wrong in some round, or that ended early."""
    name: str = ""
    baseline: bool = False
    labels_damaged: bool = False

    @classmethod
    def of(cls, run: Run) -> Summary:
        diagnosis = run.diagnosis
        return cls(
            id=run.id,
            created=run.created,
            cluster=run.cluster,
            backend=run.backend,
            title=run.options.title,
            check=run.options.check,
            finished=run.finished,
            counts={status: number for status, number in run.counts.items() if number},
            tests=tuple(sorted({definition.name for definition in run.definitions.values()})),
            verdicts=dict(diagnosis.counts()) if diagnosis else {},
            findings=len(diagnosis.findings) if diagnosis else 0,
            allow_untested=run.options.allow_untested,
            burn_in_failed=bool(run.burn_in and run.burn_in.failed),
        )

    @property
    def passed(self) -> bool:
        """The rule for exit status 0, and for whatever shows a run as green."""
        untested = NodeVerdict.UNTESTED in self.verdicts and not self.allow_untested
        marred = self.findings or untested or none_tested(self.verdicts) or self.burn_in_failed
        return self.finished and succeeded(self.counts) and not marred

    @property
    def readable(self) -> bool:
        return bool(self.backend)

    @property
    def place(self) -> str:
        return f"{self.cluster} ({self.backend})" if self.cluster else self.backend

    @property
    def caption(self) -> str:
        words = ["baseline"] if self.baseline else []
        words.append("labels.json is damaged" if self.labels_damaged else self.name)
        return "".join(f"[{word}] " for word in words if word) + self.title


class Labels(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    baseline: bool
    damaged: bool = False
    """Then nobody knows whether the run has a name or is a baseline."""


_NO_LABELS = Labels("", baseline=False)


class Stored:
    """One run's folder, and the run as far as it has been read."""

    def __init__(self, folder: Path, known: tuple[Run, Position] | None = None) -> None:
        """`known` spares whoever has just written the run its replay up to that position."""
        self.folder = folder
        if known:
            self._go_on_from(*known)
            self.refresh()
            return
        files = cache.Cache(folder)  # before the journals are read, since they may grow meanwhile
        if not (files.exists and self._load_checkpoint(files)):
            self._replay()
            self._save_checkpoint(files)

    def _load_checkpoint(self, files: cache.Cache) -> bool:
        from hpcconsole.store import checkpoint

        try:
            self._go_on_from(*checkpoint.load(files))
        except cache.Miss:
            return False
        return True

    def _go_on_from(self, run: Run, position: Position) -> None:
        from hpcconsole.store.journal import Reader

        self.run, self.reader = run, Reader(self.folder, position)

    def _replay(self) -> None:
        from hpcconsole.store import header
        from hpcconsole.store.journal import Reader
        from hpcconsole.store.state import Run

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

    def belongs_in(self, files: cache.Cache) -> bool:
        """Whether it is large, has ended, and is just what the cache's journals hold."""
        worth_it = len(self.run.cases) >= cache.FEWEST_CASES and self.run.finished
        return worth_it and files.ends_at(*self.reader.position) and files.writable

    def save_checkpoint(self) -> bool:
        """For a driver that has closed its journal. Returns whether the run is one to cache."""
        return self._save_checkpoint(cache.Cache(self.folder))

    def _save_checkpoint(self, files: cache.Cache) -> bool:
        if not self.belongs_in(files) or self.run.judged_anew:  # no journal holds that diagnosis
            return False
        from hpcconsole.store import checkpoint

        checkpoint.save(files, self.run, self.reader.position)
        return True

    def save_summary(self) -> None:
        """It is only a cache: if it cannot be written, it is better gone than out of date."""
        path = self.folder / "summary.json"
        try:
            paths.write_whole(path, codec.encode(Summary.of(self.run)))
        except OSError:
            with contextlib.suppress(OSError):
                path.unlink()
            raise


def root() -> Path:
    return paths.user_data() / "runs"


def new_id() -> str:
    """UTC, so that ids sort by age. The last part orders runs within a second."""
    now = time.time()
    millisecond = int(now % 1 * 1000)
    part = millisecond * _IDS_A_MILLISECOND + int.from_bytes(os.urandom(4)) % _IDS_A_MILLISECOND
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{part:04x}"


@contextlib.contextmanager
def creating(run_id: str, settings: Settings, options: Options) -> Iterator[tuple[Path, Writer]]:
    """The run appears whole when the block ends, or not at all."""
    from hpcconsole.store import header
    from hpcconsole.store.journal import Writer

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
    except BaseException:
        import shutil

        shutil.rmtree(draft, ignore_errors=True)
        raise


def ids() -> list[str]:
    """Newest first."""
    with contextlib.suppress(FileNotFoundError), os.scandir(root()) as entries:
        names = [entry.name for entry in entries if entry.name[0].isdigit() and entry.is_dir()]
        return sorted(names, reverse=True)
    return []


def labels(run_id: str) -> Labels:
    return _labels_in(f"{root()}/{run_id}")


def _labels_in(folder: str) -> Labels:
    try:
        return codec.decode_as(_read(f"{folder}/labels.json"), Labels)
    except FileNotFoundError:
        return _NO_LABELS
    except _DAMAGE:
        return Labels("", baseline=False, damaged=True)


def check_name(name: str, run_id: str = "") -> None:
    if not name.isprintable() or name in RUN_WORDS:
        raise BadInput(f"'{name}' cannot name a run.")
    for other in ids():
        if other != run_id and labels(other).name == name:
            raise BadInput(f"Run {other} is already named '{name}'.")


def label(run_id: str, *, name: str | None = None, baseline: bool | None = None) -> None:
    """A name belongs to one run, and each cluster has one baseline."""
    if name:
        check_name(name, run_id)
    before = next(summaries([run_id]))
    wanted = Labels(
        name=before.name if name is None else name,
        baseline=before.baseline if baseline is None else baseline,
    )
    # This one first: if the disk is full, the cluster keeps the baseline that it had.
    _save_labels(run_id, wanted)
    if baseline:
        for other in summaries():
            if other.baseline and other.cluster == before.cluster and other.id != run_id:
                _save_labels(other.id, Labels(other.name, baseline=False))


def _save_labels(run_id: str, wanted: Labels) -> None:
    paths.write_whole(root() / run_id / "labels.json", codec.encode(wanted))


def summaries(run_ids: Iterable[str] | None = None) -> Iterator[Summary]:
    """Of these runs, or else of all, newest first."""
    runs = root()
    for run_id in ids() if run_ids is None else run_ids:
        folder = f"{runs}/{run_id}"  # as text: a Path each would show with thousands of runs
        try:
            summary = codec.decode_as(_read(f"{folder}/summary.json"), Summary)
        except _DAMAGE:
            summary = _rebuilt_summary(Path(folder))
        labelled = _labels_in(folder)
        yield msgspec.structs.replace(
            summary,
            id=run_id,
            name=labelled.name,
            baseline=labelled.baseline,
            labels_damaged=labelled.damaged,
        )


def _rebuilt_summary(folder: Path) -> Summary:
    try:
        stored = Stored(folder)
    except Problem as error:  # one damaged run must not hide the others
        return Summary(
            id=folder.name,
            created=0,
            cluster="",
            backend="",
            title=str(error),
            finished=False,
            counts={},
            tests=(),
        )
    if stored.run.finished:
        with contextlib.suppress(OSError):
            stored.save_summary()
    return Summary.of(stored.run)


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def before(run: Run | Summary, among: int | None = None) -> Iterator[Summary]:
    """The earlier runs of its cluster that can be read, newest first. It looks at `among` runs."""
    earlier = summaries([run_id for run_id in ids() if run_id < run.id][:among])
    return (each for each in earlier if each.readable and each.cluster == run.cluster)
