"""A small JSON file in a run's `cursors/` that is rewritten in place."""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from .._os.files import descriptor_inside, open_inside
from ..journal.lines import FORMAT

_PAGE = 4096


class StateFile:
    """Holds up to a page of state. A save is one write within that page, so a kill can't tear it, and it needs no new
    space on a full disk. Saving is best effort: a run folder that can't be written costs repeats, never records.

    `path` is in a subfolder of the run's folder.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._place = (path.parent.parent, Path(path.parent.name, path.name))
        self._fd = -1
        self._saved = b""

    def load(self) -> dict[str, Any]:
        """What was saved, or nothing if the file is missing or damaged. The checksum is optional."""
        with suppress(OSError, ValueError, TypeError), open_inside(*self._place) as file:
            state = orjson.loads(file.read(4 * _PAGE))
            if isinstance(state, dict) and state.pop("check", None) in (None, zlib.crc32(orjson.dumps(state))):
                return state
        return {}

    def save(self, state: dict[str, Any]) -> None:
        state = {"format": FORMAT, **state}
        self._saved = orjson.dumps({**state, "check": zlib.crc32(orjson.dumps(state))}).ljust(_PAGE - 1) + b"\n"
        with suppress(OSError):
            if self._fd < 0:
                self._fd = descriptor_inside(*self._place, os.O_WRONLY | os.O_CREAT)
                if os.fstat(self._fd).st_size > _PAGE:
                    os.ftruncate(self._fd, _PAGE)
            os.pwrite(self._fd, self._saved, 0)

    def close(self) -> None:
        """A file that was deleted while it was open is put back."""
        fd, self._fd = self._fd, -1
        if fd >= 0:
            with suppress(OSError), open(fd, "wb"):
                if not os.fstat(fd).st_nlink and not os.path.lexists(self.path):
                    with open_inside(*self._place, "wb") as file:
                        file.write(self._saved)
