"""The loop that reads a journal's entries and hands a hook those that it lacks."""

import math
import time
from collections.abc import Callable
from typing import Any

from ..errors import HookUnavailable, Refused
from ..journal.lines import Entry, Mark, Note, Sample
from ..journal.reader import Reader
from ..journal.scanning import records_between
from ..records import Alert, Record, Rewind
from ..registry.hook import BoundHook
from .caller import HookCaller
from .orders import Delivery, HookState
from .position import Position

_NOTICES: dict[type, tuple[str, Callable[[Any], Any]]] = {
    Note: ("note", lambda note: note.facts),
    Alert: ("alert", lambda alert: alert),
    Sample: ("system", Sample.as_record),
}
"""For each kind of entry that is numbered as a note: the hook's method, and how to get its argument."""

_METHODS_THAT_READ = ("step", "rewind", *(method for method, _ in _NOTICES.values()))
_FLUSH_EVERY = 1.0  # seconds, while there is a backlog
_FIRST_WINDOW = _MOST_GROWTH = 8


class _Restart(Exception):
    """Discards the current reader: the time is up, or the hook needs earlier records again."""


class Feed:
    """Brings `position` up to the journal's end. `save(urgent)` stores the cursor; the job began after `start_seq`.

    The hook gets a window of records between two flushes. The window grows only while the hook is quick, so a slow hook
    shows progress. It halves at an outage or a refused flush, so that some records get through or the bad one is found.
    """

    def __init__(
        self,
        delivery: Delivery,
        hook: BoundHook,
        caller: HookCaller,
        position: Position,
        state: HookState,
        save: Callable[[bool], None],
        start_seq: int,
    ) -> None:
        self.reader: Reader | None = None  # at the journal's end, if the last `catch_up` got there
        self._delivery, self._source, self._hook = delivery, delivery.source, hook
        self._position, self._caller, self._state, self._save = position, caller, state, save
        self._drop_after = None if delivery.replaying else start_seq
        self._window, self._unflushed = _FIRST_WINDOW, 0
        self._window_began = self._flushed_at = -math.inf

    def catch_up(self, reader: Reader | None) -> bool:
        """Go on with `reader`, or from the hook's cursor. Returns False if it must be called again; raises outages."""
        try:
            try:
                reader = self._read_to_end(reader or self._new_reader())
            except _Restart:
                reader = None
            self._flush()
        except (HookUnavailable, Refused) as error:
            self._window = max(1, self._unflushed // 2) if self._unflushed else self._window
            if isinstance(error, HookUnavailable) or not self._unflushed:
                raise
            reader = None
        finally:
            self._unflushed = 0
        self.reader = reader
        return reader is not None

    def _read_to_end(self, reader: Reader) -> Reader:
        if self._hook.methods.keys().isdisjoint(_METHODS_THAT_READ):  # it only samples, so nothing is parsed for it
            end = self._source.current_state()
            self._position.deliver(end.seq)
            self._position.deliver_note(end.note_count)
            return reader
        while True:
            for entry in reader.to_end():
                self._take(entry)
                # Without the jump, each rewind to one checkpoint would reread all that earlier ones have superseded.
                if isinstance(entry, list) and (seq := self._position.jump_from(entry[-1].seq)):
                    reader = self._reader_at(seq)
                    break
            else:
                return reader

    def _reader_at(self, seq: int) -> Reader:
        return Reader(self._source, self._source.offset_before(seq), self._hook.shares_records)

    def _new_reader(self) -> Reader:
        claimed, last = self._last_seq(), self._drop_after
        if claimed is not None and last is not None and claimed > last:
            # After a power loss a hook can be ahead of the journal, whose new records will take the same seqs.
            self._check_time()  # if the run has ended meanwhile, a replay has sent those
            self._notify("rewind", Rewind(last + 1, claimed))
            claimed = self._last_seq()
            claimed = None if claimed is None else min(claimed, last)
        cursor = self._position.cursor
        if claimed and claimed < cursor.seq and self._lacks_nothing(claimed, cursor.seq):
            claimed = cursor.seq  # or it would get its last notes again
        self._drop_after, self._flushed_at = None, time.monotonic()
        return self._reader_at(self._position.restart(claimed))

    def _last_seq(self) -> int | None:
        return self._hook.methods["last_seq"]() if "last_seq" in self._hook.methods else None

    def _lacks_nothing(self, held: int, last: int) -> bool:
        """Whether each record after `held`, up to `last`, is one that the hook has refused or is never given."""
        for record in records_between(self._source, held + 1, last, self._position.cursor.skipped):
            if self._hook.takes_media or not record.only_media:
                return False
        return self._source.current_state().seq >= last

    def _take(self, entry: Entry) -> None:
        position = self._position
        if isinstance(entry, list):
            self._deliver(position.due(entry))
        elif isinstance(entry, Mark):
            if entry.rewind is None:
                position.pass_mark(entry.state.seq)
            elif position.supersede(entry.rewind):
                self._rewind(entry.rewind)
        elif position.is_note_due(entry.number, entry.seq):
            self._check_time()
            method, argument = _NOTICES[type(entry)]
            self._notify(method, argument(entry))
            position.deliver_note(entry.number)
            if method in self._hook.methods and "flush" not in self._hook.methods and type(entry) is not Sample:
                self._flush()  # `last_seq` doesn't show whether a note has arrived, so the cursor must

    def _rewind(self, rewind: Rewind) -> None:
        position = self._position
        self._flush()
        self._save(True)  # after a kill, a hook that claims less than this cursor has dropped notes too
        has_had_all = position.delivered_seq == rewind.last and not position.cursor.missing([], 0)
        self._notify("rewind", rewind)
        if position.deliver_rewind(rewind, self._last_seq()):
            position.look_ahead(self._source.current_state())
            raise _Restart
        if has_had_all and rewind.kept and "rewind" not in self._hook.methods:
            position.deliver(rewind.last + rewind.kept)  # it has dropped nothing, so these would be repeats

    def _deliver(self, records: list[Record]) -> None:
        while records:
            self._check_time()
            room = self._window - self._unflushed
            batch, records = records[:room], records[room:]
            self._window_began = self._window_began if self._unflushed else time.monotonic()
            self._unflushed += len(batch)
            self._position.mark_offered(last := batch[-1].seq)
            self._call_steps(
                batch if self._hook.takes_media else [each for each in batch if each.metrics or not each.media]
            )
            self._position.deliver(last)
            if self._unflushed == self._window:
                self._flush()
                growth = self._delivery.timeout / 3 / (time.monotonic() - self._window_began + 1e-6)
                self._window = int(self._window * min(max(growth, 1), _MOST_GROWTH))
            elif time.monotonic() >= self._flushed_at + _FLUSH_EVERY:
                self._flush()

    def _call_steps(self, batch: list[Record]) -> None:
        if batch and "steps" in self._hook.methods:
            seqs = [record.seq for record in batch]
            if self._caller.attempt("steps", batch) is None:
                self._note_progress()
                return
            # Reread the records, since the call that failed may have changed them.
            wanted, again = set(seqs), records_between(self._source, seqs[0], seqs[-1])
            batch = [record for record in again if record.seq in wanted]
        for record in batch:
            self._check_time()
            seq = record.seq
            if self._caller.call("step", record):
                self._position.deliver(seq)
            else:
                self._position.skip(seq)
            self._note_progress()

    def _notify(self, method: str, argument: Any) -> None:
        self._state.lost_notices += not self._caller.call(method, argument)
        self._note_progress()

    def _flush(self) -> None:
        if not self._position.uncommitted:
            return
        if (error := self._caller.attempt("flush")) is not None:
            if isinstance(error, Refused) and self._unflushed > 1:
                raise error
            self._caller.failed("flush", error)
        if self._unflushed:
            self._caller.reachable()
            self._note_progress()
        self._save(self._position.commit(flushed=error is None))
        self._flushed_at, self._unflushed = time.monotonic(), 0

    def _note_progress(self) -> None:
        """Note that the hook made progress. What it takes during an outage may be lost again, so doesn't count."""
        if not self._caller.outage:
            self._state.moved_at = time.monotonic()

    def _check_time(self) -> None:
        if self._delivery.order.is_out_of_time(self._state):
            raise _Restart
