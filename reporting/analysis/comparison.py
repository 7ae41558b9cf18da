"""Which setting is best: runs grouped over their seeds, with each metric's mean and spread. Data for any view."""

import math
import shlex
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from .._text.messages import counted, some_of
from ..display import format_value
from ..errors import ReportingError
from ..naming import no_best_without_goal, ranking_key, results_among
from ..records import TRAIN_EPOCH, TRAIN_STEP
from .conditions import rows_where
from .curves import TICK, check_axis, unit_of
from .grouping import RUN, Grouping, group_runs
from .picking import Picker, RunResult, place_text
from .rows import RunRow, summaries_by_metric, telling_metrics, usual_tick_type
from .spread import mean_and_std, welch_interval
from .summary import MetricSummary

_DEFAULT_METRIC_COUNT = 3
_SPELLINGS_TRIED = 5
_NO_GOAL = "Not ranked: nothing tells which way '{}' is better. Add --goal min or --goal max."
_NO_RESULT = "Not ranked: '{}' is only one of training's losses. Name the metric with --metric, and its --goal."


@dataclass
class Score:
    """A metric's `mean` and sample standard deviation `std` over `n` runs. `std` is None for one run.

    With a baseline, `difference` is this mean less the baseline's, and `interval` Welch's 95% interval for that. It
    takes two runs on each side.
    """

    mean: float
    std: float | None
    n: int
    difference: float | None = None
    interval: tuple[float, float] | None = None


@dataclass
class RunGroup:
    """The `runs` of one setting, its `params` among those that differ between groups, and its `scores` by metric."""

    params: dict[str, Any]
    runs: list[RunResult]
    scores: dict[str, Score]

    @property
    def counted(self) -> list[RunResult]:
        return [run for run in self.runs if run.left_out is None]

    @property
    def left_out_text(self) -> str:
        """Such as `1 failed, 2 NaN`."""
        reasons = Counter(run.left_out for run in self.runs if run.left_out)
        return ", ".join(f"{count:,} {format_value(why)}" for why, count in reasons.items())

    @property
    def ends(self) -> list[float]:
        """Where its shortest and its longest counted run end. Empty if no run counts."""
        ends = [run.end for run in self.counted if run.end is not None]
        return ends and [min(ends), max(ends)]

    def values(self, metric: str) -> list[float]:
        return [run.values[metric] for run in self.counted if metric in run.values]


@dataclass
class Comparison:
    """Runs in `groups`, and the goal of each of the `metrics`. If `ranked`, the best by the first metric leads.

    `keys` are the hyperparameters that differ between groups, and `over` those that were averaged over. Curves have the
    axis `x`. Where runs differ in length, `length_unit` says what the groups' `ends` count. `remarks` say what the
    numbers are, and everything that was left aside.
    """

    groups: list[RunGroup]
    metrics: dict[str, str | None]
    keys: list[str]
    over: list[str]
    x: str
    ranked: bool
    length_unit: str | None
    baseline: RunGroup | None
    remarks: list[str]

    def as_objects(self) -> list[dict[str, Any]]:
        """An object for each group, for JSON."""
        parts = ("mean", "std", "n", *(("difference", "interval") if self.baseline else ()))
        return [
            {
                "params": group.params,
                "n": len(group.counted),
                "metrics": {name: {part: getattr(it, part) for part in parts} for name, it in group.scores.items()},
                **({"length": {self.length_unit: group.ends}} if self.length_unit else {}),
                "runs": [run.row.name for run in group.counted],
                "left_out": {run.row.name: run.left_out for run in group.runs if run.left_out},
            }
            for group in self.groups
        ]

    def as_rows(self) -> list[dict[str, Any]]:
        """A flat row for each group, for CSV and pandas."""
        rows = []
        for group in self.groups:
            row = {f"params.{key}": group.params.get(key) for key in self.keys} | {"n": len(group.counted)}
            for name in self.metrics:
                score = vars(group.scores[name]) if name in group.scores else {}
                row |= {f"{name}.{part}": score.get(part) for part in ("mean", "std", "n")}
                if self.baseline:
                    low, high = score.get("interval") or (None, None)
                    row |= {f"{name}.difference": score.get("difference"), f"{name}.low": low, f"{name}.high": high}
            if self.length_unit:
                row["length.min"], row["length.max"] = group.ends or (None, None)
            rows.append(row | {"left_out": group.left_out_text})
        return rows


