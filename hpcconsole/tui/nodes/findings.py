"""The answer: what was found and what to do, over the map and the figure's spread."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from hpcconsole.diagnosis.results import Finding
from hpcconsole.reports import burn_in, nodemap, nodetable
from hpcconsole.reports.findings import layout, of_run
from hpcconsole.reports.findings.actions import action
from hpcconsole.reports.findings.evidence import subject
from hpcconsole.reports.findings.layout import Entry
from hpcconsole.reports.nodemap import ABSENT, Mark
from hpcconsole.reports.spreads import Spread
from hpcconsole.store.state import Run
from hpcconsole.tui.nodes.maps import Mapped, mapped
from hpcconsole.tui.nodes.view import NO_MATCH, Given, Picked, Subject, View, next_where
from hpcconsole.tui.widgets.base import Canvas, Line, Piece
from hpcconsole.tui.widgets.nodemap import NodeMap
from hpcconsole.tui.widgets.spreadview import SpreadView

_MOST_ENTRIES = 200
_MARGINS = 4
_MAP_FRAME = 2  # its border and its legend
_LEAST_SPREAD, _MOST_SPREAD = 7, 14


class _Paragraph(NamedTuple):
    entry: Entry
    finding: Finding | None
    lines: list[list[Piece]]


class _Answer(NamedTuple):
    paragraphs: list[_Paragraph]
    empty_text: str
    mapped: Mapped
    spreads: Sequence[Spread]


class EntryList(Canvas):
    DEFAULT_CSS = "EntryList { height: 1fr; }"

    class Moved(Message):
        pass

    class Opened(Message):
        pass

    def __init__(self, picked: Picked) -> None:
        super().__init__()
        self.paragraphs: list[_Paragraph] = []
        self.cursor = 0
        self.empty_text = ""
        self._picked = picked
        self._rows: list[tuple[int, int]] = []
        """Each line's paragraph, and its place in that."""
        self._top = 0

    @property
    def current(self) -> Entry | None:
        return self.paragraphs[self.cursor].entry if self.paragraphs else None

    @property
    def length(self) -> int:
        return len(self._rows)

    def show(self, paragraphs: list[_Paragraph], cursor: int) -> None:
        self.paragraphs = paragraphs
        self._rows = [(n, y) for n, each in enumerate(paragraphs) for y in range(len(each.lines))]
        self.go(cursor)

    def go(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.paragraphs) - 1))
        self.refresh()
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if self._top + event.y < self.length:
            self.go(self._rows[self._top + event.y][0])
            if event.chain > 1:
                self.post_message(self.Opened())

    def on_mouse_scroll_down(self) -> None:
        self.go(self.cursor + 1)

    def on_mouse_scroll_up(self) -> None:
        self.go(self.cursor - 1)

    def render_line(self, y: int) -> Strip:
        if not self.paragraphs:
            return self.notice(self.empty_text, y)
        height, first = self.size.height, self._rows.index((self.cursor, 0))
        end = first + len(self.paragraphs[self.cursor].lines)
        self._top = max(0, min(max(self._top, end - height), first, self.length - height))
        if self._top + y >= self.length:
            return self.strip([])
        index, place = self._rows[self._top + y]
        entry, _, lines = self.paragraphs[index]
        (tone, head), *text = lines[place]
        is_here = index == self.cursor and not place
        is_marked = not place and entry.nodes and self._picked.marks.issuperset(entry.nodes)
        pieces = [("key", (">" if is_here else " ") + ("*" if is_marked else " "))]
        name = head.rstrip()
        pieces += [("cursor" if is_here else tone, name), ("", head[len(name) :]), *text]
        return self.strip(pieces)


