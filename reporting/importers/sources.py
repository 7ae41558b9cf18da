"""What every kind of source has in common."""

import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from .._text.messages import Warnings
from ..records import Tick
from ..runs.info_file import info_if_any

NOTE = "NOTE"
PARAMS = "\0params"  # the NUL keeps this and the next ones apart from any tick type in a log
REWIND = "\0rewind"
RESTART = "\0restart"
SAMPLE = "\0sample"
ALERT = "\0alert"
_MOST_MESSAGES = 20
_HOOKS_NAME = re.compile(r"(?:timing/)?([^/]+)/(STEP|EPOCH|EXPORT)/(.+)", re.DOTALL)


@dataclass(slots=True)
class Row:
    """One record of another tool, with its `time` in seconds since 1970 if the source has it.

    The tick type NOTE makes `metrics` facts about the run, PARAMS its hyperparameters, SAMPLE system metrics, and ALERT
    a `text` and a `level`. REWIND takes back all earlier rows. After RESTART, the ticks of the next rows tell whether
    the job went back to a checkpoint.
    """

    metrics: dict[str, Any]
    tick: Tick | None = None
    phase: str = "Train"
    tick_type: str | None = None
    time: float | None = None


class Source:
    """What another tool has kept of one training, in `files` at `place`, a real path or a URL. `name` is for its run.

    It is found anew for each update, so what it must remember between two is in the `position` that `rows` gets.

    Attributes:
        has_id: Whether its `beginning` is unique, so that it is recognized after a move.
        status: Its run's status if nothing more comes. `rows` sets it.
        has_ended: Whether the source itself says that nothing more comes.
        facts: What it knows of `run.json`'s `host`, `user`, `argv`, `git_commit`, `tags`, `goals` and times.
        task: Its run's task, if it has a project or the like. This and `name` may change until the first row.
        output: What the job printed: each file's folder, and its name in that.
        share_read: How far `rows` has come, from 0 to 1.
        left_out: A message for each of the first rows that are dropped.
        warnings: For oddities that lose no data.
    """

    has_id = False

    def __init__(self, place: str, name: str, files: Sequence[Path]) -> None:
        self.place, self.name, self.files = place, name, files
        self.status = "finished"
        self.has_ended = False
        self.facts: dict[str, Any] = {}
        self.task: str | None = None
        self.output: list[tuple[Path, str]] = []
        self.share_read = 0.0
        self.left_out: list[str] = []
        self.warnings = Warnings()

    def stamp(self) -> list[float]:
        """The time of its last change, and then any other numbers that change when it does. This must be cheap."""
        found = [os.stat(path) for path in self.files]
        return [max(each.st_mtime for each in found), sum(each.st_size for each in found), len(found)]

    def beginning(self) -> str:
        """Text that stays the same as the source grows, and differs for another training at the same place."""
        return ""

    def rows(self, position: dict[str, Any]) -> Iterator[Row]:
        """The rows after `position`, which is empty at first. Once all are taken, it holds JSON data for the next call.

        Raises ReportingError or OSError if the source can't be read.
        """
        raise NotImplementedError

    def leave_out(self, message: str, *, for_now: bool = False) -> None:
        """Warn that a row is dropped. With `for_now`, as for a half-written row, the warning waits for the end."""
        if len(self.left_out) < _MOST_MESSAGES and message not in self.left_out:
            self.left_out.append(message)
            if not for_now:
                self.warnings.once(message)


def hooks_metric(name: str) -> tuple[str, str, str] | None:
    """The phase, tick type and metric in a `name` that a built-in hook has given, such as `Valid/EPOCH/acc`."""
    return (found[1], found[2], found[3]) if (found := _HOOKS_NAME.fullmatch(name)) else None


def own_run_ids(folders: Iterable[Path]) -> set[str]:
    """The ids of our runs that are these `folders`, or in their `runs`. What their hooks sent needs no import."""
    infos = (info_if_any(folder) for each in folders for folder in (each, *each.glob("runs/*")))
    return {info["id"] for info in infos if info}


def rows_after(position: dict[str, Any], read: Callable[[], Iterator[Row]]) -> Iterator[Row]:
    """`Source.rows`, for a source that can only be `read` from its start. If it has changed, all of it comes again."""
    rows, count, checksum = read(), 0, 0
    for row in islice(rows, position.get("count", 0)):
        count, checksum = count + 1, zlib.crc32(ascii(row).encode(), checksum)
    if checksum != position.get("checksum", 0):
        yield Row({}, tick_type=REWIND)
        rows, count, checksum = read(), 0, 0
    for row in rows:
        count, checksum = count + 1, zlib.crc32(ascii(row).encode(), checksum)
        yield row
    position.update(count=count, checksum=checksum)
