"""Reports rows that several calls add to, as `wandb.log` makes them."""

import threading
import time
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from math import inf
from typing import Any

from .._text.messages import Warnings
from .._values.metrics import plain_metrics, plain_tick
from ..journal.rewinding import take_back
from ..naming import STEP_NAMES, by_phase, is_loss, split_phase, training_curves
from ..records import TRAIN_STEP, Record, Stream, Tick
from ..reporter import Reporter
from .axes import Axes, Records, defined_for

_MOST_REWRITES = 20
_MOST_NAMES = 100_000
_NUMBERS = frozenset({float, int})


class RowWriter:
    """Reports to `reporter` as `wandb.log` would: several calls may add to a row, and a row's step never falls.

    Each call is in the journal when it returns. What a later call replaces, or moves to another tick, is superseded
    when the row ends. Hooks see that as a rewind, so a metric that is often replaced is held until its row ends.
    `convert` turns a call's values, unless they are plain numbers, into those that a reporter takes.

    Attributes:
        step: The open row's step. In a resumed run it follows the last one, but the first step given may be lower.
        latest: Each name's value in the last row that had it and has ended, or its statistics. A resume restores
            them, under names such as `loss` and `Valid/loss`.
    """

    def __init__(self, reporter: Reporter, convert: Callable[[Any], Any] | None = None) -> None:
        self.step: Tick = 0
        self.latest: dict[str, Any] = {}
        self._reporter, self._axes, self._warnings, self._lock = reporter, Axes(), Warnings(), threading.RLock()
        self._convert, self._names = convert, set[str]()  # the names that are known to be plain text
        self._goals: dict[str, str] = {}  # the goals that the run has been given
        self._statistics: dict[str, Sequence[str]] = {}  # the statistics to keep, by pattern
        self._totals: dict[str, dict[str, float]] = {}
        self._row: dict[str, Any] = {}
        self._written: Records = []  # what the journal has of the open row
        self._is_in_parts = False  # whether that row is more than its first call has written
        self._first_seq, self._opened = 0, 0.0
        self._rewrites: Counter[str] = Counter()  # by name, without the phase
        self._held: set[str] = set()  # the metrics that are written only at their row's end
        self._may_go_back = self._awaits_own_tick = self._is_first_row = reporter.run.resumed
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
            is_known = type(values) is dict and self._names.issuperset(values)
            row = (
                {**values}
                if is_known and _NUMBERS.issuperset(map(type, values.values()))
                else self._plain(values, media)
            )
            if row is None or (step is not None and not self._go_to_step(step)):
                return
            if self._is_first_row:
                self._go_back_to_epoch(row)
            ends = commit or (commit is None and step is None)
            self._is_in_parts = bool(self._row or self._held or commit is False)
            if not self._row and (writer := self._reporter._writer):
                self._first_seq, self._opened = writer.journal.state.seq + 1, time.time()
            self._row.update(row)
            try:
                if not self._is_in_parts:
                    self._write(self._axes.records(row, self.step), bool(media))
                elif not ends:
                    self._write(self._unwritten(self._axes.records(row, self.step, False), self._held), bool(media))
            finally:
                if ends:
                    self.end_row()
                    self.step += 1

    def end_row(self) -> None:
        """End the open row, and write the rest of it. Call this before the reporter's `done`."""
        with self._lock:
            row, self._row = self._row, {}
            self.latest.update(row, _step=self.step)
            for name in row if self._statistics else ():
                self._summarize(name, row[name])
            try:
                if self._is_in_parts:
                    self._complete(self._axes.records(row, self.step))
            finally:
                self._written, self._is_in_parts = [], False

    def _plain(self, values: Any, media: dict[str, Any]) -> dict[str, Any] | None:
        row = plain_metrics(self._convert(values) if self._convert else values, self._warnings, media)
        if len(self._names) < _MOST_NAMES:
            self._names.update(row or ())
        return None if row is None else row | media

    def _unwritten(self, records: Records, held: Container[str] = ()) -> Records:
        """What the journal lacks of `records`, less the metrics that are `held`."""
        written = dict(_points(self._written))
        parts: dict[tuple[Stream, Tick], dict[str, Any]] = {}
        for point, value in _points(records):
            if not _is_same(written.get(point, point), value) and point[2] not in held:
                parts.setdefault(point[:2], {})[point[2]] = value
        return [(*place, metrics) for place, metrics in parts.items()]

    def _complete(self, whole: Records) -> None:
        """Make the journal hold exactly the `whole` row, superseding what later calls have replaced."""
        wanted, written, writer = dict(_points(whole)), _points(self._written), self._reporter._writer
        points = {point for point, _ in written}
        stale = {point[2] for point, value in written if not _is_same(wanted.get(point, point), value)}
        if not stale or not writer:
            self._write(self._unwritten(whole), True)
            return

        def is_replaced(record: Record) -> bool:
            names = (*record.metrics, *record.media)
            return record.time >= self._opened and any((record.stream, record.tick, name) in points for name in names)

        self._rewrites.update(stale)
        self._held.update(name for name in stale if self._rewrites[name] >= _MOST_REWRITES)
        last = writer.journal.state.seq
        self._write(whole, True)  # first, so that a kill between the two loses nothing
        take_back(writer.journal, self._first_seq, lambda record: record.seq <= last and is_replaced(record))

    def _go_to_step(self, given: Any) -> bool:
        step = given if type(given) is int and given < 2**63 else plain_tick(given)
        if step is None or (step < self.step and not self._may_go_back):
            self._warnings.once(
                f"a row for the step {given!r:.40} is left out, as wandb does: steps are numbers that never fall, and "
                f"this run is at {self.step}. For another axis, use define_metric(name, step_metric=...).",
                "step",
            )
            return False
        if step != self.step and self._row:
            self.end_row()
        self._axes.is_stepped |= step != self.step or not self._axes.counter
        self.step, self._may_go_back = step, False
        return True

    def _go_back_to_epoch(self, row: dict[str, Any]) -> None:
        """If steps only count rows, rewind a resumed run to the `epoch` in the job's first row of training."""
        epoch, has_loss = plain_tick(row.get("epoch")), _has_train_loss(tuple(row))
        if epoch is None and not has_loss:
            return  # such as a constant that is logged at each start
        writer, names = self._reporter._writer, by_phase(row, "Train").get("Train", {})
        says_train = any(split_phase(name)[0] == "Train" for name in row)
        if writer and not says_train and writer.redoing.only_evaluates(names, 0):
            return
        self._is_first_row = False
        if epoch is None or self._axes.is_stepped or self._axes.defined or not row.keys().isdisjoint(STEP_NAMES):
            return
        if writer and writer.finished and not has_loss:
            return
        from ..analysis.stored import read_local_run

        cache = read_local_run(self._reporter.run.dir).cache
        curve = max((cache.column(*TRAIN_STEP, name) for name in training_curves(names)), key=lambda it: len(it.seqs))
        epochs = list(cache.column(*TRAIN_STEP, "epoch").at(curve))
        # The checkpoint may lie within an epoch of many rows, so those stay.
        first = (bisect_left if len(epochs) == len(set(epochs)) else bisect_right)(epochs, epoch)
        is_rising = all(earlier <= later for earlier, later in pairwise([-inf, *epochs]))  # NaN where a row has none
        if is_rising and first < len(epochs):
            self.step = curve.ticks[first]
            self._reporter.rewind(self.step - 1)

    def _write(self, records: Records, may_hold_media: bool) -> None:
        if self._axes.goals != self._goals:
            self._save_goals()
        if self._awaits_own_tick and self._axes.has_own_ticks and (writer := self._reporter._writer):
            self._awaits_own_tick = False
            writer.redoing.expect_restart()  # rows that were only counted must not hide that
        self._written += records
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


def _points(records: Records) -> list[tuple[tuple[Stream, Tick, str], Any]]:
    return [((stream, tick, name), value) for stream, tick, metrics in records for name, value in metrics.items()]


def _is_same(one: object, other: object) -> bool:
    return one is other or one == other  # a NaN is equal to nothing


@lru_cache(256)  # a resumed job that logs no loss and no epoch asks at every call
def _has_train_loss(names: tuple[str, ...]) -> bool:
    return any(map(is_loss, by_phase(dict.fromkeys(names), "Train").get("Train", {})))
