"""A run in words: the same sentences for the CLI, the console and the HTML report."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from math import comb

from hpcconsole.base import hostlist
from hpcconsole.base.text import count, one_line, rounded
from hpcconsole.base.units import at_size, format_duration, format_moment
from hpcconsole.catalog.ids import case_id
from hpcconsole.config import Settings
from hpcconsole.diagnosis.status import Status, tally
from hpcconsole.readers.metrics import Series
from hpcconsole.reports import reasons
from hpcconsole.reports.advice import next_step
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import left_to_do
from hpcconsole.store.model import Attempt, CaseRun, Step
from hpcconsole.store.state import Run

_MOST_ALIKE = 12
_MOST_ATTEMPTS = 10
_MOST_FIGURES = 4


def place(run: Run) -> str:
    return f"{run.cluster} ({run.backend})" if run.cluster else run.backend


def headline(run: Run) -> str:
    text = f"Run {run.id} on {place(run)}: {tally(run.counts)}"
    if left := left_to_do(run):
        return f"{text} so far; {left}"
    return text


def staleness(since: float, why: str) -> str:
    return f"Stale since {format_moment(since, '%H:%M:%S')}: {why}"


def figure(series: Series) -> str:
    """One telling number: a curve's best value."""
    if not series.values:
        return ""
    best = max(series.values) if series.better == "higher" else min(series.values)
    size = series.sizes[series.values.index(best)] if series.sizes else None
    amount = f"{rounded(best)} {series.unit}" if series.unit else rounded(best)
    return f"{series.metric} {amount}{at_size(size)}"


def remark(case: CaseRun) -> str:
    """Why it stands as it does, or for a plain pass, what it measured."""
    attempt = case.last
    if reason := reasons.reason(attempt.shown):
        return reason
    step = attempt.current
    if case.status is Status.QUEUED and step.job and step.task in step.job.began:
        return f"waiting for its turn in job {step.shown_job}"
    measured = figure(attempt.metrics[0]) if attempt.metrics else ""
    return "; ".join(filter(None, [reasons.note(case), measured]))


def case_line(case: CaseRun, width: int) -> str:
    """Without its status, which the caller may want to colour."""
    duration = case.last.duration
    time = "" if duration is None else format_duration(duration)
    return one_line(f"{case.id:<{width}}  {time:>6}  {remark(case)}".rstrip(), 2000)


def explanation(run: Run, attempt: Attempt) -> Iterator[tuple[str, str]]:
    """The lines under a case, each with its kind: `log`, `advice` or `fact`."""
    yield from (("log", line) for line in attempt.evidence)
    if attempt.verdict and (advice := next_step(attempt.verdict, attempt.evidence)):
        yield "advice", advice
    artifacts = (name for step in attempt.steps if step.exit for name in step.exit.artifacts)
    for name in artifacts:
        yield "fact", one_line(f"{run.remote}/work/{attempt.folder}/artifacts/{name}")


def coverage(run: Run) -> str:
    found = run.findings
    if not (found.good or found.bad_nodes or found.untested):
        return ""
    text = (
        f"{len(found.good):,} good, {len(found.bad_nodes):,} bad, {len(found.untested):,} untested"
    )
    pairs = [case for case in run.cases if len(case.nodes) == 2]
    if pairs:
        ran = (Status.PASSED, Status.FAILED)
        tested = len({frozenset(c.nodes) for c in pairs if c.status in ran and not c.retest})
        text += f"; {tested:,} of {count(comb(len(run.hardware), 2), 'possible pair')} tested"
    return text


def suspects_line(run: Run) -> str:
    found = run.findings
    words = []
    if found.bad_nodes:
        words.append(f"bad nodes: {hostlist.fold(found.bad_nodes)}")
    words += [f"bad link: {link}" for link in list(found.bad_links)[:3]]
    if found.untested:
        words.append(f"{count(len(found.untested), 'node')} untested")
    return f"In this run, {'; '.join(words)}" if words else ""


def untested_by_reason(run: Run) -> list[tuple[str, str]]:
    nodes = defaultdict(list)
    for node, reason in run.findings.untested.items():
        nodes[reason].append(node)
    return [(hostlist.fold(names), reason) for reason, names in nodes.items()]


