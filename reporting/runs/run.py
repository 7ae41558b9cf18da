"""A run and an attempt at it, as programs, hooks and readers see them; and the files in a run's folder."""

import json
import os
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from .._os.files import folder_inside, open_inside, read_inside, replace_inside
from .._text.messages import Warnings
from .._values.config import dotted
from ..errors import MALFORMED
from ..journal.reader import JournalFile
from ..journal.scanning import own_records
from ..naming import goal_of
from ..records import Record, Tick

INFO_FILE = "run.json"
JOURNAL_FILE = "journal.jsonl"
LOCK_FILE = "writer.lock"
WRITER_TAGS_FILE = "tensorboard_tags.jsonl"
CURSORS_DIR = "cursors"
ATTEMPTS_DIR = "attempts"
DIFF_FILE, PACKAGES_FILE, OUTPUT_FILE = "diff.patch", "packages.json", "output.log"
ATTEMPT_FIELDS = (
    "number", "trained", "status", "started", "ended", "host", "user", "argv", "git_commit", "config", "error",
    "first_seq",
)  # fmt: skip

_RECORDS_SEARCHED = 2000  # at each end of an attempt, for its ticks


class Run:
    """A run, as its program and its hooks see it. A `Reporter` makes it.

    Args:
        directory: The run's folder.
        info: What `run.json` holds.
        resumed: Whether an earlier process began the run.

    Attributes:
        id: A unique id, which stays the same across resumes.
        name: The run's name.
        dir: Its folder. This follows if the folder is moved.
        info: What `run.json` holds, with secrets masked.
        resumed: Whether an earlier process began the run.
    """

    def __init__(self, directory: Path, info: dict[str, Any], resumed: bool = False) -> None:
        self.id: str = info["id"]
        self.name: str = info["name"]
        self.dir = directory
        self.resumed = resumed
        self.info = info
        self._warnings = Warnings()

    def __repr__(self) -> str:
        return f"<Run {self.name} in {self.dir}>"

    @property
    def attempt(self) -> "Attempt":
        """The latest attempt: in a job, its own. Its status and config are the run's only once it trains."""
        return Attempt(self.dir, latest_attempt(self.info))

    def goal(self, metric: str) -> str | None:
        """Which way `metric` is better: "min", "max", or None where neither `goals` nor its name tells."""
        return goal_of(metric, self.info.get("goals"))

    def hyperparameters(self) -> dict[str, Any]:
        """The masked config as one level of dotted keys, such as `train.eta`."""
        return dotted(self.info["config"])

    def warn(self, message: str) -> None:
        """Tell the user `message`, once, with secrets masked."""
        self._warnings.once(message)

    def open(self, name: str, mode: str = "rb") -> IO[bytes]:
        """Open the file `name`, a path relative to the run's folder, in the `mode` "rb", "wb" or "ab".

        A run may come from someone else, so no link is followed and no name leads outside. Raises OSError.
        """
        return open_inside(self.dir, name, mode)

    def replace_file(self, name: str, data: bytes) -> None:
        """Put `data` in the run's file `name`, whole or not at all, and as safely as `open`. Raises OSError."""
        replace_inside(self.dir, name, [data])

    def subfolder(self, name: str) -> Path:
        """Make the folder `name` in the run's, for a library that wants a path. Raises OSError if it is a link."""
        return folder_inside(self.dir, name)


