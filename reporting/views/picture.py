"""Curves as a PNG or SVG file, drawn by matplotlib: those of some runs, or a comparison's means and bands."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullFormatter

from .._text.messages import counted
from ..analysis.comparison import Comparison
from ..display import format_value
from ..errors import ReportingError
from .charts import Chart
from .comparison_table import left_out_text
from .drawn_files import write_drawn_file
from .group_labels import group_labels
from .line_charts import COLOURS, GroupLines, LineChart, coloured_count, compared_keys, comparison_charts, curve_keys
from .lines import outside_span

_ACROSS = 3
_FEW_POINTS = 40
_MOST_PANELS = 12
_LOG_RATIO = 200
_GREY = "#c8ccd2"
_DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.2, 1.2, 1.2)))  # so that groups can be told apart in print too
_LEGEND_CHARACTERS_AN_INCH = 15
_STYLE = {
    "text.parse_math": False,  # a dollar sign in a name is no formula
    "text.usetex": False,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.linewidth": 0.7,
    "grid.color": "#e8eaed",
    "grid.linewidth": 0.6,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "legend.frameon": False,
}


def save_picture(charts: Sequence[Chart], path: Path) -> None:
    with _figure(path, len(charts), (5, 3.4), dpi=130) as (_, panels):
        for chart, axes in zip(charts, panels, strict=True):
            axes.set(title=chart.title, xlabel=chart.unit)
            lines = []
            for curve in chart.curves:
                xs, ys = zip(*curve.points, strict=True)
                marker = "." if len(xs) <= _FEW_POINTS or curve.remark else ""
                lines += axes.plot(xs, ys, color=COLOURS[curve.hue % len(COLOURS)], marker=marker, linewidth=1.2)
            labels = [f"{curve.label} ({curve.remark})" if curve.remark else curve.label for curve in chart.curves]
            axes.legend(lines, labels)


def save_comparison_picture(comparison: Comparison, path: Path) -> list[str]:
    """A panel a metric, with a mean and a band for each group. Returns what a caption would have to say besides."""
    asked = compared_keys(comparison)
    keys = (
        asked or curve_keys(m for group in comparison.groups for run in group.runs for m in run.row.summary)[:_ACROSS]
    )
    charts = comparison_charts(comparison, keys[:_MOST_PANELS])
    coloured = coloured_count(len(comparison.groups))
    with _figure(path, len(charts), (3.5, 2.7) if len(charts) > 1 else (5, 3.2), dpi=300) as (figure, panels):
        for chart, axes in zip(charts, panels, strict=True):
            _draw_panel(axes, chart, coloured)
        _add_legend(figure, comparison, coloured)
    remarks = [f"{chart.title}: {remark}" for chart in charts for remark in chart.remarks]
    if not asked:
        remarks.append("The chosen metrics have one value a run, so others are drawn.")
    if len(keys) > _MOST_PANELS:
        remarks.append(f"Only the first {_MOST_PANELS} of {len(keys):,} metrics are drawn.")
    return remarks


@contextmanager
def _figure(path: Path, count: int, inches: tuple[float, float], dpi: int) -> Iterator[tuple[Any, list[Any]]]:
    """A figure with `count` panels of `inches` each, which is saved to `path` at the end of the block."""
    if not count:
        raise ReportingError("There is no curve to draw: no number changes in these records. Name one with --metric.")
    across = 2 if count == 4 else min(_ACROSS, count)
    down = math.ceil(count / across)
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(inches[0] * across, inches[1] * down), layout="constrained")
        figure.get_layout_engine().set(wspace=0.05, hspace=0.05)
        panels = [figure.add_subplot(down, across, number + 1) for number in range(count)]
        for axes in panels:
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        try:
            yield figure, panels
            figure.savefig(content, format=path.suffix[1:].lower(), dpi=dpi, bbox_inches="tight")
        except (ValueError, OverflowError) as error:
            raise ReportingError(f"matplotlib can't draw these values ({error}). Pick others with --metric.") from None
    write_drawn_file(path, content.getvalue())


def _draw_panel(axes: Any, chart: LineChart, coloured: int) -> None:
    """The groups in colour set the scale, so that one run that diverged does not flatten all the others."""
    axes.set(xlabel=chart.unit, ylabel=chart.title)
    groups = [group for group in chart.groups if group.group < coloured]
    for group in reversed(groups):
        _draw_counted(axes, group)
    heights = np.concatenate([[], *(line.get_ydata() for line in axes.lines)])
    if len(heights := heights[np.isfinite(heights)]) and 0 < heights.min() < heights.max() / _LOG_RATIO:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")  # the usual labels are formulas, which are switched off
        axes.yaxis.set_minor_formatter(NullFormatter())
    if any(group.n for group in groups):
        axes.set_ylim(axes.get_ylim())
    for group in chart.groups:
        colour = COLOURS[group.group] if group.group < coloured else _GREY
        if group.group >= coloured:
            for line in [group.mean] if group.mean else [run.line for run in group.runs if not run.left_out]:
                axes.plot(line.ticks, line.values, color=colour, linewidth=0.6, zorder=0.8)
        for run in group.runs:
            if run.left_out and group.group < coloured:
                axes.plot(run.line.ticks, run.line.values, color=colour, linewidth=0.9, linestyle=":")
            if run.mark:
                axes.plot(
                    run.mark[0], 1, "x", color=colour, ms=4.5, transform=axes.get_xaxis_transform(), clip_on=False
                )


def _draw_counted(axes: Any, group: GroupLines) -> None:
    style = _group_style(group.group)
    counted = [run.line for run in group.runs if not run.left_out]
    if mean := group.mean:
        axes.fill_between(mean.ticks, mean.low, mean.high, color=style["color"], alpha=0.16, linewidth=0)
    for line in [mean] if mean else counted if group.n == 1 else []:
        axes.plot(line.ticks, line.values, marker="." if np.isfinite(line.values).sum() == 1 else "", **style)
    if group.span:
        for rest in (outside_span(line, group.span) for line in counted):
            axes.plot(rest.ticks, rest.values, color=style["color"], linewidth=0.6)


def _group_style(place: int) -> dict[str, Any]:
    return {"color": COLOURS[place], "linewidth": 1.4, "linestyle": _DASHES[place % len(_DASHES)]}


def _add_legend(figure: Any, comparison: Comparison, coloured: int) -> None:
    groups, entries = comparison.groups, []
    for place, (group, label) in enumerate(zip(groups[:coloured], group_labels(comparison), strict=False)):
        left_out = f"; left out: {text}" if (text := left_out_text(group)) else ""
        entries.append((Line2D([], [], **_group_style(place)), f"{label} (n={len(group.counted)}{left_out})"))
    if len(groups) > coloured:
        entries.append((Line2D([], [], color=_GREY, linewidth=0.8), f"{len(groups) - coloured:,} other settings"))
    if count := sum(len(group.runs) - len(group.counted) for group in groups):
        handle = Line2D([], [], color="#555", linewidth=0.9, linestyle=":", marker="x", markersize=4.5)
        entries.append((handle, f"{counted(count, 'run')} left out, marked at the end or first NaN"))
    room = int(figure.get_figwidth() * _LEGEND_CHARACTERS_AN_INCH)
    over = format_value(f" over {', '.join(comparison.over)}" if comparison.over else "")
    banded = any(len(group.counted) > 1 for group in groups)
    figure.legend(
        *zip(*entries, strict=True),
        title=textwrap.fill(f"Mean ± sample standard deviation{over}", room) if banded else None,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=max(1, min(4, room // (max(len(label) for _, label in entries) + 6))),
        handlelength=2.8,
    )
