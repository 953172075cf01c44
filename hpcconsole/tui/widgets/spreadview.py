"""How a metric is spread over the machine, with one node marked."""

import math
from collections.abc import Sequence

from textual.strip import Strip

from hpcconsole.base.text import count, one_line, rounded
from hpcconsole.reports.findings.figures import amount
from hpcconsole.reports.spreads import Histogram, Reading, Spread, signed
from hpcconsole.tui.widgets.base import Canvas, Piece, app_of, fit

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_PLAIN_EIGHTHS = " ..::||##"
_BAR = 2  # characters wide
_MOST_BINS = 60
_TEXT_LINES = 3


def bars(counts: Sequence[int], lines: int, *, unicode: bool) -> list[list[str]]:
    """From the top line down. By square roots, so that one node shows beside thousands."""
    glyphs, tallest = _EIGHTHS if unicode else _PLAIN_EIGHTHS, max(counts)
    least = min(3, lines)
    heights = [
        max(least, round(8 * lines * math.sqrt(each / tallest))) if each else 0 for each in counts
    ]
    return [
        [glyphs[max(0, min(height - 8 * line, 8))] for height in heights]
        for line in reversed(range(lines))
    ]


class SpreadView(Canvas):
    DEFAULT_CSS = (
        "SpreadView { height: 35%; min-height: 6; max-height: 14; border-top: solid $panel; }"
    )

    def __init__(self) -> None:
        super().__init__()
        self._spread: Spread | None = None
        self._reading: Reading | None = None
        self._tone = ""
        self._instead = ""
        self._lines: list[list[Piece]] | None = None

    def show(
        self, spread: Spread | None, reading: Reading | None, tone: str, instead: str = ""
    ) -> None:
        """With no spread, it says `instead`."""
        self._spread, self._reading, self._instead = spread, reading, instead
        self._tone = tone if tone in ("bad", "warning") else "primary"
        self.on_resize()

    def on_resize(self) -> None:
        self._lines = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if not self._spread:
            return self.notice(self._instead, y + 1)
        if self._lines is None:
            self._lines = self._drawn(self._spread)
        return self.strip([("", " "), *self._lines[y]] if y < len(self._lines) else [])

    def _drawn(self, spread: Spread) -> list[list[Piece]]:
        histogram = spread.histogram(max(1, min((self.size.width - 2) // _BAR, _MOST_BINS)))
        own = histogram.bin_of(self._reading.value) if self._reading else None
        lines = [self._title(spread)]
        height = max(1, self.size.height - _TEXT_LINES)
        for line in bars(histogram.counts, height, unicode=app_of(self).unicode):
            lines.append(
                [(self._tone if n == own else "muted", bar * _BAR) for n, bar in enumerate(line)]
            )
        axis = [("muted", "─" * _BAR)] * len(histogram.counts)
        axis[histogram.bin_of(spread.median)] = ("muted", "┬".ljust(_BAR, "─"))
        if own is not None:
            axis[own] = (self._tone, "▲" * _BAR)
        return [*lines, axis, self._labels(spread, histogram)]

    def _title(self, spread: Spread) -> list[Piece]:
        about = f" of {spread.test}" + (f" on {spread.hardware}" if spread.hardware else "")
        for more in (f": {count(len(spread.readings), 'value')}", f"; {spread.better} is better"):
            if len(spread.label + about + more) < self.size.width - 1:
                about += more
        return [("key", one_line(spread.label)), ("muted", one_line(about))]

    def _labels(self, spread: Spread, histogram: Histogram) -> list[Piece]:
        """Each under its place, if one that matters more is not there already."""
        wanted = [
            (spread.median, "", f"median {amount(spread.median, spread.unit)}"),
            (spread.least, "muted", rounded(spread.least)),
            (spread.most, "muted", rounded(spread.most)),
        ]
        if self._reading:
            wanted.insert(0, (self._reading.value, self._tone, _caption(self._reading)))
        width = self.size.width - 2
        placed: list[tuple[int, str, str]] = []
        for value, tone, caption in wanted:
            text = fit(one_line(caption), width).rstrip()
            middle = histogram.bin_of(value) * _BAR + 1
            places = [max(0, min(middle - len(text) // 2, width - len(text)))]
            if not tone:  # the median has its tick on the axis, so it may stand aside
                places += [
                    x for at, _, its in placed for x in (at - len(text) - 3, at + len(its) + 3)
                ]
            for x in places:
                is_clear = all(x + len(text) < at or at + len(its) < x for at, _, its in placed)
                if is_clear and 0 <= x <= width - len(text):
                    placed.append((x, tone, text))
                    break
        pieces, end = [], 0
        for x, tone, text in sorted(placed):
            pieces.append((tone, " " * (x - end) + text))
            end = x + len(text)
        return pieces


def _caption(reading: Reading) -> str:
    nodes = reading.nodes
    who = ",".join(nodes) if len(nodes) <= 2 else count(len(nodes), "node")
    text = " ".join(filter(None, [who, reading.series]))
    off = "" if reading.off is None else f" ({signed(reading.off)})"
    return f"{text}: {rounded(reading.value)}{off}"
