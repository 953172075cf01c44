"""The cases that did not pass, with their logs, and the list of cases."""

from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.base.units import format_duration
from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.status import BAD, Status
from hpcconsole.reports import reasons, summary
from hpcconsole.reports.page.capping import Capped, first, of_each_kind
from hpcconsole.reports.reproduce import Commands
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import Standing
from hpcconsole.store.model import Attempt, CaseRun

if TYPE_CHECKING:
    from hpcconsole.store.definitions import Specs

_MOST_FAILURES = 200
_MOST_OPEN = 8
_MOST_ROWS = 2000
_WHOLE_SWEEP_UP_TO = 500
_TEXT_IN_ALL = 1 << 20
_LONGEST_OPEN_TEXT = 2000


class Text(NamedTuple):
    """A log or a job's recipe, folded under its title."""

    title: str
    text: str
    is_open: bool


class Failure(NamedTuple):
    id: str
    status: Status
    note: str
    where: str
    remarks: list[tuple[str, str]]
    """A kind and a line."""
    command: str
    texts: list[Text]
    is_open: bool


class CaseRow(NamedTuple):
    status: Status
    id: str
    nodes: str
    time: str
    remark: str


class CaseRows(NamedTuple):
    listed: Capped[CaseRow]
    passes_left_out: int


def failures_of(shared: Shareable, commands: Commands) -> Capped[Failure]:
    """Not the cases that never got their nodes: the coverage says why, and they have no log."""
    cases = (case for case in shared.run.cases if not case.retest)
    failing = [case for case in cases if case.status in BAD or case.last.mark]
    failing = [case for case in failing if not (case.nodes and case.last.kind is Kind.UNTESTED)]
    if not failing:
        return Capped([], 0)
    from hpcconsole.store.definitions import Specs  # with pydantic behind it

    failing.sort(key=lambda case: (case.status not in BAD, bool(case.last.finding)))
    chosen = [failing[index] for index in of_each_kind(failing, _MOST_FAILURES, _kind)]
    # A pass that a finding is about has been told of already.
    own = [case for case in chosen if not case.last.finding]
    one_a_reason = list({reasons.note(case): case for case in reversed(own)}.values())
    opened = {one_a_reason[index] for index in of_each_kind(one_a_reason, _MOST_OPEN, _kind)}
    specs, room = Specs(), _TEXT_IN_ALL // max(1, len(chosen))
    rows = [_failure(shared, specs, commands, case, room) for case in chosen]
    rows = [row._replace(is_open=case in opened) for case, row in zip(chosen, rows, strict=True)]
    return Capped(rows, len(failing) - len(rows))


def _kind(case: CaseRun) -> object:
    return case.test, type(case.last.shown.cause)


def _failure(
    shared: Shareable, specs: "Specs", commands: Commands, case: CaseRun, room: int
) -> Failure:
    """Of a case that passed in the end, the last attempt that failed."""
    attempt = case.failures(before=case.last.number)[-1] if case.last.mark else case.last
    remarks = list(summary.explanation(shared.run, attempt))
    if all(log.size < _LONGEST_OPEN_TEXT for step in attempt.steps for log in step.logs.values()):
        remarks = [(kind, line) for kind, line in remarks if kind != "log"]  # the logs are open
    where = [f"Attempt {attempt.number}"]
    if attempt.job_id:
        where.append(f"job {attempt.job_id}")
    if attempt.nodes:
        where.append(f"on {hostlist.fold(attempt.nodes)}")
    return Failure(
        id=shared.case_id(case),
        status=case.status,
        note=reasons.note(case),
        where=", ".join(where),
        remarks=remarks,
        command=commands.for_case(case),
        texts=_texts(shared, specs, attempt, room),
        is_open=False,
    )


def _texts(shared: Shareable, specs: "Specs", attempt: Attempt, room: int) -> list[Text]:
    """`room` is in characters, for all of them."""
    from hpcconsole.readers.output import STREAMS
    from hpcconsole.reports.recipe import recipe

    texts = []
    for step in attempt.steps:
        stage = f" of {step.name}" if step.name else ""
        for stream in STREAMS:
            log = shared.log(step, stream)
            texts.append(Text(f"{stream}{stage}", log, is_open=len(log) < _LONGEST_OPEN_TEXT))
        texts.append(Text(f"job{stage}", recipe(shared, specs, step), is_open=False))
    texts = [each for each in texts if each.text]
    longest = max(_LONGEST_OPEN_TEXT, room // max(1, len(texts)))
    return [each._replace(text=_shortened(each.text, longest)) for each in texts]


def _shortened(text: str, longest: int) -> str:
    """It was masked before, so the cut leaves no part of a secret."""
    if len(text) <= longest:
        return text
    head, tail = text[: longest // 4], text[longest // 4 - longest :]
    gap = f"[{len(text) - longest:,} characters are left out of the page. A bundle has them.]"
    return f"{head}\n{gap}\n{tail}"


def rows_of(shared: Shareable) -> CaseRows:
    """Of a large sweep, the map and the metrics speak for the passes."""
    run, standing = shared.run, Standing(shared.run)
    cases = [case for case in run.cases if not case.retest]
    kept = cases
    if run.hardware and len(cases) > _WHOLE_SWEEP_UP_TO:
        kept = [case for case in cases if not case.nodes or case.status is not Status.PASSED]
    listed = first(sorted(kept, key=lambda case: case.status not in BAD), _MOST_ROWS)
    rows = [_row(shared, standing, case) for case in listed.rows]
    return CaseRows(Capped(rows, listed.more), len(cases) - len(kept))


def _row(shared: Shareable, standing: Standing, case: CaseRun) -> CaseRow:
    verdict, duration = standing.of(case.last), case.last.duration
    return CaseRow(
        status=verdict.status,
        id=shared.case_id(case),
        nodes=hostlist.fold(case.last.nodes),
        time="" if duration is None else format_duration(duration),
        remark=summary.remark(case) if verdict.status is case.status else reasons.reason(verdict),
    )
