"""Which of a node's facts differ between two readings."""

from collections.abc import Iterable, Iterator

from hpcconsole.diagnosis.facts.columns import agree
from hpcconsole.readers.facts import Compare, Facts, split_label


def changed_among(
    then: Facts, now: Facts, labels: Iterable[str]
) -> Iterator[tuple[str, str | None, str | None]]:
    """Each that changed, with its old and its new value. Some differ by nature, and never do."""
    for label in labels:
        name = split_label(label)[0]
        rule = now.sheet.rules.get(name)
        if rule and rule.compare is not Compare.NEVER and name in then.sheet.rules:
            was, value = then.get(label), now.get(label)
            if not agree(rule, was, value):
                yield label, was, value
