"""wandb's model of a run, in which each row has a rising step, and a metric may have another metric as its axis."""

import re
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .._text.messages import Warnings
from .._values.metrics import plain_metrics, plain_tick
from ..naming import STEP_NAMES, by_phase
from ..records import Record, Stream, Tick, stream_of
from ..reporter import Reporter

_Value = TypeVar("_Value")
_Part = tuple[Stream, str | None, dict[str, str] | None]  # with its axis, and by short name the names, if they differ
_Records = list[tuple[Stream, Tick, dict[str, Any]]]
_MOST_LAYOUTS = 1000
_WANDBS_OWN = ("_step", "_runtime", "_timestamp")


def defined_for(name: str, definitions: Mapping[str, _Value]) -> _Value | None:
    """What `definitions` hold for `name` itself, or else for the longest pattern, such as `val/*`, that fits it."""
    fitting = (pattern for pattern in definitions if pattern.endswith("*") and name.startswith(pattern[:-1]))
    return definitions.get(name if name in definitions else max(fitting, key=len, default=name))


@dataclass
class Axes:
    """Makes records of rows, for the importer and the drop-in alike. Its fields are JSON data.

    A metric's tick is the value of its defined axis, or else its row's step. Where that step only counts the rows, a
    `counter` such as `iter` takes its place, if it came before any curve began, and for as long as it does not fall.
    """

    defined: dict[str, str] = field(default_factory=dict)  # axes, by name or pattern
    reached: dict[str, Tick] = field(default_factory=dict)  # by axis
    goal_patterns: dict[str, str] = field(default_factory=dict)
    goals: dict[str, str] = field(default_factory=dict)  # by name
    is_stepped: bool = False  # whether the program gives the steps
    may_count: bool = True  # whether there is a counter, or may yet be one
    counter: str | None = None
    first_steps: dict[str, Tick] = field(default_factory=dict)  # by name, while a counter may yet come
    offset: Tick = 0  # of a step that only counts
    last: Tick = -1  # the last tick of the metrics without a defined axis

    def __post_init__(self) -> None:
        self._layouts: dict[tuple[str, ...], list[_Part]] = {}

    @property
    def has_own_ticks(self) -> bool:
        """Whether ticks come from the program, and so can show that it has gone back to a checkpoint."""
        return self.is_stepped or bool(self.counter or self.reached)

    def define(self, pattern: str, axis: str | None, goal: str | None) -> None:
        if axis:
            self.defined[pattern] = axis
        if goal:
            (self.goal_patterns if pattern.endswith("*") else self.goals)[pattern] = goal
        self._layouts.clear()

    def records(self, row: dict[str, Any], step: Tick) -> _Records:
        """The stream, tick and metrics of each record in a flat `row`, or in a part of one."""
        if (parts := self._layouts.get(names := tuple(row))) is None:
            if len(self._layouts) > _MOST_LAYOUTS:
                self._layouts.clear()
            parts = self._layouts[names] = self._layout(names)
        for name in self.defined.values():
            if name in row and (value := plain_tick(row[name])) is not None:
                self.reached[name] = value
        if self.is_stepped:
            self.last = step
        elif not (self.may_count and self._follows_counter(row, step)):
            self.last = step + self.offset
        return [
            (
                stream,
                self.reached.get(axis, 0) if axis else self.last,
                row if shorts is None else {short: row[name] for short, name in shorts.items()},
            )
            for stream, axis, shorts in parts
        ]

    def _follows_counter(self, row: dict[str, Any], step: Tick) -> bool:
        # Beside an epoch, a plain `step` or `iter` often counts within that epoch.
        names = (name for name in STEP_NAMES if name in row and ("global" in name or "epoch" not in row))
        name = self.counter or next(names, "")
        if (value := plain_tick(row.get(name))) is None:
            self.may_count = bool(self.counter) or all(self.first_steps.setdefault(key, step) == step for key in row)
        elif self.counter and value < self.last:
            self.may_count, self.counter, self.offset = False, None, self.last + 1 - step
        else:
            self.counter, self.last = name, value
        return self.counter is not None

    def _layout(self, names: Collection[str]) -> list[_Part]:
        axes, by_axis = set(self.defined.values()), dict[str | None, dict[str, str]]()
        used = {defined_for(name, self.defined) for name in names if name not in axes} or axes
        for name in (name for name in names if name not in used and name not in _WANDBS_OWN):
            axis = defined_for(name, self.defined)
            by_axis.setdefault(None if axis in _WANDBS_OWN else axis, {})[name] = name
            if goal := defined_for(name, self.goal_patterns):
                self.goals.setdefault(name, goal)
        whole = {name: name for name in names}
        parts = [
            (stream_of(phase, _tick_type(axis)), axis, None if shorts == whole else shorts)
            for axis, named in by_axis.items()
            for phase, shorts in by_phase(named, "Train").items()
        ]
        return sorted(parts, key=lambda part: part[0][0] != "Train")


def _tick_type(axis: str | None) -> str:
    if axis is None or re.search(r"step|iter|update|batch", axis, re.IGNORECASE):
        return "STEP"
    return "EPOCH" if "epoch" in axis.lower() else axis.rpartition("/")[2].upper()