class Attempt:
    """One time that a process opened a run. Nothing that happens later changes it.

    Args:
        directory: The run's folder.
        facts: The attempt's stored fields.
        last_seq: The `seq` of its last record, if it is not the latest attempt.

    Attributes:
        number: Its place among the run's attempts, from 1.
        trained: Whether it reported training or rewound, and did not only evaluate or take notes.
        status: As a run's; or "unknown" where an earlier release has overwritten it.
        started: When it began, as Unix time.
        ended: When it ended, or last gave a sign of life. None while it runs.
        host: The machine's name.
        user: Who started it.
        argv: Its command line, with secrets masked.
        git_commit: The commit that was checked out, if any.
        config: Its config and hyperparameters, with secrets masked.
        error: The `type`, `message`, `traceback` and `rank` of the exception that it failed with, or None.
        fingerprints: For each masked value of `config`, a few digits that tell it from other values.
        first_seq: The `seq` of its first record.
        output_file: The name of the file behind `output`, relative to the run's folder.
    """

    def __init__(self, directory: Path, facts: dict[str, Any], last_seq: int | None = None) -> None:
        self._dir, self._last_seq = directory, last_seq
        self.number: int = facts["number"]
        self.trained: bool = facts["trained"]
        self.status: str = facts["status"]
        self.started: float = facts["started"]
        self.ended: float | None = facts["ended"]
        self.host: str = facts["host"]
        self.user: str = facts["user"]
        self.argv: list[str] = facts["argv"]
        self.git_commit: str | None = facts["git_commit"]
        self.config: dict[str, Any] = facts["config"]
        self.error: dict[str, Any] | None = facts["error"] and {"rank": 0, **facts["error"]}
        self.fingerprints: dict[str, str] = facts.get("fingerprints") or {}
        self.first_seq: int = facts["first_seq"]
        self.output_file = attempt_file(self.number, OUTPUT_FILE)

    def __repr__(self) -> str:
        return f"<Attempt {self.number} of {self._dir.name}: {self.status}>"

    @cached_property
    def last_seq(self) -> int:
        """The `seq` of its last record. It is below `first_seq` if it has none."""
        with glance_at_journal(self._dir) as journal:
            return journal.current_state().seq if self._last_seq is None else self._last_seq

    @cached_property
    def ticks(self) -> tuple[Tick, Tick] | None:
        """The first and the last tick that it trained, in steps if it reported any; or None."""
        first, last = self.first_seq, self.last_seq
        head = self._train_records(first, min(last, first + _RECORDS_SEARCHED)) if self.trained else []
        tail = self._train_records(max(first, last - _RECORDS_SEARCHED), last) if head else []
        for tick_type in ("STEP", *(record.tick_type for record in head[:1])):
            if ticks := [record.tick for record in (*head, *tail) if record.tick_type == tick_type]:
                return ticks[0], ticks[-1]
        return None

    @property
    def git_diff(self) -> str | None:
        """The changes to tracked files that were not committed: empty for a clean tree, None if git gave no answer."""
        return self._text(DIFF_FILE)

    @property
    def packages(self) -> dict[str, str]:
        """The version of each installed package, by name."""
        with suppress(*MALFORMED):
            return {name: str(version) for name, version in dict(json.loads(self._text(PACKAGES_FILE) or "")).items()}
        return {}

    @property
    def output(self) -> str | None:
        """What it printed, if the `output` hook was on."""
        return self._text(OUTPUT_FILE)

    def _text(self, name: str) -> str | None:
        with suppress(OSError):
            return read_inside(self._dir, attempt_file(self.number, name)).decode(errors="replace")
        return None

    def _train_records(self, first: int, last: int) -> list[Record]:
        """This attempt's Train records in a range of seqs, less the older ones that a rewind has written again."""
        since = self.started if self.number > 1 else 0
        with glance_at_journal(self._dir) as journal:
            return [each for each in own_records(journal, first, last) if each.phase == "Train" and each.time >= since]


def latest_attempt(info: dict[str, Any]) -> dict[str, Any]:
    """The fields of the latest attempt, from a run's `info`."""
    facts = {**info, "number": 1, "trained": False, "first_seq": 1, **(info.get("attempt") or {})}
    return {key: facts.get(key) for key in (*ATTEMPT_FIELDS, "fingerprints")}


def attempt_file(number: int, name: str) -> str:
    return f"{ATTEMPTS_DIR}/{number}/{name}"


def glance_at_journal(directory: Path) -> "closing[JournalFile]":
    """Open the journal to look up a few facts. Warnings of damage are left to whoever reads the records."""
    return closing(JournalFile(directory / JOURNAL_FILE, is_quiet=True))


def is_run(path: Path) -> bool:
    """Whether a folder holds a run, whole or damaged."""
    return os.path.lexists(path / INFO_FILE) or os.path.lexists(path / JOURNAL_FILE)


def base_dir_of(directory: Path) -> Path:
    """The `base_dir` of the run in `directory`. For one that lies in no `runs` folder, the folder that holds it."""
    return directory.parents[1] if directory.parent.name == "runs" else directory.parent


def host_name() -> str:
    return os.uname().nodename
