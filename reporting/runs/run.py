"""A run's identity and facts, and the files in its folder."""

import os
from pathlib import Path
from typing import IO, Any

from .._os.files import folder_inside, open_inside, replace_inside
from .._text.messages import Warnings
from .._values.config import dotted
from ..naming import goal_of

INFO_FILE = "run.json"
JOURNAL_FILE = "journal.jsonl"
LOCK_FILE = "writer.lock"
CURSORS_DIR = "cursors"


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


def is_run(path: Path) -> bool:
    """Whether a folder holds a run, whole or damaged."""
    return os.path.lexists(path / INFO_FILE) or os.path.lexists(path / JOURNAL_FILE)


def base_dir_of(directory: Path) -> Path:
    """The `base_dir` of the run in `directory`. For one that lies in no `runs` folder, the folder that holds it."""
    return directory.parents[1] if directory.parent.name == "runs" else directory.parent


def host_name() -> str:
    return os.uname().nodename
