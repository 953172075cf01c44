"""Charts as an SVG or PNG file. matplotlib is slow to import, so only `save` does that."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count, one_line
from hpcconsole.reports.curves import Chart, Curve
from hpcconsole.reports.saving import saving
from hpcconsole.reports.scale import Scale
from hpcconsole.reports.shareable import Shareable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CHARTS = 12
_FORMATS = {".svg": "svg", ".png": "png"}
_COLOURS = ("#0072b2", "#d55e00", "#007a59", "#b0548a", "#9a6a00", "#2f8fc4", "#000000", "#6f42c1")
_MARKERS = "osD^vPX*"
_INCHES = (8, 4.5)
_LONGEST_LABEL, _LONGEST_TICK = 70, 28
_MOST_MARKERS, _MOST_POINTS = 100, 5000
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a case's id is text
    "svg.fonttype": "none",  # so that the text can be searched and edited
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "grid.color": "#e3e7eb",
}


def format_for(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise BadInput(f"A plot is written as .svg or .png, and {path} ends in neither.")
    return _FORMATS[path.suffix.lower()]


def save(
    charts: Sequence[Chart], path: Path, runs: Sequence[Shareable], *, log: bool | None
) -> None:
    """One under the other. A picture is passed on, so the secrets of the `runs` are hidden."""
    kind = format_for(path)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it talks of its font cache
    import matplotlib
    from matplotlib.figure import Figure

    # Not the user's matplotlibrc, which may hand every label to LaTeX.
    style = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(style | _STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of glyphs that the font lacks
        figure = Figure(figsize=(_INCHES[0], _INCHES[1] * len(charts)), layout="constrained")
        for number, chart in enumerate(charts, 1):
            axes = figure.add_subplot(len(charts), 1, number)
            _draw(axes, _masked(chart, runs), log=chart.prefers_log if log is None else log)
        with saving(path) as out:
            figure.savefig(out, format=kind, dpi=150)


def _masked(chart: Chart, runs: Sequence[Shareable]) -> Chart:
    def masked(text: str, parameter: str = "") -> str:
        for shared in runs:
            text = shared.parameter(parameter, text) if parameter else shared.sentence(text)
        return one_line(text)

    names = list(chart.names)
    for x in chart.xs if names else ():
        names[x] = masked(names[x], chart.axis.parameter if chart.axis else "")
    curves = [Curve(masked(label), points) for label, points in chart.curves]
    return replace(
        chart, title=masked(chart.title), unit=masked(chart.unit), curves=curves, names=tuple(names)
    )


def _draw(axes: Axes, chart: Chart, *, log: bool) -> None:
    """On the same scales as in the terminal and the report."""
    scale = Scale(chart, most_ticks=9, log=log)

    def placed(points: dict[int, float]) -> tuple[list[float], list[float]]:
        shown = [(x, y) for x, y in points.items() if scale.shows(y)]
        if chart.joined:
            shown = shown[:: len(shown) // _MOST_POINTS + 1]
        return [chart.position(x) for x, _ in shown], [scale.position(y) for _, y in shown]

    lines, labels = [], []
    for curve, colour, marker in zip(chart.curves, _COLOURS, _MARKERS, strict=False):
        is_dense = len(curve.points) > _MOST_MARKERS
        lines += axes.plot(
            *placed(curve.points),
            color=colour,
            linestyle="-" if chart.joined else "",
            marker="" if is_dense and chart.joined else marker,
            markersize=2 if is_dense else 5,
            rasterized=is_dense and len(curve.points) > _MOST_POINTS,
            clip_on=False,
        )
        labels.append(_shortened(curve.label, _LONGEST_LABEL))
    ideals = [
        axes.plot(*placed(points), color=colour, linestyle="--", linewidth=1, alpha=0.7)[0]
        for points, colour in zip(chart.drawn_ideals, _COLOURS, strict=False)
        if points
    ]
    if ideals:
        lines.append(ideals[0])
        labels.append("ideal")
    _label_axes(axes, chart, scale)
    more = f"{count(chart.left_out, 'more curve')} not drawn" if chart.left_out else None
    if chart.joined or len(lines) > 1:
        axes.legend(lines, labels, title=more, fontsize="small", title_fontsize="small")


def _label_axes(axes: Axes, chart: Chart, scale: Scale) -> None:
    axes.set_title(_shortened(chart.title, _LONGEST_LABEL))
    axes.set_ylim(scale.low, scale.high)
    axes.set_yticks([scale.position(y) for y in scale.ticks], [scale.label(y) for y in scale.ticks])
    unit = _shortened(chart.unit, _LONGEST_TICK)
    axes.set_ylabel(f"{unit} (log scale)".strip() if scale.log else unit)
    ticks = chart.x_ticks(16)
    names = [_shortened(chart.name(x), _LONGEST_TICK) for x in ticks]
    is_crowded = len(names) * max(map(len, names)) > 75
    turned: dict[str, Any] = {"rotation": 30, "ha": "right"} if is_crowded else {}
    axes.set_xticks([chart.position(x) for x in ticks], names, **turned)
    axes.set_xlabel(chart.x_label)
    axes.grid(visible=True)


def _shortened(text: str, longest: int) -> str:
    """Ids differ at their ends."""
    return text if len(text) <= longest else f"…{text[1 - longest :]}"
