"""Gives each tick one value when a job goes on from a checkpoint, whether or not it calls `rewind`."""

import math
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from typing import Any

from ..naming import COUNTERS, is_score, training_curves
from ..records import TRAIN_EPOCH, TRAIN_STEP, Record, Stream, Tick
from .lines import Mark
from .rewinding import Checkpoint, current_records, is_ahead, records_around, rewound, take_back, without
from .scanning import step_lines
from .state import State
from .writer import Journal

_LAST_RECORDS = 16  # besides those that a rewind has kept
_MOST_LAST_RECORDS = 100_000

_ByTick = dict[tuple[Stream, Tick], list[Record]]


class Redoing:
    """Rewinds `journal`, and supersedes what a job then reports for the second time.

    After a resume without a rewind, it watches the ticks until they show where the job goes on from.
    """

    def __init__(self, journal: Journal, has_finished: bool = False) -> None:
        self._journal, self._has_finished = journal, has_finished
        self._takes_imports = False
        self._last_tick = -math.inf
        self._note_ending(None)

    def rewind(self, tick: Tick | None, epoch: Tick | None) -> None:
        """Supersede what came after a checkpoint. A negative `tick` is before everything. Raises OSError."""
        with self._journal.lock:
            before = self._journal.state
            by_epoch = epoch is not None and (tick is None or before.axis[1] == "EPOCH")
            checkpoint = Checkpoint(TRAIN_EPOCH, epoch or 0) if by_epoch else Checkpoint(before.axis, tick or 0)
            # What a resumed job has reported for the epoch that it is about to begin, such as its learning rate, stays.
            own = current_records(self._journal, self._old.seq) if by_epoch and self._watched == TRAIN_STEP else ()
            spared = [it.seq for it in own if (it.stream, it.tick) == (TRAIN_EPOCH, checkpoint.tick + 1)]
            mark = rewound(self._journal, checkpoint, spared)
            if mark.rewind:
                mark.rewind.tick, mark.rewind.epoch = tick, epoch
            if tick is not None and before.updates is not None:
                mark.state.updates = max(0, int(tick))
            self._journal.supersede(mark)
            self._note_ending(before)

    def expect_restart(self) -> None:
        """Treat the next records, imported ones too, as a resumed job's, which may go back to a checkpoint."""
        with self._journal.lock:
            self._takes_imports = True
            self._note_ending(None)

    def repeats_epoch(self, epoch: Tick) -> bool:
        """Whether a resumed job that begins this epoch has gone back to a checkpoint without a rewind."""
        return self._watched is not None and epoch <= self._old.ticks.get(TRAIN_EPOCH, -math.inf)

    def only_evaluates(self, names: Collection[str], tick: Tick | None) -> bool:
        """Whether a Train record with these metrics is no training: it has only counters, or a checkpoint's scores."""
        is_past_the_end = tick is None or tick > self._last_tick
        if not names or (is_past_the_end and not all(name in COUNTERS for name in names)):
            return False
        return training_curves({*self._last_ticks, *names}).isdisjoint(names)

    def after_posted(self, line: dict[str, Any]) -> None:
        """Check a `line` just appended from the inbox, which may score a checkpoint that a rewind has undone.

        Before training is back at that step, the score is superseded. After that it stays until a newer one comes.
        """
        journal = self._journal
        if line["kind"] == "step" and line["tick_type"] == "STEP" and line["phase"] != "Train":
            tick = line.get("tick")
            if tick is not None and self._last_tick < tick <= self._undone_up_to:
                for score in list(current_records(journal, journal.state.seq - 1)):
                    if is_ahead(journal, tick):
                        journal.supersede(without(journal, [score.seq]))
                    else:
                        self._replace(self._scores, score.stream, tick, _names(score))
                        self._scores.setdefault((score.stream, tick), []).append(score)

    def _note_ending(self, before: State | None, own: Collection[Record] = ()) -> None:
        """Note the journal's last records, except this job's `own`. `before` is the state before a rewind."""
        journal = self._journal
        self._old = old = State(journal.state.seq, dict(journal.state.ticks))
        self._axis = axis = journal.state.axis
        self._reached = (before or old).ticks.get(axis, math.inf)
        if before:  # its last record may be of a metric that counts epochs
            self._reached = max(self._reached, self._last_tick)
        self._undone_up_to = self._reached if before and axis == TRAIN_STEP else -math.inf
        self._scores: _ByTick = {}
        self._began_behind = False
        self._first_scored: tuple[Tick, Collection[str]] | None = None
        own_ones = set(map(_identity, own))
        records = _last_records(journal, _LAST_RECORDS + (old.seq - before.seq if before else 0))
        records = [record for record in records if _identity(record) not in own_ones]
        on_axis = _latest_stage([record for record in records if record.stream == axis])
        self._last_ticks = {name: record.tick for record in on_axis for name in _names(record)}
        self._last_tick = max(self._last_ticks.values() or (it.tick for it in on_axis), default=-math.inf)
        # A metric that ended far behind was reported once, or counts epochs.
        self._ongoing = {name for name, tick in self._last_ticks.items() if tick >= self._last_tick / 2}
        # In a finished run, a score at an earlier tick is more likely an evaluation than training that has gone back.
        self._curves = {name for name in training_curves(self._ongoing) if not (self._has_finished and is_score(name))}
        self._steps_restart = any(record.tick > self._last_tick for record in on_axis)
        # What came around the last tick may be made again: an evaluation at the checkpoint, or a late one.
        changes = (it.seq for it, later in pairwise(on_axis) if it.tick != later.tick == self._last_tick)
        since = max(changes, default=0)
        self._ending = [record for record in records if record.seq > since]
        self._repeatable: _ByTick = {}
        for record in self._ending:
            self._repeatable.setdefault((record.stream, record.tick), []).append(record)
        is_scoring = axis[0] == "Test" or (axis[0] == "Valid" and self._has_finished)
        self._watched = axis if records and before is None and not is_scoring else None
        journal.before_record, journal.quick_stream = (self._before_record, None) if records else (None, TRAIN_STEP)

    def _before_record(self, stream: Stream, tick: Tick | None, names: Collection[str], at: float | None) -> None:
        """Supersede what a new record repeats or goes back on. Only an imported record has a time of its own, `at`."""
        if at is not None and not self._takes_imports:
            return
        with self._journal.lock, suppress(OSError):
            if stream == self._watched and tick is not None:
                self._go_back_if_behind(stream, tick, names)
            if stream == self._axis:
                self._before_training_record(tick, names)
            elif stream == self._watched:
                self._watched = None
            elif stream is TRAIN_STEP:
                self._journal.quick_stream = stream
            if self._journal.state.ticks.get(self._axis, 0) > self._reached:
                self._repeatable.clear()
            if tick is not None:
                self._replace(self._repeatable, stream, tick, names)

    def _go_back_if_behind(self, stream: Stream, tick: Tick, names: Collection[str]) -> None:
        """A score at an earlier tick may be an evaluation's, so it counts only once training follows it."""
        scored = self._first_scored
        if stream == self._axis and self.only_evaluates(names, tick):
            lasts = (self._last_ticks[name] for name in self._ongoing.intersection(names))
            if not (scored or self._has_finished) and any(0 < tick < last for last in lasts):
                self._first_scored = tick, set(names)
        elif scored and stream == self._axis and scored[0] <= tick:
            self._go_back(stream, *scored)
        elif self._is_behind(stream, tick, names):
            self._go_back(stream, tick, names)

    def _before_training_record(self, tick: Tick | None, names: Collection[str]) -> None:
        if tick is not None and self._is_behind(self._axis, tick, names):  # each epoch counts its own steps
            self._repeatable.clear()
        elif tick is not None and (tick <= self._last_tick or (self._began_behind and self._curves.isdisjoint(names))):
            # It may be redoing earlier folds before the last, which takes no more records than the run had.
            self._began_behind = self._watched is not None and self._journal.state.seq < 2 * self._old.seq
            return
        elif (
            tick is None and self._curves.isdisjoint(names) and self._journal.state.seq < self._old.seq + _LAST_RECORDS
        ):
            return  # such as a constant that is reported at each start
        # Ticks of other types, such as an evaluation's batches, may start again without repeating anything.
        self._repeatable = {key: old for key, old in self._repeatable.items() if key[0][1] in (self._axis[1], "EPOCH")}
        if self._watched == self._axis:
            self._stop_watching_steps(is_counted=tick is None)
        late = (old for (stream, at), old in self._repeatable.items() if stream == TRAIN_STEP and at < self._last_tick)
        if not any(late):  # a late record's tick may count epochs, and it may yet be repeated
            self._journal.quick_stream = TRAIN_STEP

    def _stop_watching_steps(self, is_counted: bool) -> None:
        """Watch the epochs instead, if the steps have default ticks or start again in each epoch."""
        self._watched = TRAIN_EPOCH if (is_counted or self._steps_restart) and self._axis != TRAIN_EPOCH else None

    def _is_behind(self, stream: Stream, tick: Tick, names: Collection[str]) -> bool:
        if stream != self._axis:
            return tick <= self._old.ticks.get(stream, -math.inf)
        return any(tick < self._last_ticks[name] for name in names if name in self._curves)

    def _go_back(self, stream: Stream, tick: Tick, names: Collection[str]) -> None:
        """Rewind to just before `tick`, and keep what this job has reported so far."""
        journal, before, axis = self._journal, self._journal.state, self._axis
        checkpoint = Checkpoint(stream, tick - 1 if type(tick) is int else math.nextafter(tick, -math.inf))
        self._watched = None
        if stream == axis and (epochs := self._epochs_if_steps_restart(checkpoint, tick, names)):
            self._watched = epochs
            self._drop_redone_part_of_epoch(tick)
            return
        old_ones = set(map(_identity, self._ending))
        own = [
            record
            for record in current_records(journal, self._old.seq)
            if _identity(record) not in old_ones
            and (not record.extra or (record.stream, record.tick) == (stream, tick))
        ]
        redone = {*names, *(name for record in own if record.stream == stream for name in record.metrics)}
        mark = rewound(journal, checkpoint, [record.seq for record in own], _stages_end(journal, checkpoint, redone))
        journal.supersede(_with_checkpoint(mark, stream))
        self._note_ending(before, own)
        for record in own:
            if stream == axis or record.stream != axis:  # else the steps' ticks say nothing
                self._replace(self._repeatable, record.stream, record.tick, _names(record))

    def _epochs_if_steps_restart(self, checkpoint: Checkpoint, tick: Tick, names: Collection[str]) -> Stream | None:
        """The stream of epochs, if the steps may restart in each epoch. Only the next epoch's number then shows a redo.

        They may if these metrics have come back to `tick` before; or if they begin there, and only one epoch is over.
        """
        journal = self._journal
        records = (each for each in records_around(journal, checkpoint) if each.stream == checkpoint.axis)
        ticks = (it.tick for it in records if it.seq <= self._old.seq and not it.metrics.keys().isdisjoint(names))
        least = math.inf
        for earlier, later in pairwise(ticks):
            if later <= tick < earlier:
                return TRAIN_EPOCH
            least = min(least, earlier)
        ends = {each.seq: each for each in self._ending if each.tick_type == "EPOCH" and each.phase != "Test"}
        for line in step_lines(journal, ends) if tick <= least and checkpoint.axis[1] != "EPOCH" else ():
            if line["tick"] <= 1 and "counted" not in line:
                return ends[line["seq"]].stream
        return None

    def _drop_redone_part_of_epoch(self, tick: Tick) -> None:
        """Supersede the steps from `tick` on of the epoch that was cut short."""
        journal, old = self._journal, self._old
        if (epoch := old.ticks.get(TRAIN_EPOCH)) is None or self._axis == TRAIN_EPOCH:
            return
        records = records_around(journal, Checkpoint(TRAIN_EPOCH, epoch))
        ended = max((record.seq for record in records if record.stream == TRAIN_EPOCH), default=old.seq)
        take_back(journal, ended + 1, lambda it: it.stream == self._axis and it.tick >= tick and it.seq <= old.seq)

    def _replace(self, old: _ByTick, stream: Stream, tick: Tick, names: Collection[str]) -> None:
        """Supersede those of the `old` records that a new one repeats: it has their tick, and all their metrics."""
        if not (found := [it for it in old.get((stream, tick), ()) if set() < _names(it) <= set(names)]):
            return
        repeated = set(map(_identity, found))
        old[stream, tick] = [record for record in old[stream, tick] if _identity(record) not in repeated]
        seqs = {each.seq for each in current_records(self._journal, found[0].seq - 1) if _identity(each) in repeated}
        if seqs and stream == self._watched:  # training has gone back by one record
            self._stop_watching_steps(is_counted=False)
            self._journal.supersede(_with_checkpoint(without(self._journal, seqs), stream))
        elif seqs:
            self._journal.supersede(without(self._journal, seqs))


