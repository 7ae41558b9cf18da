"""A long run's last values, from its journal's end and a bisection of its marks, where it has no summary yet."""

from ..analysis.cache.current import open_journal
from ..analysis.stored import StoredRun
from ..analysis.summary import Summary
from ..journal.lines import Mark
from ..journal.reader import JournalFile, Reader
from ..journal.scanning import records_between
from ..journal.state import State, covers, overlapping
from ..naming import by_preference
from ..records import Stream

_TAIL = 2000  # records
_EARLIER_STREAMS = 8


def latest_of(run: StoredRun) -> Summary:
    """Only its last values and ticks are those of the whole run."""
    summary = Summary(run.goal)
    with open_journal(run.dir) as source:
        now = source.current_state()
        end = now.last_current
        summary.add(list(records_between(source, max(1, end - _TAIL), end, skipping=now.superseded)))
        # A test is always at tick 0, so the marks can't tell its last record from its first.
        earlier = [stream for stream, tick in now.ticks.items() if tick and stream not in summary.streams]
        for stream in sorted(earlier, key=lambda stream: by_preference(stream[1]))[:_EARLIER_STREAMS]:
            records = records_between(source, *_bracket(source, now, stream, end), skipping=now.superseded)
            summary.add(
                [each for each in records if (each.phase, each.tick_type, each.tick) == (*stream, now.ticks[stream])]
            )
    return summary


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
    seq = next((high for _, high in overlapping(now.superseded, seq, seq)), seq)
    for entry in Reader(source, source.offset_before(seq)).to_end():
        if isinstance(entry, Mark) and not entry.partial and (at := entry.state.seq) >= seq:
            if not covers(now.superseded, entry.state.last_current):
                return entry.state
            if at > seq:
                return _state_after(source, now, at)
    return now
