"""Charts as text, drawn by plotext."""

import math
from collections.abc import Sequence

import plotext
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..display import format_value
from .charts import Chart

HUES = ("cyan", "magenta", "yellow", "green", "blue", "red")
CHART_ROWS = 14  # with its title and the gap above it

_CODES = {"cyan": 6, "magenta": 5, "yellow": 3, "green": 2, "blue": 4, "red": 1}
_MARKERS = "*o+x#@%&"
_CHART_COLUMNS = 56  # at least


def charts_a_row(console: Console) -> int:
    return max(1, console.width // _CHART_COLUMNS)


def chart_grid(console: Console, charts: Sequence[Chart]) -> RenderableType:
    across = min(charts_a_row(console), len(charts)) or 1
    width = min(100, (console.width - 2 * (across - 1)) // across)
    grid = Table.grid(padding=(0, 2))
    for _ in range(across):
        grid.add_column(width=width, overflow="fold")
    for start in range(0, len(charts), across):
        grid.add_row(*(_drawn(console, chart, width) for chart in charts[start : start + across]))
    return grid


def _drawn(console: Console, chart: Chart, width: int) -> RenderableType:
    ascii_only = console.options.ascii_only
    # Where colour can't tell the curves apart, their markers do.
    no_colour = console.no_color or console.color_system is None
    lettered = ascii_only or (len(chart.curves) > 1 and (no_colour or chart.curves[-1].hue >= len(HUES)))
    title = Text.assemble((chart.title, "bold"), (f" by {chart.unit}", "dim"))
    remarks = []
    for curve in chart.curves:
        key = _MARKERS[curve.hue % len(_MARKERS)] if lettered else "━"
        title.append(f"  {key} {curve.label}", HUES[curve.hue % len(HUES)])
        if curve.remark:
            remarks.append(Text(f"{curve.label}: {curve.remark}", "red"))
    plot = [Text.from_ansi(_plot(chart, width, lettered, ascii_only), no_wrap=True)] if chart.finite_points() else []
    return Group(Text(), title, *plot, *remarks)


def _plot(chart: Chart, width: int, lettered: bool, ascii_only: bool) -> str:
    """plotext gets numbers from 0 to 1 and our own labels, since its labels would round 1e-05 to 0.00."""
    xs, ys = zip(*chart.finite_points(), strict=True)
    across, up = _Axis(xs), _Axis(ys)
    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, CHART_ROWS - 2)
    figure.axes(not ascii_only)
    for curve in chart.curves:
        pixel = plotext.pixel(foreground=_CODES[HUES[curve.hue % len(HUES)]])
        marker = plotext.marker(_MARKERS[curve.hue % len(_MARKERS)] if lettered else "braille", pixel=pixel)
        kept = [n for n, point in enumerate(curve.points) if math.isfinite(point[1])]
        if kept:
            points = [(across.share(curve.points[n][0]), up.share(curve.points[n][1])) for n in kept]
            signal = figure.signal(*map(list, zip(*points, strict=True)), marker=marker)
            signal.lines()
            for place in range(1, len(kept)):
                if kept[place] != kept[place - 1] + 1:  # a NaN breaks the line
                    signal.line(place, False)
            figure.draw(signal)
    for name, axis, ticks in (("x", across, across.ticks(whole=True)), ("y", up, up.ticks(whole=False))):
        figure.ruler(name).lim(0, 1)
        figure.ruler(name).ticks([axis.share(tick) for tick in ticks.values()], [f"{label} " for label in ticks])
    return str(figure.build().string()).rstrip("\n")


class _Axis:
    """Maps `values` to the range from 0 to 1, and labels some of them."""

    def __init__(self, values: Sequence[float]) -> None:
        self._low, self._high = min(values), max(values)

    def share(self, value: float) -> float:
        span = self._high / 2 - self._low / 2  # halved, so that it can't overflow
        return (value / 2 - self._low / 2) / span if span else 0.5

    def ticks(self, whole: bool) -> dict[str, float]:
        low, high = self._low, self._high
        middle = [low * (1 - share) + high * share for share in ((0.5,) if whole else (0.25, 0.5, 0.75)) if low < high]
        ticks = [low, *(map(round, middle) if whole and type(low) is type(high) is int else middle), high]
        labels = {format_value(tick): tick for tick in ticks}
        if low != high and not whole and len(labels) < len(ticks):  # they differ only in later digits
            digits = next(n for n in range(4, 18) if f"{low:.{n}g}" != f"{high:.{n}g}" or n == 17) + 1
            return {f"{low:.{digits}g}": low, f"{high:.{digits}g}": high}
        return labels
