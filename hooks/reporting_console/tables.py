"""Formats the tables: the summary of an epoch or evaluation, and the last and best values that end a run."""

import math
import re
from collections.abc import Sequence
from itertools import product
from typing import Any

from reporting import MetricSummary
from reporting.display import (
    aligned,
    format_coverage,
    format_duration,
    format_tick,
    format_value,
    improves,
    is_non_finite,
    text_width,
)

from .activity import Result
from .style import TextStyle, padded, timing_text

_WIDEST_VALUE = 16  # a longer text or list goes below the table
_MOST_PANES = 3
_NARROWEST_WITH_BEST_TICK = 50
_PANE_GAP = "     "
_VALUES, _STARS, _BESTS = range(3)  # how much a table shows: values alone, changes and stars too, or also each best


class SummaryTable:
    """A row for each metric and columns for each result, under `corner`. Past `height`, rows go beside the others."""

    def __init__(self, style: TextStyle, corner: str, width: int, height: int) -> None:
        self._style, self._corner, self._width, self._height = style, corner, width, height

    def lines(self, results: list[Result], metrics: list[MetricSummary]) -> list[str]:
        """`metrics` are those of the results to show, the most important first."""
        style, width = self._style, self._width
        lines = self._fitted([it.record.phase for it in results], [it for it in metrics if not _is_wide(it.last)])
        for metric in [it for it in metrics if _is_wide(it.last)][: self._height]:
            label = style.name(metric.phase, "cyan", 16) + style.name(f" {metric.name}  ", "", width // 3)
            lines.append(label + style.value(metric.marked_last, "", width - text_width(label)))
        return lines + self._timing_line(results)

    def _fitted(self, phases: list[str], metrics: list[MetricSummary]) -> list[str]:
        if len({it.name for it in metrics}) > self._height:  # a NaN must not be among the rows that are left out
            metrics = sorted(metrics, key=lambda it: not is_non_finite(it.last))
        names = list(dict.fromkeys(it.name for it in metrics))
        most = min(_MOST_PANES, math.ceil(len(names) / self._height))
        for panes, detail in [*product(range(most, 0, -1), (_BESTS, _STARS)), (1, _VALUES)] if names else []:
            header, *rows = self._rows(phases, names[: panes * self._height], metrics, detail)
            if text_width(_PANE_GAP.join([header] * panes)) <= self._width or (detail == _VALUES and len(phases) == 1):
                length = math.ceil(len(rows) / panes)
                table = [[header] * panes, *(rows[n::length] for n in range(length))]
                rest = self._style.more(len(names) - len(rows), "; see --console:metrics")
                return [_PANE_GAP.join(row).rstrip() for row in table] + rest
        apart = phases if names else []
        return [line for phase in apart for line in self._fitted([phase], [it for it in metrics if it.phase == phase])]

    def _rows(self, phases: list[str], names: list[str], metrics: list[MetricSummary], detail: int) -> list[str]:
        """The header and the rows. Cells have a least width, so that the columns of most epochs line up."""
        style, by_place = self._style, {(it.phase, it.name): it for it in metrics}
        rows = [[style.text(self._corner, "dim")], *([style.name(name, "", self._width // 3)] for name in names)]
        for phase in phases:
            column = [by_place.get((phase, name)) for name in names]
            values = _decimal_aligned(style, [it.last if it else "" for it in column], "bold")
            values = _marked(style, values, column)
            cells = [[padded(style.name(phase, "cyan", 16), 7)], *([value] for value in values)]
            for metric, row in zip(column, cells[1:], strict=True):
                if metric and detail >= _STARS:
                    is_judged = phase != "Train" or len(phases) == 1  # beside an evaluation, training has no best
                    row += [padded(_change(style, metric), 8), _best(style, metric, detail) if is_judged else ""]
            for row, cell in zip(rows, aligned(cells, " "), strict=True):
                row.append(cell)
        return aligned(rows, "   ")

    def _timing_line(self, results: list[Result]) -> list[str]:
        """As many of each phase's timings as one line holds."""
        timings = [(it.record.phase, parts) for it in results if (parts := _timings(it))]
        for most in range(max((len(parts) for _, parts in timings), default=0), 0, -1):
            line = self._style.text(" · ".join(f"{phase} {', '.join(parts[:most])}" for phase, parts in timings), "dim")
            if text_width(line) <= self._width or most == 1:
                return [line]
        return []


def closing_table(style: TextStyle, metrics: list[MetricSummary], width: int) -> list[str]:
    lasts = _marked(style, _decimal_aligned(style, [it.last for it in metrics], "bold"), metrics)
    bests = _decimal_aligned(style, [it.best for it in metrics], "yellow")
    rows = []
    for metric, last, best in zip(metrics, lasts, bests, strict=True):
        rows.append([style.name(metric.phase, "cyan", 16), style.name(metric.name, "", max(8, width - 42)), last])
        if metric.best is not None and metric.count > 1:
            rows[-1] += [best, style.text(format_tick(metric.tick_type, metric.best_tick), "dim")]
    header = [style.text(title, "dim") for title in ("phase", "metric", "last", "best", "at")]
    columns = max(map(len, rows)) if width >= _NARROWEST_WITH_BEST_TICK else min(4, max(map(len, rows)))
    return [row.rstrip() for row in aligned([row[:columns] for row in (header, *rows)])]


def _marked(style: TextStyle, lasts: list[str], metrics: Sequence[MetricSummary | None]) -> list[str]:
    """The last values, each with a mark if it leaves ranks out."""
    return [
        last + style.text(format_coverage(it.ranks_covered), "red") if it and it.ranks_covered else last
        for last, it in zip(lasts, metrics, strict=True)
    ]


def _change(style: TextStyle, metric: MetricSummary) -> str:
    value, before = metric.whole_last, metric.previous
    if not _is_number(value) or not _is_number(before) or value == before:
        return ""
    change = abs(value - before)
    text = f"{change:.3g}" if change < 0.1 else format_value(change)
    colour = "green" if improves(value, before, metric.goal) else "red" if metric.goal else "dim"
    return style.text(f"{'▲' if value > before else '▼'} {text}", colour)


def _best(style: TextStyle, metric: MetricSummary, detail: int) -> str:
    if metric.best is None or metric.count < 2:
        return ""
    is_last = (metric.best, metric.best_tick) == (metric.whole_last, metric.last_tick)
    if is_last and metric.last != metric.previous:
        return style.text(" ★ best" if detail == _BESTS else "★", "yellow")
    at = "" if metric.phase == "Test" else f" at {format_tick(metric.tick_type, metric.best_tick)}"
    return style.text(f" best {format_value(metric.best)}{at}" if detail == _BESTS else "", "dim")


def _timings(result: Result) -> list[str]:
    """The result's timings as text, the most important first."""
    timings, steps = result.timings(), result.ended.steps() if result.ended else 0
    seconds, resumed_at = timings.pop("epoch_time", timings.pop("runtime", None)), timings.pop("resumed_at", None)
    parts = [timing_text(name, value) for name, value in timings.items()]
    if seconds is None:
        return parts
    took = format_duration(seconds) + ("" if resumed_at is None else f" from {format_tick('STEP', resumed_at)}")
    pace = [f"{format_duration(seconds / steps)}/step", f"{steps:,} step{'s' * (steps != 1)}"] if steps > 0 else []
    return [took, *parts, *pace]


def _decimal_aligned(style: TextStyle, values: list[Any], look: str) -> list[str]:
    """A column whose numbers have their decimal points below each other."""
    wholes = [len(re.split("[.e]", format_value(x))[0]) if _is_number(x) else 1 for x in values]
    widest = max(wholes)
    return [" " * (widest - n) + style.value(x, look, _WIDEST_VALUE) for x, n in zip(values, wholes, strict=True)]


def _is_number(value: Any) -> bool:
    return type(value) in (float, int) and abs(value) < 1e307


def _is_wide(value: Any) -> bool:
    return type(value) in (str, list) and len(format_value(value[: _WIDEST_VALUE + 1])) > _WIDEST_VALUE
