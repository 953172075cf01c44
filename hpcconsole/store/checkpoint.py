"""A finished run as its replay leaves it, in the cache: whole, or a few cases at a time.

Fields are stored by their annotations, so a new one needs nothing here, unless it points at
another part of the run. The cases are in pages, so that reading one costs the same in any run.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from types import GenericAlias
from typing import Any, Generic, TypeVar

from msgspec import Struct, structs

from hpcconsole.config import Settings
from hpcconsole.diagnosis.marks import ShowsFinding, ShowsSuspicion
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import AnyCause, Verdict
from hpcconsole.readers.facts import Facts
from hpcconsole.store.cache import CHECKPOINT, Cache, Parts
from hpcconsole.store.columns import Columns, Table
from hpcconsole.store.journal import Position
from hpcconsole.store.model import Attempt, CaseRun, Definition, Job, Step
from hpcconsole.store.state import Run

PAGE = 250
"""How many cases, or jobs, are read together."""
_HEAD, _NAMES, _ORDER, _FIRST_PAGE = range(4)
T = TypeVar("T")

_OF_CASES = ("cases", "by_id", "steps", "jobs", "concluded")
"""What `load_some` leaves out of a run."""
_RUN = Columns(Run, links=(*_OF_CASES, "counts", "jobs_out", "live", "on_change"))
_JOBS = Columns(Job, links=("live",))
_CASES = Columns(CaseRun, links=("attempts",))
_ATTEMPTS = Columns(Attempt, links=("case", "definition", "settings", "steps", "finding", "facts"))
_STEPS = Columns(Step, links=("attempt", "job"))


class _Mark(Verdict, frozen=True, gc=False):
    """An attempt's `finding`, which may have a cause that no journal holds."""

    cause: AnyCause | ShowsFinding | ShowsSuspicion | None = None


class _Head(Struct):
    position: Position
    case_pages: int
    counts: dict[Status, int]
    definitions: list[Definition]
    settings: list[Settings]
    marks: list[_Mark | None]


class _Order(Struct):
    concluded: list[int]
    """Among the attempts, case by case."""
    steps: list[str]


class _Links(Struct):
    """What a page's objects point at, by number: in the page, or among the run's shared objects."""

    case_of_attempt: list[int]
    steps_of_attempt: list[list[int]]
    definition: list[int]
    settings: list[int]
    finding: list[int]
    facts: list[tuple[int, dict[str, str | None]] | None]
    attempt_of_step: list[int]
    job: list[int | None]


class _Shared(Generic[T]):
    """Numbers objects as they are met, so that each is stored once."""

    def __init__(self) -> None:
        self.objects: list[T] = []
        self._numbers: dict[int, int] = {}

    def number(self, item: T) -> int:
        if id(item) not in self._numbers:
            self._numbers[id(item)] = len(self.objects)
            self.objects.append(item)
        return self._numbers[id(item)]


def _numbered(items: Iterable[Hashable]) -> dict[Any, int]:
    return {item: number for number, item in enumerate(items)}


def _pages(items: list[T]) -> list[list[T]]:
    return [items[start : start + PAGE] for start in range(0, len(items), PAGE)]


def save(files: Cache, run: Run, position: Position) -> None:
    files.write(CHECKPOINT, _Saver(run).parts(position))


class _Saver:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._jobs, self._sheets = _numbered(run.jobs.values()), _numbered(run.sheets)
        self._definitions: _Shared[Definition] = _Shared()
        self._settings: _Shared[Settings] = _Shared()
        self._marks: _Shared[Any] = _Shared()

    def parts(self, position: Position) -> list[object]:
        run = self._run
        cases = list(map(self._page, _pages(run.cases)))
        jobs = map(_JOBS.table, _pages(list(self._jobs)))
        head = _Head(
            position=position,
            case_pages=len(cases),
            counts=dict(run.counts),
            definitions=self._definitions.objects,
            settings=self._settings.objects,
            marks=self._marks.objects,
        )
        names = [case.id for case in run.cases], [case.test for case in run.cases]
        attempt_at = _numbered(attempt for case in run.cases for attempt in case.attempts)
        order = _Order([attempt_at[attempt] for attempt in run.concluded], list(run.steps))
        return [(head, _RUN.table([run])), names, order, *cases, *jobs]

    def _page(self, cases: list[CaseRun]) -> tuple[Table, Table, Table, _Links]:
        attempts = [attempt for case in cases for attempt in case.attempts]
        steps = [step for attempt in attempts for step in attempt.steps if step.attempt is attempt]
        case_at, attempt_at, step_at = _numbered(cases), _numbered(attempts), _numbered(steps)
        links = _Links(
            case_of_attempt=[case_at[attempt.case] for attempt in attempts],
            steps_of_attempt=[[step_at[step] for step in attempt.steps] for attempt in attempts],
            definition=[self._definitions.number(attempt.definition) for attempt in attempts],
            settings=[self._settings.number(attempt.settings) for attempt in attempts],
            finding=[self._marks.number(attempt.finding) for attempt in attempts],
            facts=[
                (self._sheets[attempt.facts.sheet], dict(attempt.facts.own))
                if attempt.facts
                else None
                for attempt in attempts
            ],
            attempt_of_step=[attempt_at[step.attempt] for step in steps],
            job=[self._jobs[step.job] if step.job else None for step in steps],
        )
        return _CASES.table(cases), _ATTEMPTS.table(attempts), _STEPS.table(steps), links


