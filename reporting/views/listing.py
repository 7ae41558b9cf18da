"""The list of runs."""

import math
from collections import Counter
from collections.abc import Sequence

from .._text.tables import TextColumn
from ..analysis.conditions import NamedColumn, column_named
from ..analysis.grouping import RUN, Grouping, group_runs
from ..analysis.hyperparameters import differing_keys
from ..analysis.rows import FACTS, RunRow, summaries_by_metric, telling_metrics, usual_tick_type
from ..analysis.summary import MetricSummary
from ..display import format_coverage, format_duration, format_value
from .cells import clock_text, number_cells, param_columns, reached_text, status_text

_METRICS_PER_PHASE = 2
_DEFAULT_METRIC_COUNT = 8
_DEFAULT_PARAM_COUNT = 12
_QUIET = 60  # seconds


def listing_columns(
    rows: Sequence[RunRow], patterns: Sequence[str], keys: Sequence[str], room: float, unreadable: Sequence[str]
) -> list[TextColumn]:
    """The table of `reporting runs`. `patterns`, `keys` and the names of `unreadable` runs are always in it.

    As room allows, it also has the hyperparameters that differ, and the most important metrics.
    """
    asked = {column.heading: column for key in keys for column in [column_named(rows, key)]}
    params = _param_columns(rows, asked, shorten=room < math.inf)
    best = [_metric_column(name, column.metrics) for name, column in asked.items() if name.startswith("best.")]
    named = [heading for heading in asked if heading not in FACTS and not heading.startswith(("best.", "params."))]
    chosen = summaries_by_metric(rows, [*named, *patterns])
    metrics = best + [_metric_column(name, column) for name, column in chosen.items()]
    for name in [] if patterns else [name for name in usual_metrics(rows) if name not in chosen]:
        metrics.append(_metric_column(name, [row.metrics.get(name) for row in rows], len(metrics) and 5 + len(metrics)))
    columns = _fact_columns(rows, asked, crowded=bool(params)) + params + metrics
    for place, column in enumerate(columns):
        column.cells += [[format_value(name), status_text("unreadable"), ""][min(place, 2)] for name in unreadable]
    return columns


def _fact_columns(rows: Sequence[RunRow], asked: dict[str, NamedColumn], crowded: bool) -> list[TextColumn]:
    """The columns of facts. `owner` shows if there are several, and `idle` once a live run has gone quiet."""

    def durations(values: list[float | None]) -> list[str]:
        return ["" if seconds is None else format_duration(seconds) for seconds in values]

    columns = [
        TextColumn("run", [format_value(row.name) for row in rows]),
        TextColumn("status", [status_text(row.status) for row in rows]),
        TextColumn("owner", [format_value(row.owner or "") for row in rows], spare=4),
        TextColumn("task", [format_value(row.task) for row in rows]),
        TextColumn("started", [clock_text(row.started, "%Y-%m-%d %H:%M") for row in rows], spare=30 if crowded else 5),
        TextColumn("duration", durations([row.duration for row in rows]), right=True, spare=20 if crowded else 4),
        TextColumn("idle", durations([row.idle for row in rows]), right=True, spare=1),
        TextColumn("reached", [reached_text(row.summary) for row in rows], spare=7 if crowded else 3),
        TextColumn("tags", [format_value(",".join(row.tags)) for row in rows], spare=2),
    ]
    is_worth_showing = {
        "owner": len({row.owner for row in rows}) > 1,
        "task": False,
        "idle": any(row.status == "running" and (row.idle or 0) > _QUIET for row in rows),
    }
    for column in columns:
        column.spare *= column.heading not in asked
    return [it for it in columns if it.heading in asked or (any(it.cells) and is_worth_showing.get(it.heading, True))]


def _param_columns(rows: Sequence[RunRow], asked: dict[str, NamedColumn], shorten: bool) -> list[TextColumn]:
    grouping = group_runs(rows)
    params, keys = grouping.params, usual_settings(rows, grouping)
    for heading, named in asked.items():
        if (key := heading.removeprefix("params.")) != heading and key not in keys:
            keys.append(key)
            params = [each | {key: value} for each, value in zip(params, named.values, strict=True)]
    columns = param_columns(keys, params, shorten)
    for key, column in zip(keys, columns, strict=True):
        column.spare = 0 if f"params.{key}" in asked else 1 if column.width < 16 else 3
    return columns


def usual_settings(rows: Sequence[RunRow], grouping: Grouping) -> list[str]:
    """The hyperparameters that differ, without those that only name their runs."""
    left_aside = {*grouping.set_aside, *([] if any(RUN in row.params for row in rows) else [RUN])}
    return [key for key in differing_keys(grouping.params) if key not in left_aside][:_DEFAULT_PARAM_COUNT]


def usual_metrics(rows: Sequence[RunRow]) -> list[str]:
    """The metrics shown by default: for each phase, two with a goal, or any two if it has none."""
    metrics = telling_metrics(rows)
    with_goals = {metric.phase for metric in metrics.values() if metric.goal}
    shown: Counter[str] = Counter()
    chosen = []
    for name, metric in metrics.items():
        if shown[metric.phase] < _METRICS_PER_PHASE and (metric.goal or metric.phase not in with_goals):
            shown[metric.phase] += 1
            chosen.append(name)
    return chosen[:_DEFAULT_METRIC_COUNT]


def _metric_column(name: str, metrics: Sequence[MetricSummary | None], spare: int = 0) -> TextColumn:
    """A metric's column. A value is marked if it leaves ranks out, or has another tick type than most."""
    is_best, usual = name.startswith("best."), usual_tick_type(metrics)
    cells, _ = number_cells([metric and (metric.best if is_best else metric.last) for metric in metrics])

    def mark(metric: MetricSummary) -> str:
        kind = format_value(f" (by {metric.tick_type.lower()})") if metric.tick_type != usual else ""
        return kind if is_best else format_coverage(metric.ranks_covered) + kind

    marks = [mark(metric) if metric else "" for metric in metrics]
    width = max(map(len, marks), default=0)
    cells = [cell + mark.ljust(width) for cell, mark in zip(cells, marks, strict=True)]
    return TextColumn(name, cells, right=True, spare=spare)
