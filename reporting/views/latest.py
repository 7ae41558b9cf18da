"""A run's last values, from its journal's end and a bisection of its marks. It never reads a long journal whole."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from ..journal.lines import Mark
from ..journal.reader import JournalFile, Reader
from ..journal.state import State, covers, outside
from ..records import Record, Stream, Tick
from ..runs.run import JOURNAL_FILE
from ..runs.stored import StoredRun

_TAIL = 2000  # records


def latest_of(run: StoredRun) -> tuple[dict[Stream, Tick], dict[str, dict[str, Any]]]:
    """Each stream's last tick, and each phase's last values."""
    with closing(JournalFile(run.dir / JOURNAL_FILE)) as source:
        now = source.current_state()
        end = next((low - 1 for low, high in now.superseded if low <= now.seq <= high), now.seq)
        phases: dict[str, dict[str, Any]] = {phase: {} for phase, _ in now.ticks}
        seen = set()
        for record in _records(source, now, max(1, end - _TAIL), end):
            phases.setdefault(record.phase, {}).update(record.metrics)
            seen.add((record.phase, record.tick_type))
        for stream, tick in now.ticks.items():
            # A test is always at tick 0, so the marks can't tell its last record from its first.
            if stream not in seen and not phases[stream[0]] and tick:
                for record in _records(source, now, *_bracket(source, now, stream, end)):
                    if (record.phase, record.tick_type) == stream and record.tick == tick:
                        phases[record.phase].update(record.metrics)
        return now.ticks, phases


def _records(source: JournalFile, now: State, first: int, last: int) -> Iterator[Record]:
    """From about the seq `first` to `last`, jumping over what is superseded."""
    for low, high in [*now.superseded, (last + 1, last + 1)]:
        if first < low and first <= last:
            for entry in Reader(source, source.offset_before(first)).to_end():
                if isinstance(entry, list):
                    stop = min(low - 1, last)
                    yield from (record for record in outside(now.superseded, entry) if first <= record.seq <= stop)
                    if entry[-1].seq >= stop:
                        break
        first = max(first, high + 1)


def _bracket(source: JournalFile, now: State, stream: Stream, end: int) -> tuple[int, int]:
    """Seqs on both sides of where the stream reached its last tick."""
    low, high, last = 1, end, end
    while high - low > _TAIL:
        middle = (low + high) // 2
        then = _state_after(source, now, middle)
        if then.ticks.get(stream) == now.ticks[stream]:
            high, last = middle, then.seq
        else:
            low = then.seq + 1
    return low, min(end, last + _TAIL)


def _state_after(source: JournalFile, now: State, seq: int) -> State:
    """That of the first mark from `seq` on that no later rewind has undone."""
    seq = next((high for low, high in now.superseded if low <= seq <= high), seq)
    for entry in Reader(source, source.offset_before(seq)).to_end():
        if isinstance(entry, Mark) and not entry.partial and (at := entry.state.seq) >= seq:
            if not covers(now.superseded, at) or (entry.rewind and not covers(now.superseded, at + 1)):
                return entry.state
            if at > seq:
                return _state_after(source, now, at)
    return now
