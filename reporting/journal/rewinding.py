"""Finds what a rewind supersedes. It reads from the last mark before the checkpoint, not from the start.

A rewind's line supersedes one stretch of seqs, up to the last. The records in it that belong to the time before the
checkpoint, such as a late score, are `kept`: the writer appends them again.
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise, takewhile

from .._text.messages import warn
from ..records import TRAIN_EPOCH, TRAIN_STEP, Record, Rewind, Stream, Tick
from .lines import Mark
from .reader import JournalFile
from .scanning import records_between, step_lines
from .state import State, after, covers, with_range

_MOST_RECENT_MARKS = 256
_STRIDE_SAMPLE = 200  # records


@dataclass(frozen=True)
class Checkpoint:
    """A `tick` of the stream `axis`, which is the one that counts a run's training."""

    axis: Stream
    tick: Tick

    @classmethod
    def of(cls, now: State, tick: Tick | None, epoch: Tick | None) -> "Checkpoint":
        """What a call of `rewind` means in this run. Given both, `tick` is the more exact."""
        axis = now.axis
        if epoch is not None and (tick is None or axis[1] == "EPOCH"):
            return cls(TRAIN_EPOCH, epoch)
        return cls(axis, tick or 0)

    def position_of(self, record: Record) -> Tick | None:
        """How far training had come when the loop made `record`, where that tells."""
        if record.extra:
            return None
        if record.stream == self.axis:
            return record.tick
        return record.updates if self.axis == TRAIN_STEP else None


