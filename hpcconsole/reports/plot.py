"""A chart in text, through plotext. Its figure is global, so draw from one thread only."""

from collections.abc import Sequence
from itertools import pairwise

import plotext

from hpcconsole.reports.curves import Chart, Curve
from hpcconsole.reports.scale import Scale

# A letter or sign for each curve, so that they can be told apart without colour.
MARKERS = "ox+*#%@&"
IDEAL_MARKER, ASCII_IDEAL_MARKER = "·", "-"
Colour = str | tuple[int, int, int]
_LONGEST_TICK = 24
_AXIS_COLUMNS, _AXIS_ROWS = 6, 3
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
    scale = Scale(chart, most_ticks=max(2, height // 2), log=log)
    plotext.clear_figure()
    plotext.theme("clear")
    plotext.limit_size(width=False, height=False)
    plotext.plot_size(width, height)
    left, right = chart.span
    if cursor is not None:
        plotext.vertical_line(chart.position(cursor), color="default")
    placed = [_placed(chart, scale, curve, most=4 * width) for curve in chart.curves]
    drawn = [(index, xs, ys) for index, (xs, ys) in enumerate(placed) if xs]
    palette = colours or ["default"]
    for index, ideal in enumerate(chart.drawn_ideals):
        xs, ys = _dotted(*_placed(chart, scale, Curve("", ideal), most=width), dots=width // 3)
        if xs:
            marker = IDEAL_MARKER if unicode else ASCII_IDEAL_MARKER
            plotext.scatter(xs, ys, marker=marker, color=palette[index % len(palette)])
    # Every line first, so that none covers another curve's points.
    for index, xs, ys in drawn:
        if unicode:
            xs = _centred(xs, left, right, cells=width - _AXIS_COLUMNS, dots=2)
            ys = _centred(ys, scale.low, scale.high, cells=height - _AXIS_ROWS, dots=4)
        marker = "braille" if unicode else "."
        plotext.plot(xs, ys, marker=marker, color=palette[index % len(palette)])
    for index, xs, ys in drawn:
        plotext.scatter(xs, ys, marker=MARKERS[index], color=palette[index % len(palette)])
    plotext.xlim(left, right)
    plotext.ylim(scale.low, scale.high)
    _set_x_ticks(chart, width)
    plotext.yticks([scale.position(y) for y in scale.ticks], [scale.label(y) for y in scale.ticks])
    text: str = plotext.build().rstrip("\n")
    if not colours:
        text = plotext.uncolorize(text)
    return text if unicode else text.translate(_ASCII)


def _placed(chart: Chart, scale: Scale, curve: Curve, most: int) -> tuple[list[float], list[float]]:
    """The positions of a curve's points along each axis, thinned out if they are many."""
    points = [(x, y) for x, y in curve.points.items() if scale.shows(y)]
    points = points[:: len(points) // most + 1]
    return [chart.position(x) for x, _ in points], [scale.position(y) for _, y in points]


def _dotted(xs: list[float], ys: list[float], dots: int) -> tuple[list[float], list[float]]:
    """Points at even steps along the line through these."""
    dotted_xs, dotted_ys = [], []
    for (x, y), (next_x, next_y) in pairwise(zip(xs, ys, strict=True)):
        steps = max(1, round(dots * (next_x - x) / (xs[-1] - xs[0] or 1)))
        dotted_xs += [x + (next_x - x) * step / steps for step in range(1, steps + 1)]
        dotted_ys += [y + (next_y - y) * step / steps for step in range(1, steps + 1)]
    return dotted_xs, dotted_ys


def _set_x_ticks(chart: Chart, width: int) -> None:
    longest = min(_LONGEST_TICK, max(len(chart.name(x)) for x in chart.xs[:100]))
    ticks = chart.x_ticks(width // max(longest + 3, 7))
    labels = [chart.name(x)[-_LONGEST_TICK:] for x in ticks]
    plotext.xticks([chart.position(x) for x in ticks], labels)


def _centred(values: list[float], low: float, high: float, cells: int, dots: int) -> list[float]:
    """plotext runs dots from edge to edge but letters from centre to centre. This aligns them."""
    shrink = dots * (cells - 1) / (dots * cells - 1)
    middle = (low + high) / 2
    return [middle + (value - middle) * shrink for value in values]
