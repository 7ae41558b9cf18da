"""Decides which of a journal's entries a hook still needs. It reads no file and no clock, and calls no hook."""

from ..journal.state import State, after, covers, outside, overlapping, with_range
from ..records import Record, Rewind
from .cursor import Cursor

_SHORTEST_JUMP = 1000  # records; reading fewer is as quick as seeking past them


class Position:
    """A hook's place in a journal, in seqs, so that any entry may be read twice.

    What the hook has taken counts as delivered. `commit` moves the `cursor` up to there, and `restart` goes back to it.
    """

    def __init__(self, cursor: Cursor, start: State, *, buffers: bool = True, may_be_ahead: bool = False) -> None:
        """`start` is the journal's state now. A hook that `buffers` has a record safe only after its `flush`.

        A hook `may_be_ahead` of its cursor if its last process was killed.
        """
        self.cursor = cursor
        cursor.notes = min(cursor.notes, start.note_count)  # a journal that has lost notes uses their numbers again
        self.delivered_seq, self.delivered_notes = cursor.seq, cursor.notes
        self.uncommitted = False
        self.hook_knows_place = False
        self._buffers = buffers
        self._retry_ranges = cursor.retry
        # What is superseded before a hook gets to it is left out; later rewinds come in their turn, as notices.
        self.superseded = start.superseded
        self._max_offered_seq = start.seq if may_be_ahead else 0
        self._announced: set[tuple[int, int]] = set()
        self._known_notes, self._last_note_seq = 0, -1  # no known note lies beyond `_last_note_seq`
        self.look_ahead(start)

    def look_ahead(self, end: State) -> None:
        """Leave out all that is superseded at the journal's `end`, without waiting to read each rewind."""
        self.superseded = end.superseded
        self._see_note(end.note_count, end.seq)

    def jump_from(self, seq: int) -> int | None:
        """The end of a long superseded stretch around `seq`, if the rest of it has no note or rewind for the hook."""
        for low, high in overlapping(self.superseded, seq, seq):
            holds_none = self.hook_knows_place and self.delivered_seq < low
            if holds_none and self._last_note_seq < seq and high - seq > _SHORTEST_JUMP:
                return high
        return None

    def restart(self, claimed_seq: int | None) -> int:
        """Go back to the cursor, or to the last record that the hook claims to hold. Returns the seq to read from."""
        cursor = self.cursor
        self.hook_knows_place = claimed_seq is not None
        if claimed_seq is not None and claimed_seq < cursor.seq:
            cursor.seq, cursor.notes = claimed_seq, 0  # the notes after that record went with the others
        self.delivered_seq = cursor.seq if claimed_seq is None else claimed_seq
        self.delivered_notes, self._retry_ranges = cursor.notes, cursor.retry
        self.uncommitted |= self.hook_knows_place
        return min(self.delivered_seq, cursor.retry[0][0]) if cursor.retry else self.delivered_seq

    def due(self, records: list[Record]) -> list[Record]:
        """The `records` that the hook lacks, and that are not superseded."""
        if records[0].seq <= (seq := self.delivered_seq):
            records = [record for record in records if record.seq > seq or covers(self._retry_ranges, record.seq)]
        return outside(self.superseded, records)

    def mark_offered(self, seq: int) -> None:
        """Note that the hook is about to get the records up to `seq`. It may keep some even if it raises."""
        self._max_offered_seq, self.uncommitted = max(self._max_offered_seq, seq), True

    def deliver(self, seq: int) -> None:
        if self._retry_ranges:
            self._retry_ranges = after(self._retry_ranges, seq)
        self.delivered_seq, self.uncommitted = max(self.delivered_seq, seq), True
        if not self._buffers:
            self.cursor.seq, self.cursor.retry = self.delivered_seq, self._retry_ranges

    def skip(self, seq: int) -> None:
        self.deliver(seq)
        self.cursor.skip(seq, seq)

    def pass_mark(self, seq: int) -> None:
        """Advance to a mark's `seq`, which is beyond the records before it if the journal has lost some."""
        seq = next((low - 1 for low, _ in overlapping(self.superseded, seq, seq)), seq)
        if seq > self.delivered_seq:
            self.delivered_seq, self.uncommitted = seq, True

    def is_note_due(self, number: int, seq: int) -> bool:
        """Whether the hook lacks the run's note `number`, which follows the record `seq`."""
        self._see_note(number, seq)
        return number > self.delivered_notes and seq >= self.delivered_seq

    def deliver_note(self, number: int) -> None:
        self.delivered_notes, self.uncommitted = number, True

    def supersede(self, rewind: Rewind) -> bool:
        """Leave a rewind's records out from here on. Returns whether the hook may hold some, and so needs `rewind`."""
        first, last = rewind.first, rewind.last
        self.superseded = with_range(self.superseded, first, last)
        if self.delivered_seq >= first:
            return self.delivered_seq <= last
        return not self.hook_knows_place and first <= self._max_offered_seq and (first, last) not in self._announced

    def deliver_rewind(self, rewind: Rewind, claimed_seq: int | None) -> bool:
        """Note that the hook has got `rewind`. Returns whether it dropped records, so must `commit` and `restart`."""
        self._announced.add((rewind.first, rewind.last))
        self.delivered_seq, self.uncommitted = min(self.delivered_seq, rewind.first - 1), True
        if claimed_seq is None or claimed_seq >= rewind.first:
            return False
        self.delivered_seq, self.delivered_notes = claimed_seq, 0  # it may have dropped more than it was asked to
        return True

    def commit(self, flushed: bool) -> bool:
        """Move the cursor to what was delivered; as skipped, unless `flushed`. Returns whether to save it at once."""
        cursor = self.cursor
        if flushed:
            cursor.retry = self._retry_ranges
        elif self.delivered_seq > cursor.seq:
            cursor.skip(cursor.seq + 1, self.delivered_seq)
        only_advanced = cursor.notes == self.delivered_notes and cursor.seq <= self.delivered_seq and not cursor.skipped
        cursor.seq, cursor.notes, self.uncommitted = self.delivered_seq, self.delivered_notes, False
        return not (self.hook_knows_place and only_advanced)  # a hook with `last_seq` can do with an older cursor

    def _see_note(self, number: int, seq: int) -> None:
        if number > self._known_notes:
            self._known_notes, self._last_note_seq = number, seq