class Rewinder:
    """Works out a journal's rewinds. It keeps the latest marks in memory, since the file's may be partial."""

    def __init__(self, source: JournalFile) -> None:
        self._source = source
        self._recent: deque[State] = deque(maxlen=_MOST_RECENT_MARKS)

    def remember(self, state: State) -> None:
        """Note that the journal had this state."""
        while self._recent and self._recent[-1].last_current >= state.last_current:
            self._recent.pop()
        self._recent.append(replace(state, ticks=dict(state.ticks), superseded=state.superseded[-1:], notes={}))

    def rewound(self, now: State, checkpoint: Checkpoint, spares: Callable[[Record], bool] | None = None) -> Mark:
        """The mark that takes the journal from `now` back to `checkpoint`. It keeps the records that it `spares`."""
        start = self._state_before(now, checkpoint)
        if checkpoint.axis[1] == "EPOCH":
            cut = _first_past_epoch(self._current(now, start.seq), checkpoint.tick, now)
        else:
            cut = self._first_past_tick(now, start, checkpoint)
        if cut is None:
            self._warn_if_never_reached(now, checkpoint)
        then = self._state_at(now, start, cut or now.seq + 1)
        in_doubt = self._first_in_doubt(now, then, cut, checkpoint)
        cut = in_doubt or cut or now.seq + 1
        stale, late = self._sorted_by_tick(now, start, then, cut, checkpoint)
        first = min([cut, *stale])
        if first > now.seq:
            return Mark(replace(now))
        earlier = takewhile(lambda record: record.seq < cut, self._current(now, first - 1))
        kept = {*(record.seq for record in earlier), *late} - stale
        if spares:
            kept.update(record.seq for record in self._current(now, first - 1) if spares(record))
        return _superseding(now, then if first > then.seq else self._state_at(now, start, first), first, kept)

    def without(self, now: State, seqs: Collection[int]) -> Mark:
        """The mark that supersedes these records, and keeps the others."""
        first = min(seqs)
        then = self._state_at(now, self._last_mark(now, lambda then: then.last_current < first), first)
        kept = [record.seq for record in self._current(now, first) if record.seq not in seqs]
        return _superseding(now, replace(then, updates=now.updates), first, kept)

    def counts_anew(self, now: State, checkpoint: Checkpoint, tick: Tick, names: Collection[str]) -> bool:
        """Whether these metrics have come back to `tick` before, as they do if each epoch counts its own steps."""
        ticks = (
            record.tick
            for record in self._current(now, self._state_before(now, checkpoint).seq)
            if record.stream == checkpoint.axis and not record.extra and not record.metrics.keys().isdisjoint(names)
        )
        return any(later <= tick < earlier for earlier, later in pairwise(ticks))

    def is_ahead(self, now: State, step: Tick) -> bool:
        """Whether training has yet to come to `step`, even if it has gone on since its last record."""
        last = now.peak or 0
        return step > last and step > last + self._stride(now, now.seq, Checkpoint(TRAIN_STEP, step))

    def _current(self, now: State, seq: int) -> Iterator[Record]:
        """The records after `seq` that are not superseded."""
        return records_between(self._source, seq + 1, now.seq, now.superseded)

    def _state_before(self, now: State, checkpoint: Checkpoint) -> State:
        axis, tick = checkpoint.axis, checkpoint.tick
        if axis[1] == "EPOCH":
            return self._last_mark(now, lambda then: tick > 0 and _last_epoch(then, now) < tick)
        # Not one at the checkpoint itself: what follows its last Train record has to be read.
        return self._last_mark(now, lambda then: tick > 0 and _reached(then, axis) < tick)

    def _last_mark(self, now: State, early_enough: Callable[[State], bool]) -> State:
        for then in chain(reversed(self._recent), (state for _, state in self._source.marks_backwards())):
            # A mark that follows a rewind describes the records before the superseded ones.
            last = then.last_current
            if not covers(now.superseded, last) and not covers(now.lost, last) and early_enough(then):
                return replace(then, seq=last)
        return State()

    def _state_at(self, now: State, start: State, seq: int) -> State:
        """The sum of the current records before `seq`."""
        state = replace(start, ticks=dict(start.ticks))
        for record in takewhile(lambda record: record.seq < seq, self._current(now, start.seq)):
            state.add(record)
        return state

    def _first_past_tick(self, now: State, start: State, checkpoint: Checkpoint) -> int | None:
        """The loop's first record from after the checkpoint.

        Between two Train records, another phase's tick tells too, if it lies between theirs. A tick beyond them
        counts something else, such as the batches of all evaluations.
        """
        between: list[Record] = []
        for record in self._current(now, start.seq):
            position = checkpoint.position_of(record)
            if checkpoint.tick < 0 and record.tick > checkpoint.tick:
                return record.seq
            if position is None:
                if record.tick_type == checkpoint.axis[1] and record.tick > checkpoint.tick and not record.extra:
                    between.append(record)
            elif position > checkpoint.tick:
                return next((each.seq for each in between if each.tick <= position), record.seq)
            else:
                between.clear()
        if not between:
            return None
        next_position = _reached(now, checkpoint.axis) + self._stride(now, between[0].seq, checkpoint)
        return next((each.seq for each in between if each.tick <= next_position), None)

    def _sorted_by_tick(
        self, now: State, start: State, then: State, cut: int, checkpoint: Checkpoint
    ) -> tuple[set[int], set[int]]:
        """The seqs whose tick overrules their place: the stale extra records, and the late records from `cut` on.

        `then` is the state before `cut`. The loop's own records tell where the checkpoint is in other tick types.
        """
        limits = {kind: tick for (phase, kind), tick in then.ticks.items() if phase == "Train"}
        limits[checkpoint.axis[1]] = checkpoint.tick
        passed: dict[str, Tick] = {}  # by tick type, the loop's first tick that is known to be after the checkpoint
        extras, late = [], set()
        for record in self._current(now, start.seq):
            kind, tick = record.tick_type, record.tick
            if record.extra:
                extras.append(record)
            elif record.seq < cut:
                continue
            elif tick <= limits.get(kind, -math.inf) and _may_come_late(record, checkpoint):
                late.add(record.seq)
            elif tick > then.ticks.get(record.stream, 0 if record.phase != "Test" else math.inf):
                passed[kind] = min(tick, passed.get(kind, tick))
        # A tick that the journal counted by itself says nothing of a checkpoint.
        late = {line["seq"] for line in step_lines(self._source, late) if "counted" not in line}
        # No count of epochs is above the count of steps, and "EPOCH" is what Valid's ticks are called by default.
        comparable = {checkpoint.axis[1], "EPOCH"} if checkpoint.axis == TRAIN_STEP else {checkpoint.axis[1]}
        stale = {
            record.seq
            for record in extras
            if (record.tick_type in comparable and record.tick > checkpoint.tick)
            or (record.tick_type != checkpoint.axis[1] and record.tick >= passed.get(record.tick_type, math.inf))
        }
        return stale, late | {record.seq for record in extras if record.seq >= cut}

    def _first_in_doubt(self, now: State, kept: State, cut: int | None, checkpoint: Checkpoint) -> int | None:
        """The first of the lost records, right after those `kept`, that may have been made after the checkpoint."""
        lost = [(low, high) for low, high in after(now.lost, kept.seq) if not covers(now.superseded, low)]
        if not lost or (cut is not None and lost[0][0] > cut):
            return None
        doubtful, axis = lost[0][0], checkpoint.axis
        if axis[1] != "EPOCH" and (stride := self._stride(now, kept.seq, checkpoint)):
            doubtful += int(min(max(0, checkpoint.tick - _reached(kept, axis)) / stride, now.seq))
        doubtful = min(doubtful, cut or doubtful)
        return doubtful if doubtful <= now.last_current else None

    def _stride(self, now: State, seq: int, checkpoint: Checkpoint) -> Tick:
        """How far training went at most from one record to the next, shortly before `seq`."""
        records = records_between(self._source, max(1, seq - _STRIDE_SAMPLE), seq, now.superseded)
        positions = [position for record in records if (position := checkpoint.position_of(record)) is not None]
        steps = pairwise(positions if len(positions) > 1 else [0, *positions])
        return max([0, *(later - earlier for earlier, later in steps)])

    def _warn_if_never_reached(self, now: State, checkpoint: Checkpoint) -> None:
        """A checkpoint may lie between two reports, but hardly further on than that."""
        if checkpoint.axis[1] == "EPOCH":
            reached, leeway, unit = _last_epoch(now, now), 0.0, "epoch"
        elif covers(now.lost, now.last_current):
            return
        else:
            reached, unit = _reached(now, checkpoint.axis), "tick"
            leeway = self._stride(now, now.last_current, checkpoint)
        if checkpoint.tick > reached + leeway:
            ends = f"its records end at {unit} {reached}" if now.last_current else "it has no records"
            warn(
                f"the run '{self._source.path.parent.name}' never reached {unit} {checkpoint.tick}, to which it is "
                f"rewound: {ends}. If the checkpoint's run should go on, check name, base_dir and resume."
            )


