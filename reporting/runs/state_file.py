"""A small JSON file that is rewritten in place."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from ..journal.lines import FORMAT

_PAGE = 4096


class StateFile:
    """Holds up to a page of state. A save is one write within that page, so a kill can't tear it, and it needs no new
    space on a full disk. Saving is best effort: a run folder that can't be written costs repeats, never records.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._fd = -1

    def load(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            state = orjson.loads(self.path.read_bytes())
            if isinstance(state, dict):
                return state
        return {}

    def save(self, state: dict[str, Any]) -> None:
        with suppress(OSError):
            if self._fd < 0:
                self.path.parent.mkdir(exist_ok=True)
                self._fd = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o666)
            os.pwrite(self._fd, orjson.dumps({"format": FORMAT, **state}).ljust(_PAGE - 1) + b"\n", 0)

    def close(self) -> None:
        fd, self._fd = self._fd, -1
        if fd >= 0:
            with suppress(OSError):
                os.close(fd)
