"""The table `facts`."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.reports.shareable import Shareable


class FactRow(NamedTuple):
    run: str
    node: str
    fact: str
    value: str


def fact_rows(shared: Shareable) -> Iterator[FactRow]:
    from hpcconsole.store.facts import Table, by_test

    table = Table(by_test(shared.run))

    @lru_cache(maxsize=1 << 14)
    def cells(test: str, label: str, value: str) -> tuple[str, str]:
        return shared.sentence(table.name(test, label)), shared.fact(label, value)

    nodes = {node for own in table.tests.values() for node in own}
    for node in sorted(nodes, key=hostlist.natural):
        for test, own in table.tests.items():
            for label, value in own[node].values().items() if node in own else ():
                yield FactRow(shared.run.id, node, *cells(test, label, value))
