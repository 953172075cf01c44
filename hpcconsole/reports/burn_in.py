"""A burn-in in words: its length, each case's failures by round, and drift."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any, NamedTuple

from hpcconsole.base.text import count, one_line
from hpcconsole.base.units import at_size, format_duration
from hpcconsole.diagnosis.burn_in.drift import Drift
from hpcconsole.diagnosis.burn_in.ledger import CaseRecord, Ending, Ledger, Track
from hpcconsole.diagnosis.status import NodeVerdict
from hpcconsole.reports.findings.figures import amount, cause_text, short_hostlist, signed_percent
from hpcconsole.reports.wording import in_rounds
from hpcconsole.store import burn_in
from hpcconsole.store.model import Options, Past
from hpcconsole.store.state import Run

_MOST_LINES = 12
_MOST_NAMED = 4
_FREE_LINES, _LINE_EVERY = 20, 60
_ENDINGS = {
    Ending.DONE: "",
    Ending.CANCELLED: " It was cancelled before its end.",
    Ending.DEADLINE: " The deadline came before its end.",
    Ending.NOTHING_RUNS: " It was given up, since none of its cases could run.",
}


class _Failure(NamedTuple):
    """What cases that failed together have in common."""

    test: str
    how: str


def lines(run: Run) -> Iterator[str]:
    """For the end of `run` and `show`, and for the reports."""
    if not run.burn_in:
        return
    ledger = run.burn_in.ledger
    yield _length(run)
    yield from _capped(_failure_lines(ledger), "rounds")
    groups = burn_in.like_drifts(run, ledger)
    groups.sort(key=lambda group: -max(abs(drift.change) for drift in group))
    yield from _capped(list(map(_drift_line, groups)), "drift")


def progress(run: Run) -> str:
    """As in "round 7 of 50", while it goes on. Else nothing."""
    if not run.burn_in or run.burn_in.ending:
        return ""
    ledger, options = run.burn_in.ledger, run.options
    text = f"round {run.round:,}"
    if options.repeat:
        text += f" of {options.repeat + ledger.idle.count:,}"
    if options.duration:
        text += f", {format_duration(int(ledger.seconds))} of {format_duration(options.duration)}"
    return text


def document(run: Run) -> dict[str, Any]:
    """For `show --json`."""
    assert run.burn_in
    ledger = run.burn_in.ledger
    return {
        "rounds": ledger.counted,
        "seconds": round(ledger.seconds, 1),
        "ending": run.burn_in.ending,
        "failed_rounds": {
            name: case.failed.spans for name, case in ledger.cases.items() if case.failed.count
        },
    }


def _length(run: Run) -> str:
    assert run.burn_in
    ledger, ending = run.burn_in.ledger, run.burn_in.ending
    if ending:
        time = format_duration(ledger.seconds)
        text = f"Burn-in: {count(ledger.counted, 'round')} in {time}.{_ENDINGS[ending]}"
    else:
        text = f"Burn-in: {progress(run)}."
    if ledger.idle.count and ledger.counted:
        text += f" No case could start in {in_rounds(ledger.idle)}, which does not count."
    if ledger.counted and not (ledger.went_wrong or (run.diagnosis and run.diagnosis.findings)):
        text += " No case failed." if ending else " No case has failed in an earlier round."
    return text


def _how_it_failed(record: CaseRecord, rounds: int) -> str:
    parts = []
    if record.failed.count:
        parts.append(f"failed in {in_rounds(record.failed, rounds)}")
    if record.erred.count:
        parts.append(f"had an error in {in_rounds(record.erred, rounds)}")
    return ", and ".join(parts)


def _failure_lines(ledger: Ledger) -> list[str]:
    """The rarest first, or a crowd would push the one bad node out of sight."""
    together: dict[_Failure, list[tuple[str, CaseRecord]]] = defaultdict(list)
    for name, record in ledger.cases.items():
        if record.cause:
            how = _how_it_failed(record, ledger.counted)
            together[_Failure(record.test, how)].append((name, record))
    found = []
    for failure, cases in sorted(together.items(), key=lambda item: len(item[1])):
        name, first = cases[0]
        if len(cases) > 1:
            nodes = {node for _, record in cases for node in record.nodes}
            name = f"{failure.test} on {short_hostlist(nodes)}"
        where = f" on {short_hostlist(first.failed_on)}" if first.failed_on else ""
        found.append(f"{name} {failure.how}{where}: {cause_text(first.cause)}")
    return found


def figure_name(track: Track) -> str:
    name = f"{track.metric} ({track.series})" if track.series else track.metric
    return name + at_size(track.size)


def _from_to(drift: Drift) -> str:
    figures = f"{amount(drift.cold, '')} to {amount(drift.warm, drift.track.unit)}"
    return f"{signed_percent(drift.change)} ({figures})"


def _drift_line(group: Sequence[Drift]) -> str:
    first = group[0]
    text = f"Drift of {figure_name(first.track)} in {first.test if group[1:] else first.case}"
    if len(group) == 1:
        return f"{text}: {_from_to(first)}"
    worst = sorted(group, key=lambda drift: -drift.loss)
    named = [
        f"{short_hostlist(d.nodes, 40)} {signed_percent(d.change)}" for d in worst[:_MOST_NAMED]
    ]
    if len(group) <= _MOST_NAMED:
        return f"{text}: {', '.join(named)}"
    usual = f"{signed_percent(first.usual or 0)} at the median of {len(group):,}"
    return f"{text}: {usual}; the worst are {', '.join(named)}"


def _capped(found: list[str], table: str) -> Iterator[str]:
    yield from (one_line(line, 1000) for line in found[:_MOST_LINES])
    if more := len(found[_MOST_LINES:]):
        yield f"... and {more:,} more: `hpcconsole export --table {table}` has them all."


def of_case(run: Run, name: str) -> Iterator[str]:
    """One case's rounds and drift."""
    if not run.burn_in or not (record := run.burn_in.ledger.cases.get(name)):
        return
    ledger = run.burn_in.ledger
    parts = [f"passed in {record.passed:,} of {count(ledger.counted, 'round')}"]
    if record.cause:
        parts.append(_how_it_failed(record, ledger.counted))
    if record.missed:
        parts.append(f"did not run in {record.missed:,}")
    yield "; ".join(parts)
    if kept := [case.id for case in run.cases if case.past and _is_failure_of(case.past, name)]:
        yield f"the logs of earlier rounds are under {', '.join(kept[:_MOST_NAMED])}"
    drifts = [d for group in burn_in.like_drifts(run, ledger) for d in group if d.case == name]
    for drift in drifts[:_MOST_LINES]:
        usual = "" if drift.usual is None else f"; like cases: {signed_percent(drift.usual)}"
        yield f"drift of {figure_name(drift.track)}: {_from_to(drift)}{usual}"


