"""The runs that the pages show, each under a number that it keeps."""

import threading
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..analysis.collection import rows_of
from ..analysis.rows import RunRow
from ..errors import ReportingError


@dataclass
class Entry:
    """A run as it was when it last changed, with its `facts` for the overview. Its `number` gives its colour."""

    number: int
    row: RunRow
    facts: dict[str, object]
    revision: int = 0  # the catalog's revision when this entry was published


class Unreadable(NamedTuple):
    """A run that could not be opened, and `why`."""

    name: str
    why: str


class Catalog:
    """The runs by number. Threads may share it: its dicts of runs are replaced, not changed; then `revision` rises.

    Attributes:
        remarks: What is wrong with each of the `places`, by its name.
        unread: How many runs are still to be read, by place.
    """

    def __init__(self, places: Iterable[str] = ()) -> None:
        self.places = list(places)
        self.entries: dict[int, Entry] = {}
        self.unreadable: dict[int, Unreadable] = {}
        self.remarks: dict[str, str] = {}
        self.unread: dict[str, int] = {}
        self.revision = 0
        self._numbers: dict[Hashable, int] = {}
        self._lock = threading.Lock()

    def __getitem__(self, number: int) -> Entry:
        if (entry := self.entries.get(number)) is None:
            raise ReportingError(self.unreadable[number].why if number in self.unreadable else "The run is gone.")
        return entry

    def among(self, numbers: Iterable[int]) -> list[Entry]:
        """The entries of those `numbers` whose runs are still there."""
        entries = self.entries
        return [entries[number] for number in numbers if number in entries]

    def number_of(self, identity: Hashable) -> int:
        """The run's number. A new run gets the next one, so that neighbours differ in colour."""
        with self._lock:
            return self._numbers.setdefault(identity, len(self._numbers))

    def publish(self, changes: Mapping[int, Entry | Unreadable | None]) -> None:
        """Put each run under its number. None removes the run."""
        with self._lock:
            before, runs = self.entries, sorted({**self.entries, **self.unreadable, **changes}.items())
            entries = {number: run for number, run in runs if isinstance(run, Entry)}
            names = [entry.row.name for entry in before.values()]
            if entries.keys() != before.keys():  # two runs of one name are told apart by their paths
                names = [row.name for row in rows_of([entry.row.run for entry in entries.values()])]
            for entry, name in zip(entries.values(), names, strict=True):
                if entry.number in changes or entry.row.name != name:
                    entry.row.name, entry.revision = name, self.revision + 1
            self.entries, self.unreadable = entries, {n: run for n, run in runs if isinstance(run, Unreadable)}
            self.revision += 1
