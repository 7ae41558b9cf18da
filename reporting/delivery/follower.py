"""Follows a journal for one hook. It has no thread and never sleeps: whoever drives it calls `advance`."""

import math
import time
from collections.abc import Callable
from typing import Any

from .._os.interrupts import is_user_interrupt
from ..journal.lines import Note
from ..journal.reader import JournalFile, Reader
from ..journal.state import Ranges, after, covers, outside, with_range
from ..records import Progress, Record, Rewind
from ..registry.hook import BoundHook as Hook
from .cursor import Cursor, stamp
from .health import AWAY, Health

_HEARTBEAT_EVERY = 2.0
_FLUSH_EVERY = 1.0  # while there is a backlog
_SAVE_EVERY = 2.0
_LARGEST_BATCH = 1 << 20


class _Interrupted(Exception):
    """The pass over the journal ends here, and the next one finds its place anew."""


class Follower:
    """Any entry may be read twice, so the hook's place is kept in seqs: `_held` is the last record that it took, and
    the cursor the last that it has made safe.
    """

    def __init__(
        self,
        name: str,
        build: Callable[[], Hook],
        source: JournalFile,
        cursor: Cursor,
        health: Health,
        replaying: bool,
        sharing: bool,
    ) -> None:
        self.name = name
        self.cursor = cursor
        self.health = health
        self.hook: Hook | None = None
        self.stop_at = math.inf  # on the monotonic clock
        self.skipped = 0
        self._build = build
        self._source = source
        self._replaying = replaying
        self._sharing = sharing
        self._start = state = source.current_state()
        # What is superseded before a hook gets to it is left out; later rewinds come in their turn, as notices.
        self._superseded = state.superseded
        self._reader: Reader | None = None
        self._held = self._notes = 0
        self._again: Ranges = []  # the cursor's, less what the hook has taken since its last flush
        self._reach = 0  # the furthest record that the hook may have, if it can't say
        self._told: set[tuple[int, int]] = set()  # rewinds
        self._placed = self._knows_place = self._unflushed = False
        self._flushed_at = self._saved_at = self._beat_at = -math.inf
        self._batch_size = _LARGEST_BATCH

    @property
    def place(self) -> int:
        return self._held

    @property
    def gave_up(self) -> bool:
        return self.stop_at == -math.inf

    def open(self) -> None:
        """Build the hook. One that is away is built later; any other exception is the caller's."""
        try:
            self._open()
        except AWAY as error:
            self.health.went_away(error)

    def advance(self, awaited: bool = False) -> bool:
        """Deliver what the journal holds now, and return whether all of it was offered and taken."""
        if not self.health.may_try(awaited):
            return False
        try:
            hook = self.hook or self._open()
            while not self._pass(hook):
                if time.monotonic() >= self.stop_at:
                    return False
        except BaseException as error:
            if is_user_interrupt(error):
                raise
            if isinstance(error, AWAY):
                self.health.went_away(error)
                self._save_away(True)
                self._batch_size = max(1, min(self._batch_size, self._held - self.cursor.seq) // 2)
            else:
                self.health.failed("init" if self.hook is None else "delivery", error)
                if self.hook is None:
                    self.stop_at = -math.inf
            return False
        self.health.came_back()
        self._save_away(False)
        return True

    def show(self, progress: Progress) -> None:
        if self.hook and "progress" in self.hook.methods and not self.health.away:
            self._notify("progress", self.hook.methods["progress"], progress, passing=())

    def finish(self, status: str, caught_up: bool) -> None:
        if self.hook is None:
            return
        state = self._source.current_state()
        complete = caught_up and not self.cursor.missing(state)
        try:
            if self._notify("done", self.hook.methods.get("done", lambda *_: None), status, complete) and complete:
                self.cursor.closed = stamp(state, status)
        except AWAY as error:
            self.health.went_away(error)
        self.cursor.save()

    def _save_away(self, away: bool) -> None:
        if self.cursor.away != away:
            self.cursor.away = away
            self.cursor.save()

    def _open(self) -> Hook:
        hook, cursor = self._build(), self.cursor
        if hook.resume_from != "cursor":
            only_new = hook.resume_from == "now" and not self._replaying
            cursor.reset(*((self._start.seq, self._start.note_count) if only_new else ()))
        if self._replaying:
            cursor.again, cursor.skipped = cursor.skipped, []
        if hook.resume_from == "cursor" and cursor.existed and not cursor.closed:
            self._reach = self._start.seq  # a killed process may have got further than its cursor
        cursor.closed = None
        self._held = cursor.seq
        self.hook = hook
        return hook

    def _pass(self, hook: Hook) -> bool:
        # Taken away while in use: after any exception it would be ahead of the hook.
        reader, self._reader = self._reader, None
        if reader is None and "connect" in hook.methods:
            self._notify("connect", hook.methods["connect"])
        if "heartbeat" in hook.methods and (reader is None or time.monotonic() >= self._beat_at + _HEARTBEAT_EVERY):
            self._beat_at = time.monotonic()
            self._notify("heartbeat", hook.methods["heartbeat"])
        try:
            reader = reader or self._find_place(hook)
            for entry in reader.to_end():
                if isinstance(entry, list):
                    self._deliver(hook, self._wanted(entry))
                elif isinstance(entry, Note):
                    self._note(hook, entry)
                elif entry.rewind:
                    self._rewind(hook, entry.rewind)
                elif entry.state.seq > self._held and not covers(self._superseded, entry.state.seq):
                    self._held, self._unflushed = entry.state.seq, True  # past records that the journal has lost
        except _Interrupted:
            reader = None
        self._flush(hook)
        self._reader = reader
        return reader is not None

    def _find_place(self, hook: Hook) -> Reader:
        cursor = self.cursor
        if not self._placed:
            cursor.save()
        self._held, self._notes, self._again = cursor.seq, cursor.notes, cursor.again
        claimed = hook.methods["last_seq"]() if "last_seq" in hook.methods else None
        if claimed is not None and claimed > self._start.seq and not self._placed and not self._replaying:
            if time.monotonic() >= self.stop_at:  # the run has ended meanwhile, and a replay may have sent those
                raise _Interrupted
            # After a power loss a hook can be ahead of the journal, whose new records will take the same seqs.
            if "rewind" in hook.methods and "last_seq" in hook.methods:
                self._notify("rewind", hook.methods["rewind"], Rewind(self._start.seq + 1, claimed))
                claimed = hook.methods["last_seq"]()
            claimed = None if claimed is None else min(claimed, self._start.seq)
        self._placed, self._knows_place = True, claimed is not None
        if claimed is not None:
            if claimed < cursor.seq:
                cursor.seq, cursor.notes, self._notes = claimed, 0, 0
            self._held = claimed
            self._unflushed = True
        self._flushed_at = time.monotonic()
        first = min(self._held, cursor.again[0][0]) if cursor.again else self._held
        return Reader(self._source, self._source.offset_before(first), self._sharing)

    def _wanted(self, records: list[Record]) -> list[Record]:
        if records[0].seq <= self._held:
            records = [record for record in records if record.seq > self._held or covers(self._again, record.seq)]
        return outside(self._superseded, records)

    def _deliver(self, hook: Hook, records: list[Record]) -> None:
        while records:
            if time.monotonic() >= self.stop_at:
                raise _Interrupted
            batch, records = records[: self._batch_size], records[self._batch_size :]
            self._reach, self._unflushed = max(self._reach, batch[-1].seq), True
            if "steps" not in hook.methods:
                self._one_by_one(hook, batch)
            else:
                self._whole(hook, hook.methods["steps"], batch)
            # A hook that keeps going away gets smaller batches, each flushed, so that it gets somewhere.
            if self._batch_size < _LARGEST_BATCH or time.monotonic() >= self._flushed_at + _FLUSH_EVERY:
                self._flush(hook)
                self.health.came_back()
                self._batch_size = min(2 * self._batch_size, _LARGEST_BATCH)

    def _whole(self, hook: Hook, steps: Callable[[list[Record]], Any], batch: list[Record]) -> None:
        seqs = [record.seq for record in batch]
        try:
            steps(batch)
        except BaseException as error:
            _pass_on(error)
            # The hook may have changed the records, so they are read again.
            fresh: list[Record] = []
            for entry in Reader(self._source, self._source.offset_before(seqs[0])).to_end():
                fresh += entry if isinstance(entry, list) else ()
                if fresh and fresh[-1].seq >= seqs[-1]:
                    break
            wanted = set(seqs)
            self._one_by_one(hook, [record for record in fresh if record.seq in wanted])
        else:
            self._taken(hook, seqs[-1])

    def _one_by_one(self, hook: Hook, records: list[Record]) -> None:
        step, steps = hook.methods.get("step"), hook.methods.get("steps")
        for record in records:
            if time.monotonic() >= self.stop_at:
                raise _Interrupted
            seq = record.seq
            try:
                if step:
                    step(record)
                elif steps:
                    steps([record])
            except BaseException as error:
                _pass_on(error)
                self.health.failed("step", error, "Records that fail so are skipped for it. ")
                self._taken(hook, seq)
                self.cursor.skip(seq, seq)
                self.skipped += 1
            else:
                self._taken(hook, seq)

    def _taken(self, hook: Hook, seq: int) -> None:
        if self._again:
            self._again = after(self._again, seq)
        self._held = max(self._held, seq)
        if "flush" not in hook.methods:
            self.cursor.seq, self.cursor.again = self._held, self._again

    def _note(self, hook: Hook, note: Note) -> None:
        if note.number > self._notes and note.seq >= self._held:
            if "note" in hook.methods:
                self._notify("note", hook.methods["note"], note.facts)
            self._notes, self._unflushed = note.number, True
            if "note" in hook.methods:
                self._flush(hook)  # `last_seq` can't tell whether a note has arrived, so the cursor must

    def _rewind(self, hook: Hook, rewind: Rewind) -> None:
        first, last = rewind.first, rewind.last
        self._superseded = with_range(self._superseded, first, last)
        may_have_some = not self._knows_place and first <= self._reach and (first, last) not in self._told
        if self._held > last or (self._held < first and not may_have_some):
            return
        self._flush(hook)
        if "rewind" in hook.methods:
            self._notify("rewind", hook.methods["rewind"], rewind)
        self._told.add((first, last))
        self._held, self._unflushed = min(self._held, first - 1), True
        if "last_seq" in hook.methods and (claimed := hook.methods["last_seq"]()) is not None and claimed < first:
            # It may have dropped more than it was asked to, and notes with that.
            self._held, self._notes = claimed, 0
            raise _Interrupted

    def _flush(self, hook: Hook) -> None:
        if not self._unflushed:
            return
        cursor = self.cursor
        if "flush" not in hook.methods or self._notify("flush", hook.methods["flush"]):
            cursor.again = self._again
        elif self._held > cursor.seq:
            cursor.skip(cursor.seq + 1, self._held)
            self.skipped += self._held - cursor.seq
        # Each write hands the GIL to and fro, and a hook that knows its own place can do with an older cursor.
        can_wait = self._knows_place and cursor.notes == self._notes and cursor.seq <= self._held and not cursor.skipped
        cursor.seq, cursor.notes = self._held, self._notes
        self._unflushed, self._flushed_at = False, time.monotonic()
        if hook.resume_from == "cursor" and (not can_wait or self._flushed_at >= self._saved_at + _SAVE_EVERY):
            self._saved_at = self._flushed_at
            cursor.save()

    def _notify(
        self, name: str, method: Callable[..., Any], *arguments: Any, passing: tuple[type[Exception], ...] = AWAY
    ) -> bool:
        try:
            method(*arguments)
        except BaseException as error:
            _pass_on(error, passing)
            self.health.failed(name, error)
            return False
        return True


def _pass_on(error: BaseException, passing: tuple[type[Exception], ...] = AWAY) -> None:
    """Raise `error` again unless it is a fault of the hook's."""
    if isinstance(error, passing) or is_user_interrupt(error):
        raise error