def _is_failure_of(past: Past, name: str) -> bool:
    return past.went_wrong and past.case == name


def of_node(run: Run, node: str) -> Iterator[str]:
    """One node's failures by round, and its drift."""
    if not run.burn_in:
        return
    ledger = run.burn_in.ledger
    for name, record in ledger.cases.items():
        if record.cause and node in (*record.nodes, *record.failed_on):
            yield f"{name} {_how_it_failed(record, ledger.counted)}: {cause_text(record.cause)}"
    if node in ledger.nodes and (missed := ledger.nodes[node].missed).count:
        yield f"It was not tested in {in_rounds(missed, ledger.counted)}."
    for group in burn_in.like_drifts(run, ledger):
        for drift in group:
            if drift.nodes == (node,):
                usual = (
                    "" if drift.usual is None else f"; like nodes: {signed_percent(drift.usual)}"
                )
                what = f"{figure_name(drift.track)} in {drift.test}"
                yield f"Drift of {what}: {_from_to(drift)}{usual}"


class RoundNews:
    """For those who follow a burn-in: a line for each of its first rounds, and then fewer."""

    def __init__(self, run: Run) -> None:
        self._told = run.round - 1
        self._told_at = -inf
        self._lines = 0

    def line(self, run: Run, now: float) -> str:
        """About the rounds that have ended since the last line. Empty if it is too soon."""
        assert run.burn_in
        if self._lines >= _FREE_LINES and now - self._told_at < _LINE_EVERY:
            return ""
        ledger = run.burn_in.before
        rounds = f"Rounds {self._told + 1:,} to {ledger.rounds:,}"
        if ledger.rounds == self._told + 1:
            rounds = f"Round {ledger.rounds:,}"
        what = _since(ledger, self._told)
        if run.diagnosis and (bad := run.diagnosis.nodes(NodeVerdict.BAD)):
            what += f"; bad so far: {short_hostlist(bad)}"
        self._told, self._told_at, self._lines = ledger.rounds, now, self._lines + 1
        return one_line(f"{rounds} ended at {format_duration(ledger.seconds)}: {what}.")


def _since(ledger: Ledger, number: int) -> str:
    failed = [c for c in ledger.cases.values() if max(c.failed.last, c.erred.last) > number]
    if not failed:
        return "no case could start" if ledger.idle.last == ledger.rounds else "no case failed"
    nodes = {node for case in failed for node in case.nodes}
    where = f", on {short_hostlist(nodes)}" if nodes else ""
    return f"{count(len(failed), 'case')} went wrong{where}"


def extent(options: Options) -> str:
    """As in "for 50 rounds or 12h, whichever ends first"."""
    parts = [count(options.repeat, "round")] if options.repeat else []
    if options.duration:
        parts.append(format_duration(options.duration))
    return f"for {' or '.join(parts)}" + (", whichever ends first" if len(parts) > 1 else "")
