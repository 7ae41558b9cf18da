"""Which curves share a chart, whatever draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..analysis.summary import MetricSummary
from ..display import format_tick, format_value
from .overview import RunOverview


@dataclass(slots=True)
class Curve:
    """One line of a chart."""

    label: str
    hue: int  # the same for a run, or a phase, in every chart
    points: list[tuple[float, float]]
    remark: str  # about the values that can't be drawn, or that leave ranks out


@dataclass(slots=True)
class Chart:
    """One metric's `curves` over the same `unit`, such as epochs. The lowest `rank` is shown first."""

    title: str
    unit: str
    rank: tuple[bool, bool]
    curves: list[Curve] = field(default_factory=list)

    def finite_points(self) -> list[tuple[float, float]]:
        return [point for curve in self.curves for point in curve.points if math.isfinite(point[1])]


def charts_of(runs: Sequence[RunOverview], labels: Sequence[str], asked: bool) -> list[Chart]:
    """One run's phases share a chart; several runs share one for each phase. The most telling come first."""
    charts: dict[tuple[str, str], Chart] = {}
    several = len(runs) > 1
    for number, run in enumerate(runs):
        hues = {phase: hue for hue, phase in enumerate(dict.fromkeys(phase for phase, _ in run.row.summary.streams))}
        for metric, thinned in run.curves():
            phase, tick_type, points = metric.phase, metric.tick_type, [(x, y) for _, x, y in thinned]
            # A test at tick 0 has no place among the epochs.
            if not points or (phase == "Test" and points[0][0] == points[-1][0] == 0):
                continue
            title = format_value(f"{phase} {metric.name}" if several else metric.name)
            chart = Chart(title, format_value(tick_type.lower()), (not metric.goal, tick_type != "EPOCH"))
            label, hue = (labels[number], number) if several else (format_value(phase), hues[phase])
            curve = Curve(label, hue, points, remark_on(metric))
            charts.setdefault((title, tick_type), chart).curves.append(curve)
    return sorted((chart for chart in charts.values() if asked or _is_telling(chart)), key=lambda chart: chart.rank)


def remark_on(metric: MetricSummary) -> str:
    """What a reader of the metric's curve must be told, if anything."""
    since = format_tick(metric.tick_type, metric.first_non_finite_tick)
    remarks = [f"{metric.non_finite:,} NaN or inf, from {since}"] * bool(metric.non_finite)
    remarks += [f"ranks are missing in {metric.partial:,} of {metric.count:,} values"] * bool(metric.partial)
    return "; ".join(remarks)


def _is_telling(chart: Chart) -> bool:
    for curve in chart.curves:
        heights = {y for _, y in curve.points if math.isfinite(y)}
        if len(heights) > 1 or (heights and curve.remark):
            return True
    return False
