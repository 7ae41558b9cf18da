"""Which setting is best: runs grouped over their seeds, with each metric's mean and spread. Data for any view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .._text.messages import counted
from ..errors import ReportingError
from ..naming import TIMINGS, no_best_without_goal, order_without_goal, ranking_key
from ..records import Tick, to_float
from .grouping import group_by_params
from .rows import RunRow, metric_columns, phase_order
from .spread import mean_and_std
from .summary import MetricSummary, best_place

_UNASKED_METRICS = 3


@dataclass
class RunResult:
    """One run's `row`, its `metrics` and their picked `values` by name, and the `tick` of the first metric's value.

    `left_out` says why it is in no mean: its status, "NaN", or that the first metric is absent or leaves ranks out.
    It is None if it counts.
    """

    row: RunRow
    metrics: dict[str, MetricSummary]
    values: dict[str, float] = field(default_factory=dict)
    tick: Tick | None = None
    left_out: str | None = None


@dataclass
class Score:
    """A metric's `mean` and sample standard deviation `std` over `n` runs. `std` is None for one run."""

    mean: float
    std: float | None
    n: int


@dataclass
class RunGroup:
    """The `runs` of one setting, its `params` among those that differ between groups, and its `scores` by metric."""

    params: dict[str, Any]
    runs: list[RunResult]
    scores: dict[str, Score]

    @property
    def counted(self) -> list[RunResult]:
        return [run for run in self.runs if run.left_out is None]


@dataclass
class Comparison:
    """`groups`, the best first by the first of `metrics`, which maps each name to its goal.

    `keys` are the hyperparameters that differ between groups, `over` those that were averaged over, and `set_aside`
    those that differ from run to run. `pick` is "last" or "best". `remarks` are what a reader must be told besides.
    """

    groups: list[RunGroup]
    metrics: dict[str, str | None]
    keys: list[str]
    over: list[str]
    set_aside: list[str]
    pick: str
    remarks: list[str]


def compare(
    rows: Sequence[RunRow],
    patterns: Sequence[str] = (),
    *,
    over: Sequence[str] | None = None,
    by: Sequence[str] = (),
    pick: str = "last",
    goal: str | None = None,
    unfinished: bool = False,
) -> Comparison:
    """`patterns` name the metrics, and `goal` overrides the first one's. With `unfinished`, any status counts."""
    columns = metric_columns(rows, patterns or _usual_metrics(rows))
    goals = {name: next(each.goal for each in reversed(column) if each) for name, column in columns.items()}
    first = next(iter(columns))
    goals[first] = goal or goals[first]
    if pick == "best" and goals[first] is None:
        raise no_best_without_goal(first)
    results = [
        RunResult(row, {name: metric for name, column in columns.items() if (metric := column[place])})
        for place, row in enumerate(rows)
    ]
    remarks: dict[str, None] = {}
    for result in results:
        if pick == "best":
            _pick_best(result, first, goals[first], remarks)
        else:
            _pick_last(result, first)
        result.left_out = _why_left_out(result, first, unfinished)
    if partial := [name for name, column in columns.items() if any(each and each.partial for each in column)]:
        remarks[f"Some values of {', '.join(partial)} leave ranks out. None of those is in a mean."] = None
    several_tasks = len({row.task for row in rows}) > 1
    params = [_params(row, several_tasks) for row in rows]
    grouping = group_by_params(params, over, by)
    groups = [
        _group({key: params[places[0]][key] for key in grouping.keys if key in params[places[0]]}, results, places)
        for places in grouping.members
    ]
    groups.sort(
        key=lambda group: ranking_key(group.scores[first].mean if first in group.scores else None, goals[first])
    )
    if goals[first] is None and len(groups) > 1:
        remarks[order_without_goal(first)] = None
    if unfinished and (count := sum(each.row.status != "finished" and not each.left_out for each in results)):
        remarks[f"The means include {counted(count, 'unfinished run')}."] = None
    return Comparison(groups, goals, grouping.keys, grouping.over, grouping.set_aside, pick, list(remarks))


