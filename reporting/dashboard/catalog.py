"""The runs that the pages show, each under a number that it keeps."""

import threading
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..analysis.collection import rows_of
from ..analysis.restarts.timeline import Resume
from ..analysis.rows import RunRow
from ..errors import ReportingError


@dataclass(eq=False)
class Entry:
    """A run as it was when it last changed. `version` changes with its journal, and `number` gives its colour."""

    row: RunRow
    version: int = 0
    number: int = 0
    revision: int = 0  # the catalog's, when it came
    facts: dict[str, object] = field(default_factory=dict)  # for the overview

    @cached_property
    def resumes(self) -> list[Resume]:
        """A run of one attempt and no rewind is spared the reading of its timeline."""
        run = self.row.run
        is_plain = (run.info.get("attempt") or {}).get("number") == 1 and not run.cache.superseded()
        return [] if is_plain else self.row.timeline.resumes


@dataclass
class Unreadable:
    """A run that could not be opened, and `why`."""

    location: str
    why: str
    number: int = 0
    revision: int = 0


class Catalog:
    """Threads may share it: `entries` and `unreadable` are replaced, never changed, and then `revision` rises.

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
        """Those that are still there."""
        entries = self.entries
        return [entries[number] for number in numbers if number in entries]

    def number_of(self, identity: Hashable) -> int:
        """A run gets the next one when it is first asked for, so that neighbours differ in colour."""
        with self._lock:
            return self._numbers.setdefault(identity, len(self._numbers))

    def publish(self, changes: Mapping[int, Entry | Unreadable | None]) -> None:
        """Put each run under its number. With None, it is gone."""
        with self._lock:
            revision, before = self.revision + 1, self.entries
            for number, run in changes.items():
                if run:
                    run.number, run.revision = number, revision
            runs = dict(sorted({**before, **self.unreadable, **changes}.items()))
            entries = {number: run for number, run in runs.items() if isinstance(run, Entry)}
            if entries.keys() == before.keys():
                for number in entries.keys() & changes.keys():
                    entries[number].row.name = before[number].row.name
            else:  # two runs of one name are told apart by their paths
                for entry, named in zip(
                    entries.values(), rows_of([it.row.run for it in entries.values()]), strict=True
                ):
                    if entry.row.name != named.name:
                        entry.row.name, entry.revision = named.name, revision
            self.entries = entries
            self.unreadable = {number: run for number, run in runs.items() if isinstance(run, Unreadable)}
            self.revision = revision