def load(files: Cache) -> tuple[Run, Position]:
    """Raises Miss."""
    with files.reading(CHECKPOINT) as parts:
        loader = _Loader(parts)
        run = loader.run
        for page in range(loader.head.case_pages):
            run.cases += loader.cases(page)
        job_pages = len(parts) - _FIRST_PAGE - loader.head.case_pages
        run.jobs = {job.token: job for page in range(job_pages) for job in loader.jobs(page)}
        order: _Order = parts.read(_ORDER, _Order)
    attempts = [attempt for case in run.cases for attempt in case.attempts]
    run.by_id = {case.id: case for case in run.cases}
    run.concluded = [attempts[number] for number in order.concluded]
    steps = {step.key: step for attempt in attempts for step in attempt.steps}
    run.steps = {key: steps[key] for key in order.steps}
    return run, loader.head.position


Chooser = Callable[[Sequence[str], Sequence[str]], Iterable[int]]
"""From the id and the test of each case of a run, to the indexes of those that are wanted."""


class _Outline(Run):
    """A run without its cases and jobs. Whoever asks for them after all gets the whole run's."""

    whole: Callable[[], Run] | None = None

    def __getattr__(self, name: str) -> Any:
        if self.whole is None or name not in _OF_CASES:
            raise AttributeError(name)
        return getattr(self.whole(), name)


def load_some(files: Cache, choose: Chooser, whole: Callable[[], Run]) -> tuple[Run, list[CaseRun]]:
    """The run and the chosen cases, without loading any others. Raises Miss."""
    with files.reading(CHECKPOINT) as parts:
        loader = _Loader(parts)
        page = cache(loader.cases)
        indexes = choose(*parts.read(_NAMES, tuple[list[str], list[str]]))
        cases = [page(index // PAGE)[index % PAGE] for index in indexes]
    outline = _Outline(**structs.asdict(loader.run), whole=whole)
    for name in _OF_CASES:
        delattr(outline, name)
    return outline, cases


class _Loader:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self.head: _Head
        self.head, table = parts.read(_HEAD, _HEAD_SHAPE)
        (self.run,) = _RUN.objects(table, counts=[Counter(self.head.counts)])
        self._marks = [Verdict(*structs.astuple(m)) if m else None for m in self.head.marks]
        self._job_pages: dict[int, list[Job]] = {}

    def jobs(self, page: int) -> list[Job]:
        if page not in self._job_pages:
            table = self._parts.read(_FIRST_PAGE + self.head.case_pages + page, _JOBS.shape)
            self._job_pages[page] = _JOBS.objects(table)
        return self._job_pages[page]

    def cases(self, page: int) -> list[CaseRun]:
        links: _Links
        case_table, attempt_table, step_table, links = self._parts.read(
            _FIRST_PAGE + page, _PAGE_SHAPE
        )
        head, sheets = self.head, self.run.sheets
        cases = _CASES.objects(case_table)
        attempts = _ATTEMPTS.objects(
            attempt_table,
            case=[cases[number] for number in links.case_of_attempt],
            definition=[head.definitions[number] for number in links.definition],
            settings=[head.settings[number] for number in links.settings],
            finding=[self._marks[number] for number in links.finding],
            facts=[Facts(sheets[kept[0]], kept[1]) if kept else None for kept in links.facts],
        )
        jobs = {n: self.jobs(n // PAGE)[n % PAGE] for n in set(links.job) if n is not None}
        steps = _STEPS.objects(
            step_table,
            attempt=[attempts[number] for number in links.attempt_of_step],
            job=[None if number is None else jobs[number] for number in links.job],
        )
        for attempt, numbers in zip(attempts, links.steps_of_attempt, strict=True):
            attempt.steps = [steps[number] for number in numbers]
            attempt.case.attempts.append(attempt)
            self.run.share_sizes(attempt.metrics)
        return cases


_HEAD_SHAPE = GenericAlias(tuple, (_Head, _RUN.shape))
_PAGE_SHAPE = GenericAlias(tuple, (_CASES.shape, _ATTEMPTS.shape, _STEPS.shape, _Links))
