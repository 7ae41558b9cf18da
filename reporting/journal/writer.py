"""Appends to a journal: one encode and one write for each record, and never an exception from the disk."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from os import write
from pathlib import Path
from time import time
from typing import Any

from orjson import OPT_APPEND_NEWLINE, dumps

from .._text.messages import warn
from ..records import TRAIN_STEP, Stream, Tick
from .appender import JournalAppender
from .decoding import decode
from .lines import MOST_RECORD_BYTES, Mark, blank_step, encode_mark, sealed, take
from .reader import JournalFile, Parsed
from .scanning import step_lines
from .state import State, with_range

# Beyond these a run is warned. docs/reference/guarantees.md states the same figures.
MOST_METRICS = 10_000
MOST_PHASES = 1_000
MOST_NOTES = 10_000

MARK_EVERY = 1024 * 1024  # bytes; it bounds what a resume has to read
# A state larger than either limit is not repeated at each rewind and start, or the journal would grow quadratically.
_SMALL_MARK_BYTES, _SMALL_MARK_RANGES = 8192, 16
_MOST_RECENT_MARKS = 256
_NUMBERED = ("note", "alert", "system")
_OWN_KINDS = ("mark", "rewind", "start", "params")


class NotPlain(Exception):
    """The metrics need converting before they can be appended. Nothing was written."""


class Journal(JournalAppender):
    """The one writer of a run's journal. With a `disk_error`, the folder can't be written for now.

    Attributes:
        state: The sum of its lines.
        on_growth: Called after about each megabyte of records.
        on_partial_mark: Called before a partial mark is written.
        before_record: Gets each new record's stream, tick, names and `at`, except on the `quick_stream`'s fast path.
    """

    def __init__(self, path: Path, disk_error: OSError | None = None) -> None:
        super().__init__(path, disk_error)
        self.on_growth: Callable[[], None] | None = None
        self.on_partial_mark: Callable[[], None] | None = None
        self.before_record: Callable[[Stream, Tick | None, Collection[str], float | None], None] | None = None
        self.quick_stream: Stream | None = TRAIN_STEP
        self._step_line, self._update_line = blank_step(TRAIN_STEP), blank_step(TRAIN_STEP)  # refilled under the lock
        self._recent: deque[State] = deque(maxlen=_MOST_RECENT_MARKS)
        self._metric_names: set[str] = set()
        try:
            self._size = JournalFile.extent(self)[0]
            self._own_from = self._size = self.whole_size()
            self.state = JournalFile.current_state(self)
        except OSError as error:
            self._size, self._disk_error, self.state = 0, error, State()
            self._stopped = os.path.lexists(path)  # what can't be read must not be written over
        self._synced = self._size
        self._mark_size = len(encode_mark(Mark(self.state)))
        self._next_mark = next(self.marks_backwards(), (0,))[0] + self._mark_spacing()

    def begin(self, run: dict[str, Any], lost: int) -> None:
        """Start an attempt, with a copy of `run.json`. `state.seq` counts `lost` records that only hooks have had."""
        state, since_mark = self.state, self._size - self._next_mark + self._mark_spacing()
        if self._disk_error is None:
            self.open()
        if lost:
            state.lost = with_range(state.lost, state.seq - lost + 1, state.seq)
            warn(f"{self.path} lacks its last {lost:,} records, as after a power loss or on a full disk.")
        if lost or self._state_is_small(state) or since_mark > 4 * self._mark_size:
            self._write_mark(run)
        else:
            self.append_run("start", run)
            self._remember(state)
        self.finish_rewind()

    def append(
        self,
        metrics: Any,
        tick: Tick | None,
        stream: Stream,
        updates: int | None = None,
        tagged: bool = False,
        media: dict[str, Any] | None = None,
        at: float | None = None,
    ) -> None:
        """Append a record that was made `at` that time, or now. Raises NotPlain unless its values are finite numbers.

        With `tagged`, the values come from `storable`, and may be anything that it gives.
        """
        if stream is self.quick_stream and not tagged:
            line = self._step_line if updates is None else self._update_line
        else:
            line = blank_step(stream, tagged)
            if media:
                line["media"] = media
            if tick is None and stream is not TRAIN_STEP:
                line["counted"] = True
            if self.before_record and type(metrics) is dict:  # anything else is converted, and comes again
                self.before_record(stream, tick, {**metrics, **media} if media else metrics, at)
            if len(self.state.ticks) >= MOST_PHASES and stream not in self.state.ticks:
                self._too_many("phases", MOST_PHASES, stream[0])
        try:
            self.lock.acquire()  # `with` costs a loop 5 µs more; inside `try`, since Ctrl-C strikes as a call returns
            state = self.state
            while True:
                seq = state.seq + 1
                own_tick = state.ticks.get(stream, 0) + 1 if tick is None else tick
                line["seq"] = seq
                line["time"] = time() if at is None else at
                line["tick"] = own_tick
                line["metrics"] = metrics
                if updates is not None:
                    line["updates"] = updates
                total = 0.0
                try:
                    # orjson refuses tensors before the sum can touch them, but writes NaN and inf as null.
                    data = dumps(line, None, OPT_APPEND_NEWLINE)
                    if not tagged:
                        for value in metrics.values():
                            total += value
                except (TypeError, AttributeError):
                    raise NotPlain from None
                finally:
                    line["metrics"] = None
                length = len(data)
                if total - total != 0.0 or (length > MOST_RECORD_BYTES and not tagged):
                    raise NotPlain
                peak, position = state.peak, own_tick if stream is TRAIN_STEP else updates
                if position is not None and (peak is None or position > peak):
                    peak = position
                known_updates = state.updates if updates is None else updates
                fd = self._fd if self._disk_error is None else -1  # while the disk refuses, so does this write
                # A signal's handler runs at a call, and in Python 3.10 at a jump: there is neither up to the write.
                if state.seq + 1 == seq:  # else a handler has appended meanwhile, so try again
                    state.seq = seq
                    state.ticks[stream] = own_tick
                    state.peak, state.updates = peak, known_updates
                    self._size += length
                    try:
                        if (written := write(fd, data)) != length:
                            self._write_all(data[written:])
                    except OSError as error:
                        self._refused(data, error)
                    break
            if self._size > self._next_mark:
                self._write_mark()
                if on_growth := self.on_growth:
                    on_growth()
        finally:
            try:  # noqa: SIM105
                self.lock.release()
            except RuntimeError:  # Ctrl-C ended the wait for it
                pass

    def append_line(self, fields: dict[str, Any]) -> bool:
        """Append a line with these unchecked `fields`. Returns False if a reader would refuse it."""
        with self.lock:
            if not (data := next_line(self.state, fields)):
                return False
            self._write(data)
            if self._size > self._next_mark:
                self._write_mark()
        if len(self.state.notes) > MOST_NOTES:
            self._too_many("names of notes", MOST_NOTES, next(reversed(self.state.notes)))
        return True

    def append_run(self, kind: str, run: dict[str, Any]) -> None:
        """Append a copy of `run.json`: at a "start", or after its "params" have changed."""
        with self.lock:
            self._write(sealed({"kind": kind, "seq": self.state.seq, "time": time()}, run))

    def supersede(self, mark: Mark) -> None:
        """Append a rewind, and with the same write the records that it keeps."""
        with self.lock:
            before, after = self.state, mark.state
            if self._state_is_small(after) or self._size > self._next_mark:
                line = self._full_mark_line(mark)
            elif mark.rewind or after.updates != before.updates:
                if self.on_partial_mark:
                    self.on_partial_mark()
                changed = replace(after, ticks=dict(after.ticks.items() - before.ticks.items()))
                line = encode_mark(Mark(changed, mark.rewind, True, list(before.ticks.keys() - after.ticks.keys())))
                self._remember(after)
            else:
                return
            self._append_kept(after, line)

    def finish_rewind(self) -> None:
        """Append the records that the last rewind keeps, if a kill has cut that write short."""
        with self.lock, suppress(OSError):
            self._append_kept(self.state, b"")

    def states_backwards(self) -> Iterator[State]:
        """Earlier states to read on from, newest first. The latest are in memory, as the file's may be partial."""
        yield from reversed(self._recent)
        yield from (state for _, state in self.marks_backwards())

    def unwritten(self) -> int:
        return self.state.seq if self.gone else super().unwritten()

    def current_state(self) -> State:
        # Without the lock: a signal handler may be waiting for the hooks in the middle of an append.
        return self.state.copy()

    def _append_kept(self, state: State, rewind_line: bytes) -> None:
        lines, after = [rewind_line], replace(state, ticks=dict(state.ticks), kept=[])
        for line in step_lines(self, state.kept):
            if "updates" in line and state.updates is not None:  # a late record was made past the checkpoint
                line["updates"] = min(line["updates"], state.updates)
            lines.append(next_line(after, line))
        after.updates, self.state = state.updates, after
        self._write(b"".join(lines))

    def _write_mark(self, run: dict[str, Any] | None = None) -> None:
        self._write(self._full_mark_line(Mark(self.state), run))

    def _full_mark_line(self, mark: Mark, run: dict[str, Any] | None = None) -> bytes:
        """Encode a mark that is about to be written, and schedule the next one."""
        line = encode_mark(mark, run)
        if run is None and not mark.state.kept:
            self._mark_size = len(line)
        self._next_mark = self._size + len(line) + self._mark_spacing()
        self._remember(mark.state)
        return line

    def _mark_spacing(self) -> int:
        return max(MARK_EVERY, 20 * self._mark_size)

    def _state_is_small(self, state: State) -> bool:
        return self._mark_size <= _SMALL_MARK_BYTES and len(state.superseded) <= _SMALL_MARK_RANGES

    def _remember(self, state: State) -> None:
        while self._recent and self._recent[-1].last_current >= state.last_current:
            self._recent.pop()
        self._recent.append(replace(state, ticks=dict(state.ticks), superseded=state.superseded[-1:], notes={}))

    def _recovered(self) -> None:
        self._write_mark()

    def _parsed(self, chunk: bytes, offset: int) -> Parsed:
        """Also counts the metrics' names, for `MOST_METRICS`. Here, as the hooks read, that costs the loop nothing."""
        parsed, names = super()._parsed(chunk, offset), self._metric_names
        for entry in parsed[1]:
            if isinstance(entry, list) and len(names) <= MOST_METRICS:
                names.update(*[record.metrics for record in entry])
                if len(names) > MOST_METRICS:
                    self._too_many("metrics", MOST_METRICS, next(reversed(entry[-1].metrics), ""))
        return parsed

    def _too_many(self, what: str, limit: int, example: str) -> None:
        self.warnings.once(
            f"this run has over {limit:,} {what}, such as '{example[:80]}'. All are kept, but reporting slows down. "
            "If a name holds a counter, report that as the tick or as a value.",
            what,
        )


def next_line(state: State, fields: dict[str, Any]) -> bytes:
    """Number and encode a line, and add it to `state`. Empty if a reader would refuse it."""
    kind = fields["kind"]
    if type(kind) is not str or kind in _OWN_KINDS:
        return b""
    line = {"kind": kind, "seq": 0, "time": time(), **fields}
    line["seq"] = state.seq + (kind == "step")
    if kind in _NUMBERED:
        line["number"] = state.note_count + 1
    if kind == "step" and line.get("tick") is None:
        last = state.ticks.get((str(line.get("phase")), str(line.get("tick_type"))), 0)
        line.update({"tick": last} if "extra" in line else {"tick": last + 1, "counted": True})
    try:
        data = dumps(line, None, OPT_APPEND_NEWLINE) if kind == "step" else sealed(line)
    except (TypeError, RecursionError):  # it is nested too deeply
        return b""
    entries, damaged = decode(data)
    for entry in entries:
        take(state, entry)
    return b"" if damaged else data
