"""Recognizes what a job reports for the second time, after a resume or a rewind, so that each tick has one value."""

import math
from collections.abc import Collection

from ..records import TRAIN_EPOCH, TRAIN_STEP, Record, Stream, Tick
from .reader import JournalFile
from .scanning import last_records
from .state import State

_LAST_RECORDS = 16  # besides those that a rewind has kept


class Redoing:
    """What the journal `source` ended with, in its `state`, when the job went on.

    `before` is the state before the rewind, if there was one. If not, the job may yet turn out to have rewound:
    `watched` is the stream whose ticks would show that, until the job has shown where it goes on.
    """

    def __init__(self, source: JournalFile, state: State, before: State | None = None) -> None:
        self._axis = state.axis
        self.watched = self._axis if before is None and self._axis[0] != "Test" else None
        self._reached = (before or state).ticks.get(self._axis, math.inf)
        self.undone_up_to = self._reached if before and self._axis == TRAIN_STEP else -math.inf  # a step
        self._last_old_seq = state.seq
        self._old_copies: set[int] = set()
        records = last_records(source, state, _LAST_RECORDS + (state.seq - before.seq if before else 0))
        self._last_ticks: dict[Stream, dict[str, Tick]] = {self._axis: {}, TRAIN_EPOCH: {}}  # of each metric
        for record in records:
            if (ticks := self._last_ticks.get(record.stream)) is not None:
                ticks.update(dict.fromkeys([*record.metrics, *record.media], record.tick))
        on_axis = [record for record in records if record.stream == self._axis]
        self._last_tick = max((record.tick for record in on_axis), default=-math.inf)
        # What came from the last tick on may be made again: an evaluation at the checkpoint, or a late one.
        since = next((record.seq for record in on_axis if record.tick == self._last_tick), 0)
        self._at_the_end: dict[tuple[Stream, Tick], list[Record]] = {}
        for record in records:
            if record.seq >= since:
                self._at_the_end.setdefault((record.stream, record.tick), []).append(record)

    def is_past_the_end(self, stream: Stream, tick: Tick | None) -> bool:
        """Take note of a record, and return whether it leaves all the earlier ones of its stream behind."""
        if tick is not None and tick <= self._last_tick:
            return False
        if stream == self.watched == self._axis:  # where the journal counts the steps, only the epochs can tell
            self.watched = TRAIN_EPOCH if tick is None else None
        return True

    def goes_back(self, stream: Stream, tick: Tick, names: Collection[str]) -> bool:
        """Whether a record shows that training goes on from an earlier checkpoint."""
        return stream == self.watched and self._is_behind(stream, tick, names)

    def repeats_epoch(self, epoch: Tick) -> bool:
        """Whether the job begins, without a rewind, with an epoch that the run has had."""
        return self.watched is not None and any(epoch <= last for last in self._last_ticks[TRAIN_EPOCH].values())

    def repeated(self, state: State, stream: Stream, tick: Tick, names: Collection[str]) -> list[int]:
        """The seqs of the records that this one replaces: it has their tick, and all their metrics."""
        counts_anew = stream == self._axis and self._is_behind(stream, tick, names)  # as it may in each epoch
        if counts_anew or state.ticks.get(self._axis, 0) > self._reached:
            self._at_the_end.clear()
        found = self._at_the_end.get((stream, tick), [])
        seqs = [each.seq for each in found if (held := {*each.metrics, *each.media}) and held.issubset(names)]
        found[:] = [each for each in found if each.seq not in seqs]
        return seqs

    def is_new(self, seq: int) -> bool:
        """Whether this record was made after the job went on."""
        return seq > self._last_old_seq and seq not in self._old_copies

    def renumber(self, seqs: dict[int, int]) -> None:
        """Follow the records that were written again, from their old seqs to their new ones."""
        self._old_copies.update([new for old, new in seqs.items() if not self.is_new(old)])
        for records in self._at_the_end.values():
            for record in records:
                record.seq = seqs.get(record.seq, record.seq)

    def _is_behind(self, stream: Stream, tick: Tick, names: Collection[str]) -> bool:
        """A metric that ended far behind the others doesn't tell: it was reported once, or counts epochs."""
        last_ticks = self._last_ticks[stream]
        least = max(last_ticks.values(), default=0) / 2
        return any(tick < last_ticks[name] >= least for name in names if name in last_ticks)
