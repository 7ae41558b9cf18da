"""The model of a chart, and the charts of some runs or of a comparison. `terminal_charts` and `figure` draw them."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..analysis.comparison import Comparison, RunGroup
from ..analysis.curves import TICK, Curve, mean_curve, read_curve, shared_span, unit_of
from ..analysis.rows import RunRow, telling_metrics
from ..analysis.summary import MetricSummary
from ..display import format_tick, format_value
from ..naming import by_importance, is_timing, metric_matches
from .comparison_table import group_labels

_MOST_POINTS = 1500
_MOST_LINES = 10  # that can be told apart without colour
_BEST_OF_MANY = 6  # groups
_DEFAULT_CHART_COUNT = 3


@dataclass(slots=True)
class Line:
    """A thinned `curve`. Its `hue` is the same for a run, a phase or a group in every chart.

    Beside the "main" lines there are a run's "rest" beyond its group's mean, and runs that are "left out" of a mean.
    `mark` is the x of the first NaN, or where a run that is left out ends.
    """

    curve: Curve
    hue: int
    label: str = ""
    role: Literal["main", "rest", "left out"] = "main"
    mark: float | None = None

    def finite_points(self) -> list[tuple[float, float]]:
        return [(x, float(y)) for x, y in zip(self.curve.xs, self.curve.ys, strict=True) if math.isfinite(y)]


@dataclass(slots=True)
class Chart:
    """One metric's `lines` over a `unit`, such as epochs. `remarks` say where they are not just what was reported."""

    title: str
    unit: str
    lines: list[Line] = field(default_factory=list)
    remarks: dict[str, None] = field(default_factory=dict)


def run_charts(
    rows: Sequence[RunRow], labels: Sequence[str], patterns: Sequence[str], x: str, smooth: float
) -> Iterator[Chart]:
    """The runs' charts, most important first. One run's phases share a chart; several runs share one per phase.

    Without `patterns`, timings and constants get no chart. A chart's curves are read when it is asked for.
    """
    several = len(rows) > 1
    planned: dict[tuple[str, str], list[tuple[int, str, RunRow, MetricSummary]]] = {}
    for number, row in enumerate(rows):
        phases = list(dict.fromkeys(phase for phase, _ in row.summary.streams))
        for metric in by_importance(_drawable(row, patterns, x)):
            title = f"{metric.phase} {metric.name}" if several else metric.name
            hue, label = (number, labels[number]) if several else (phases.index(metric.phase), metric.phase)
            planned.setdefault((title, unit_of(x, metric.tick_type)), []).append(
                (hue, format_value(label), row, metric)
            )
    for (title, unit), parts in planned.items():
        chart = Chart(format_value(title), format_value(unit))
        for hue, label, row, metric in sorted(parts, key=lambda part: part[0])[:_MOST_LINES]:
            if len((curve := read_curve(row, metric, x).smoothed(smooth)).xs):
                chart.lines.append(Line(curve.thinned(_MOST_POINTS), hue, label, mark=_first_non_finite(curve, metric)))
                chart.remarks |= dict.fromkeys(f"{label}: {remark}" for remark in remarks_on(metric))
        heights = [{y for _, y in line.finite_points()} for line in chart.lines]
        if heights and (patterns or max(map(len, heights)) + bool(chart.remarks) > 1):
            if len(parts) > _MOST_LINES:
                chart.remarks[f"only the first {_MOST_LINES} of {len(parts):,} lines are drawn"] = None
            yield chart


def comparison_charts(comparison: Comparison, smooth: float, most: int) -> tuple[list[Chart], list[str], list[str]]:
    """Up to `most` charts, with each group's mean and band; their caption; and remarks for the user."""
    groups, remarks = comparison.groups, []
    over = format_value(f" over {', '.join(comparison.over)}" if comparison.over else "")
    caption = [f"Mean ± sample standard deviation{over}"] if any(len(group.counted) > 1 for group in groups) else []
    runs = [run for group in groups for run in group.runs]
    names = [name for name in comparison.metrics if any(_is_curve(run.metrics.get(name)) for run in runs)]
    if not names:
        others = telling_metrics([run.row for run in runs])
        names = [name for name, metric in others.items() if _is_curve(metric)][:_DEFAULT_CHART_COUNT]
        remarks.append("The chosen metrics have one value a run, so others are drawn.")
    if len(names) > most:
        remarks.append(f"Only the first {most} of {len(names):,} metrics are drawn.")
    drawn = list(zip(groups, group_labels(comparison), strict=True))
    if len(drawn) > _MOST_LINES:
        drawn = [each for n, each in enumerate(drawn) if n < _BEST_OF_MANY or each[0] is comparison.baseline]
        which = f"{'best' if comparison.ranked else 'first'} {_BEST_OF_MANY} of {len(groups):,} settings"
        caption.append(f"Only the {which}{' and the baseline' if len(drawn) > _BEST_OF_MANY else ''} are drawn.")
    charts = []
    for name in names[:most]:
        metrics = {run.row: (run.metrics if name in comparison.metrics else run.row.metrics).get(name) for run in runs}
        tick_type = next(metric.tick_type for metric in metrics.values() if metric)
        metrics = {row: metric for row, metric in metrics.items() if metric and metric.tick_type == tick_type}
        chart = Chart(format_value(name), format_value(unit_of(comparison.x, tick_type)))
        for hue, (group, label) in enumerate(drawn):
            left_out = f"; left out: {group.left_out_text}" if group.left_out_text else ""
            label = f"{label} (n={len(group.counted)}{left_out})"
            chart.lines += _group_lines(chart, Line(Curve((), ()), hue, label), group, metrics, comparison.x, smooth)
        charts.append(chart)
    for remark in dict.fromkeys(remark for chart in charts for remark in chart.remarks):
        remarks.append(f"{', '.join(chart.title for chart in charts if remark in chart.remarks)}: {remark}")
    return charts, caption, remarks