class RowWriter:
    """Reports to `reporter` as `wandb.log` would: several calls may add to a row, and a row's step never falls.

    Each call is in the journal when it returns. What a later call changes in the row is superseded when the row ends.

    Attributes:
        step: That of the open row. In a resumed run it follows the last, and the first one given may be lower.
        latest: Each name's value in the last row that had it and has ended, or its statistics. A resume restores
            them, under names such as `loss` and `Valid/loss`.
    """

    def __init__(self, reporter: Reporter) -> None:
        self.step: Tick = 0
        self.latest: dict[str, Any] = {}
        self._reporter, self._axes, self._warnings, self._lock = reporter, Axes(), Warnings(), threading.RLock()
        self._goals: dict[str, str] = {}  # those that the run has been given
        self._statistics: dict[str, Sequence[str]] = {}  # those that are asked for, by pattern
        self._totals: dict[str, dict[str, float]] = {}
        self._row: dict[str, Any] = {}
        self._calls: list[_Records] = []  # what the open row's calls have written
        self._first_seq, self._opened = 0, 0.0
        self._may_go_back = self._awaits_own_tick = reporter.run.resumed
        if reporter.run.resumed:
            self._resume()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def define(
        self, pattern: str, axis: str | None = None, goal: str | None = None, statistics: Sequence[str] | None = None
    ) -> None:
        """Give the metrics that `pattern` names the metric `axis` as their tick, and the `goal` "min" or "max".

        With `statistics`, of "min", "max", "mean", "first" and "last", `latest` has a dict of those.
        """
        with self._lock:
            self._statistics.update({pattern: statistics} if statistics else {})
            self._axes.define(pattern, axis, goal)
            for name in self.latest if goal else ():
                if defined_for(name, {pattern: True}):
                    self._axes.goals.setdefault(name, str(goal))
            self._save_goals()

    def add(self, values: Mapping[str, Any], step: Any = None, commit: bool | None = None) -> None:
        """Add `values` to the open row, or to the row `step`. `commit` ends the row, by default if there's no step."""
        media: dict[str, Any] = {}
        with self._lock:
            row = plain_metrics(values, self._warnings, media)
            if row is None or (step is not None and not self._go_to(step)):
                return
            row.update(media)
            if not self._calls and (writer := self._reporter._writer):
                self._first_seq, self._opened = writer.journal.state.seq + 1, time.time()
            self._row.update(row)
            self._calls.append(records := self._axes.records(row, self.step))
            try:
                self._write(records, bool(media))
            finally:
                if commit or (commit is None and step is None):
                    self.end_row()
                    self.step += 1

    def end_row(self) -> None:
        """Call this before the reporter's `done`."""
        with self._lock:
            row, calls, self._row, self._calls = self._row, self._calls, {}, []
            self.latest.update(row, _step=self.step)
            for name in row if self._statistics else ():
                self._summarize(name, row[name])
            if len(calls) > 1 and (writer := self._reporter._writer):
                whole = self._axes.records(row, self.step)
                points = [point for records in calls for point in _points(records)]
                if len(points) != len(written := set(points)) or written != set(_points(whole)):
                    last = writer.journal.state.seq
                    self._write(whole, True)  # first, so that a kill between the two loses nothing

                    def is_replaced(record: Record) -> bool:
                        own = _points([(record.stream, record.tick, {**record.metrics, **record.media})])
                        return record.time >= self._opened and not written.isdisjoint(own)

                    writer.journal.take_back(self._first_seq, last, is_replaced)

    def _go_to(self, given: Any) -> bool:
        step = given if type(given) is int and given < 2**63 else plain_tick(given)
        if step is None or (step < self.step and not self._may_go_back):
            self._warnings.once(
                f"a row for the step {given!r:.40} is left out, as wandb does: steps are numbers that never fall, and "
                f"this run is at {self.step}. For another axis, use define_metric(name, step_metric=...).",
                "step",
            )
            return False
        if step != self.step and self._calls:
            self.end_row()
        self._axes.is_stepped |= step != self.step or not self._axes.counter
        self.step, self._may_go_back = step, False
        return True

    def _write(self, records: _Records, may_hold_media: bool) -> None:
        if self._axes.goals != self._goals:
            self._save_goals()
        if self._awaits_own_tick and self._axes.has_own_ticks and (writer := self._reporter._writer):
            self._awaits_own_tick = False
            writer.journal.expect_restart()  # rows that were only counted must not hide that
        for stream, tick, metrics in records:
            if may_hold_media:
                self._reporter.step(metrics, tick, *stream)
            else:
                self._reporter._append(metrics, tick, stream, None)

    def _summarize(self, name: str, value: Any) -> None:
        if (wanted := defined_for(name, self._statistics)) and isinstance(value, int | float) and value == value:
            new = {"first": value, "min": value, "max": value, "mean": 0.0, "count": 0}
            total = self._totals.setdefault(name, new)
            total.update(
                min=min(total["min"], value), max=max(total["max"], value), last=value, count=total["count"] + 1
            )
            total["mean"] += (value - total["mean"]) / total["count"]
            self.latest[name] = {kind: total[kind] for kind in wanted if kind in total} or value

    def _save_goals(self) -> None:
        self._goals = dict(self._axes.goals)
        if writer := self._reporter._writer:
            writer.run.info["goals"] = {**writer.run.info["goals"], **self._goals}
            writer.save()

    def _resume(self) -> None:
        from ..analysis.stored import read_local_run

        run = read_local_run(self._reporter.run.dir)
        metrics = list(run.summary())
        self.latest.update({f"{each.phase}/{each.name}".removeprefix("Train/"): each.last for each in metrics})
        self.latest.update(run.notes)
        curves = [each for each in metrics if each.tick_type == "STEP"]
        self.step = max((int(each.last_tick) + 1 for each in curves), default=0)
        counted = any(each.name in STEP_NAMES and each.last == each.last_tick for each in curves)
        self._axes.may_count = counted or all(each.count == 1 for each in curves)


def _points(records: _Records) -> list[tuple[Stream, Tick, str]]:
    return [(stream, tick, name) for stream, tick, metrics in records for name in metrics]
