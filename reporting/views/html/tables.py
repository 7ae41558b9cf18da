"""The tables of a page, as data for the template."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...analysis.comparison import Comparison, RunResult
from ...analysis.grouping import differing_keys
from ...analysis.rows import RunRow
from ...analysis.summary import MetricSummary
from ...display import format_duration, format_tick, format_value
from ...records import to_float
from ..cells import aligned_numbers, param_columns, param_text
from ..comparison_table import comparison_columns, left_out_text

_LONGEST_TEXT = 400
_MOST_VALUES, _EXAMPLE_VALUES = 16, 4  # of one key in the config differences
_MOST_RUN_KEYS = 12


@dataclass(slots=True)
class PageCell:
    """`text`, and an `aside` in a lighter colour. It sorts by `number` if it has one. `tone` is a CSS class."""

    text: str
    number: float | None = None
    aside: str = ""
    tone: str = ""
    tooltip: str = ""


@dataclass(slots=True)
class PageColumn:
    """A `heading` and its `cells`, set to the `right` for numbers. With the `goal` "max", it first sorts downwards."""

    heading: str
    cells: list[PageCell]
    right: bool = False
    goal: str | None = None


def group_columns(comparison: Comparison) -> list[PageColumn]:
    """A row a group, with the same digits as in a terminal."""
    groups = comparison.groups
    columns = _param_columns(comparison.keys, [group.params for group in groups])
    counts, *scores = comparison_columns(comparison, shorten=True)[len(columns) :]
    columns.append(PageColumn("n", _cells(counts.cells, [len(group.counted) for group in groups]), right=True))
    for (name, goal), column in zip(comparison.metrics.items(), scores, strict=False):
        cells = []
        for group, text in zip(groups, column.cells, strict=True):
            mean, _, spread = text.strip().partition(" ")
            cells.append(
                PageCell(mean, finite_number(group.scores[name].mean) if name in group.scores else None, spread)
            )
        numbers = [cell.number for cell in cells if cell.number is not None]
        if goal and len(numbers) > 1:
            best = (min if goal == "min" else max)(numbers)
            for cell in cells:
                cell.tone = "best" if cell.number == best else ""
        columns.append(PageColumn(column.heading, cells, right=True, goal=goal))
    if any(texts := [left_out_text(group) for group in groups]):
        columns.append(PageColumn("left out", [PageCell(text, tone="warning") for text in texts]))
    return columns


def run_columns(comparison: Comparison) -> list[PageColumn]:
    """A row a run, in the order of their groups."""
    ranks = [rank for rank, group in enumerate(comparison.groups, 1) for _ in group.runs]
    runs = [run for group in comparison.groups for run in group.runs]
    rows = [run.row for run in runs]
    columns = [
        PageColumn("#", _cells(list(map(str, ranks)), ranks), right=True),
        PageColumn("run", [PageCell(format_value(row.name)) for row in rows]),
        PageColumn("status", [PageCell(row.status, tone=status_tone(row.status)) for row in rows]),
    ]
    params = [{"task": row.task, **row.params} for row in rows]
    keys = [*comparison.over, *comparison.keys][:_MOST_RUN_KEYS]
    columns += _param_columns(keys, params)
    for name, goal in comparison.metrics.items():
        values = [run.values.get(name) for run in runs]
        texts = aligned_numbers(values) or ["" if value is None else format_value(value) for value in values]
        columns.append(PageColumn(format_value(name), _cells(texts, values), right=True, goal=goal))
    first = next(iter(comparison.metrics))
    ticks = ["" if run.tick is None else format_tick(run.metrics[first].tick_type, run.tick) for run in runs]
    columns.append(PageColumn("at", _cells(ticks, [run.tick for run in runs]), right=True))
    durations = [row.duration for row in rows]
    texts = ["" if seconds is None else format_duration(seconds) for seconds in durations]
    columns.append(PageColumn("took", _cells(texts, durations), right=True))
    if any(run.left_out for run in runs):
        columns.append(PageColumn("left out", [PageCell(why_left_out(run), tone="warning") for run in runs]))
    return columns


def value_columns(values: Sequence[tuple[RunRow, str, MetricSummary]], several: bool) -> list[PageColumn]:
    """A row for each run and named metric, with its last and best value."""
    metrics = [metric for _, _, metric in values]
    last = [PageCell(clipped(format_value(m.marked_last)), finite_number(m.last)) for m in metrics]
    best = [
        PageCell("" if m.best is None else format_value(m.best), finite_number(m.best), tone="best") for m in metrics
    ]
    columns = [
        PageColumn("metric", [PageCell(format_value(name)) for _, name, _ in values]),
        *[PageColumn("run", [PageCell(format_value(row.name)) for row, _, _ in values])] * several,
        PageColumn("last", last, right=True),
        PageColumn("at", [_tick_cell(m, m.last_tick) for m in metrics]),
        PageColumn("best", best, right=True),
        PageColumn("at", [PageCell("") if m.best is None else _tick_cell(m, m.best_tick) for m in metrics]),
        PageColumn("values", [PageCell(f"{m.count:,}", m.count) for m in metrics], right=True),
    ]
    if any(metric.non_finite for metric in metrics):
        texts = [f"{m.non_finite:,}, from {format_tick(m.tick_type, m.first_non_finite_tick)}" for m in metrics]
        cells = [PageCell(text * bool(m.non_finite), tone="warning") for m, text in zip(metrics, texts, strict=True)]
        columns.append(PageColumn("NaN or inf", cells))
    return columns


def config_differences(rows: Sequence[RunRow], roles: Mapping[str, str]) -> list[dict[str, Any]]:
    """For each key that differs: its part in the comparison, and its values, each with the runs that have it."""
    differences = []
    params = [row.params for row in rows]
    keys = differing_keys(params)
    for key, column in zip(keys, param_columns(keys, params, shorten=False), strict=True):
        texts = [text if key in each else "(not set)" for text, each in zip(column.cells, params, strict=True)]
        counts, examples = Counter(texts), dict(zip(texts, rows, strict=True))
        order = list(counts)
        if column.right:
            order.sort(key=lambda text: finite_number(examples[text].params.get(key)) or 0)
        about = ""
        if len(order) > _MOST_VALUES:
            about = f"{len(order):,} values, such as"
            order = [order[n * (len(order) - 1) // (_EXAMPLE_VALUES - 1)] for n in range(_EXAMPLE_VALUES)]
        values = [
            (clipped(text), f"{counts[text]:,} runs" if counts[text] > 1 else format_value(examples[text].name))
            for text in order
        ]
        differences.append({"key": column.heading, "role": roles.get(key, ""), "choices": values, "about": about})
    return differences


def shared_config(rows: Sequence[RunRow]) -> list[tuple[str, str]]:
    differing = set(differing_keys([row.params for row in rows]))
    shared = {key: value for key, value in rows[0].params.items() if key not in differing}
    return [(format_value(key), clipped(param_text(value))) for key, value in shared.items()]


def why_left_out(run: RunResult) -> str:
    error = run.row.run.info.get("error")
    cause = f": {error['type']}: {error['message']}" if error and run.left_out == run.row.status else ""
    return clipped(format_value(f"{run.left_out}{cause}")) if run.left_out else ""


def status_tone(status: str) -> str:
    return {"finished": "good", "running": "info", "interrupted": "warning"}.get(status, "error")


def clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… ({len(text):,} characters)"


def _param_columns(keys: Sequence[str], params: Sequence[Mapping[str, Any]]) -> list[PageColumn]:
    columns = []
    for key, short, whole in zip(
        keys, param_columns(keys, params, True), param_columns(keys, params, False), strict=True
    ):
        cells = _cells(short.cells, [each.get(key) for each in params])
        for cell, text in zip(cells, whole.cells, strict=True):
            cell.tooltip = clipped(text) if text != cell.text else ""
        columns.append(PageColumn(short.heading, cells, short.right))
    return columns


def _tick_cell(metric: MetricSummary, tick: float) -> PageCell:
    return PageCell(format_tick(metric.tick_type, tick), finite_number(tick), tone="quiet")


def _cells(texts: Sequence[str], values: Sequence[Any]) -> list[PageCell]:
    return [PageCell(clipped(text), finite_number(value)) for text, value in zip(texts, values, strict=True)]


def finite_number(value: Any) -> float | None:
    return number if type(value) in (int, float) and math.isfinite(number := to_float(value)) else None
