"""Appends to a journal: one encode and one write for each record, and never an exception from the disk."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from os import write
from pathlib import Path
from time import time
from typing import Any

from orjson import OPT_APPEND_NEWLINE, dumps

from .._text.messages import warn
from ..records import TRAIN_STEP, Stream, Tick
from .lines import Mark, Note, blank_step, encode_mark, encode_note, tag
from .pending import PendingLines
from .reader import JournalFile
from .rewinding import rewound
from .state import State

MARK_EVERY = 1024 * 1024  # bytes; it bounds what a resume has to read
_SHORT_WRITE = "No space left for a whole line"


class NotPlain(Exception):
    """The metrics need converting before they can be appended. Nothing was written."""


class Journal(JournalFile):
    """The one writer of a run's journal. Lines that the disk refuses wait in `PendingLines`, which readers see too.

    Its lock is re-entrant, because a program's signal handler may report in the middle of a call.
    """

    def __init__(self, path: Path, disk_error: OSError | None = None) -> None:
        """With a `disk_error`, the run's folder can't be written, and new lines stay in memory."""
        super().__init__(path)
        self.state = State()
        self.on_growth: Callable[[], None] | None = None  # called after about each megabyte of records
        self._lock = threading.RLock()
        self._step_line, self._update_line = blank_step(TRAIN_STEP), blank_step(TRAIN_STEP)  # refilled under the lock
        self._pending = PendingLines()
        self._fd = -1
        self._size = self._synced = 0
        self._next_mark = MARK_EVERY
        self._disk_error = disk_error.strerror if disk_error else None  # why the disk takes nothing, while that is so
        self._warned = False
        try:
            self._size = super().extent()[0]
            self._size = self.whole_size()
            self.state = super().current_state()
        except OSError as error:
            self._size, self._disk_error = 0, error.strerror

    def begin(self) -> None:
        """Start writing, in place of a torn last line."""
        if self._disk_error is None:
            try:
                self._fd = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
                os.ftruncate(self._fd, self._size)
                self._readable()  # before the hooks' threads race to open it
            except OSError as error:
                self._disk_error = error.strerror
        self._mark(Mark(self.state))

    def append(
        self, metrics: Any, tick: Tick | None, stream: Stream, updates: int | None = None, tagged: bool = False
    ) -> float:
        """Append a record of finite Python numbers, and return its time. Raises NotPlain for any other metrics."""
        if stream is TRAIN_STEP and not tagged:
            line = self._step_line if updates is None else self._update_line
        else:
            line = blank_step(stream, tagged)
        try:
            self._lock.acquire()  # `with` costs a loop 5 µs more; inside `try`, since Ctrl-C strikes as a call returns
            state = self.state
            while True:
                seq = state.seq + 1
                own_tick = state.ticks.get(stream, 0) + 1 if tick is None else tick
                now = time()
                line["seq"] = seq
                line["time"] = now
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
                if total - total != 0.0:
                    raise NotPlain
                length = len(data)
                # A signal's handler runs as a call starts or returns, so there is none from here to the write.
                if state.seq + 1 == seq:  # else one has reported meanwhile
                    break
            state.seq = seq
            state.ticks[stream] = own_tick
            if updates is not None:
                state.updates = updates
            position = own_tick if stream is TRAIN_STEP else updates
            if position is not None and (state.peak is None or position > state.peak):
                state.peak = position
            if self._disk_error is None:
                self._size += length
                try:
                    if write(self._fd, data) != length:
                        raise OSError(_SHORT_WRITE)
                except OSError as error:
                    self._refused(data, error)
            else:
                self._hold(data)
            if self._size > self._next_mark:
                self._mark(Mark(state))
                if on_growth := self.on_growth:
                    on_growth()
        finally:
            try:  # noqa: SIM105
                self._lock.release()
            except RuntimeError:  # Ctrl-C ended the wait for it
                pass
        return now

    def append_plain(self, metrics: dict[str, Any], tick: Tick | None, stream: Stream, updates: int | None) -> float:
        """Append a record of any plain values."""
        try:
            return self.append(metrics, tick, stream, updates)
        except NotPlain:
            return self.append({key: tag(value) for key, value in metrics.items()}, tick, stream, updates, tagged=True)

    def note(self, facts: dict[str, Any]) -> None:
        with self._lock:
            self.state.notes.update(facts)
            self.state.note_count += 1
            self._write(encode_note(Note(facts, self.state.seq, self.state.note_count)))

    def rewind(self, tick: Tick | None, epoch: Tick | None) -> None:
        with self._lock:
            mark = rewound(self, self.state, tick, epoch)
            self.state = mark.state
            self._mark(mark)

    def sync(self) -> None:
        """Offer the disk what it refused, and make what it has safe from a power loss. Slow: not for the loop."""
        self._write_pending()
        size, fd = self._size, self._fd
        if size != self._synced and fd >= 0:
            with suppress(OSError):
                getattr(os, "fdatasync", os.fsync)(fd)
                self._synced = size

    def stop(self) -> None:
        """Write no more. Readers can go on until `close`."""
        with self._lock:
            fd, self._fd = self._fd, -1
            if fd >= 0:
                with suppress(OSError):
                    os.close(fd)

    @property
    def dropped(self) -> int:
        """How many records neither the disk nor memory holds."""
        return self._pending.dropped

    def unwritten(self) -> int:
        """How many records are not on disk."""
        with self._lock:
            return self._pending.dropped + self._pending.records()

    def current_state(self) -> State:
        # Without the lock: a signal handler may be waiting for the hooks in the middle of an append.
        return self.state.copy()

    def extent(self) -> tuple[int, int]:
        if not self._pending.end:
            return self._size, 0
        with self._lock:
            return self._size, self._pending.end

    def in_memory(self, start: int, disk_size: int) -> tuple[bytes, int] | None:
        with self._lock:
            return self._pending.read(start) if disk_size == self._size else None

    def _mark(self, mark: Mark) -> None:
        data = encode_mark(mark)
        self._next_mark = self._size + max(MARK_EVERY, 20 * len(data))
        self._write(data)

    def _write(self, data: bytes) -> None:
        if self._disk_error is not None:
            return self._hold(data)
        self._size += len(data)  # first, so that Ctrl-C can't leave the size behind the file
        try:
            if write(self._fd, data) != len(data):
                raise OSError(_SHORT_WRITE)
        except OSError as error:
            self._refused(data, error)
        return None

    def _refused(self, data: bytes, error: OSError) -> None:
        self._size -= len(data)
        self._disk_error = error.strerror or str(error)
        self._cut_torn_line()
        self._hold(data)

    def _hold(self, data: bytes) -> None:
        self._pending.add(data)
        if not self._warned:
            self._warned = True
            warn(
                f"cannot write {self.path} ({self._disk_error}). Training goes on and hooks are fed from memory, "
                "but a kill now loses these records. Free some space, or choose another base_dir."
            )

    def _cut_torn_line(self) -> bool:
        try:
            os.ftruncate(self._fd, self._size)
        except OSError:
            return False
        return True

    def _write_pending(self) -> None:
        pending = self._pending
        while self._disk_error is not None and self._fd >= 0:
            with self._lock:  # a part at a time, so that the loop never waits for long
                data, _ = pending.read(0)
                try:
                    written = self._cut_torn_line() and write(self._fd, data) == len(data)
                except OSError:
                    written = False
                if not written:
                    self._cut_torn_line()
                    return
                self._size += len(data)
                for _ in range(data.count(b"\n")):
                    pending.pop()
                if not pending.lines:
                    self._disk_error = None
                    self._mark(Mark(self.state))
