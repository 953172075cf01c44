"""A run in words: the same sentences for the CLI, the console and the HTML report."""

from collections.abc import Iterator

from hpcconsole.base import hostlist
from hpcconsole.base.text import one_line, rounded
from hpcconsole.base.units import at_size, format_duration, format_moment, format_size
from hpcconsole.diagnosis.status import Status, tally
from hpcconsole.readers.metrics import MOST_VALUES, Series
from hpcconsole.reports import reasons
from hpcconsole.reports.advice import next_step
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
    """A metric in a few words: its best value, and then a curve's ends or the worst repeat."""
    if not series.values:
        return ""
    values, sizes = series.values, series.sizes
    best, worst = min(values), max(values)
    if series.better == "higher":
        best, worst = worst, best
    place = values.index(best)
    text = f"{series.metric} {rounded(best)} {series.unit}".rstrip()
    if sizes:
        text += at_size(sizes[place])
        for end in (min(sizes), max(sizes)):
            if end != sizes[place]:
                text += f", {rounded(values[sizes.index(end)])} at {format_size(end)}"
    elif worst != best:
        text += f" to {rounded(worst)} in {len(values):,} values"
    if series.dropped:
        text += f" (cut to {MOST_VALUES:,} values)"
    return f"{text} (void)" if series.void else text


def measured(attempt: Attempt) -> str:
    """Its first metric. Of several devices, the best one must not speak for the worst."""
    if not attempt.metrics:
        return ""
    first = attempt.metrics[0]
    if len(attempt.metrics) == 1:
        return figure(first)
    devices = [
        series
        for series in attempt.metrics
        if series.metric == first.metric and series.values and not (series.sizes or series.void)
    ]
    if len(devices) < 2 or not first.better:
        return figure(first)
    if first.better == "higher":
        worst = min(devices, key=lambda series: min(series.values))
    else:
        worst = max(devices, key=lambda series: max(series.values))
    return f"{figure(worst)} ({worst.series or 'unnamed'}, the worst of {len(devices):,})"


def cut_metrics(run: Run) -> Iterator[str]:
    lines = {
        f"{case.id}: {series.metric} was cut to its first {MOST_VALUES:,} values, "
        f"and {series.dropped:,} more are not kept.": None
        for case in run.cases
        for series in case.last.metrics
        if series.dropped
    }
    return _capped(list(lines))


def remark(case: CaseRun) -> str:
    """Why it stands as it does, or for a plain pass, what it measured."""
    attempt = case.last
    if reason := reasons.reason(attempt.shown):
        return reason
    step = attempt.current
    if case.status is Status.QUEUED and step.job and step.task in step.job.began:
        return f"waiting for its turn in job {step.shown_job}"
    return "; ".join(filter(None, [reasons.note(case), measured(attempt)]))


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


def conclusions(run: Run) -> Iterator[str]:
    """What a reader must not miss, besides the counts and a sweep's diagnosis."""
    if run.burn_in:
        from hpcconsole.reports import burn_in

        yield from burn_in.lines(run)
    marked = (case for case in run.cases if case.last.mark)
    yield from _capped([f"{case.id} is {reasons.note(case)}" for case in marked])
    yield from cut_metrics(run)
    warnings = dict.fromkeys(job.warning for job in run.jobs.values() if job.id and job.warning)
    yield from _capped([f"The scheduler warned: {warning}" for warning in warnings])
    if run.stale:
        yield staleness(*run.stale)


def _capped(lines: list[str]) -> Iterator[str]:
    yield from map(one_line, lines[:_MOST_ALIKE])
    if len(lines) > _MOST_ALIKE:
        yield f"... and {len(lines) - _MOST_ALIKE:,} more like that"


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
    if run.burn_in:
        from hpcconsole.reports import burn_in

        yield from (("fact", one_line(line, 1000)) for line in burn_in.of_case(run, case.id))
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
