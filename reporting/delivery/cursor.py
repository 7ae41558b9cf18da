"""A hook's cursor: how far it has read the journal. It is kept in the run's folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..journal.state import Ranges, State, count_outside, with_range
from ..runs.run import CURSORS_DIR, Run
from ..runs.state_file import StateFile

_MOST_RANGES = 90  # `skipped` and `retry` together then fit in one page, which a full disk can't refuse
_LARGEST_COUNT = 2**48


@dataclass
class Cursor:
    """What a hook has stored safely: the records up to `seq` except `skipped` and `retry`, and the first `notes`."""

    seq: int = 0
    notes: int = 0
    skipped: Ranges = field(default_factory=list)  # the hook raised on these
    retry: Ranges = field(default_factory=list)  # skipped earlier, and yet to be offered again by a replay
    unreachable: bool = False  # so that a replay can stand in for a job with no network
    closed: list[Any] | None = None  # the `stamp` of the run, if the hook ended with nothing missing

    def skip(self, first: int, last: int) -> None:
        ranges = with_range(self.skipped, first, last)
        if len(ranges) > _MOST_RANGES:  # join the nearest two; a replay then repeats the records between them
            n = min(range(len(ranges) - 1), key=lambda n: ranges[n + 1][0] - ranges[n][1])
            ranges[n : n + 2] = [(ranges[n][0], ranges[n + 1][1])]
        self.skipped = ranges

    def missing(self, superseded: Ranges, last_seq: int) -> int:
        """How many records that are not superseded the hook lacks, of a journal that ends at `last_seq`."""
        ranges = self.skipped
        for first, last in [*self.retry, *([(self.seq + 1, last_seq)] if self.seq < last_seq else [])]:
            ranges = with_range(ranges, first, last)
        return sum(count_outside(superseded, first, last) for first, last in ranges)


class CursorFile:
    """The file of the cursor called `key`, in the `folder` of a run."""

    def __init__(self, folder: Run | Path, key: str) -> None:
        self._file = StateFile(folder, f"{CURSORS_DIR}/{key}.json")
        self.existed = Path(folder.dir if isinstance(folder, Run) else folder, CURSORS_DIR, f"{key}.json").exists()
        self.close = self._file.close

    def load(self) -> Cursor:
        """The saved cursor. A missing or damaged file gives one at the start, so records repeat but none is lost."""
        with self._file.restoring() as saved:
            cursor = Cursor(_count(saved["seq"]), _count(saved.get("notes", 0)), closed=saved.get("closed"))
            cursor.unreachable = saved.get("away") is True
            for first, last in saved.get("skipped", []):
                cursor.skip(*sorted([_count(first), _count(last)]))
            return cursor
        return Cursor()

    def save(self, cursor: Cursor) -> None:
        place = {"seq": cursor.seq, "notes": cursor.notes, "skipped": cursor.skipped + cursor.retry}
        self._file.save({**place, "away": cursor.unreachable, "closed": cursor.closed})


def stamp(state: State, status: str) -> list[Any]:
    """A fingerprint of a run, which changes whenever the run gains something that a hook should get."""
    return [status, state.seq, state.note_count, count_outside(state.superseded, 1, state.seq)]


def furthest_seq(directory: Path) -> int:
    """The highest seq that any hook has been given. After a full disk or a power loss, the journal's may be lower."""
    keys = [path.stem for path in (directory / CURSORS_DIR).glob("*.json")]
    return max((CursorFile(directory, key).load().seq for key in keys), default=0)


def _count(value: object) -> int:
    if type(value) is not int or not 0 <= value < _LARGEST_COUNT:
        raise ValueError
    return value
