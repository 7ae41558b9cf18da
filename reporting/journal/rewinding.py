"""Finds what a rewind supersedes. It reads from the last mark before the checkpoint, not from the start."""

from collections.abc import Callable, Iterator

from ..records import TRAIN_EPOCH, TRAIN_STEP, Record, Rewind, Tick
from .lines import Mark
from .reader import JournalFile, Reader
from .state import State, covers, outside, position_of, with_range


def rewound(source: JournalFile, now: State, tick: Tick | None, epoch: Tick | None) -> Mark:
    """The mark that takes a journal from `now` back to a checkpoint. Given both, `tick` is the more exact."""
    if tick is not None and (epoch is None or now.peak is not None):
        offset, state = _last_mark(source, now, lambda then: then.peak is None or then.peak <= tick)
        first = _first_past_tick(_live(source, now, offset), tick)
    else:
        assert epoch is not None
        offset, state = _last_mark(source, now, lambda then: epoch > 0 and _last_epoch(then, now) < epoch)
        first = _first_past_epoch(_live(source, now, offset), epoch, now)

    if first is None:
        mark = Mark(now.copy())
    else:
        for record in _live(source, now, offset):
            if record.seq >= first:
                break
            state.add(record)
        state.seq, state.notes, state.note_count = now.seq, now.notes, now.note_count
        state.superseded = with_range(now.superseded, first, now.seq)
        mark = Mark(state, Rewind(first, now.seq, tick, epoch))
    if tick is not None and now.updates is not None:
        mark.state.updates = int(tick)
    return mark


def _last_mark(source: JournalFile, now: State, early_enough: Callable[[State], bool]) -> tuple[int, State]:
    for offset, then in source.marks_backwards():
        # A mark that follows a rewind describes the records before the superseded ones.
        last_live = next((low - 1 for low, high in then.superseded if low <= then.seq <= high), then.seq)
        if not covers(now.superseded, last_live) and early_enough(then):
            return offset, then
    return 0, State()


def _live(source: JournalFile, now: State, offset: int) -> Iterator[Record]:
    for entry in Reader(source, offset).to_end():
        if isinstance(entry, list):
            yield from outside(now.superseded, entry)


def _first_past_tick(records: Iterator[Record], tick: Tick) -> int | None:
    for record in records:
        position = position_of(record)
        if position is not None and position > tick:
            return record.seq
    return None


def _first_past_epoch(records: Iterator[Record], epoch: Tick, now: State) -> int | None:
    """Training has passed an epoch at the first Train STEP after that epoch's record, or at a later epoch's record."""
    ended = epoch <= 0  # until an epoch 0 shows that epochs count from there
    first = None
    for record in records:
        stream = (record.phase, record.tick_type)
        if _counts_epochs(stream, now):
            if record.tick > epoch:
                return first or record.seq
            if record.tick == epoch:
                ended, first = True, None
        elif ended and first is None:
            # Some trainers report an epoch's evaluation before its training.
            early = TRAIN_STEP not in now.ticks and stream == ("Valid", "EPOCH") and record.tick == epoch + 1
            if stream == TRAIN_STEP or early:
                first = record.seq
    return first


def _counts_epochs(stream: tuple[str, str], now: State) -> bool:
    if TRAIN_EPOCH in now.ticks:
        return stream == TRAIN_EPOCH
    return stream[1] == "EPOCH" and stream[0] != "Test"


def _last_epoch(then: State, now: State) -> Tick:
    return max((tick for stream, tick in then.ticks.items() if _counts_epochs(stream, now)), default=0)
