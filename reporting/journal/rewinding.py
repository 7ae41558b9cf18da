"""Finds what a rewind supersedes. It reads from the last mark before the checkpoint, not from the start.

A rewind's line supersedes one stretch of seqs, up to the last. The records in it that still hold, such as a late score
for an earlier checkpoint, are `kept`: the journal appends them again.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, dropwhile, pairwise, takewhile, tee
from typing import NamedTuple

from .._text.messages import warn
from ..records import TRAIN_EPOCH, TRAIN_STEP, Record, Rewind, Stream, Tick
from .lines import Mark
from .scanning import records_between, step_lines
from .state import State, after, covers, with_range
from .writer import Journal

_STRIDE_SAMPLE = 200  # records


class Checkpoint(NamedTuple):
    """A `tick` of the stream `axis`, which is the one that counts a run's training."""

    axis: Stream
    tick: Tick

    def position_of(self, record: Record) -> Tick | None:
        """How far training had come on `axis` when the loop made `record`. None if the record doesn't say."""
        if record.extra:
            return None
        if record.stream == self.axis:
            return record.tick
        return record.updates if self.axis == TRAIN_STEP else None


def rewound(journal: Journal, checkpoint: Checkpoint, spared: Collection[int] = (), after_seq: int = 0) -> Mark:
    """The mark that takes `journal` back to `checkpoint`, which lies after the record `after_seq`.

    It keeps the records whose seqs are `spared`.
    """
    now, start = journal.state, _state_before(journal, checkpoint)
    scouted, records = tee(current_records(journal, start.seq))
    scouted = dropwhile(lambda record: record.seq <= after_seq, scouted)
    if checkpoint.axis[1] == "EPOCH":
        cut = _first_past_epoch(scouted, checkpoint.tick, now)
    else:
        cut = _first_past_tick(journal, scouted, checkpoint)
    del scouted  # or `tee` would hold all the rest for it
    if cut is None:
        _warn_if_never_reached(journal, checkpoint)
    earlier: list[Record] = []
    later: Iterable[Record] = ()
    for record in records:
        if cut is not None and record.seq >= cut:
            later = chain([record], records)
            break
        earlier.append(record)
    then = _state_after(start, earlier)
    stale, late = _stale_and_late(journal, then, [it for it in earlier if it.seq > after_seq], later, checkpoint)
    first = min([_first_lost(journal, then, checkpoint), cut or now.seq + 1, *stale])
    if first > now.seq:
        return Mark(replace(now))
    if first <= then.seq:
        then = _state_after(start, [record for record in earlier if record.seq < first])
    kept = {*(record.seq for record in earlier), *late} - stale
    return _superseding(now, then, first, [seq for seq in {*kept, *spared} if seq >= first])


def without(journal: Journal, seqs: Collection[int]) -> Mark:
    """The mark that supersedes these records, and keeps the others."""
    now, first = journal.state, min(seqs)
    start = _last_mark(journal, lambda then: then.last_current < first)
    then = _state_after(start, takewhile(lambda record: record.seq < first, current_records(journal, start.seq)))
    kept = [record.seq for record in current_records(journal, first) if record.seq not in seqs]
    return _superseding(now, replace(then, updates=now.updates), first, kept)


def take_back(journal: Journal, first: int, is_chosen: Callable[[Record], bool]) -> None:
    """Supersede the records from the seq `first` on for which `is_chosen` is true."""
    with journal.lock, suppress(OSError):
        if seqs := {record.seq for record in current_records(journal, first - 1) if is_chosen(record)}:
            journal.supersede(without(journal, seqs))


def restore(journal: Journal, then: State, kept: list[int]) -> None:
    """Bring back the records that were current in the state `then`, and supersede all later ones but `kept`."""
    with journal.lock:
        now = journal.state
        if now.seq > then.seq:
            mark = without(journal, range(then.seq + 1, now.seq + 1))
            since = (seq for low, high in now.superseded for seq in range(low, min(high, then.seq) + 1))
            kept = [*(seq for seq in since if not covers(then.superseded, seq)), *kept]
            journal.supersede(_superseding(now, replace(mark.state, updates=then.updates), then.seq + 1, kept))


