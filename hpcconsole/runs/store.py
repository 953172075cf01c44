"""Runs on disk: a folder each, under the user's data directory."""

import contextlib
import json
import os
import random
import shutil
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, Problem, describe, did_you_mean
from hpcconsole.config import Settings
from hpcconsole.results.status import Status
from hpcconsole.runs.journal import Reader, Writer
from hpcconsole.runs.model import Options
from hpcconsole.runs.state import Run, restored

FORMAT = 1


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

    @property
    def place(self) -> str:
        return f"{self.cluster} ({self.backend})" if self.cluster else self.backend

    @property
    def caption(self) -> str:
        labels = "".join(f"[{word}] " for word in ("baseline" * self.baseline, self.name) if word)
        return labels + self.title


@dataclass(frozen=True)
class Labels:
    name: str = ""
    baseline: bool = False


@dataclass
class Stored:
    """One run's folder, and the run as far as it has been read."""

    folder: Path
    run: Run = field(init=False)
    reader: Reader = field(init=False)

    def __post_init__(self) -> None:
        try:
            head = _read(self.folder / "run.json")
            if head["format"] > FORMAT:
                raise Problem(f"Run {self.folder.name} was stored by a newer hpcconsole. Upgrade.")
            settings = restored(Settings, head["settings"])
            options = restored(Options, head["options"])
            self.run = Run(self.folder.name, head["created"], settings, options)
            self.reader = Reader(self.folder)
            self.refresh()
        except (OSError, ValueError, LookupError) as error:
            raise Problem(f"Cannot read run {self.folder.name}: {describe(error)}.") from None

    def refresh(self) -> None:
        for event in self.reader.events():
            self.run.apply(event)

    def save_summary(self) -> None:
        paths.write_whole(self.folder / "summary.json", _json(_summary_fields(self.run)))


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
        head = {"format": FORMAT, "created": time.time()}
        head |= {"settings": asdict(settings), "options": asdict(options)}  # type: ignore[dict-item]
        paths.write_whole(draft / "run.json", _json(head))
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
    with contextlib.suppress(FileNotFoundError):
        return sorted((name for name in os.listdir(root()) if name[0].isdigit()), reverse=True)
    return []


def baselines(run: Run) -> list[Summary]:
    """That of the run's own cluster first."""
    marked = summaries(run_id for run_id in ids() if labels(run_id).baseline)
    return sorted(marked, key=lambda summary: summary.cluster != run.cluster)


def find(word: str | None) -> Path:
    """A run by its id, the start or end of that, its name, `baseline` or `latest`."""
    known = ids()
    if not known:
        raise BadInput("There are no runs yet. Start one with `hpcconsole run`.")
    if word in (None, "", "latest"):
        return root() / known[0]
    assert word
    if word in known:
        return root() / word
    labelled = {run_id: labels(run_id) for run_id in known}
    if word == "baseline":
        matches = [run_id for run_id, label in labelled.items() if label.baseline][:1]
        if not matches:
            raise BadInput("No run is the baseline. `hpcconsole label RUN --baseline` marks one.")
    else:
        matches = [run_id for run_id, label in labelled.items() if label.name == word]
    if not matches and len(word) >= 4:  # a shorter word would fit some id by chance
        matches = [each for each in known if each.startswith(word) or each.endswith(word)]
    if len(matches) > 1:
        raise BadInput(f"'{word}' fits {len(matches)} runs: {', '.join(matches[:3])}...")
    if not matches:
        mend = did_you_mean(word, (label.name for label in labelled.values()))
        raise BadInput(f"There is no run '{word}'.{mend or ' `hpcconsole runs` lists them.'}")
    return root() / matches[0]


def labels(run_id: str, folder: Path | None = None) -> Labels:
    try:
        return restored(Labels, _read(f"{folder or root()}/{run_id}/labels.json"))
    except FileNotFoundError:
        return Labels()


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
    for other in summaries() if baseline else ():
        if other.baseline and other.cluster == own.cluster:
            _save_labels(other.id, Labels(other.name, False))
    name = own.name if name is None else name
    _save_labels(run_id, Labels(name, own.baseline if baseline is None else baseline))


def _save_labels(run_id: str, new: Labels) -> None:
    paths.write_whole(root() / run_id / "labels.json", _json(asdict(new)))


def summaries(run_ids: Iterable[str] | None = None) -> Iterator[Summary]:
    folder = root()
    for run_id in ids() if run_ids is None else run_ids:
        try:
            stored = _read(f"{folder}/{run_id}/summary.json")
        except (OSError, ValueError):
            stored = _rebuilt(folder / run_id)
        stored["counts"] = {Status(word): number for word, number in stored["counts"].items()}
        stored["tests"] = tuple(stored["tests"])
        yield Summary(**stored, **vars(labels(run_id, folder)))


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
