"""The one way by which summaries and columns read a run's journal."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import ReportingError
from ..journal.reader import JournalFile, Reader
from ..journal.state import count_outside, outside
from ..records import Record
from .cache_files import remember_damage
from .run import JOURNAL_FILE

Watcher = Callable[[list[Record]], None]


class StandingRecords:
    """The records of the run in `directory` as they are now, where rewinds have superseded some. Close it after use.

    `end` is the last seq. Rewinds only ever take records away, so a cache of some seqs is still true if the journal
    `has` its last record and the same `count` of them. A `watcher` gets each batch too.
    """

    def __init__(self, directory: Path, watcher: Watcher | None = None) -> None:
        self._watcher = watcher
        self.source = JournalFile(directory / JOURNAL_FILE)
        try:
            self.state = self.source.current_state()
        except OSError as error:
            self.source.close()
            raise ReportingError(f"Cannot read {self.source.path}: {error.strerror}.") from None
        self.end = self.state.seq

    def batches(self, first: int, last: int) -> Iterator[tuple[list[Record], Record]]:
        """From the seq `first` to `last`: the records of each batch that stand, and its last one, standing or not."""
        for batch in self._batches(first, last):
            standing = outside(self.state.superseded, batch)
            if self._watcher:
                self._watcher(standing)
            yield standing, batch[-1]

    def _batches(self, first: int, last: int) -> Iterator[list[Record]]:
        if first > last:
            return
        for entry in Reader(self.source, self.source.offset_before(first)).to_end():
            if isinstance(entry, list):
                if batch := [record for record in entry if first <= record.seq <= last]:
                    yield batch
                if last <= entry[-1].seq <= self.end:
                    return

    def count(self, first: int, last: int) -> int:
        """How many of these seqs stand. Fewer are read where lines are damaged."""
        return count_outside(self.state.superseded, first, last)

    def are_whole(self, first: int, last: int, read: int) -> bool:
        """Whether the `read` records are all that stand among these seqs, and no line so far was damaged."""
        return read == self.count(first, last) and not self.source.damaged

    def has(self, seq: int, time: float) -> bool:
        """Whether the record `seq` is the one made at `time`. After a power loss, another may have taken its seq."""
        return seq <= self.end and any(batch[-1].time == time for batch in self._batches(seq, seq))

    def close(self) -> None:
        if self.source.damaged:
            remember_damage(self.source.path.parent)
        self.source.close()