def compare(
    rows: Sequence[RunRow],
    patterns: Sequence[str] = (),
    *,
    over: Sequence[str] | None = None,
    by: Sequence[str] = (),
    pick: str = "last",
    goal: str | None = None,
    unfinished: bool = False,
    at: float | None = None,
    last: int = 1,
    x: str = TICK,
    baseline: Sequence[str] = (),
) -> Comparison:
    """Group and rank the runs by the metrics that `patterns` name. The rest are `reporting compare`'s options."""
    if pick not in ("last", "best") or goal not in (None, "min", "max"):
        raise ReportingError(f"pick is 'last' or 'best', and goal is 'min' or 'max'; got {pick!r} and {goal!r}.")
    check_axis(rows, x)
    eligible = [unfinished or row.status == "finished" for row in rows]
    patterns, is_guess = (patterns, False) if patterns else _usual_metrics(rows)
    columns = {name: each for name, each in summaries_by_metric(rows, patterns).items() if any(map(_is_number, each))}
    if not columns:
        raise ReportingError(f"The values of {', '.join(patterns)} are text or lists. Only numbers can be compared.")
    goals = {name: next(each.goal for each in reversed(column) if each) for name, column in columns.items()}
    first = next(iter(columns))
    goals[first] = goal or goals[first]
    if pick == "best" and goals[first] is None:
        raise no_best_without_goal(first)
    notes = [note for name, column in columns.items() for note in _align_tick_types(name, column, rows, eligible)]

    picker = Picker(first, goals[first], pick == "best", at, last, x)
    results = []
    for place, row in enumerate(rows):
        result = RunResult(row, {name: metric for name, column in columns.items() if (metric := column[place])})
        result.left_out = picker.pick(result) if eligible[place] else row.status
        results.append(result)
    grouping = group_runs(rows, over, by)
    groups = [_group(grouping, places, results, list(columns)) for places in grouping.members]

    if ranked := bool(goal or (goals[first] and not is_guess)):
        groups.sort(key=lambda it: ranking_key(it.scores[first].mean if first in it.scores else None, goals[first]))
    unit = unit_of(x, next(metric.tick_type for metric in columns[first] if metric))
    averaged = f" over {', '.join(grouping.over)}" if grouping.over else ""
    remarks = [f"Mean ± sample standard deviation{averaged}, {picker.describe(unit)}."]
    base = _apply_baseline(groups, rows_where(rows, baseline), baseline, remarks) if baseline else None
    if not ranked and len(groups) > 1:
        remarks.append(_NO_RESULT.format(first) if is_guess else _NO_GOAL.format(first))
    remarks += [*_remarks_on_runs(results, columns), *_remarks_on_grouping(grouping, groups), *notes, *picker.remarks]
    if picker.shortest < math.inf:
        remarks.append(f"The shortest run ends at {place_text(picker.shortest, unit)}, so a lower --at counts it.")
    length_unit = _length_unit([run for run in results if not run.left_out], picker, unit, remarks)
    return Comparison(groups, goals, grouping.keys, grouping.over, x, ranked, length_unit, base, remarks)


def _usual_metrics(rows: Sequence[RunRow]) -> tuple[list[str], bool]:
    """The metrics to compare by default, and whether the first is only one of training's losses, unfit to rank by."""
    if not (metrics := telling_metrics(rows)):
        raise ReportingError("These runs have reported no number, so there is nothing to compare.")
    results = [f"{metric.phase}/{metric.name}" for metric in results_among(list(metrics.values()))]
    is_guess = not results and sum(metric.goal is not None for metric in metrics.values()) > 1
    return (results or list(metrics))[:_DEFAULT_METRIC_COUNT], is_guess


def _is_number(metric: MetricSummary | None) -> bool:
    return metric is not None and (isinstance(metric.last, (int, float)) or metric.best is not None)


def _align_tick_types(
    name: str, column: list[MetricSummary | None], rows: Sequence[RunRow], eligible: Sequence[bool]
) -> list[str]:
    """Change `column` to the tick type in which most runs report the metric. Returns a remark if they differ."""
    if len({metric.tick_type for metric in column if metric}) < 2:
        return []
    kinds = [
        {it.tick_type: it for it in row.summary if (it.phase, it.name) == (metric.phase, metric.name)} if metric else {}
        for row, metric in zip(rows, column, strict=True)
    ]
    voters = [own for own, counts in zip(kinds, eligible, strict=True) if counts and own] or kinds
    kind = usual_tick_type(metric for own in voters for metric in own.values()) or ""
    column[:] = [own.get(kind) for own in kinds]
    return [f"Runs differ in what they report {name} by, so only its values by {kind.lower()} are compared."]


