"""The charts of a report or a figure: which metrics get one, and each group's mean, band and single runs in it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..analysis.comparison import Comparison, RunResult
from ..analysis.rows import RunRow, phase_order
from ..analysis.summary import MetricSummary
from ..display import format_tick, format_value
from ..naming import TIMINGS, by_preference
from .charts import remark_on
from .lines import Line, have_same_ticks, mean_line, read_line, shared_span, thinned

COLOURS = ("#2563eb", "#ea580c", "#059669", "#c026d3", "#ca8a04", "#0891b2", "#7c3aed", "#be123c", "#65a30d", "#78350f")
GROUPS_IN_COLOUR = 6
"""So many of the best groups stand out, unless there are hardly more; the others are grey."""

_ALL_POINTS = 160_000  # about 4 MB in a page
_POINT_LIMITS = (1000, 700, 500, 350, 250, 180, 120, 80, 50, 30)

MetricKey = tuple[str, str, str]
"""A phase, a tick type and a metric's name."""


@dataclass(slots=True)
class RunLine:
    """The `line` of the run `name`, and why it is `left_out` of the mean, if it is.

    `mark` is the tick where it first was NaN, or else where a run that is left out ends, and words for that.
    """

    name: str
    line: Line
    left_out: str | None = None
    mark: tuple[float, str] | None = None


@dataclass(slots=True)
class GroupLines:
    """What a chart shows of the group at the place `group`: its `runs`, and the `mean` of the `n` that count.

    The mean covers the ticks `span`. With one run that counts there is no mean, and that run's line stands for it.
    """

    group: int
    runs: list[RunLine]
    n: int = 1
    mean: Line | None = None
    span: tuple[float, float] | None = None


@dataclass(slots=True)
class LineChart:
    """One metric over a `unit`, such as epochs. `remarks` say where the lines are not simply the reported values."""

    title: str
    unit: str
    groups: list[GroupLines] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def has_marks(self) -> bool:
        return any(run.mark for group in self.groups for run in group.runs)

    def remark(self, sentence: str) -> None:
        if sentence not in self.remarks:
            self.remarks.append(sentence)


def coloured_count(groups: int) -> int:
    return groups if groups <= GROUPS_IN_COLOUR + 2 else GROUPS_IN_COLOUR


def curve_keys(metrics: Iterable[MetricSummary]) -> list[MetricKey]:
    """The metrics that have several numbers, those that tell most about a model first."""
    drawable = [each for each in metrics if each.count > 1 and type(each.last) in (int, float)]
    drawable.sort(key=lambda m: (not m.goal, m.name in TIMINGS, phase_order(m), by_preference(m.tick_type)))
    return list(dict.fromkeys((each.phase, each.tick_type, each.name) for each in drawable))


def compared_keys(comparison: Comparison) -> list[MetricKey]:
    """Those of the comparison's metrics that make a curve, in its order."""
    runs = [run for group in comparison.groups for run in group.runs]
    by_name = [curve_keys(run.metrics[name] for run in runs if name in run.metrics) for name in comparison.metrics]
    return list(dict.fromkeys(key for keys in by_name for key in keys))


def comparison_charts(comparison: Comparison, keys: Sequence[MetricKey]) -> list[LineChart]:
    """A chart for each key. Only one group's values of one metric are in memory at a time."""
    charts = {key: _new_chart(key, with_phase=True) for key in keys}
    # A mean and its band take as much room as two runs.
    rows = [run.row for group in comparison.groups for run in (*group.runs, *group.counted[1:2] * 2)]
    limit = _point_limit(rows, keys)
    for place, group in enumerate(comparison.groups):
        caches = [run.row.run.cache for run in group.runs]
        for key, chart in charts.items():
            read = [
                (run, metric, line)
                for run, cache in zip(group.runs, caches, strict=True)
                if (metric := _metric(run.row, key))
                and len((line := read_line(cache, metric, all_ranks_only=True)).ticks)
            ]
            lines = _group_lines(chart, place, read, limit)
            if lines.n < len(group.counted):
                chart.remark("Some runs lack this metric, so its n is lower.")
            if read:
                chart.groups.append(lines)
    return list(charts.values())


