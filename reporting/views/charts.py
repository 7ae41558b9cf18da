"""Which curves share a chart, whatever draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..display import format_tick, format_value
from .digest import Digest


@dataclass(slots=True)
class Curve:
    label: str
    hue: int  # the same for a run, or a phase, in every chart
    points: list[tuple[float, float]]
    remark: str  # about the values that can't be drawn


@dataclass(slots=True)
class Chart:
    title: str
    unit: str
    rank: tuple[bool, bool]
    curves: list[Curve] = field(default_factory=list)

    def finite_points(self) -> list[tuple[float, float]]:
        return [point for curve in self.curves for point in curve.points if math.isfinite(point[1])]


def charts_of(digests: Sequence[Digest], labels: Sequence[str], asked: bool) -> list[Chart]:
    """One run's phases share a chart; several runs share one for each phase. The most telling come first."""
    charts: dict[tuple[str, str], Chart] = {}
    several = len(digests) > 1
    for number, digest in enumerate(digests):
        phases = list(dict.fromkeys(phase for phase, _ in digest.sheets))
        for (phase, tick_type), sheet in digest.sheets.items():
            for name, metric in sheet.metrics.items():
                points = [(x, y) for _, x, y in metric.series.points] if metric.series else []
                # A test at tick 0 has no place among the epochs.
                if not points or (phase == "Test" and points[0][0] == points[-1][0] == 0):
                    continue
                title = format_value(f"{phase} {name}" if several else name)
                chart = Chart(title, format_value(tick_type.lower()), (not metric.goal, tick_type != "EPOCH"))
                remark = f"{metric.odd:,} NaN or inf, from {format_tick(tick_type, metric.first_odd_at)}"
                label, hue = (labels[number], number) if several else (format_value(phase), phases.index(phase))
                curve = Curve(label, hue, points, remark if metric.odd else "")
                charts.setdefault((title, tick_type), chart).curves.append(curve)
    return sorted((chart for chart in charts.values() if asked or _is_telling(chart)), key=lambda chart: chart.rank)


def _is_telling(chart: Chart) -> bool:
    for curve in chart.curves:
        heights = {y for _, y in curve.points if math.isfinite(y)}
        if len(heights) > 1 or (heights and curve.remark):
            return True
    return False
