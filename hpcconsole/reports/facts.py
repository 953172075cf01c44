"""A run's facts: folded by value for a reader, and a row a value for an export."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.base.text import count
from hpcconsole.diagnosis.facts.amounts import amount_in
from hpcconsole.diagnosis.facts.columns import Column, Share
from hpcconsole.readers.facts import Compare, is_unreadable, label_of, split_label
from hpcconsole.reports.findings.figures import short_hostlist
from hpcconsole.store import fleet
from hpcconsole.store.facts import Table, by_test
from hpcconsole.store.state import Run

HEADINGS = ("FACT", "NODES", "VALUE")
NONE_READ = "holds no facts. Try `hpcconsole run node.facts --each node`."
WHOLE = 10**6
"""As the longest hostlist, it shortens none."""
_ABSENT = "(none)"
_MOST_VALUES = 8
_LONGEST_SERIES = 24


class Value(NamedTuple):
    text: str
    nodes: Sequence[str]
    tone: str = ""


class Folded(NamedTuple):
    name: str
    values: list[Value]
    """The commonest first."""
    differs: bool
    """Where like nodes should agree, or from its one right value."""

    @property
    def tone(self) -> str:
        tones = {value.tone for value in self.values}
        return next((tone for tone in ("bad", "warning") if tone in tones), "")


def folded(run: Run, patterns: Sequence[str] = (), *, in_full: bool = False) -> list[Folded]:
    """What a finding is about first, then what differs, then the rest as the tests list them."""
    table = Table(by_test(run))
    flagged = _flagged(run)
    alike: dict[object, list[tuple[str, Column]]] = defaultdict(list)
    for test, column in table.columns():
        name, _ = split_label(column.label)
        names = (name, column.label)
        if not patterns or any(p in names or fnmatchcase(column.label, p) for p in patterns):
            # Devices that read the same on every node share their lines.
            key: object = (test, column.label)
            if column.rule.of_device or column.rule.equals is not None:
                key = (test, name, *((s.value, tuple(s.nodes)) for s in column.shares))
            alike[key].append((test, column))
    facts = []
    for members in alike.values():
        test, column = members[0]
        label = _joint_label([each.label for _, each in members])
        tones = flagged.get(column.label, {})
        facts.append(_folded(table.name(test, label), column, tones, in_full=in_full))
    return sorted(facts, key=lambda f: (f.tone != "bad", not (f.tone and f.differs), not f.differs))


def _joint_label(labels: list[str]) -> str:
    """As in `gpu_ecc[gpu[0-7]]`. A series may be any text, which a hostlist could not hold."""
    if len(labels) == 1:
        return labels[0]
    series = [split_label(label)[1] for label in labels]
    are_names = all(re.fullmatch(r"[A-Za-z]\w*", each, re.ASCII) for each in series)
    joined = hostlist.fold(series) if are_names else ",".join(series)
    if len(joined) > _LONGEST_SERIES:
        joined = count(len(series), "part")
    return label_of(split_label(labels[0])[0], joined)


def _flagged(run: Run) -> dict[str, dict[str, str]]:
    """For each fact, the tone of the nodes that a finding names it for."""
    tones: dict[str, dict[str, str]] = defaultdict(dict)
    diagnosis = fleet.diagnosis_of(run)
    for finding in diagnosis.findings if diagnosis else ():
        for oddity in finding.oddities:
            tone = "bad" if finding.confirmed else "warning"
            tones[oddity.name] |= dict.fromkeys(finding.nodes, tone)
    return tones


def _folded(name: str, column: Column, tones: dict[str, str], *, in_full: bool) -> Folded:
    values = [_value(column, share, tones) for share in column.shares]
    is_compared = column.rule.compare is not Compare.NEVER
    differs = (is_compared and len(values) > 1) or any(value.tone == "bad" for value in values)
    if len(values) > _MOST_VALUES + 1 and not in_full:
        kept = sorted(values, key=lambda value: not value.tone)[: _MOST_VALUES if differs else 0]
        values = [*kept, _the_rest([value for value in values if value not in kept])]
    return Folded(name, values, differs)


def _value(column: Column, share: Share, tones: dict[str, str]) -> Value:
    tone = next((tones[node] for node in share.nodes if node in tones), "") if tones else ""
    if share.value is None:
        return Value(_ABSENT, share.nodes, tone)
    if column.rule.is_broken_by(share.value):
        return Value(f"{share.value} (should be {column.rule.equals})", share.nodes, "bad")
    if is_unreadable(share.value):
        return Value(share.value, share.nodes, "warning")
    return Value(share.value, share.nodes, tone)


def _the_rest(values: list[Value]) -> Value:
    text = count(len(values), "value")
    numbers = [value.text for value in values if value.text[:1].isdecimal()]
    if len(numbers) == len(values):
        numbers.sort(key=lambda text: amount.number if (amount := amount_in(text)) else 0)
        text += f", from {numbers[0]} to {numbers[-1]}"
    return Value(text, [node for value in values for node in value.nodes], "muted")


def rows(facts: Sequence[Folded], longest: int) -> Iterator[tuple[str, str, str, str]]:
    """The cells under HEADINGS, and a tone. A hostlist over `longest` is shortened."""
    hostlist_of = _hostlists(longest)
    for fact in facts:
        for place, value in enumerate(fact.values):
            nodes = hostlist_of(frozenset(value.nodes))
            if len(value.nodes) > 2:
                nodes += f" ({len(value.nodes):,})"
            yield ("" if place else fact.name), nodes, value.text, value.tone


def as_json(facts: Sequence[Folded]) -> dict[str, dict[str, str]]:
    hostlist_of = _hostlists(WHOLE)
    return {
        fact.name: {value.text: hostlist_of(frozenset(value.nodes)) for value in fact.values}
        for fact in facts
    }


def _hostlists(longest: int) -> Callable[[frozenset[str]], str]:
    """Most facts have the same nodes, and folding thousands of names is slow."""
    return cache(lambda nodes: short_hostlist(nodes, longest))


def headline(facts: Sequence[Folded]) -> str:
    nodes: set[str] = set()
    for fact in facts:
        for value in fact.values:
            nodes.update(value.nodes)
    differing = sum(fact.differs for fact in facts)
    verb = "differs or is wrong" if differing == 1 else "differ or are wrong"
    return (
        f"{count(len(facts), 'fact')} of {count(len(nodes), 'node')}. {differing or 'None'} {verb}."
    )
