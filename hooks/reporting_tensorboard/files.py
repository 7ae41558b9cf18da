"""A run's event files. A running TensorBoard keeps its offset in each, so one that was cut is never written again."""

import re
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from reporting import RecordFile, Run

_NAME = re.compile(r"(events\.out\.tfevents\.\d+\.[0-9a-f]{24}\.)(\d{5})")
_CHECKED_FILES = 16  # a resuming job checks only the newest, since each resume and rewind adds a file


class EventFiles:
    """The numbered files in `folder`, or in the run's own if that is None. Each begins with what `header` returns.

    File 0 has the hyperparameters to itself, where no rewind reaches them. `seq` is the last record in the others.
    """

    def __init__(self, run: Run, folder: Path | None, header: Callable[[], bytes]) -> None:
        self.seq = 0
        self._run = run
        self._folder = folder
        self._header = header
        self._current: RecordFile | None = None
        self._needs_header = True
        found = [match for path in (folder or run.dir).glob("events.*") if (match := _NAME.fullmatch(path.name))]
        # TensorBoard reads files in the order of their names, which must not depend on a host or its clock.
        prefixes = sorted({match[1] for match in found})
        own = [prefix for prefix in prefixes if run.id in prefix]
        inherited = prefixes if folder is None and run.resumed else []  # a copy of a run has a new id
        self._prefix = (own or inherited or [f"events.out.tfevents.{int(run.info['created'])}.{run.id}."])[0]
        numbers = sorted(int(match[2]) for match in found if match[1] == self._prefix and int(match[2]))
        self._last_number = max(numbers, default=0)
        self._filled: list[int] = []  # the numbers of the files that may hold records
        self._repair(numbers)

    def path(self, number: int) -> Path:
        return (self._folder or self._run.dir) / f"{self._prefix}{number:05d}"

    def append(self, data: bytes, seq: int | None) -> None:
        if not data and self._current is None:
            self.seq = seq or self.seq
            return
        if self._current is None:
            self._current = RecordFile(self.path(self._last_number + 1), self._run)
            self._last_number += 1
            self._filled.append(self._last_number)
        self._current.append(self._header() + data if self._needs_header else data, seq or self.seq)
        self.seq, self._needs_header = self._current.seq, False

    def rewind(self, first: int) -> None:
        """Cut back to some record before the seq `first`."""
        self.close()
        while self._filled:
            with closing(RecordFile(self.path(self._filled[-1]), self._run)) as file:
                file.rewind(first)
                if file.seq:
                    self.seq = file.seq
                    return
            self._filled.pop()
        self.seq = 0

    def close(self) -> None:
        if self._current is not None:
            self._current.close()
        self._current, self._needs_header = None, True

    def _repair(self, numbers: list[int]) -> None:
        """Cut off what is torn or damaged, and empty the files after it, so that their records are delivered again."""
        present, broken = set(numbers), False
        unchecked = self._last_number - _CHECKED_FILES if self._run.info["status"] == "running" else 0
        for number in range(1, self._last_number + 1):
            broken = broken or number not in present
            if broken or number > unchecked:
                with closing(RecordFile(self.path(number), self._run)) as file:
                    if broken:
                        file.rewind(1)
                    broken = broken or file.was_cut
            if self.path(number).lstat().st_size:
                self._filled.append(number)
        self.rewind(sys.maxsize)  # which only finds the last record
