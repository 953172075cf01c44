"""A chart in text, through plotext. Its figure is global, so draw from one thread only."""

from collections.abc import Sequence

import plotext

from hpcconsole.reports.curves import Chart, Scale

# A letter or sign for each curve, so that they can be told apart without colour.
MARKERS = "ox+*#%@&"
Colour = str | tuple[int, int, int]
_ASCII = str.maketrans("─│┌┐└┘┤┬├┴┼", "-|+++++++++")


def draw(
    chart: Chart,
    width: int,
    height: int,
    *,
    log: bool,
    colours: Sequence[Colour] = (),
    cursor: int | None = None,
    unicode: bool = True,
) -> str:
    """No outside text goes in but tick names: the caller writes the title and the legend."""
    scale = Scale(chart, log, max(2, height // 2))
    plotext.clear_figure()
    plotext.theme("clear")
    plotext.limit_size(False, False)
    plotext.plot_size(width, height)
    first, last = chart.position(chart.xs[0]), chart.position(chart.xs[-1])
    margin = 0.5 if chart.names or first == last else 0
    if cursor is not None:
        plotext.vertical_line(chart.position(cursor), color="default")
    for lines in (True, False):  # every line first, so that none covers another curve's points
        for index, curve in enumerate(chart.curves):
            shown = [(x, y) for x, y in curve.points.items() if scale.shows(y)]
            shown = shown[:: len(shown) // (4 * width) + 1]
            xs, ys = [chart.position(x) for x, _ in shown], [scale.position(y) for _, y in shown]
            colour = colours[index % len(colours)] if colours else "default"
            if shown and lines and unicode:
                xs = _centred(xs, first - margin, last + margin, width - 6, 2)
                ys = _centred(ys, scale.low, scale.high, height - 3, 4)
            if shown and lines:
                plotext.plot(xs, ys, marker="braille" if unicode else ".", color=colour)
            elif shown:
                plotext.scatter(xs, ys, marker=MARKERS[index], color=colour)
    plotext.xlim(first - margin, last + margin)
    plotext.ylim(scale.low, scale.high)
    room = min(24, max(len(chart.name(x)) for x in chart.xs[:100])) + 3
    ticks = chart.x_ticks(width // max(room, 7))
    plotext.xticks([chart.position(x) for x in ticks], [chart.name(x)[-24:] for x in ticks])
    plotext.yticks([scale.position(y) for y in scale.ticks], [scale.label(y) for y in scale.ticks])
    text: str = plotext.build().rstrip("\n")
    text = text if colours else plotext.uncolorize(text)
    return text if unicode else text.translate(_ASCII)


def _centred(values: list[float], low: float, high: float, cells: int, dots: int) -> list[float]:
    """plotext runs dots from edge to edge but letters from centre to centre. This aligns them."""
    shrink = dots * (cells - 1) / (dots * cells - 1)
    middle = (low + high) / 2
    return [middle + (value - middle) * shrink for value in values]