def remarks_on(metric: MetricSummary) -> list[str]:
    """Remarks on the metric's values that are not finite, or that leave ranks out."""
    since = format_tick(metric.tick_type, metric.first_non_finite_tick)
    counts = {
        f"{metric.non_finite:,} NaN or inf, from {since}": metric.non_finite,
        f"ranks are missing in {metric.partial:,} of {metric.count:,} values": metric.partial,
    }
    return [remark for remark, count in counts.items() if count]


def is_named(metric: MetricSummary, patterns: Sequence[str]) -> bool:
    return any(metric_matches(pattern, metric.phase, metric.tick_type, metric.name) for pattern in patterns)


def _drawable(row: RunRow, patterns: Sequence[str], x: str) -> list[MetricSummary]:
    """The metrics to draw: by tick, no test at tick 0; on other axes, no steps that a metric's epochs would repeat."""
    if x == TICK:
        metrics = [it for it in row.summary if not patterns or is_named(it, patterns)]
        metrics = [it for it in metrics if (it.phase, it.last_tick) != ("Test", 0)]
    else:
        metrics = [it for pattern in patterns or ["*"] for it in row.summary.select(pattern).values() if it.name != x]
    numbers = [it for it in metrics if isinstance(it.last, (int, float))]
    return numbers if patterns else [it for it in numbers if not is_timing(it.name) and type(it.last) is not bool]


def _group_lines(
    chart: Chart, main: Line, group: RunGroup, metrics: dict[RunRow, MetricSummary | None], x: str, smooth: float
) -> list[Line]:
    """A group's lines. `main` gets the mean of the runs that count, or the curve of the only one."""
    counted, lines = [], [main]
    for run in group.runs:
        if (metric := metrics.get(run.row)) and len((curve := read_curve(run.row, metric, x).smoothed(smooth)).xs):
            mark = _first_non_finite(curve, metric)
            if run.left_out:
                mark = curve.xs[-1] if mark is None else mark
                lines.append(Line(curve.thinned(_MOST_POINTS), main.hue, role="left out", mark=mark))
            else:
                counted.append(curve)
                main.mark = mark if main.mark is None else main.mark
    notes = {"Some runs lack this metric, so its n is lower.": len(counted) < len(group.counted)}
    if len(counted) == 1:
        main.curve = counted[0].thinned(_MOST_POINTS)
    elif counted:
        start, end = shared_span(counted)
        rests = [curve.between(-math.inf, math.nextafter(start, -math.inf)) for curve in counted if curve.xs[0] < start]
        rests += [curve.between(math.nextafter(end, math.inf), math.inf) for curve in counted if curve.xs[-1] > end]
        lines += [Line(rest.thinned(_MOST_POINTS), main.hue, role="rest") for rest in rests]
        notes["Runs differ in length: a mean covers what all its runs do, and thin lines show the rest."] = bool(rests)
        if mean := mean_curve(counted):
            main.curve = mean.thinned(_MOST_POINTS)
            is_interpolated = any(bisect_right(it.xs, end) - bisect_left(it.xs, start) < len(mean.xs) for it in counted)
            notes["Runs report at different points, so they are interpolated linearly for the mean."] = is_interpolated
    chart.remarks |= dict.fromkeys(note for note, applies in notes.items() if applies)
    return lines


def _first_non_finite(curve: Curve, metric: MetricSummary) -> float | None:
    points = zip(curve.xs, curve.ys, strict=True) if metric.non_finite else ()
    return next((x for x, y in points if not math.isfinite(y)), None)


def _is_curve(metric: MetricSummary | None) -> bool:
    return metric is not None and metric.count > 1 and type(metric.last) in (int, float)