def _usual_metrics(rows: Sequence[RunRow]) -> list[str]:
    """Those with a goal, of the phase that settings are chosen by; scores before losses."""
    metrics = {name: each for row in rows for name, each in row.metrics.items() if _is_number(each.last)}
    names = [name for name, each in metrics.items() if each.goal] or [
        name for name, each in metrics.items() if each.name not in TIMINGS
    ]
    if not names:
        raise ReportingError("These runs have reported no number, so there is nothing to compare.")
    return sorted(names, key=lambda name: (phase_order(metrics[name]), metrics[name].goal != "max"))[:_UNASKED_METRICS]


def _pick_last(result: RunResult, first: str) -> None:
    whole = {name: each.last for name, each in result.metrics.items() if not each.ranks_covered}
    result.values = {name: to_float(value) for name, value in whole.items() if _is_number(value)}
    result.tick = result.metrics[first].last_tick if first in result.metrics else None


def _pick_best(result: RunResult, first: str, goal: str | None, remarks: dict[str, None]) -> None:
    if (deciding := result.metrics.get(first)) is None:
        return
    if len(result.metrics) == 1 and deciding.goal == goal and deciding.best is not None:
        result.values, result.tick = {first: to_float(deciding.best)}, deciding.best_tick
        return
    points = [point for point in _whole_points(result.row, deciding) if _is_number(point[2])]
    if (place := best_place([to_float(value) for _, _, value in points], goal)) is None:
        return
    seq, result.tick, best = points[place]
    result.values[first] = to_float(best)
    for name, metric in list(result.metrics.items())[1:]:
        points = _whole_points(result.row, metric)
        if metric.tick_type == deciding.tick_type:
            there = [point for point in points if point[1] == result.tick]
        else:
            there = [point for point in points if point[0] <= seq][-1:]
        if not there and len(points) == metric.count == 1:
            there = points
            remarks[f"{name} was reported only once, so that value is taken, not one at the best {first}."] = None
        if there and _is_number(value := min(there, key=lambda point: abs(point[0] - seq))[2]):
            result.values[name] = to_float(value)


def _whole_points(row: RunRow, metric: MetricSummary) -> list[tuple[int, Any, Any]]:
    column = row.run.cache.column(metric.phase, metric.tick_type, metric.name).whole()
    return list(zip(column.seqs, column.ticks, column.values, strict=True))


def _why_left_out(result: RunResult, first: str, unfinished: bool) -> str | None:
    if result.row.status != "finished" and not unfinished:
        return result.row.status
    # A model whose loss is NaN still has an accuracy, and that says nothing about its setting.
    losses = [metric for metric in result.row.summary if metric.goal == "min" and "loss" in metric.name.lower()]
    ends = [*result.values.values(), *(metric.last for metric in (*losses, *result.metrics.values()))]
    if any(type(value) is float and not math.isfinite(value) for value in ends):
        return "NaN"
    if first in result.values:
        return None
    return "with ranks missing" if first in result.metrics and result.metrics[first].partial else f"without {first}"


def _group(params: dict[str, Any], results: list[RunResult], places: list[int]) -> RunGroup:
    group = RunGroup(params, [results[place] for place in places], {})
    counted = group.counted
    for name in dict.fromkeys(name for run in counted for name in run.values):
        values = [run.values[name] for run in counted if name in run.values]
        mean, std = mean_and_std(values, sample=True)
        group.scores[name] = Score(mean, std if len(values) > 1 else None, len(values))
    return group


def _params(row: RunRow, with_task: bool) -> dict[str, Any]:
    """Where a run was sent is no difference between settings, and its task is one."""
    params = {key: value for key, value in row.params.items() if key.partition(".")[0] != "reporting"}
    return {"task": row.task, **params} if with_task else params


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float))
