"""A run in words: the same sentences for the CLI, the console and the HTML report."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from math import comb

from hpcconsole.base import hostlist
from hpcconsole.base.text import count, one_line, rounded
from hpcconsole.base.units import at_size, format_duration, format_moment
from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis.status import LIVE, Status, tally
from hpcconsole.readers.metrics import Series
from hpcconsole.reports import reasons
from hpcconsole.reports.advice import next_step
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import left_to_do
from hpcconsole.store.model import Attempt, CaseRun
from hpcconsole.store.state import Run

_MOST = 12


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
    value = (max if series.better == "higher" else min)(series.values)
    size = series.sizes[series.values.index(value)] if series.sizes else None
    return f"{series.metric} {rounded(value)}{' ' * bool(series.unit)}{series.unit}{at_size(size)}"


def remark(case: CaseRun) -> str:
    """Why it stands as it does, or for a plain pass, what it measured."""
    metrics, step = case.last.metrics, case.last.current
    if case.status is Status.QUEUED and step.job and step.task in step.job.began:
        return case.note or f"waiting for its turn in job {step.shown_job}"
    measured = figure(metrics[0]) if metrics and not case.reason else ""
    return "; ".join(filter(None, [case.note, measured]))


def case_line(case: CaseRun, width: int) -> str:
    """Without its status, which the caller may want to colour."""
    duration = case.last.duration
    time = "" if duration is None else format_duration(duration)
    return one_line(f"{case.id:<{width}}  {time:>6}  {remark(case)}".rstrip(), 2000)


def explanation(run: Run, attempt: Attempt) -> Iterator[tuple[str, str]]:
    """The lines under a case, each with its kind: `log`, `advice` or `fact`."""
    yield from (("log", line) for line in attempt.evidence)
    if attempt.status not in LIVE and (advice := next_step(attempt.reason, attempt.evidence)):
        yield "advice", advice
    for step in attempt.steps:
        for name in step.exit.artifacts if step.exit else ():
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
    words = [f"bad nodes: {hostlist.fold(found.bad_nodes)}"] * bool(found.bad_nodes)
    words += [f"bad link: {link}" for link in list(found.bad_links)[:3]]
    words += [f"{count(len(found.untested), 'node')} untested"] * bool(found.untested)
    return f"In this run, {'; '.join(words)}" if words else ""


def untested_by_reason(run: Run) -> list[tuple[str, str]]:
    nodes = defaultdict(list)
    for node, reason in run.findings.untested.items():
        nodes[reason].append(node)
    return [(hostlist.fold(names), reason) for reason, names in nodes.items()]


def conclusions(run: Run) -> Iterator[str]:
    """What a reader must not miss, after the counts."""
    found = run.findings
    if covered := coverage(run):
        yield f"Nodes: {covered}" if run.finished else f"Nodes, so far: {covered}"
    if found.bad_nodes:
        yield f"Bad nodes: {hostlist.fold(found.bad_nodes)}"
    if found.bad_links:
        yield f"Bad links: {'; '.join(link.replace(',', ' <-> ') for link in found.bad_links)}"
    yield from _capped([f"Untested: {nodes}: {why}" for nodes, why in untested_by_reason(run)])
    yield from _capped([f"Note: {note}" for note in found.notes])
    yield from _capped([f"{case.id} is {case.note}" for case in run.cases if case.last.mark])
    warnings = dict.fromkeys(job.warning for job in run.jobs.values() if job.id and job.warning)
    yield from _capped([f"The scheduler warned: {warning}" for warning in warnings])
    if run.stale:
        yield staleness(*run.stale)


def _capped(lines: list[str]) -> Iterator[str]:
    yield from map(one_line, lines[:_MOST])
    if len(lines) > _MOST:
        yield f"... and {len(lines) - _MOST:,} more like that"


def reproduction(run: Run, case: CaseRun, shared: Shareable | None = None) -> str:
    """The command that runs one case again, in a run of its own. `shared` hides its secrets."""
    settings, params = run.settings, case.params
    if not settings.scheduler:
        return ""
    if shared:
        params = {name: shared.parameter(name, value) for name, value in params.items()}
    words = ["hpcconsole", "run", case_id(case.test, params, case.nodes)]
    words += ["--cluster", settings.name] if settings.name else []
    words += [word for path in run.options.tests for word in ("--tests", path)]
    for key in dict.fromkeys(run.options.flags):
        value = getattr(settings, key)
        text = shlex.join(value) if isinstance(value, tuple) else str(value)
        if key.endswith(("_wait", "_interval")):
            text += "s"
        if shared:  # before quoting, which would put a secret beyond recognition
            text = shared.hidden(text) if key == "setup" else shared.text(text)
        words.append(f"--{key.replace('_', '-')}={text}")
    if case.last.nodes and not case.nodes and run.backend != "local":
        words += ["--nodes", hostlist.fold(case.last.nodes)]
    return shlex.join(words + ["--allow-admin"] * bool(case.last.definition.table.get("admin")))


def account(run: Run, case: CaseRun, attempt: Attempt) -> Iterator[tuple[str, str]]:
    """All about one attempt, as lines with their kinds: `reason`, and those of `explanation`."""
    if reason := case.note if attempt is case.last else reasons.reason(attempt.shown):
        yield "reason", reason
    yield from explanation(run, attempt)
    for step in attempt.steps:
        words = [f"job {step.shown_job}" * bool(step.shown_job)]
        words.append(f"on {hostlist.fold(step.nodes)}" * bool(step.nodes))
        words.append(f"CPUs {step.cpus}" * bool(step.cpus))
        if step.started:
            words.append(f"started {format_moment(step.started, '%b %d %H:%M:%S')}")
        if step.exit:
            words.append(f"exit code {step.exit.code}")
        told = ", ".join(filter(None, words))
        if told or step.name:
            yield "fact", f"stage {step.name}: {told or 'not submitted'}" if step.name else told
    if parts := attempt.definition.table.get("components"):
        for number, part in enumerate(parts):
            yield "fact", f"part {number}: " + ", ".join(f"{k} {v}" for k, v in part.items())
    if attempt.metrics:
        yield "fact", "; ".join(map(figure, attempt.metrics[:4]))
    for other in case.attempts[-10:]:
        if other is not attempt:
            where = f" on {hostlist.fold(other.nodes)}" * bool(other.nodes)
            why = f": {reasons.reason(other.shown)}" * bool(reasons.reason(other.shown))
            yield "fact", f"attempt {other.number}: {other.shown.status}{where}{why}"


def drain_command(run: Run) -> str:
    from hpcconsole.backends.detect import backend_class

    nodes = list(run.findings.bad_nodes)
    return backend_class(run.backend).drain_command(nodes, f"hpcconsole {run.id}") if nodes else ""