def _group(grouping: Grouping, places: list[int], results: list[RunResult], metrics: list[str]) -> RunGroup:
    """The group of the runs at `places`, with its scores. Of runs with the same seed, only the newest counts."""
    trials: dict[Hashable, list[RunResult]] = {}
    for place in places:
        if grouping.trials[place] is not None and not results[place].left_out:
            trials.setdefault(grouping.trials[place], []).append(results[place])
    for runs in trials.values() if len({grouping.trials[place] for place in places}) > 1 else ():
        for run in sorted(runs, key=lambda run: run.row.started or 0)[:-1]:
            run.left_out = "repeated seed"
    # The group shows the shortest spelling of its settings, whose floats have no rounding errors.
    spellings = (grouping.params[place] for place in places[:_SPELLINGS_TRIED])
    params = min(spellings, key=lambda it: len(repr([it.get(key) for key in grouping.keys])))
    group = RunGroup({key: params[key] for key in grouping.keys if key in params}, [results[n] for n in places], {})
    for name in metrics:
        if values := group.values(name):
            mean, std = mean_and_std(values)
            group.scores[name] = Score(mean, std if len(values) > 1 else None, len(values))
    return group


def _apply_baseline(
    groups: list[RunGroup], chosen: list[RunRow], conditions: Sequence[str], remarks: list[str]
) -> RunGroup:
    """Find the one group that has `chosen` runs, give each score its difference from that group's, and return it."""
    rows, text = set(chosen), " and ".join(conditions)
    found = [group for group in groups if any(run.row in rows for run in group.runs)]
    if not found:
        raise ReportingError(f"No run has {text}, so that can't be the baseline.")
    if len(found) > 1:
        keys = [key for key in found[0].params if len({repr(group.params.get(key)) for group in found}) > 1]
        raise ReportingError(
            f"{len(found):,} groups have {text}, and the baseline must be one. "
            f"Repeat --baseline with a condition on {some_of(keys) or 'what tells them apart'}."
        )
    if not (base := found[0]).counted:
        raise ReportingError(f"No run of the baseline counts: {base.left_out_text}. Choose another.")
    pairs = [(group, name, score) for group in groups for name, score in group.scores.items() if name in base.scores]
    for group, name, score in pairs:
        mean = base.scores[name].mean
        score.difference = 0.0 if math.isclose(score.mean, mean, rel_tol=1e-14) else score.mean - mean
        score.interval = None if group is base else welch_interval(group.values(name), base.values(name))
    remarks.append(f"Differences are from {text}, with Welch's 95% interval.")
    if any(score.interval is None and group is not base for group, _, score in pairs):
        remarks.append("With one seed on either side there is no interval. Run more seeds to get one.")
    return base


def _length_unit(runs: list[RunResult], picker: Picker, unit: str, remarks: list[str]) -> str | None:
    """The unit of the runs' lengths; None if equal. Runs with only a final score get training's last tick as `end`."""
    if picker.x == TICK and len({run.end for run in runs}) == 1 and runs[0].metrics[picker.first].count == 1:
        streams = [key for key in (TRAIN_EPOCH, TRAIN_STEP) if all(key in run.row.summary.streams for run in runs)]
        for stream in streams[:1] if picker.at is None else ():
            unit = unit_of(TICK, stream[1])
            for run in runs:
                run.end = run.row.summary.streams[stream].tick
    if len(ends := {run.end for run in runs if run.end is not None}) < 2:
        return None
    is_slight = min(ends) > 0.99 * max(ends)  # as where episodes end at their own steps
    if picker.at is None and not is_slight:
        shortest = place_text(min(ends), unit)
        remarks.append(f"The runs differ in length: the shortest ends at {shortest}. --at compares them at one point.")
    return None if is_slight and picker.at is not None else unit


def _remarks_on_runs(runs: list[RunResult], columns: dict[str, list[MetricSummary | None]]) -> list[str]:
    remarks = []
    if out := sorted((run for run in runs if run.left_out), key=lambda run: run.left_out != "repeated seed"):
        named = some_of([f"{run.row.name} ({run.left_out})" for run in out])
        remarks.append(f"Left out {len(out):,} of {len(runs):,} runs: {named}.")
    if count := sum(run.row.status != "finished" and not run.left_out for run in runs):
        remarks.append(f"The means include {counted(count, 'unfinished run')}.")
    if partial := [name for name, column in columns.items() if any(each and each.partial for each in column)]:
        remarks.append(f"Some values of {', '.join(partial)} leave ranks out. None of those is in a mean.")
    return remarks


def _remarks_on_grouping(grouping: Grouping, groups: list[RunGroup]) -> list[str]:
    remarks = []
    if grouping.set_aside:
        keys = ", ".join(grouping.set_aside)
        remarks.append(f"Ignored as labels that change from run to run: {keys}. --by KEY groups by one.")
    if grouping.doubtful:
        option = f"--over {shlex.quote(','.join([*grouping.over, *grouping.doubtful]))}"
        if grouping.doubtful == [RUN]:
            which = some_of([group.params[RUN] for group in groups if RUN in group.params])
            remarks.append(f"Nothing shows that these runs are repeats with new seeds: {which}. {option} joins them.")
        else:
            keys = ", ".join(grouping.doubtful)
            remarks.append(f"Runs that differ in {keys} are kept apart. If they are repeats, {option} joins them.")
    return remarks
