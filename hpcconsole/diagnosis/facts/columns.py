"""Many nodes' facts, turned into one column a fact with the nodes folded by value."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from hpcconsole.diagnosis.facts.amounts import Amount, amount_in, is_higher
from hpcconsole.readers.facts import HIGHEST, Facts, Rule, Sheet, is_unreadable, split_label


class Share(NamedTuple):
    """A value, and the nodes that have it."""

    value: str | None
    """None: they have no such fact."""
    nodes: list[str]


class Column(NamedTuple):
    label: str
    rule: Rule
    shares: list[Share]
    """The usual one first. Values within the rule's tolerance count as their median."""

    @property
    def readable(self) -> list[Share]:
        return [share for share in self.shares if not is_unreadable(share.value or "")]

    @property
    def unreadable(self) -> list[Share]:
        return [share for share in self.shares if is_unreadable(share.value or "")]


def columns_of(facts: Mapping[str, Facts]) -> list[Column]:
    """The work goes by sheets and differences, and not by nodes times facts."""
    on_sheet: dict[Sheet, list[str]] = defaultdict(list)
    differing: dict[tuple[Sheet, str], set[str]] = defaultdict(set)
    nodes_with: dict[str, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for node, each in facts.items():
        on_sheet[each.sheet].append(node)
        for label, value in each.own.items():
            differing[each.sheet, label].add(node)
            nodes_with[label][value].append(node)
    rules: dict[str, Rule] = {}
    labels = dict.fromkeys(label for sheet in on_sheet for label in sheet.values) | dict.fromkeys(
        nodes_with
    )
    for sheet, nodes in on_sheet.items():
        rules |= sheet.rules
        for label in sheet.values:
            others = differing.get((sheet, label))
            if same := [node for node in nodes if node not in others] if others else nodes:
                nodes_with[label][sheet.values[label]] += same
    columns = []
    for label in labels:
        present = {value: nodes for value, nodes in nodes_with[label].items() if value is not None}
        if present:
            rule = rules[split_label(label)[0]]
            columns.append(Column(label, rule, _shares(present, rule, facts)))
    return columns


def _shares(
    nodes_with: dict[str, list[str]], rule: Rule, facts: Mapping[str, Facts]
) -> list[Share]:
    if rule.tolerance:
        nodes_with = _merged(nodes_with, rule.tolerance)
    shares = [Share(value, nodes) for value, nodes in nodes_with.items()]
    having = sum(map(len, nodes_with.values()))
    # Listing all who lack what one node has to itself would take nodes times nodes.
    if having < len(facts) and having * 100 >= len(facts):
        holders = {node for nodes in nodes_with.values() for node in nodes}
        shares.append(Share(None, [node for node in facts if node not in holders]))
    return sorted(shares, key=lambda share: (-len(share.nodes), share.value or "~"))


def _merged(nodes_with: dict[str, list[str]], tolerance: float) -> dict[str, list[str]]:
    """Sorted by their amounts, values stay together until a gap or another unit parts two."""
    amounts = {value: amount_in(value) for value in nodes_with}
    merged = {value: nodes_with[value] for value, amount in amounts.items() if amount is None}
    runs: list[list[str]] = []
    last = Amount("", 0)
    for amount, value in sorted((each, value) for value, each in amounts.items() if each):
        is_near = amount.number - last.number <= tolerance * amount.number
        if not (runs and amount.unit == last.unit and is_near):
            runs.append([])
        runs[-1].append(value)
        last = amount
    for values in runs:
        each_nodes = [value for value in values for _ in nodes_with[value]]
        merged[each_nodes[len(each_nodes) // 2]] = [n for v in values for n in nodes_with[v]]
    return merged


def is_better(rule: Rule, value: str | None, other: str | None) -> bool:
    """Whether it is known to be. Having a part is better than lacking it."""
    if value is None or other is None:
        return value is not None
    if rule.best != HIGHEST:
        return bool(rule.best) and value == rule.best != other
    return is_higher(value, other, measured=bool(rule.tolerance))


def agree(rule: Rule, value: str | None, other: str | None) -> bool:
    if value == other or value is None or other is None or not rule.tolerance:
        return value == other
    return len(_merged({value: [""], other: [""]}, rule.tolerance)) == 1
