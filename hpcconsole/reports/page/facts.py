"""The facts that differ between nodes, and what the run stood on."""

from collections.abc import Iterable
from typing import NamedTuple

from hpcconsole.readers.facts import split_label
from hpcconsole.reports import facts
from hpcconsole.reports.findings.figures import short_hostlist
from hpcconsole.reports.page.capping import Capped, first
from hpcconsole.reports.shareable import Shareable

_MOST_ROWS = 300
_MOST_VALUES = 12
_LONGEST_HOSTLIST = 160


class FactRow(NamedTuple):
    name: str
    """Empty for a further value of the fact above."""
    nodes: str
    value: str
    tone: str


class Facts(NamedTuple):
    headline: str
    """Empty if no test read any."""
    differing: Capped[FactRow]
    others: Capped[FactRow]
    underneath: list[FactRow]


def facts_of(shared: Shareable) -> Facts:
    folded = facts.folded(shared.run) if shared.run.sheets else []
    return Facts(
        headline=facts.headline(folded) if folded else "",
        differing=_rows(shared, (fact for fact in folded if fact.differs)),
        others=_rows(shared, (fact for fact in folded if not fact.differs)),
        underneath=_underneath(shared),
    )


def _rows(shared: Shareable, folded: Iterable[facts.Folded]) -> Capped[FactRow]:
    masked = []
    for fact in folded:
        name = split_label(fact.name)[0].rpartition(" ")[2]  # without its test's
        values = [value._replace(text=shared.fact(name, value.text)) for value in fact.values]
        masked.append(fact._replace(values=values))
    return first([FactRow(*row) for row in facts.rows(masked, _LONGEST_HOSTLIST)], _MOST_ROWS)


def _underneath(shared: Shareable) -> list[FactRow]:
    rows = []
    for name, values in sorted(shared.run.facts.items()):
        commonest = sorted(values.items(), key=lambda item: (-len(item[1]), item[0]))
        for place, (value, nodes) in enumerate(commonest[:_MOST_VALUES]):
            label = "" if place else name.replace("_", " ")
            rows.append(FactRow(label, short_hostlist(nodes, _LONGEST_HOSTLIST), value, ""))
        if more := commonest[_MOST_VALUES:]:
            rows.append(FactRow("", "", f"and {len(more):,} more values", "muted"))
    return rows