def _last_records(journal: Journal, count: int) -> list[Record]:
    """The loop's own records among the last `count` current ones, or enough to span two training ticks."""
    state, axis = journal.state, journal.state.axis
    with suppress(OSError):
        while True:
            start = state.seq - count
            for low, high in reversed(state.superseded):
                if high <= start:
                    break
                start -= high - low + 1
            records = [each for each in current_records(journal, start) if not each.extra]
            ticks = {record.tick for record in records if record.stream == axis}
            if start <= 0 or count >= _MOST_LAST_RECORDS or len(ticks) > 1:
                return records
            count *= 8
    return []


def _latest_stage(records: list[Record]) -> list[Record]:
    """`records` without an earlier stage, such as another fold, after which other metrics began at lower ticks."""
    names = _names(records[-1]) if records else set()
    last = [record for record in records if not names.isdisjoint(_names(record))]
    if last and last[0].tick < last[-1].tick < max(it.tick for it in records if it.seq <= last[0].seq):
        return [record for record in records if record.seq >= last[0].seq]
    return records


def _stages_end(journal: Journal, checkpoint: Checkpoint, redone: set[str]) -> int:
    """The last seq of the stages that had come further before the `redone` metrics passed `checkpoint`; or 0."""
    passed: list[tuple[int, Tick]] = []
    for record in records_around(journal, checkpoint):
        if (position := checkpoint.position_of(record)) is not None and position > checkpoint.tick:
            if record.stream == checkpoint.axis and not redone.isdisjoint(record.metrics):
                return max((seq for seq, further in passed if further > position), default=0)
            passed.append((record.seq, position))
    return 0


def _identity(record: Record) -> object:
    """A key that identifies a record, also after a rewind has kept it under a new seq."""
    return record.time, record.stream, record.tick, *record.metrics, *record.media


def _names(record: Record) -> set[str]:
    return {*record.metrics, *record.media}


def _with_checkpoint(mark: Mark, axis: Stream) -> Mark:
    """`mark`, for a rewind that the job didn't ask for, with the last tick that stays as its checkpoint."""
    if mark.rewind:
        setattr(mark.rewind, "epoch" if axis[1] == "EPOCH" else "tick", mark.state.ticks.get(axis, 0))
    return mark
