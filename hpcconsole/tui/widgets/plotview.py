"""A chart with its legend, and a cursor that reads out exact values."""

from rich.text import Text
from textual import events
from textual.color import Color
from textual.strip import Strip

from hpcconsole.base.text import one_line
from hpcconsole.reports.curves import Chart
from hpcconsole.reports.plot import MARKERS, draw
from hpcconsole.tui.widgets.base import Canvas, app_of, fit


class PlotView(Canvas, can_focus=True):
    DEFAULT_CSS = "PlotView { height: 1fr; }"

    def __init__(self) -> None:
        super().__init__()
        self.chart = Chart("", "", [])
        self.logarithmic = False
        self.cursor: int | None = None
        self.empty_text = ""
        self._strips: list[Strip] | None = None

    def show(self, chart: Chart, *, logarithmic: bool) -> None:
        if (chart, logarithmic) != (self.chart, self.logarithmic):
            self.chart, self.logarithmic = chart, logarithmic
            self.cursor = self.cursor if self.cursor in chart.xs else None
            self.redraw()

    @property
    def reading_at(self) -> int:
        """Until the cursor is moved, the newest point."""
        return self.chart.xs[-1] if self.cursor is None else self.cursor

    def move(self, steps: int) -> None:
        if xs := self.chart.xs:
            self.cursor = xs[max(0, min(xs.index(self.reading_at) + steps, len(xs) - 1))]
            self.redraw()

    def redraw(self) -> None:
        self._strips = None
        self.refresh()

    def on_resize(self) -> None:
        self.redraw()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips = None

    def on_click(self, event: events.Click) -> None:
        if xs := self.chart.xs:
            first, last = self.chart.span
            wanted = first + (last - first) * (event.x - 5) / max(self.size.width - 7, 1)
            self.cursor = min(xs, key=lambda x: abs(self.chart.position(x) - wanted))
            self.redraw()

    def readings(self) -> list[tuple[str, str]]:
        """Each curve's label, and its value under the cursor."""
        chart, x = self.chart, self.reading_at
        return [
            (curve.label, chart.reading(index, x, chart.unit))
            for index, curve in enumerate(chart.curves)
        ]

    def render_line(self, y: int) -> Strip:
        if self._strips is None and not self.chart.xs:
            return self.notice(self.empty_text, y)
        self._strips = self._strips or self._drawn()
        return self._strips[y] if y < len(self._strips) else self.strip([])

    def _drawn(self) -> list[Strip]:
        console, (width, height) = app_of(self), self.size
        legend = self._legend()
        picture = draw(
            self.chart,
            max(width - 1, 20),
            max(height - len(legend), 6),
            log=self.logarithmic,
            colours=[Color.parse(colour).rgb for colour in console.look.plot],
            cursor=self.cursor,
            unicode=console.unicode,
        )
        lines = [*Text.from_ansi(picture).split("\n"), *legend]
        strips = (Strip(line.render(console.console)).apply_style(self._ground) for line in lines)
        return [strip.adjust_cell_length(width, self._ground) for strip in strips]

    def _legend(self) -> list[Text]:
        readings, colours = self.readings(), app_of(self).look.plot
        parameter = f"{self.chart.axis.parameter}=" if self.chart.axis else ""
        at = f"at {one_line(parameter + self.chart.name(self.reading_at), 40)}: "
        # In one column each line says where the cursor is. Two columns share a line that does.
        columns, prefix = (2, "") if len(readings) > 4 else (1, at)
        value_width = max(len(value) for _, value in readings)
        room = (self.size.width - 1) // columns - value_width - len(prefix) - 6
        label_width = min(room, max(len(label) for label, _ in readings))
        cells = []
        for index, (label, value) in enumerate(readings):
            name = f" {MARKERS[index]} {fit(label, label_width, keep_end=True)}"
            reading = f"  {prefix}{one_line(value):<{value_width}} "
            cells.append(Text.assemble((name, colours[index % len(colours)]), reading))
        if columns == 1:
            return cells
        pairs = [Text().join(cells[start : start + 2]) for start in range(0, len(cells), 2)]
        return [Text(f" {at}"), *pairs]