def run_charts(rows: Sequence[RunRow], keys: Sequence[MetricKey]) -> tuple[list[LineChart], list[str]]:
    """The charts, and the names of their groups: the phases of one run, or each of several runs."""
    several = len(rows) > 1
    phases = [phase for phase, _ in rows[0].summary.streams if any(key[0] == phase for key in keys)]
    labels = [row.name for row in rows] if several else list(dict.fromkeys(phases))
    limit = _point_limit([*rows, *rows], keys)
    charts: dict[tuple[str, ...], LineChart] = {}
    for place, row in enumerate(rows):
        cache = row.run.cache
        for key in keys:
            if metric := _metric(row, key):
                chart = charts.setdefault(key if several else key[1:], _new_chart(key, with_phase=several))
                line = _run_line(chart, row.name, metric, read_line(cache, metric), limit, with_extremes=True)
                if metric.partial:
                    chart.remark(f"{format_value(row.name if several else key[0])}: {remark_on(metric)}.")
                chart.groups.append(GroupLines(place if several else labels.index(key[0]), [line]))
    return list(charts.values()), [format_value(label) for label in labels]


def _group_lines(
    chart: LineChart, place: int, read: list[tuple[RunResult, MetricSummary, Line]], limit: int
) -> GroupLines:
    counted = [line for run, _, line in read if not run.left_out]
    group = GroupLines(place, [], len(counted))
    for run, metric, line in read:
        drawn = _run_line(chart, run.row.name, metric, line, limit, with_extremes=False)
        if metric.partial:
            chart.remark("Values that leave ranks out are not drawn.")
        if run.left_out:
            drawn.left_out = format_value(run.left_out)
            last = format_tick(metric.tick_type, metric.last_tick)
            drawn.mark = drawn.mark or (float(line.ticks[-1]), f"{drawn.left_out}, last value at {last}")
        group.runs.append(drawn)
    if len(counted) > 1:
        group.mean, group.span = mean_line(counted, limit), shared_span(counted)
        if any((line.ticks[0], line.ticks[-1]) != group.span for line in counted):
            chart.remark("Runs differ in length: a mean covers what all its runs do, and thin lines show the rest.")
        if group.mean and not have_same_ticks(counted):
            chart.remark("Runs report at different ticks, so they are interpolated linearly for the mean.")
    return group


def _run_line(
    chart: LineChart, name: str, metric: MetricSummary, line: Line, limit: int, with_extremes: bool
) -> RunLine:
    if len(line.ticks) < metric.count - metric.partial:
        chart.remark("Where a run repeats a tick, its latest value is drawn.")
    if len(line.ticks) > limit:
        shade = ", and the shade spans them" if with_extremes else ""
        chart.remark(f"Thinned to at most {limit:,} points: each is the mean of neighbouring values{shade}.")
    drawn = RunLine(format_value(name), thinned(line, limit, with_extremes))
    if metric.non_finite:
        tick = metric.first_non_finite_tick
        drawn.mark = (tick, f"{metric.non_finite:,} NaN or inf, from {format_tick(metric.tick_type, tick)}")
    return drawn


def _new_chart(key: MetricKey, with_phase: bool) -> LineChart:
    phase, tick_type, name = key
    return LineChart(format_value(f"{phase}/{name}" if with_phase else name), format_value(tick_type.lower()))


def _metric(row: RunRow, key: MetricKey) -> MetricSummary | None:
    stream = row.summary.streams.get(key[:2])
    return stream.metrics.get(key[2]) if stream else None


def _point_limit(rows: Sequence[RunRow], keys: Sequence[MetricKey]) -> int:
    """The most points a line may have, so that all lines together stay small."""
    counts = [metric.count for row in rows for key in keys if (metric := _metric(row, key))]
    fitting = (limit for limit in _POINT_LIMITS if sum(min(count, limit) for count in counts) <= _ALL_POINTS)
    return next(fitting, _POINT_LIMITS[-1])
