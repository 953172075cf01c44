"""Which nodes' facts are held against each other."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.facts.columns import Column, columns_of
from hpcconsole.readers.facts import Compare, Facts, Sheet, is_unreadable, split_label


class Peers(NamedTuple):
    """Like nodes that ran one test."""

    test: str
    cases: dict[str, str]
    """By node."""
    columns: list[Column]


def peers_of(trials: Sequence[Trial], kind_of: Mapping[str, int]) -> list[Peers]:
    """A case's facts are those of its first node, where its command runs."""
    facts: dict[tuple[str, int], dict[str, Facts]] = defaultdict(dict)
    cases = {}
    for trial in trials:
        if trial.facts and not trial.ticket:
            node = trial.nodes[0]
            facts[trial.test, kind_of.get(node, -1)][node] = trial.facts
            cases[trial.test, node] = trial.case
    return [
        Peers(test, {node: cases[test, node] for node in model}, columns_of(model))
        for (test, _), own in facts.items()
        for model in _by_model(own)
    ]


def _by_model(facts: dict[str, Facts]) -> list[dict[str, Facts]]:
    """Parts what the scheduler takes for alike. A model that one node has is that node's oddity."""
    labels = {sheet: _model_labels(sheet) for sheet in {each.sheet for each in facts.values()}}
    models = {node: _model(each, labels[each.sheet]) for node, each in facts.items()}
    sizes = Counter(models.values())
    ((commonest, most),) = sizes.most_common(1)
    parts: dict[object, dict[str, Facts]] = defaultdict(dict)
    for node, model in models.items():
        # A node that could not say its model, or has lost a part, is not other hardware.
        is_other = bool(model - commonest) and bool(commonest - model)
        is_its_own = is_other and (sizes[model] > 1 or most == 1)
        parts[model if is_its_own else commonest][node] = facts[node]
    return list(parts.values())


def _model_labels(sheet: Sheet) -> list[str]:
    rules = sheet.rules
    return [each for each in sheet.values if rules[split_label(each)[0]].compare is Compare.KIND]


def _model(facts: Facts, labels: list[str]) -> frozenset[str]:
    values = map(facts.get, labels)
    return frozenset(value for value in values if value and not is_unreadable(value))
