"""The machine as a map: by verdict, by a metric, or by what the scheduler says."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from textual.widget import Widget

from hpcconsole.base import hostlist
from hpcconsole.base.text import count
from hpcconsole.reports import nodemap
from hpcconsole.reports.nodemap import ABSENT, Mark
from hpcconsole.tui.nodes.view import NO_MATCH, Given, Picked, View, next_where
from hpcconsole.tui.widgets.base import Line, Piece
from hpcconsole.tui.widgets.detail import Detail
from hpcconsole.tui.widgets.nodemap import NodeMap

_TONES = ("bad", "warning", "good", "primary", "muted")
_STATE_EVERY = 30


class Mapped(NamedTuple):
    title: str
    marks: Mapping[str, Mark]
    groups: Mapping[str, Sequence[str]]
    legend: list[Piece]
    switch_tones: Mapping[str, str]
    empty_text: str


def mapped(
    given: Given, title: str, marks: Mapping[str, Mark], groups: Mapping[str, Sequence[str]]
) -> Mapped:
    """With only the nodes that match the filter."""
    empty_text = "No results by node. C checks the machine."
    if (matches := given.matches) and groups:
        empty_text = NO_MATCH
        kept = {
            switch: [n for n in nodes if matches(f"{n} {switch} {marks.get(n, ABSENT).meaning}")]
            for switch, nodes in groups.items()
        }
        groups = {switch: nodes for switch, nodes in kept.items() if nodes}
    legend = _legend(marks.get(node, ABSENT) for nodes in groups.values() for node in nodes)
    return Mapped(title, marks, groups, legend, given.verdicts.switch_tones, empty_text)


def _legend(marks: Iterable[Mark]) -> list[Piece]:
    """What matters most first, since a narrow screen cuts the end."""
    counts = Counter(
        (mark.tone, "1-9" if mark.symbol.isdigit() else mark.symbol, mark.meaning) for mark in marks
    )
    pieces: list[Piece] = []
    for tone, symbol, meaning in sorted(counts, key=lambda kind: _TONES.index(kind[0])):
        number = counts[tone, symbol, meaning]
        pieces += [(f"{tone} tile", symbol), ("muted", f" {meaning}: {number:,}  ")]
    return pieces


class MapView(View[Mapped]):
    DEFAULT_CSS = "MapView Detail { height: 5; }"
    NAME = "Map"
    HINTS: ClassVar[Sequence[str | tuple[str, str]]] = (
        "open",
        "view",
        "metric",
        ("next(1)", "next bad"),
        "mark",
        "retest",
        "facts",
    )
    NEEDS_FIGURES = False

    def __init__(self, picked: Picked) -> None:
        super().__init__(picked)
        self.marks: Mapping[str, Mark] = {}
        self.map = NodeMap(lambda node: self.marks.get(node, ABSENT)[:2], picked.marks)
        self.map.empty_text = "Looking…"
        self._title, self._legend, self._about = Line(), Line(), Detail()
        self._metric = 0
        """0 for the verdicts, and then each metric in turn."""

    def compose(self) -> Iterable[Widget]:
        yield from (self._title, self.map, self._legend, self._about)

    def options(self) -> object:
        return self._metric

    def prepare(self, given: Given) -> Mapped:
        metrics = given.figures.metrics if given.figures else []
        title, marks = "By verdict", given.verdicts.marks
        if chosen := self._metric % (len(metrics) + 1):
            kinds = metrics[chosen - 1]
            title = f"{kinds[0].label} of {kinds[0].test}, against the median"
            marks = nodemap.by_metric(kinds)
        return mapped(given, title, marks, given.verdicts.groups)

    def show(self, shown: Mapped, *, afresh: bool) -> None:
        self.marks, self.map.empty_text = shown.marks, shown.empty_text
        self.map.switch_tones = shown.switch_tones
        self.map.show(shown.groups, self.picked.node)
        self._title.say([("", shown.title)], [("muted", count(len(self.map.names), "node"))])
        self._legend.say(shown.legend)
        self.on_node_map_moved()

    def on_node_map_moved(self) -> None:
        node = self.map.current
        if not node:
            self._about.say([])
            return
        self.picked.node, mark = node, self.marks.get(node, ABSENT)
        about = f"{mark.meaning}: {mark.note}" if mark.note else mark.meaning
        self._about.say([(mark.tone, f"{node}  {about}")])

    def redraw(self) -> None:
        self.map.refresh()

    def nodes_here(self) -> Sequence[str]:
        return [self.map.current] if self.map.names else []

    def nodes_shown(self) -> Sequence[str]:
        return self.map.names

    def move(self, rows: int) -> None:
        self.map.move(rows)
        self.on_node_map_moved()

    def aside(self, steps: int) -> None:
        self.map.go(self.map.cursor + steps)
        self.on_node_map_moved()

    def after_marking(self) -> None:
        self.aside(1)

    def next_trouble(self, direction: int) -> None:
        names, cursor = self.map.names, self.map.cursor

        def is_troubled(index: int) -> bool:
            return self.marks.get(names[index], ABSENT).tone in ("bad", "warning")

        self.aside(next_where(is_troubled, cursor, direction, len(names)) - cursor)

    def next_metric(self) -> bool:
        self._metric += 1
        return True


class SchedulerView(MapView):
    NAME = "Scheduler"
    HINTS = ("check", "open", "view", ("next(1)", "next bad"), "mark", "filter")

    def __init__(self, picked: Picked) -> None:
        super().__init__(picked)
        self._heading, self._why_empty = "Scheduler state", "Asking the scheduler…"
        self._states: dict[str, Mark] = {}
        self._answers = 0
        self._asking = False
        self._asked: object = None
        self._fresh_after = 0.0

    def options(self) -> object:
        return self._answers

    def reload(self) -> None:
        self._fresh_after = max(self._fresh_after, time.monotonic() - 2)

    def poll(self) -> None:
        """Not in `prepare`: the run must not stand still while a scheduler takes its time."""
        cluster, trouble = self.host.session.cluster, self.host.session.trouble
        wanted = (cluster, trouble, time.monotonic() // _STATE_EVERY, self._fresh_after)
        if self._asking or wanted == self._asked:
            return
        self._asked = wanted
        if not cluster:
            self._failed(trouble.why if trouble else "Asking the scheduler…")
            return

        def work() -> tuple[str, dict[str, Mark]]:
            found = cluster.partition(min(_STATE_EVERY / 2, time.monotonic() - self._fresh_after))
            nodes = sorted(found.nodes, key=lambda node: hostlist.natural(node.name))
            return f"Scheduler state of {found.name}", nodemap.by_state(nodes)

        self._asking = True
        self.host.background(work, self._answered, self._failed)

    def _failed(self, why: str) -> None:
        self._why_empty = why
        self._answered(("Scheduler state", {}))

    def _answered(self, answer: tuple[str, dict[str, Mark]]) -> None:
        self._heading, self._states = answer
        self._asking = False
        self._answers += 1
        self.post_message(self.Outdated())

    def prepare(self, given: Given) -> Mapped:
        if not (states := self._states):
            return mapped(given, self._heading, {}, {})._replace(empty_text=self._why_empty)
        return mapped(given, self._heading, states, {"": list(states)})

    def next_metric(self) -> bool:
        return False
