"""The one way by which readers open a run's journal, and get the records that no rewind has superseded."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ...errors import ReportingError
from ...journal.reader import JournalFile
from ...journal.scanning import batches_between
from ...journal.state import count_outside, outside
from ...records import Record
from ...runs.run import JOURNAL_FILE
from .files import remember_damage

OnBatch = Callable[[list[Record]], None]


@contextmanager
def open_journal(directory: Path) -> Iterator[JournalFile]:
    """The journal of the run in `directory`. Raises ReportingError if it can't be read."""
    with closing(JournalFile(directory / JOURNAL_FILE)) as source:
        try:
            yield source
        except OSError as error:
            raise ReportingError(f"Cannot read {source.path}: {error.strerror}.") from None
        finally:
            if source.damaged:
                remember_damage(directory)


class CurrentRecords:
    """The records of the journal `source` that are not superseded, up to `end`, its last seq at this moment.

    Rewinds only ever take records away, so a cache of some seqs is still true if the journal `has` its last record and
    the same `count` of them. `on_batch` gets each batch too.
    """

    def __init__(self, source: JournalFile, on_batch: OnBatch | None = None) -> None:
        self._source = source
        self._on_batch = on_batch
        state = source.current_state()
        self._superseded, self.end = state.superseded, state.seq

    def batches(self, first: int, last: int) -> Iterator[tuple[list[Record], Record]]:
        """From the seq `first` to `last`: each batch's current records, and its last one, current or not."""
        for batch in batches_between(self._source, first, last):
            current = outside(self._superseded, batch)
            if self._on_batch:
                self._on_batch(current)
            yield current, batch[-1]

    def count(self, first: int, last: int) -> int:
        """How many of these seqs are current. Fewer are read where lines are damaged."""
        return count_outside(self._superseded, first, last)

    def are_whole(self, first: int, last: int, read: int) -> bool:
        """Whether the `read` records are all the current ones among these seqs, and no line so far was damaged."""
        return read == self.count(first, last) and not self._source.damaged

    def has(self, seq: int, time: float) -> bool:
        """Whether the record `seq` is the one made at `time`. After a power loss, another may have taken its seq."""
        return seq <= self.end and any(batch[-1].time == time for batch in batches_between(self._source, seq, seq))
