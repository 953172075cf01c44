"""The top of the page: how the run came out, and which run it is."""

from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

from hpcconsole.base.text import count
from hpcconsole.base.units import format_duration
from hpcconsole.diagnosis.results import NodeVerdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports.findings import of_run, overview
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import Standing, passed
from hpcconsole.store import folders
from hpcconsole.store.state import Run


class Share(NamedTuple):
    word: str
    number: int


class Outcome(NamedTuple):
    word: str
    tone: str
    headline: str
    nodes: list[Share]
    """Empty for a run that is no sweep."""
    cases: list[Share]


class About(NamedTuple):
    name: str
    cluster: str
    lines: list[tuple[str, str]]
    """A label and a text."""


def verdict_of(run: Run) -> Outcome:
    standing = Standing(run)
    statuses = Counter(standing.of(case.last).status for case in run.cases if not case.retest)
    cases = [Share(status, statuses[status]) for status in Status if statuses[status]]
    diagnosis = of_run.diagnosis(run)
    verdicts = diagnosis.counts()
    nodes = [Share(each, verdicts[each]) for each in overview.GOOD_FIRST if verdicts[each]]
    headline = of_run.headline(run)
    if not headline:
        so_far = "" if run.finished else " so far"
        headline = (
            f"{statuses[Status.PASSED]:,} of {count(statuses.total(), 'case')} passed{so_far}."
        )
    has_gaps = verdicts[NodeVerdict.GOOD] < verdicts.total()
    if not run.hardware:  # a sweep also skips what does not apply, such as GPU tests without GPUs
        has_gaps = bool(statuses[Status.SKIPPED])
    if not run.finished:
        word, tone = "Not final", "warning"
    elif not passed(run):
        word, tone = "Not passed", "bad"
    elif has_gaps or overview.not_tested(diagnosis):
        word, tone = "Passed, with gaps", "warning"
    else:
        word, tone = "Passed", "good"
    return Outcome(word, tone, headline, nodes, cases)


def about(shared: Shareable) -> About:
    run, origin = shared.run, shared.run.options.origin
    name = folders.labels(run.id).name or (origin.name if origin else "")
    what = f"check, level {run.options.check}" if run.options.check else run.options.title
    partition = f", partition {run.settings.partition}" if run.settings.partition else ""
    cluster = f"{shared.cluster} ({run.backend})" if shared.cluster else run.backend
    started = datetime.fromtimestamp(run.created, UTC).strftime("%Y-%m-%d %H:%M UTC")
    ended = max((attempt.concluded or 0 for attempt in run.concluded), default=0)
    if run.finished and run.jobs and ended > run.created:
        started += f", and ended {format_duration(ended - run.created)} later"
    run_id = f"{origin.id}, imported as {run.id}" if origin else run.id
    lines = [
        ("Run", f"{name} ({run_id})" if name else run_id),
        ("Cluster", cluster + partition),
        ("Started", started),
        ("Tests", what),
    ]
    return About(name, shared.cluster, [(label, text) for label, text in lines if text])