def conclusions(run: Run, *, with_untested: bool = True) -> Iterator[str]:
    """What a reader must not miss, after the counts."""
    found = run.findings
    if covered := coverage(run):
        yield f"Nodes: {covered}" if run.finished else f"Nodes, so far: {covered}"
    if found.bad_nodes:
        yield f"Bad nodes: {hostlist.fold(found.bad_nodes)}"
    if found.bad_links:
        yield f"Bad links: {'; '.join(link.replace(',', ' <-> ') for link in found.bad_links)}"
    if with_untested:
        yield from _capped([f"Untested: {nodes}: {why}" for nodes, why in untested_by_reason(run)])
    yield from _capped([f"Note: {note}" for note in found.notes])
    marked = (case for case in run.cases if case.last.mark)
    yield from _capped([f"{case.id} is {reasons.note(case)}" for case in marked])
    warnings = dict.fromkeys(job.warning for job in run.jobs.values() if job.id and job.warning)
    yield from _capped([f"The scheduler warned: {warning}" for warning in warnings])
    if run.stale:
        yield staleness(*run.stale)


def _capped(lines: list[str]) -> Iterator[str]:
    yield from map(one_line, lines[:_MOST_ALIKE])
    if len(lines) > _MOST_ALIKE:
        yield f"... and {len(lines) - _MOST_ALIKE:,} more like that"


def reproduction(run: Run, case: CaseRun, shared: Shareable | None = None) -> str:
    """The command that runs one case again, in a run of its own. `shared` hides its secrets."""
    settings, params = run.settings, case.params
    if not settings.scheduler:
        return ""
    if shared:
        params = {name: shared.parameter(name, value) for name, value in params.items()}
    words = ["hpcconsole", "run", case_id(case.test, params, case.nodes)]
    if settings.name:
        words += ["--cluster", settings.name]
    for path in run.options.tests:
        words += ["--tests", path]
    words += [_flag(settings, key, shared) for key in dict.fromkeys(run.options.flags)]
    if case.last.nodes and not case.nodes and run.backend != "local":
        words += ["--nodes", hostlist.fold(case.last.nodes)]
    if case.last.definition.table.get("admin"):
        words.append("--allow-admin")
    return shlex.join(words)


def _flag(settings: Settings, key: str, shared: Shareable | None) -> str:
    """A setting as it is given on the command line."""
    value = getattr(settings, key)
    text = shlex.join(value) if isinstance(value, tuple) else str(value)
    if key in ("poll_interval", "output_wait"):
        text += "s"
    if shared:  # before quoting, which would put a secret beyond recognition
        text = shared.hidden(text) if key == "setup" else shared.text(text)
    return f"--{key.replace('_', '-')}={text}"


def account(run: Run, case: CaseRun, attempt: Attempt) -> Iterator[tuple[str, str]]:
    """All about one attempt, as lines with their kinds: `reason`, and those of `explanation`."""
    reason = reasons.note(case) if attempt is case.last else reasons.reason(attempt.shown)
    if reason:
        yield "reason", reason
    yield from explanation(run, attempt)
    for line in filter(None, map(_step_line, attempt.steps)):
        yield "fact", line
    for number, part in enumerate(attempt.definition.table.get("components") or ()):
        resources = ", ".join(f"{key} {value}" for key, value in part.items())
        yield "fact", f"part {number}: {resources}"
    if attempt.metrics:
        yield "fact", "; ".join(map(figure, attempt.metrics[:_MOST_FIGURES]))
    for other in case.attempts[-_MOST_ATTEMPTS:]:
        if other is not attempt:
            yield "fact", _attempt_line(other)


def _step_line(step: Step) -> str:
    """Where and when it ran. Nothing for a lone step that was never submitted."""
    parts = []
    if step.shown_job:
        parts.append(f"job {step.shown_job}")
    if step.nodes:
        parts.append(f"on {hostlist.fold(step.nodes)}")
    if step.cpus:
        parts.append(f"CPUs {step.cpus}")
    if step.started:
        parts.append(f"started {format_moment(step.started, '%b %d %H:%M:%S')}")
    if step.exit:
        parts.append(f"exit code {step.exit.code}")
    text = ", ".join(parts)
    return f"stage {step.name}: {text or 'not submitted'}" if step.name else text


def _attempt_line(attempt: Attempt) -> str:
    text = f"attempt {attempt.number}: {attempt.shown.status}"
    if attempt.nodes:
        text += f" on {hostlist.fold(attempt.nodes)}"
    if reason := reasons.reason(attempt.shown):
        text += f": {reason}"
    return text


def drain_command(run: Run) -> str:
    from hpcconsole.backends.detect import backend_class

    nodes = list(run.findings.bad_nodes)
    return backend_class(run.backend).drain_command(nodes, f"hpcconsole {run.id}") if nodes else ""
