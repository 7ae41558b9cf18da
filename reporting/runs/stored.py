"""Reads a run, live or ended."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from ..journal.reader import JournalFile, Reader
from ..journal.state import outside
from ..records import Record
from .liveness import status_of
from .run import INFO_FILE, JOURNAL_FILE, load_info


class StoredRun:
    """A run on disk. `info` is `run.json` as it was when the run was opened; the rest is read when asked for."""

    def __init__(self, directory: Path) -> None:
        self.dir = directory
        self.info = load_info(directory)

    def __repr__(self) -> str:
        return f"<StoredRun {self.dir}>"

    @property
    def status(self) -> str:
        """ "running", "finished", "failed", "interrupted" or "crashed"."""
        return status_of(self.dir)

    @property
    def notes(self) -> dict[str, Any]:
        """The facts given to `note`, each with its latest value."""
        with closing(JournalFile(self.dir / JOURNAL_FILE)) as source:
            return source.current_state().notes

    def records(self, *, superseded: bool = False) -> Iterator[Record]:
        """The records in order, streamed, as of the first one read. With `superseded`, those of rewinds too."""
        with closing(JournalFile(self.dir / JOURNAL_FILE)) as source:
            state = source.current_state()
            for entry in Reader(source).to_end():
                if isinstance(entry, list):
                    for record in entry if superseded else outside(state.superseded, entry):
                        if record.seq > state.seq:
                            return
                        yield record


def read_run(path: str | os.PathLike[str]) -> StoredRun:
    """Open the run in a folder. Raises ReportingError if there is none."""
    directory = Path(os.path.abspath(os.path.expanduser(path)))
    return StoredRun(
        directory.parent if directory.name in (INFO_FILE, JOURNAL_FILE) and directory.is_file() else directory
    )