def _superseding(now: State, then: State, first: int, kept: Iterable[int]) -> Mark:
    superseded = with_range(now.superseded, first, now.seq)
    state = replace(now, ticks=then.ticks, peak=then.peak, updates=then.updates, superseded=superseded)
    state.kept = sorted(kept)
    return Mark(state, Rewind(first, now.seq, kept=len(state.kept)))


def _reached(state: State, axis: Stream) -> Tick:
    return (state.peak if axis == TRAIN_STEP else state.ticks.get(axis)) or 0


def _may_come_late(record: Record, checkpoint: Checkpoint) -> bool:
    """Train's other ticks may start again in each epoch, and a final test is EPOCH 0 or 1 whenever it is made."""
    if record.phase == "Train":
        return record.stream == checkpoint.axis
    return record.stream != ("Test", "EPOCH") or record.tick > 1


def _first_past_epoch(records: Iterator[Record], epoch: Tick, now: State) -> int | None:
    """Training has passed an epoch at the first Train STEP after that epoch's record, or at a later epoch's record."""
    ended = epoch <= 0  # until an epoch 0 shows that epochs count from there
    first = None
    for record in records:
        stream = record.stream
        if record.extra:
            continue
        if _counts_epochs(stream, now):
            if record.tick > epoch:
                return first or record.seq
            if record.tick == epoch:
                ended, first = True, None
        elif ended and first is None:
            # Some trainers report an epoch's evaluation before its training.
            early = TRAIN_STEP not in now.ticks and stream == ("Valid", "EPOCH") and record.tick == epoch + 1
            if (stream == now.axis and stream[1] != "EPOCH") or early:
                first = record.seq
    return first


def _counts_epochs(stream: Stream, now: State) -> bool:
    if TRAIN_EPOCH in now.ticks:
        return stream == TRAIN_EPOCH
    return stream[1] == "EPOCH" and stream[0] != "Test"


def _last_epoch(then: State, now: State) -> Tick:
    return max((tick for stream, tick in then.ticks.items() if _counts_epochs(stream, now)), default=0)
