"""Charts as text, drawn by plotext."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from .._text.layout import aligned, shortened, styled, wrapped
from ..display import format_value
from .charts import Chart

CHART_ROWS = 14  # with its title and the gap above it

_HUES = {"cyan": 6, "magenta": 5, "yellow": 3, "green": 2, "blue": 4, "red": 1}
_MARKERS = "*o+x#@%&"
_CHART_COLUMNS = 56  # at least


@dataclass
class Screen:
    """Where text is shown: its `width`, and whether it has `colour` and `unicode`."""

    width: int
    colour: bool
    unicode: bool

    @property
    def charts_a_row(self) -> int:
        return max(1, self.width // _CHART_COLUMNS)


def hued(text: str, hue: int) -> str:
    return styled(text, list(_HUES)[hue % len(_HUES)])


def chart_grid(screen: Screen, charts: Sequence[Chart]) -> list[str]:
    across = min(screen.charts_a_row, len(charts)) or 1
    width = min(100, (screen.width - 2 * (across - 1)) // across)
    rows: list[Sequence[str]] = []
    for start in range(0, len(charts), across):
        rows += [(), *zip_longest(*(_drawn(screen, it, width) for it in charts[start : start + across]), fillvalue="")]
    return [line.rstrip() for line in aligned(rows[1:])]


def _drawn(screen: Screen, chart: Chart, width: int) -> list[str]:
    """A chart with its title and legend. Where colour can't tell the lines apart, their markers do."""
    lettered = not screen.unicode or (len(chart.lines) > 1 and (not screen.colour or chart.lines[-1].hue >= len(_HUES)))
    title = styled(shortened(chart.title, width // 2), "bold") + styled(f" by {chart.unit}", "dim")
    keys = [hued(f"{_MARKERS[it.hue % len(_MARKERS)] if lettered else '━'} {it.label}", it.hue) for it in chart.lines]
    plot = _plot(chart, width, lettered, not screen.unicode) if any(it.finite_points() for it in chart.lines) else []
    return wrapped([title, *keys], width) + plot


def _plot(chart: Chart, width: int, lettered: bool, ascii_only: bool) -> list[str]:
    """The plot's lines. plotext gets numbers from 0 to 1 and our labels, since its own would round 1e-05 to 0.00."""
    import plotext  # slow, and the short page has no chart

    xs, ys = zip(*(point for line in chart.lines for point in line.finite_points()), strict=True)
    across, up = _Axis(xs), _Axis(ys)
    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, CHART_ROWS - 2)
    figure.axes(not ascii_only)
    for line in chart.lines:
        pixel = plotext.pixel(foreground=list(_HUES.values())[line.hue % len(_HUES)])
        marker = plotext.marker(_MARKERS[line.hue % len(_MARKERS)] if lettered else "braille", pixel=pixel)
        kept = [n for n, y in enumerate(line.curve.ys) if math.isfinite(y)]
        if kept:
            points = [(across.share(x), up.share(y)) for x, y in line.finite_points()]
            signal = figure.signal(*map(list, zip(*points, strict=True)), marker=marker)
            signal.lines()
            for place in range(1, len(kept)):
                if kept[place] != kept[place - 1] + 1:  # a NaN breaks the line
                    signal.line(place, False)
            figure.draw(signal)
    for name, axis, ticks in (("x", across, across.ticks(whole=True)), ("y", up, up.ticks(whole=False))):
        figure.ruler(name).lim(0, 1)
        figure.ruler(name).ticks([axis.share(tick) for tick in ticks.values()], [f"{label} " for label in ticks])
    return str(figure.build().string()).splitlines()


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
