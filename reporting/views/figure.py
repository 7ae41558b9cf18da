"""Charts as a PNG, SVG or PDF file, drawn by matplotlib. Lines differ in dashes and markers, so grey print is clear."""

import io
import math
import textwrap
import warnings
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from ..errors import ReportingError
from .charts import Chart, Line
from .formats import writing

MOST_PANELS = 12

_PANELS_PER_ROW = 3
_LOG_RATIO = 200  # values that span more than this factor get a log axis
_COLOURS = (
    "#2563eb", "#ea580c", "#059669", "#c026d3", "#ca8a04", "#0891b2", "#7c3aed", "#be123c", "#65a30d", "#78350f",
)  # fmt: skip
_MARKERS = "os^DvP*<>h"
_DASHES = (
    (), (5, 1.5), (1, 1), (5, 1.2, 1, 1.2), (2.5, 2.5), (9, 2), (5, 1, 1, 1, 1, 1), (1, 3), (9, 1.5, 3, 1.5), (4, 5),
)  # fmt: skip
_MARKERS_PER_LINE = 6
_BY_ROLE: dict[str, dict[str, Any]] = {
    "main": {"linewidth": 1.3, "zorder": 3},
    "rest": {"linewidth": 0.6, "marker": ""},
    "left out": {"linewidth": 0.6, "alpha": 0.6, "markersize": 3.5, "markerfacecolor": "white"},
}
_LEGEND_CHARACTERS_PER_INCH = 15
_STYLE = {
    "text.parse_math": False,  # a dollar sign in a name is no formula
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.linewidth": 0.7,
    "grid.color": "#e8eaed",
    "grid.linewidth": 0.6,
    "font.size": 9,
    "lines.markersize": 4,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "legend.frameon": False,
}


def save_figure(charts: Sequence[Chart], path: Path, notes: Sequence[str], smooth: float) -> None:
    """Save a panel for each chart, with the `notes` and one legend below. `smooth` is the weight that was used."""
    notes = [*notes, f"Smoothed with the weight {smooth:g}"] if smooth else notes
    if not charts:
        raise ReportingError("There is no curve to draw: no number changes in these records. Name one with --metric.")
    across = 2 if len(charts) == 4 else min(_PANELS_PER_ROW, len(charts))
    down = math.ceil(len(charts) / across)
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(3.5 * across, 2.7 * down) if len(charts) > 1 else (5, 3.2), layout="constrained")
        figure.get_layout_engine().set(wspace=0.05, hspace=0.05)
        try:
            for number, chart in enumerate(charts, 1):
                _draw_panel(figure.add_subplot(down, across, number), chart)
            _add_legend(figure, [line for chart in charts for line in chart.lines], notes)
            figure.savefig(content, format=path.suffix[1:].lower(), dpi=300, bbox_inches="tight")
        except (ValueError, OverflowError) as error:
            raise ReportingError(f"matplotlib can't draw these values ({error}). Pick others with --metric.") from None
    with writing(path):
        path.write_bytes(content.getvalue())


def _draw_panel(axes: Any, chart: Chart) -> None:
    """Draw a chart. The runs that count set the scale, so that one that diverged does not flatten the others."""
    axes.set(xlabel=chart.unit, ylabel=chart.title)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=3))
    counted = [line for line in chart.lines if line.role != "left out"]
    for line in reversed(counted):
        _draw_line(axes, line)
    heights = [y for line in counted for _, y in line.finite_points()]
    if heights and 0 < min(heights) < max(heights) / _LOG_RATIO:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")  # the usual labels are formulas, which are switched off
        axes.yaxis.set_minor_formatter(NullFormatter())
    if heights:
        axes.set_ylim(axes.get_ylim())
    for line in chart.lines:
        if line.role == "left out":
            _draw_line(axes, line)
    if axes.get_xlim()[1] >= 1e4:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _draw_line(axes: Any, line: Line) -> None:
    curve, style = line.curve, _style(line)
    if len(curve.low):
        axes.fill_between(curve.xs, curve.low, curve.high, color=style["color"], alpha=0.16, linewidth=0)
    # Each line has its markers at other places, so that they hide no others.
    shares = [(n + 0.1 + line.hue * 0.38 % 0.9) / _MARKERS_PER_LINE for n in range(_MARKERS_PER_LINE)]
    places = {bisect_left(curve.xs, x * (1 - share) + curve.xs[-1] * share) for x in curve.xs[:1] for share in shares}
    axes.plot(curve.xs, curve.ys, markevery=sorted(place for place in places if place < len(curve.xs)), **style)
    if line.mark is not None:
        axes.plot(line.mark, 1, "x", color=style["color"], transform=axes.get_xaxis_transform(), clip_on=False)


def _style(line: Line) -> dict[str, Any]:
    colour, marker, dashes = (each[line.hue % len(each)] for each in (_COLOURS, _MARKERS, _DASHES))
    return {"color": colour, "marker": marker, "linestyle": (0, dashes) if dashes else "-", **_BY_ROLE[line.role]}


def _add_legend(figure: Any, lines: list[Line], notes: Sequence[str]) -> None:
    named = {(line.hue, line.label): line for line in sorted(lines, key=lambda line: line.hue) if line.label}
    entries = [(Line2D([], [], **_style(line)), line.label) for line in named.values()]
    if any(line.role == "left out" for line in lines):
        entries.append((Line2D([], [], color="#555", marker="o", **_BY_ROLE["left out"]), "a run that is left out"))
    if any(line.mark is not None for line in lines):
        entries.append((Line2D([], [], color="#555", marker="x", linestyle=""), "its end, or a run's first NaN"))
    room = int(figure.get_figwidth() * _LEGEND_CHARACTERS_PER_INCH)
    figure.legend(
        *zip(*entries, strict=True),
        title="\n".join(textwrap.fill(note, room) for note in notes) or None,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=max(1, min(4, room // (max(len(label) for _, label in entries) + 8))),
        handlelength=4,
    )