class FindingsView(View[_Answer]):
    DEFAULT_CSS = """
    FindingsView NodeMap { border-top: solid $panel; }
    FindingsView SpreadView { min-height: 0; }
    """
    NAME = "Findings"
    HINTS = ("open", "view", "mark", "retest", "check", "facts", ("details", "all"), "filter")
    NEEDS_FIGURES = False

    def __init__(self, picked: Picked) -> None:
        super().__init__(picked)
        self.list = EntryList(picked)
        self._marks: Mapping[str, Mark] = {}
        self._spreads: Sequence[Spread] = ()
        self.map = NodeMap(lambda node: self._marks.get(node, ABSENT)[:2], picked.marks)
        self.map.shows_cursor = False
        self._legend, self._spread = Line(), SpreadView()
        self._legend_pieces: list[Piece] = []
        self._spread.display = False

    def compose(self) -> Iterable[Widget]:
        yield from (self.list, self.map, self._legend, self._spread)

    def options(self) -> int:
        return self.app.size.width

    def prepare(self, given: Given) -> _Answer:
        paragraphs, empty_text = [], ""
        if run := given.run:
            paragraphs = _paragraphs(run, _entries(run, given), self.options() - _MARGINS)
            empty_text = "No finding." if run.finished else "No finding so far."
        verdicts = given.verdicts
        return _Answer(
            paragraphs=paragraphs,
            empty_text=NO_MATCH if given.matches else empty_text,
            mapped=mapped(given._replace(matches=None), "", verdicts.marks, verdicts.groups),
            spreads=given.figures.spreads if given.figures else (),
        )

    def show(self, shown: _Answer, *, afresh: bool) -> None:
        """The cursor stays on its finding while others come in."""
        before, cursor = self.list.current, 0
        if before:
            subjects = [each.entry.subject for each in shown.paragraphs]
            cursor = subjects.index(before.subject) if before.subject in subjects else 0
            if self.list.cursor < len(subjects) and subjects[self.list.cursor] == before.subject:
                cursor = self.list.cursor
        self._marks, self._spreads = shown.mapped.marks, shown.spreads
        self._legend_pieces, self.list.empty_text = shown.mapped.legend, shown.empty_text
        self.map.switch_tones = shown.mapped.switch_tones
        self.map.show(shown.mapped.groups, self.picked.node)
        self.list.show(shown.paragraphs, cursor)
        self._share_room()
        self.on_entry_list_moved()

    def on_resize(self) -> None:
        self._share_room()
        self.post_message(self.Outdated())

    def _share_room(self) -> None:
        """The findings come first, then the map, and then the spread."""
        width, height = self.size
        words = max(self.list.length, 3)
        for_map = max(height - words - _MAP_FRAME, height // 6)
        if for_map >= 3 * _LEAST_SPREAD:  # a large machine's map would fill any screen
            for_map -= for_map // 3
        rows = self.map.rows_within(width, max(for_map, 1))
        left = min(height - words - rows - _MAP_FRAME, _MOST_SPREAD)
        self.map.styles.height = rows + 1
        self._spread.display = bool(self._spreads) and left >= _LEAST_SPREAD
        self._spread.styles.height = max(left, 0)

    def on_entry_list_moved(self) -> None:
        entry, spread, reading = self.list.current, None, None
        if entry and entry.nodes:
            self.picked.node = entry.nodes[0]
            self.map.go_to(self.picked.node)
        finding = self.list.paragraphs[self.list.cursor].finding if entry else None
        if finding and (run := self.host.selection.run):
            spread, reading = nodetable.showing(run, finding, self._spreads)
        if spread and entry:
            self._spread.show(spread, reading, entry.tone)
        else:
            self._spread.show(next(iter(self._spreads), None), None, "")
        place = f"{self.list.cursor + 1} of {len(self.list.paragraphs)}" if entry else ""
        self._legend.say(self._legend_pieces, [("muted", place)])

    def redraw(self) -> None:
        self.list.refresh()
        self.map.refresh()

    def nodes_here(self) -> Sequence[str]:
        return self.list.current.nodes if self.list.current else ()

    def nodes_shown(self) -> Sequence[str]:
        entries = (each.entry for each in self.list.paragraphs if each.entry.tone != "muted")
        return list(dict.fromkeys(node for entry in entries for node in entry.nodes))

    def subject(self) -> Subject | None:
        entry = self.list.current
        if not (entry and entry.nodes):
            return Subject("All nodes", self.map.names) if self.map.names else None
        title = entry.nodes[0] if len(entry.nodes) == 1 else entry.subject
        return Subject(title, entry.nodes, entry.test)

    def move(self, rows: int) -> None:
        self.list.go(self.list.cursor + rows)
        self.on_entry_list_moved()

    def next_trouble(self, direction: int) -> None:
        paragraphs, cursor = self.list.paragraphs, self.list.cursor

        def is_trouble(index: int) -> bool:
            return paragraphs[index].entry.tone != "muted"

        self.move(next_where(is_trouble, cursor, direction, len(paragraphs)) - cursor)


def _entries(run: Run, given: Given) -> list[Entry]:
    matches = given.matches
    many = len(of_run.diagnosis(run).findings) > _MOST_ENTRIES
    entries = of_run.entries(run, brief=many and not matches)
    confirmed = sum(entry.tone == "bad" for entry in entries)
    entries[confirmed:confirmed] = nodemap.failures_so_far(run)
    entries += [Entry("burn-in", "", line, "muted") for line in burn_in.lines(run)]
    entries += nodemap.tests_under_way(run)
    if matches:
        entries = [e for e in entries if matches(" ".join([e.label, e.subject, e.text, *e.nodes]))]
    if more := len(entries[2 * _MOST_ENTRIES :]):
        entries[-more:] = [Entry("...", "", f"{more:,} more. / narrows them down.", "muted")]
    return entries


def _paragraphs(run: Run, entries: list[Entry], width: int) -> list[_Paragraph]:
    findings = {(subject(each), each.test): each for each in of_run.diagnosis(run).findings}
    wrapped: list[list[layout.Line]] = []
    for line in layout.lines(entries, width):
        if line.head.strip():
            wrapped.append([])
        wrapped[-1].append(line)
    return [
        _paragraph(entry, findings.get((entry.subject, entry.test)), lines)
        for entry, lines in zip(entries, wrapped, strict=False)
    ]


def _paragraph(entry: Entry, finding: Finding | None, lines: list[layout.Line]) -> _Paragraph:
    """The action ends a finding's text, and gets a colour of its own."""
    advice = action(finding) if finding else ""
    left = len(advice.split()) if entry.text.endswith(advice) else 0
    tone = "muted" if entry.tone == "muted" else ""
    drawn = []
    for line in reversed(lines):
        words = line.text.split()
        plain = max(len(words) - left, 0)
        left -= len(words) - plain
        before = "".join(f"{word} " for word in words[:plain])
        drawn.append([(line.tone, line.head), (tone, before), ("primary", " ".join(words[plain:]))])
    return _Paragraph(entry, finding, drawn[::-1])
