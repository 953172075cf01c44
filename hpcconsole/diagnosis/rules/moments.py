"""Trouble that many nodes met at one moment, and that does not come again, is nobody's fault."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hpcconsole.diagnosis.evidence import Outcome, Trial
from hpcconsole.diagnosis.experiments import Purpose

_MANY = 3
_SURELY_MANY = 10
_SHARE_OF_RUNNING = 0.02
_MOMENT = 30  # seconds
_TOGETHER = 2  # seconds between the starts of jobs that were scheduled at once


def void_retests(trials: Sequence[Trial]) -> set[Trial]:
    """The retests that prove nothing: their controls failed, or none of those ran."""
    batches = defaultdict(list)
    for trial in trials:
        if trial.ticket:
            batches[trial.test, trial.ticket.batch, len(trial.nodes)].append(trial)
    void: set[Trial] = set()
    for batch in batches.values():
        controls = _with_purpose(batch, Purpose.CONTROL)
        ran = [trial for trial in controls or _with_purpose(batch, Purpose.SURVEY) if trial.ran]
        most_failed = 2 * sum(trial.broke for trial in ran) > len(ran)
        if controls and (most_failed or not ran):
            void.update(batch)
        elif most_failed:
            void.update(trial for trial in batch if trial.broke)
    return void


def _with_purpose(batch: list[Trial], purpose: Purpose) -> list[Trial]:
    return [trial for trial in batch if trial.ticket and trial.ticket.purpose is purpose]


def crowds(trials: Sequence[Trial], void: set[Trial]) -> list[list[Trial]]:
    """The failures, of any test, that came together and have not come again."""
    failures = [trial for trial in trials if trial.broke and trial not in void]
    batches: dict[tuple[str, str], set[int]] = defaultdict(set)
    for trial in failures:
        ticket = trial.ticket
        for node in (ticket and ticket.about) or trial.nodes:
            batches[trial.test, node].add(ticket.batch if ticket else 0)
    once = [t for t in failures if all(len(batches[t.test, node]) < 2 for node in t.nodes)]
    return [moment for moment in _moments(once) if _is_crowd(moment, trials)]


def spared_others(crowd: Sequence[Trial], trials: Sequence[Trial]) -> bool:
    """Whether the same test passed elsewhere meanwhile, so that it was not everyone's trouble."""
    tests = {trial.test for trial in crowd}
    begin = min(trial.started or math.inf for trial in crowd) - _TOGETHER
    end = max(trial.ended or -math.inf for trial in crowd) + _TOGETHER
    return any(
        trial.test in tests
        and trial.outcome is Outcome.PASSED
        and (trial.started or math.inf) <= end
        and (trial.ended or -math.inf) >= begin
        for trial in trials
    )


def _span(trial: Trial) -> tuple[float, float]:
    """When its trouble may have come. A hang began at any time."""
    if trial.ended is None:
        return -math.inf, -math.inf
    if trial.outcome is Outcome.HUNG and trial.started is not None:
        return min(trial.started, trial.ended - _MOMENT), trial.ended
    return trial.ended - _MOMENT, trial.ended


def _moments(failures: list[Trial]) -> Iterator[list[Trial]]:
    moment: list[Trial] = []
    until = -math.inf
    for trial in sorted(failures, key=_span):
        begin, end = _span(trial)
        if moment and begin > until:
            yield moment
            moment = []
        moment.append(trial)
        until = max(until, end)
    if moment:
        yield moment


def _is_crowd(moment: list[Trial], trials: Sequence[Trial]) -> bool:
    """Counts failures that share no node, since one bad node fails with all of its partners."""
    seen: set[str] = set()
    apart = 0
    for trial in moment:
        if seen.isdisjoint(trial.nodes):
            apart += 1
            seen.update(trial.nodes)
    if not _MANY <= apart < _SURELY_MANY:
        return apart >= _MANY
    begin, end = _span(moment[0])[0], max(_span(trial)[1] for trial in moment)
    running = {
        trial.nodes
        for trial in trials
        if trial.ran and (trial.started or -math.inf) <= end and (trial.ended or -math.inf) >= begin
    }
    return apart >= _SHARE_OF_RUNNING * len(running)