def current_records(journal: Journal, seq: int) -> Iterator[Record]:
    """The records after `seq` that are not superseded."""
    return records_between(journal, seq + 1, journal.state.seq, journal.state.superseded)


def records_around(journal: Journal, checkpoint: Checkpoint) -> Iterator[Record]:
    """The loop's current records, from a little before `checkpoint` to the end."""
    return (each for each in current_records(journal, _state_before(journal, checkpoint).seq) if not each.extra)


def is_ahead(journal: Journal, step: Tick) -> bool:
    """Whether training has yet to come to `step`, even if it has gone on since its last record."""
    last = max(journal.state.ticks.get(TRAIN_STEP, 0), journal.state.updates or 0)
    return step > last and step > last + _stride(journal, journal.state.seq, Checkpoint(TRAIN_STEP, step))


def _state_before(journal: Journal, checkpoint: Checkpoint) -> State:
    """The last mark's state strictly before `checkpoint`, since what follows its last Train record must be read."""
    if checkpoint.tick <= 0:
        return State()
    return _last_mark(journal, lambda then: _reached(then, checkpoint.axis, journal.state) < checkpoint.tick)


def _last_mark(journal: Journal, early_enough: Callable[[State], bool]) -> State:
    now = journal.state
    for then in journal.states_backwards():
        last = then.last_current  # a mark that follows a rewind describes the records before the superseded ones
        if not covers(now.superseded, last) and not covers(now.lost, last) and early_enough(then):
            return replace(then, seq=last)
    return State()


def _state_after(start: State, records: Iterable[Record]) -> State:
    state = replace(start, ticks=dict(start.ticks))
    for record in records:
        state.add(record)
    return state


def _first_past_tick(journal: Journal, records: Iterator[Record], checkpoint: Checkpoint) -> int | None:
    """The seq of the loop's first record from after the checkpoint, if there is one.

    Between two Train records, another phase's tick counts too, if it lies between theirs. A tick beyond them
    counts something else, such as the batches of all evaluations.
    """
    (axis, tick), now = checkpoint, journal.state
    between: list[Record] = []
    for record in records:
        position = checkpoint.position_of(record)
        if tick < 0 and record.tick > tick:
            return record.seq
        if position is None:
            if record.tick_type == axis[1] and record.tick > tick and not record.extra:
                between.append(record)
        elif position > tick:
            return next((each.seq for each in between if each.tick <= position), record.seq)
        else:
            between.clear()
    next_position = _reached(now, axis, now) + _stride(journal, between[0].seq, checkpoint) if between else 0
    return next((each.seq for each in between if each.tick <= next_position), None)


def _first_past_epoch(records: Iterator[Record], epoch: Tick, now: State) -> int | None:
    """The seq where training passed `epoch`: the first Train STEP after its record, or a later epoch's record."""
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


def _stale_and_late(
    journal: Journal, then: State, earlier: list[Record], later: Iterable[Record], checkpoint: Checkpoint
) -> tuple[set[int], set[int]]:
    """Two sets of seqs: the extra records with a tick past the checkpoint; and the late records, plus all extras.

    `then` is the state after the `earlier`. The loop's own records show where the checkpoint is in other tick types.
    """
    axis_type = checkpoint.axis[1]
    limits = {kind: tick for (phase, kind), tick in then.ticks.items() if phase == "Train"}
    limits[axis_type] = checkpoint.tick
    passed: dict[str, Tick] = {}  # by tick type, the loop's first tick that is known to be after the checkpoint
    extras, late = [record for record in earlier if record.extra], set()
    for record in later:
        kind, tick = record.tick_type, record.tick
        if record.extra:
            extras.append(record)
        elif tick <= limits.get(kind, -math.inf) and _may_come_late(record, checkpoint):
            late.add(record.seq)
        elif kind != axis_type and tick > then.ticks.get(record.stream, 0 if record.phase != "Test" else math.inf):
            passed[kind] = min(tick, passed.get(kind, tick))
    # A tick that the journal counted by itself says nothing of a checkpoint.
    late = {line["seq"] for line in step_lines(journal, late) if "counted" not in line}
    # No count of epochs is above the count of steps, and "EPOCH" is what Valid's ticks are called by default.
    comparable = {axis_type, "EPOCH"} if checkpoint.axis == TRAIN_STEP else {axis_type}
    stale = {
        record.seq
        for record in extras
        if (record.tick_type in comparable and record.tick > checkpoint.tick)
        or record.tick >= passed.get(record.tick_type, math.inf)
    }
    return stale, late | {record.seq for record in extras}


