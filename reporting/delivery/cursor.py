"""How far one hook has come, kept in the run's folder."""

from pathlib import Path
from typing import Any

from ..journal.state import Ranges, State, count_outside, with_range
from ..runs.run import CURSORS_DIR
from ..runs.state_file import StateFile

_MOST_RANGES = 90  # twice as many fit in a slot


class Cursor:
    def __init__(self, directory: Path, key: str) -> None:
        self._slot = StateFile(directory / CURSORS_DIR / f"{key}.json")
        saved = self._slot.load()
        self.existed = bool(saved)
        self.seq: int = saved.get("seq", 0)  # the hook has every record up to this one, but for `skipped`
        self.notes: int = saved.get("notes", 0)
        self.skipped: Ranges = [(first, last) for first, last in saved.get("skipped", ())]
        self.again: Ranges = []  # those of `skipped` that a replay has yet to try once more
        self.away: bool = saved.get("away", False)  # so that a replay can stand in for a job with no network
        self.closed: list[Any] | None = saved.get("closed")  # the `stamp` of the run, if `done` found nothing missing

    def reset(self, seq: int = 0, notes: int = 0) -> None:
        self.seq, self.notes, self.skipped, self.closed = seq, notes, [], None

    def skip(self, first: int, last: int) -> None:
        self.skipped = ranges = with_range(self.skipped, first, last)
        if len(ranges) > _MOST_RANGES:  # join the nearest two; a replay then repeats the records between them
            n = min(range(len(ranges) - 1), key=lambda n: ranges[n + 1][0] - ranges[n][1])
            ranges[n : n + 2] = [(ranges[n][0], ranges[n + 1][1])]

    def missing(self, state: State) -> int:
        """How many records that are not superseded the hook lacks."""
        ranges = self.skipped
        for first, last in [*self.again, *([(self.seq + 1, state.seq)] if self.seq < state.seq else [])]:
            ranges = with_range(ranges, first, last)
        return sum(count_outside(state.superseded, first, last) for first, last in ranges)

    def save(self) -> None:
        place = {"seq": self.seq, "notes": self.notes, "skipped": self.skipped + self.again}
        self._slot.save({**place, "away": self.away, "closed": self.closed})

    def close(self) -> None:
        self._slot.close()


def stamp(state: State, status: str) -> list[Any]:
    """Changes whenever a run gains something that a hook should hear of."""
    return [status, state.seq, state.note_count, count_outside(state.superseded, 1, state.seq)]


def furthest_seq(directory: Path) -> int:
    """The highest seq that any hook has been given. After a full disk or a power loss, the journal's may be lower."""
    seqs = [StateFile(path).load().get("seq") for path in (directory / CURSORS_DIR).glob("*.json")]
    return max((seq for seq in seqs if isinstance(seq, int)), default=0)
