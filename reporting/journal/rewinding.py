"""Finds what a rewind supersedes. It reads from the last mark before the checkpoint, not from the start."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, pairwise, takewhile

from .._text.messages import warn
from ..records import TRAIN_EPOCH, TRAIN_STEP, Record, Rewind, Tick
from .lines import Mark
from .reader import JournalFile, Reader
from .state import State, after, covers, outside, overlapping, position_of, with_range

_MOST_RECENT_MARKS = 256
_WORTH_A_SEEK = 1000  # superseded records
_STRIDE_SAMPLE = 200  # records


class Rewinder:
    """Works out a journal's rewinds. It keeps the latest marks in memory, since the file's may be partial."""

    def __init__(self, source: JournalFile) -> None:
        self._source = source
        self._recent: deque[tuple[int, State]] = deque(maxlen=_MOST_RECENT_MARKS)

    def remember(self, offset: int, state: State) -> None:
        """Note that the journal had this state at this offset."""
        while self._recent and self._recent[-1][1].last_current >= state.last_current:
            self._recent.pop()
        self._recent.append(
            (offset, replace(state, ticks=dict(state.ticks), superseded=state.superseded[-1:], notes={}))
        )

    def rewound(self, now: State, tick: Tick | None, epoch: Tick | None) -> Mark:
        """The mark that takes the journal from `now` back to a checkpoint. Given both, `tick` is the more exact."""
        if tick == 0 and epoch is None and now.peak is None and TRAIN_EPOCH in now.ticks:
            epoch = 0  # the run reports only epochs, and all of them came after its start
        if tick is not None and (epoch is None or now.peak is not None):
            offset, state = self._last_mark(now, lambda then: then.peak is None or then.peak <= tick)
            first = _first_past_tick(self._current(now, offset, state.seq), tick)
            goal = tick
        else:
            assert epoch is not None
            offset, state = self._last_mark(now, lambda then: epoch > 0 and _last_epoch(then, now) < epoch)
            first = _first_past_epoch(self._current(now, offset, state.seq), epoch, now)
            goal = None
        if first is None:
            self._warn_if_never_reached(now, goal, epoch)

        state = replace(state, ticks=dict(state.ticks), seq=state.last_current)
        for record in self._current(now, offset, state.seq):
            if first is not None and record.seq >= first:
                break
            state.add(record)
        first = self._first_in_doubt(now, state, first, goal) or first
        if first is None:
            mark = Mark(replace(now))
        else:
            superseded = with_range(now.superseded, first, now.seq)
            state = replace(now, ticks=state.ticks, peak=state.peak, updates=state.updates, superseded=superseded)
            mark = Mark(state, Rewind(first, now.seq, tick, epoch))
        if tick is not None and now.updates is not None:
            mark.state.updates = int(tick)
        return mark

    def _last_mark(self, now: State, early_enough: Callable[[State], bool]) -> tuple[int, State]:
        for offset, then in chain(reversed(self._recent), self._source.marks_backwards()):
            # A mark that follows a rewind describes the records before the superseded ones.
            last = then.last_current
            if not covers(now.superseded, last) and not covers(now.lost, last) and early_enough(then):
                return offset, then
        return 0, State()

    def _current(self, now: State, offset: int, seq: int) -> Iterator[Record]:
        """The records after `seq` that are not superseded, read from `offset` on."""
        entries = Reader(self._source, offset).to_end()
        while (entry := next(entries, None)) is not None:
            if isinstance(entry, list) and entry[-1].seq > seq:
                yield from (record for record in outside(now.superseded, entry) if record.seq > seq)
                seq = entry[-1].seq
                for low, high in overlapping(now.superseded, seq, seq):
                    if high - low > _WORTH_A_SEEK:
                        seq, entries = high, Reader(self._source, self._source.offset_before(high)).to_end()

    def _first_in_doubt(self, now: State, kept: State, first: int | None, tick: Tick | None) -> int | None:
        """The first of the lost records, right after those `kept`, that may have been made after the checkpoint."""
        lost = [(low, high) for low, high in after(now.lost, kept.seq) if not covers(now.superseded, low)]
        if not lost or (first is not None and lost[0][0] > first):
            return None
        doubtful = lost[0][0]
        if tick is not None and kept.peak is not None and (stride := self._stride(now, kept.seq)):
            doubtful += int(min((tick - kept.peak) / stride, now.seq))
        doubtful = min(doubtful, first or doubtful)
        return doubtful if doubtful <= now.last_current else None

    def _stride(self, now: State, seq: int) -> Tick:
        """How far training went at most from one record to the next, shortly before `seq`."""
        start = max(0, seq - _STRIDE_SAMPLE)
        records = takewhile(
            lambda record: record.seq <= seq, self._current(now, self._source.offset_before(start), start)
        )
        positions = [position for record in records if (position := position_of(record)) is not None]
        steps = pairwise(positions if len(positions) > 1 else [0, *positions])
        return max([0, *(later - earlier for earlier, later in steps)])

    def _warn_if_never_reached(self, now: State, tick: Tick | None, epoch: Tick | None) -> None:
        """A checkpoint may lie between two reports, but hardly further on than that."""
        if tick is not None:
            reached, asked, unit = now.peak or 0, tick, "tick"
            if tick <= reached or covers(now.lost, now.last_current):
                return
            if now.peak is not None and tick <= reached + self._stride(now, now.last_current):
                return
        else:
            reached, asked, unit = _last_epoch(now, now), epoch or 0, "epoch"
        if asked > reached:
            ends = f"its records end at {unit} {reached}" if now.last_current else "it has no records"
            warn(
                f"the run '{self._source.path.parent.name}' never reached {unit} {asked}, to which it is rewound: "
                f"{ends}. If the checkpoint's run should go on, check name, base_dir and resume."
            )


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
