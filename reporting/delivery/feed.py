"""The loop that reads a journal's entries and hands a built hook those that it is due."""

import math
import time
from collections.abc import Callable
from typing import Any

from ..journal.lines import Entry, Mark, Note, Sample
from ..journal.reader import JournalFile, Reader
from ..journal.scanning import records_between
from ..records import Alert, Record, Rewind
from .caller import HookCaller, reraise_unless_fault
from .position import Position

_NOTICES: dict[type, tuple[str, Callable[[Any], Any]]] = {
    Note: ("note", lambda note: note.facts),
    Alert: ("alert", lambda alert: alert),
    Sample: ("system", Sample.as_record),
}
"""For each kind of entry that is numbered as a note: the hook's method, and how to get its argument."""

_READING = ("step", "rewind", *(method for method, _ in _NOTICES.values()))
_HEARTBEAT_EVERY = 2.0
_FLUSH_EVERY = 1.0  # while there is a backlog
_LARGEST_BATCH = 1 << 20


class _Restart(Exception):
    """The reader is of no more use: the time is up, or the hook needs earlier records again."""


class Feed:
    """Brings `position` up to the end of `source`. An outage is raised to whoever calls `catch_up`."""

    def __init__(
        self,
        source: JournalFile,
        position: Position,
        caller: HookCaller,
        *,
        sharing: bool,
        takes_media: bool,
        drop_after: int | None,
        save: Callable[[bool], None],
        send_params: Callable[[], bool],
        out_of_time: Callable[[], bool],
    ) -> None:
        """What the hook holds beyond the seq `drop_after` is dropped first. `save(urgent)` stores the cursor."""
        self.position = position
        self.lost_notices = 0  # notes and rewinds on which the hook has raised
        self._source = source
        self._caller = caller
        self._sharing = sharing
        self._takes_media = takes_media
        self._drop_after = drop_after
        self._save = save
        self._send_params = send_params
        self._out_of_time = out_of_time
        self._reader: Reader | None = None
        self._connected = False
        self._flushed_at = self._beat_at = -math.inf
        self._batch_size = _LARGEST_BATCH

    def catch_up(self) -> bool:
        """Returns False if it has to be called again to reach the end."""
        reader, self._reader = self._reader, None  # after any exception it would be ahead of the hook
        if reader is None or time.monotonic() >= self._beat_at + _HEARTBEAT_EVERY:
            self._beat_at = time.monotonic()
            if reader is None or not self._connected:
                self._connected = self._caller.call("connect")
            self._caller.call("heartbeat")
        if self._send_params():
            reader = None  # its `last_seq` is asked again, since it may have had to start over
        try:
            reader = self._read_to_end(reader or self._new_reader())
        except _Restart:
            reader = None
        self._flush()
        self._reader = reader
        return reader is not None

    def shrink_batches(self) -> None:
        """A hook that is often unreachable gets smaller batches, each flushed, so that it gets somewhere."""
        unflushed = self.position.delivered_seq - self.position.cursor.seq
        self._batch_size = max(1, min(self._batch_size, unflushed) // 2)

    def _read_to_end(self, reader: Reader) -> Reader:
        if self._caller.methods.keys().isdisjoint(_READING):  # it only samples, so nothing is parsed for it
            end = self._source.current_state()
            self.position.deliver(end.seq)
            self.position.deliver_note(end.note_count)
            return reader
        while True:
            for entry in reader.to_end():
                self._take(entry)
                # Or each rewind to one checkpoint would read all that the earlier ones have superseded.
                if isinstance(entry, list) and (seq := self.position.jump_from(entry[-1].seq)):
                    reader = self._reader_at(seq)
                    break
            else:
                return reader

    def _reader_at(self, seq: int) -> Reader:
        return Reader(self._source, self._source.offset_before(seq), self._sharing)

    def _new_reader(self) -> Reader:
        claimed, last = self._caller.last_seq(), self._drop_after
        if claimed is not None and last is not None and claimed > last:
            # After a power loss a hook can be ahead of the journal, whose new records will take the same seqs.
            self._check_time()  # if the run has ended meanwhile, a replay has sent those
            self._notify("rewind", Rewind(last + 1, claimed))
            claimed = self._caller.last_seq()
            claimed = None if claimed is None else min(claimed, last)
        cursor = self.position.cursor
        if claimed and claimed < cursor.seq and cursor.notes and self._lacks_only_media(claimed, cursor.seq):
            claimed = cursor.seq  # or it would get its last notes again
        self._drop_after, self._flushed_at = None, time.monotonic()
        return self._reader_at(self.position.restart(claimed))

    def _lacks_only_media(self, held: int, last: int) -> bool:
        """Whether the records after `held`, up to `last`, are all such as the hook is never given."""
        if self._takes_media:
            return False
        lacking = records_between(self._source, held + 1, last)
        return next((each.only_media for each in lacking if each.seq == last or not each.only_media), False)

    def _take(self, entry: Entry) -> None:
        position = self.position
        if isinstance(entry, list):
            self._deliver(position.due(entry))
        elif isinstance(entry, Mark):
            if entry.rewind is None:
                position.pass_mark(entry.state.seq)
            elif position.supersede(entry.rewind):
                self._flush()
                self._save(True)  # after a kill, a hook that claims less than this cursor has dropped notes too
                self._notify("rewind", entry.rewind)
                if position.deliver_rewind(entry.rewind, self._caller.last_seq()):
                    position.look_ahead(self._source.current_state())
                    raise _Restart
        elif position.is_note_due(entry.number, entry.seq):
            method, argument = _NOTICES[type(entry)]
            self._notify(method, argument(entry))
            position.deliver_note(entry.number)
            if method in self._caller.methods and "flush" not in self._caller.methods and not isinstance(entry, Sample):
                self._flush()  # `last_seq` can't tell whether a note has arrived, so the cursor must

    def _deliver(self, records: list[Record]) -> None:
        while records:
            self._check_time()
            batch, records = records[: self._batch_size], records[self._batch_size :]
            self.position.offer(last := batch[-1].seq)
            if not self._takes_media:
                batch = [record for record in batch if record.metrics or not record.media]
            if batch and "steps" in self._caller.methods:
                self._as_batch(batch)
            else:
                self._one_by_one(batch)
            self.position.deliver(last)
            if self._batch_size < _LARGEST_BATCH or time.monotonic() >= self._flushed_at + _FLUSH_EVERY:
                self._flush()
                self._caller.reachable()
                self._batch_size = min(2 * self._batch_size, _LARGEST_BATCH)

    def _as_batch(self, batch: list[Record]) -> None:
        seqs = [record.seq for record in batch]
        try:
            self._caller.methods["steps"](batch)
        except BaseException as error:
            reraise_unless_fault(error)
            wanted, again = set(seqs), records_between(self._source, seqs[0], seqs[-1])  # it may have changed them
            self._one_by_one([record for record in again if record.seq in wanted])
        else:
            self.position.deliver(seqs[-1])

    def _one_by_one(self, records: list[Record]) -> None:
        for record in records:
            self._check_time()
            seq = record.seq
            if self._caller.call("step", record):
                self.position.deliver(seq)
            else:
                self.position.skip(seq)

    def _notify(self, method: str, argument: Any) -> None:
        self.lost_notices += not self._caller.call(method, argument)

    def _flush(self) -> None:
        if self.position.uncommitted:
            urgent = self.position.commit(flushed=self._caller.call("flush"))
            self._flushed_at = time.monotonic()
            self._save(urgent)

    def _check_time(self) -> None:
        if self._out_of_time():
            raise _Restart