def _may_come_late(record: Record, checkpoint: Checkpoint) -> bool:
    """Whether a low tick shows that `record` belongs before the checkpoint, though it was written after it."""
    # Train's other ticks may start again in each epoch, and a final test is EPOCH 0 or 1 whenever it is made.
    if record.phase == "Train":
        return record.stream == checkpoint.axis
    return record.stream != ("Test", "EPOCH") or record.tick > 1


def _first_lost(journal: Journal, then: State, checkpoint: Checkpoint) -> int:
    """Estimate the first lost seq (one that only hooks got) past the checkpoint. Without one, the next new seq."""
    now, (axis, tick) = journal.state, checkpoint
    first = next((low for low, _ in after(now.lost, then.seq) if not covers(now.superseded, low)), None)
    if first and axis[1] != "EPOCH" and (stride := _stride(journal, then.seq, checkpoint)):
        first += int(min(max(0, tick - _reached(then, axis, now)) / stride, now.seq))
    return first if first and first <= now.last_current else now.seq + 1


def _stride(journal: Journal, seq: int, checkpoint: Checkpoint) -> Tick:
    """How far training went at most from one record to the next, shortly before `seq`."""
    records = records_between(journal, max(1, seq - _STRIDE_SAMPLE), seq, journal.state.superseded)
    positions = [position for record in records if (position := checkpoint.position_of(record)) is not None]
    steps = pairwise(positions if len(positions) > 1 else [0, *positions])
    return max([0, *(later - earlier for earlier, later in steps)])


def _warn_if_never_reached(journal: Journal, checkpoint: Checkpoint) -> None:
    """Warn if the checkpoint lies past the run's last record by more than the gap between two reports."""
    now, (axis, tick) = journal.state, checkpoint
    reached, unit = _reached(now, axis, now), "epoch" if axis[1] == "EPOCH" else "tick"
    if tick <= reached or (unit == "tick" and covers(now.lost, now.last_current)):
        return
    if unit == "epoch" or tick > reached + _stride(journal, now.last_current, checkpoint):
        ends = f"its records end at {unit} {reached}" if now.last_current else "it has no records"
        warn(
            f"the run '{journal.path.parent.name}' never reached {unit} {tick}, to which it is rewound: {ends}. "
            "If the checkpoint's run should go on, check name, base_dir and resume."
        )


def _superseding(now: State, then: State, first: int, kept: Iterable[int]) -> Mark:
    superseded = with_range(now.superseded, first, now.seq)
    state = replace(now, ticks=then.ticks, peak=then.peak, updates=then.updates, superseded=superseded)
    state.kept = sorted(kept)
    return Mark(state, Rewind(first, now.seq, kept=len(state.kept)))


def _reached(then: State, axis: Stream, now: State) -> Tick:
    if axis[1] == "EPOCH":
        return max((tick for stream, tick in then.ticks.items() if _counts_epochs(stream, now)), default=0)
    return (then.peak if axis == TRAIN_STEP else then.ticks.get(axis)) or 0


def _counts_epochs(stream: Stream, now: State) -> bool:
    if TRAIN_EPOCH in now.ticks:
        return stream == TRAIN_EPOCH
    return stream[1] == "EPOCH" and stream[0] != "Test"
