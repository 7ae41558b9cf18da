"""Reads a run, live or ended."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from .._text.messages import counted
from .._text.tables import as_html
from ..display import format_value
from ..errors import MALFORMED, ReportingError
from ..journal.decoding import decode, untag_each
from ..journal.lines import Sample
from ..journal.reader import Reader
from ..journal.scanning import other_entries
from ..journal.state import outside
from ..naming import goal_of
from ..records import Alert, Record
from ..runs.attempts import note_rank_errors, read_attempts
from ..runs.inbox import Entry, waiting
from ..runs.info_file import load_info, read_info
from ..runs.liveness import last_heartbeat, true_info
from ..runs.run import INFO_FILE, JOURNAL_FILE, Attempt
from ..runs.tags import stored_changes, tags_of
from .cache import RunCache, open_journal
from .frames import StepTable
from .restarts.goodput import TimeSpent, read_timeline
from .restarts.timeline import Resume, read_breaks
from .summary import Summary


class StoredRun:
    """What `read_run` returns for the run in `directory`.

    Attributes:
        dir: The run's folder.
        info: What `run.json` held when the run was opened. Everything else is read when you ask for it.
    """

    def __init__(self, directory: Path) -> None:
        self.dir = directory
        self.info, self._info_damage = read_info(directory)
        if self.info.get("before"):  # an attempt that was killed before it trained has left the run as it was
            self.info = true_info(directory, self.info)

    def __repr__(self) -> str:
        return f"<StoredRun {self.location}>"

    @property
    def location(self) -> str:
        """Where the run is: `dir` as text, or the URL of a mirror, whose `dir` is a local copy."""
        return str(self.dir)

    def fetch_media(self) -> Path:
        """`dir`, with the run's media in it. For a mirror they are fetched now."""
        return self.dir

    def reopened(self) -> "StoredRun":
        """The run with its `info` read again."""
        run = StoredRun(self.dir)
        run.cache, self.cache.run = self.cache, run
        return run

    @cached_property
    def cache(self) -> RunCache:
        return RunCache(self)

    @property
    def status(self) -> str:
        """One of "running", "finished", "failed", "interrupted" and "crashed"; or "damaged" if no file says."""
        return str(self._job()[0]["status"])

    def attempts(self) -> list[Attempt]:
        """Each time that a process has opened the run, oldest first."""
        return read_attempts(self.dir, *self._job())

    def _job(self) -> tuple[dict[str, Any], float]:
        """The run's info as of now, with its true status; and its job's last sign of life."""
        entries = self._waiting("error")  # first, since they move from there to `run.json`
        note_rank_errors(info := true_info(self.dir, load_info(self.dir)), entries)
        return info, last_heartbeat(self.dir)

    @property
    def notes(self) -> dict[str, Any]:
        """The facts given to `note`, each with its latest value."""
        entries = self._waiting("note")  # first, since they move from there to the journal
        with open_journal(self.dir) as source:
            notes = source.current_state().notes
        for entry in entries:
            with suppress(*MALFORMED):
                notes.update(untag_each(entry["facts"]))
        return notes

    def _waiting(self, kind: str) -> list[Entry]:
        return waiting(self.dir, kind)

    @property
    def damage(self) -> list[str]:
        """A sentence for each thing that is wrong with the run's files; none if they are whole."""
        found = [self._info_damage] if self._info_damage else []
        try:
            last, has_damaged_lines = self.cache.last_seq, self.cache.damaged
        except ReportingError as error:
            return [*found, str(error)]
        if not os.path.lexists(self.dir / JOURNAL_FILE) and self.info["status"] != "running":
            found.append(f"{JOURNAL_FILE} is missing.")
        elif self.info["status"] != "running" and (lacking := (self.info.get("last_seq") or 0) - last) > 0:
            found.append(f"{JOURNAL_FILE} lacks its last {counted(lacking, 'record')}.")
        if has_damaged_lines:
            found.append(f"{JOURNAL_FILE} has damaged lines.")
        return found

    def records(self, *, superseded: bool = False, first: int = 1, last: int | None = None) -> Iterator[Record]:
        """The records in order, streamed, as of when the first is read. With `superseded`, superseded ones too.

        `first` and `last` are the seqs at which to begin and end.
        """
        self.cache.drain_inbox()
        with open_journal(self.dir) as source:
            state = source.current_state()
            again = self.cache.written_again() if superseded and state.superseded else set()
            last = state.seq if last is None else min(last, state.seq)
            for entry in Reader(source, source.offset_before(first) if first > 1 else 0).to_end():
                if isinstance(entry, list):
                    wanted = entry if superseded else outside(state.superseded, entry)
                    yield from (each for each in wanted if first <= each.seq <= last and each.seq not in again)
                    if last < state.seq and entry[0].seq > last:
                        return

    def alerts(self) -> list[Alert]:
        """What the program gave to `alert`, in order. A rewind supersedes none."""
        return [entry for entry in decode(b"".join(self.cache.lines_of("alert")))[0] if isinstance(entry, Alert)]

    def system(self) -> list[Record]:
        """The samples of the `system` hook, in order. `records` leaves them out, and a rewind supersedes none.

        Each has the phase "System", the tick type "SAMPLE", a tick that only grows, and the last record's seq.
        """
        with open_journal(self.dir) as source:
            return [entry.as_record() for entry in other_entries(source) if isinstance(entry, Sample)]

    @property
    def goodput(self) -> float:
        """The share of the time since the first start whose work was kept, from 0 to 1. `time_spent` has the rest."""
        return self.time_spent().goodput

    def time_spent(self) -> TimeSpent:
        """The seconds since the first start, and how many of them went to redone steps and to waiting."""
        return read_timeline(self.cache, self.attempts(), self._job()[0]).spent()

    def resumes(self) -> list[Resume]:
        """Each restart or rewind, with how the redone records compare with those that they superseded."""
        return [each.resume for each in read_breaks(self.cache, self.attempts())]

    def goal(self, metric: str) -> str | None:
        """Which way `metric` is better: "min", "max", or None where neither `goals` nor its name says."""
        return goal_of(metric, self.info["goals"])

    @property
    def tags(self) -> list[str]:
        """The tags given to `Reporter(tags=...)`, with the changes of `reporting tag`."""
        return tags_of(self.info, self._waiting("tags"), stored_changes(self.dir))

    def to_pandas(self) -> Any:
        """A DataFrame with one row per step: `seq`, `time`, `phase`, `tick_type`, `tick`, and the metrics."""
        table = StepTable()
        table.add(self.cache)
        return table.to_pandas()

    def _repr_html_(self) -> str:
        rows = [
            [name, each.marked_last, *(("", "") if each.best is None else (each.best, each.best_tick))]
            for name, each in list(self.summary().named().items())[:100]
        ]
        caption = f"{os.path.basename(self.location)}: {self.status}"
        return as_html(["metric", "last", "best", "at tick"], (map(format_value, row) for row in rows), caption)

    def summary(self, until_seq: int | None = None) -> Summary:
        """Each metric's last and best value, without superseded records; with `until_seq`, only up to that record."""
        return self.cache.summary(until_seq)


def read_local_run(path: str | os.PathLike[str]) -> StoredRun:
    """`read_run`, for a folder that a job has written, or the `run.json` or journal in it."""
    directory = Path(os.path.abspath(os.path.expanduser(path)))
    return StoredRun(
        directory.parent if directory.name in (INFO_FILE, JOURNAL_FILE) and directory.is_file() else directory
    )
