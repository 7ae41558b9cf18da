"""Reads a run, live or ended."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..errors import ReportingError
from ..journal.reader import JournalFile, Reader
from ..journal.state import outside
from ..records import Alert, Record
from .cache_files import QUICKLY_READ, is_known_damaged, remember_damage
from .info_file import read_info
from .liveness import status_of
from .queries import RunQueries
from .run import INFO_FILE, JOURNAL_FILE

_CHECKED_RECORDS = 1000


class StoredRun(RunQueries):
    """The run in the folder `directory`, which is kept as `dir`. `read_run` makes it.

    `info` is `run.json` as it was when the run was opened; the rest is read when asked for.
    """

    def __init__(self, directory: Path) -> None:
        self.dir = directory
        self.info, self._info_damage = read_info(directory)
        self._has_damaged_lines = False

    def __repr__(self) -> str:
        return f"<StoredRun {self.dir}>"

    @property
    def status(self) -> str:
        """One of "running", "finished", "failed", "interrupted" and "crashed"; or "damaged" if no file tells."""
        return status_of(self.dir)

    @property
    def notes(self) -> dict[str, Any]:
        """The facts given to `note`, each with its latest value."""
        with self._journal() as source:
            return source.current_state().notes

    @property
    def damage(self) -> list[str]:
        """A sentence for each thing that is wrong with the run's files; none if they are whole.

        Of an ended run it checks up to 20,000 records whole. Of any other it checks the last thousand, and knows of a
        damaged line before those once any reader has met it.
        """
        from .summary_cache import SummaryCache

        found = [self._info_damage] if self._info_damage else []
        try:
            last = SummaryCache(self).checked_to() or self._check_end()
        except ReportingError as error:
            return [*found, str(error)]
        if not os.path.lexists(self.dir / JOURNAL_FILE) and self.info["status"] != "running":
            found.append(f"{JOURNAL_FILE} is missing.")
        elif self.info["status"] != "running" and (lacking := (self.info.get("last_seq") or 0) - last) > 0:
            found.append(f"{JOURNAL_FILE} lacks its last {lacking:,} record{'s' * (lacking != 1)}.")
        if self._has_damaged_lines or is_known_damaged(self.dir):
            found.append(f"{JOURNAL_FILE} has damaged lines.")
        return found

    def records(self, *, superseded: bool = False) -> Iterator[Record]:
        """The records in order, streamed, as of the first one read. With `superseded`, those of rewinds too."""
        with self._journal() as source:
            state = source.current_state()
            for entry in Reader(source).to_end():
                if isinstance(entry, list):
                    for record in entry if superseded else outside(state.superseded, entry):
                        if record.seq <= state.seq:
                            yield record

    def _check_end(self) -> int:
        """Read the journal's last records, and return the last seq."""
        with self._journal() as source:
            last = source.current_state().seq
            first = 0 if self.info["ended"] and last <= QUICKLY_READ else last - _CHECKED_RECORDS
            for _ in Reader(source, source.offset_before(first)).to_end():
                pass
        return last

    def alerts(self) -> list[Alert]:
        """What the program gave to `alert`, in order. A rewind supersedes none."""
        with self._journal() as source:
            return [entry for entry in Reader(source).to_end() if isinstance(entry, Alert)]

    @contextmanager
    def _journal(self) -> Iterator[JournalFile]:
        with closing(JournalFile(self.dir / JOURNAL_FILE)) as source:
            try:
                yield source
            except OSError as error:
                raise ReportingError(f"Cannot read {source.path}: {error.strerror}.") from None
            finally:
                if source.damaged:
                    self._has_damaged_lines = True
                    remember_damage(self.dir)


def read_run(path: str | os.PathLike[str]) -> StoredRun:
    """Open the run at `path`: its folder, or the `run.json` or journal in it. It may be live, ended or damaged.

    What is returned has `dir`, `info`, `status`, `notes`, `damage`, `tags`, `records()`, `summary()` and
    `to_pandas()`.
    Raises ReportingError if there is no run, or one of a later format.
    """
    directory = Path(os.path.abspath(os.path.expanduser(path)))
    return StoredRun(
        directory.parent if directory.name in (INFO_FILE, JOURNAL_FILE) and directory.is_file() else directory
    )
