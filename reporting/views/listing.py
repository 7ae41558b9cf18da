"""The list of runs."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._text.layout import styled
from .._text.tables import TextColumn
from ..analysis.conditions import column_named
from ..analysis.grouping import differing_keys, group_by_params
from ..analysis.rows import RunRow, metric_columns, phase_order
from ..analysis.summary import MetricSummary, Summary
from ..display import format_coverage, format_duration, format_tick, format_value, is_non_finite
from ..naming import TIMINGS
from ..records import TRAIN_EPOCH, TRAIN_STEP
from .cells import aligned_numbers, param_columns, status_text

_METRICS_A_PHASE = 2
_UNASKED_METRICS = 8
_UNASKED_PARAMS = 12


def listing_columns(rows: Sequence[RunRow], patterns: Sequence[str], sort: str | None, room: float) -> list[TextColumn]:
    """What was asked for always stays. Then come the hyperparameters that differ, and the most telling metrics."""
    summaries = [row.summary for row in rows]
    asked = metric_columns(rows, patterns)
    sorted_by, metrics = "", []
    if sort is not None:
        sorted_by, values, _ = column_named(rows, sort)
        if "/" in sorted_by and sorted_by.startswith("best."):
            metrics.append(_value_column(sorted_by, values, 0))
        elif "/" in sorted_by and not sorted_by.startswith("params."):
            asked = {sorted_by: metric_columns(rows, [sort])[sorted_by], **asked}
    metrics += [_metric_column(name, column, 0) for name, column in asked.items()]
    if not patterns:
        usual = [(name, values) for name, values in _usual_metrics(summaries).items() if name not in asked]
        first = len(metrics)
        metrics += [_metric_column(name, values, n and 5 + n) for n, (name, values) in enumerate(usual, first)]

    all_params = [row.params for row in rows]
    labels = group_by_params(all_params).set_aside
    keys = [key for key in differing_keys(all_params) if key not in labels][:_UNASKED_PARAMS]
    keys += [key for key in [sorted_by.removeprefix("params.")] if key != sorted_by and key not in keys]
    params = param_columns(keys, all_params, shorten=room < math.inf)
    for key, column in zip(keys, params, strict=True):
        column.spare = 0 if f"params.{key}" == sorted_by else 1 if column.width < 16 else 3

    durations = ["" if row.duration is None else format_duration(row.duration) for row in rows]
    facts = [
        TextColumn("run", [format_value(row.name) for row in rows]),
        TextColumn("status", [status_text(row.status) for row in rows]),
        TextColumn("started", [date_of(row) for row in rows], spare=30 if params else 5),
        TextColumn("duration", durations, right=True, spare=20 if params else 4),
        TextColumn("reached", list(map(_reached, summaries)), spare=7 if params else 3),
        TextColumn("tags", [format_value(",".join(row.tags)) for row in rows], spare=2),
    ]
    for column in facts:
        column.spare *= column.heading != sorted_by
    return [column for column in facts if any(column.cells)] + params + metrics


def with_unreadable(columns: list[TextColumn], names: list[str]) -> list[TextColumn]:
    """With a row for each run that could not be opened."""
    more = [list(map(format_value, names)), ["unreadable"] * len(names), *([[""] * len(names)] * (len(columns) - 2))]
    return [replace(column, cells=column.cells + cells) for column, cells in zip(columns, more, strict=True)]


def date_of(row: RunRow, form: str = "%Y-%m-%d %H:%M") -> str:
    return time.strftime(form, time.localtime(row.started)) if row.started else ""


def _usual_metrics(summaries: Sequence[Summary]) -> dict[str, list[MetricSummary | None]]:
    """For each phase, two metrics with a goal, or any two if it has none. Those that most runs have come first."""
    named = [summary.named() for summary in summaries]
    numbers = {
        name: metric
        for metrics in named
        for name, metric in metrics.items()
        if type(metric.last) in (int, float) and metric.name not in TIMINGS and name == f"{metric.phase}/{metric.name}"
    }
    runs = Counter(name for metrics in named for name in metrics)
    with_goals = {metric.phase for metric in numbers.values() if metric.goal}
    shown: Counter[str] = Counter()
    chosen = []
    for name in sorted(
        numbers, key=lambda name: (phase_order(numbers[name]), -runs[name], numbers[name].goal != "max")
    ):
        metric = numbers[name]
        if shown[metric.phase] < _METRICS_A_PHASE and (metric.goal or metric.phase not in with_goals):
            shown[metric.phase] += 1
            chosen.append(name)
    return {name: [each.get(name) for each in named] for name in chosen[:_UNASKED_METRICS]}


def _metric_column(name: str, metrics: list[MetricSummary | None], spare: int) -> TextColumn:
    column = _value_column(name, [metric and metric.last for metric in metrics], spare)
    marks = [format_coverage(metric.ranks_covered if metric else None) for metric in metrics]
    width = max(map(len, marks), default=0)
    return replace(column, cells=[cell + mark.ljust(width) for cell, mark in zip(column.cells, marks, strict=True)])


def _value_column(name: str, values: list[Any], spare: int) -> TextColumn:
    cells = aligned_numbers(values) or ["" if value is None else format_value(value) for value in values]
    cells = [styled(cell, "red" * is_non_finite(value)) for cell, value in zip(cells, values, strict=True)]
    return TextColumn(name, cells, right=True, spare=spare)


def _reached(summary: Summary) -> str:
    stream = next((stream for stream in (TRAIN_EPOCH, TRAIN_STEP, *summary.streams) if stream in summary.streams), None)
    return format_tick(stream[1], summary.streams[stream].tick) if stream else ""
