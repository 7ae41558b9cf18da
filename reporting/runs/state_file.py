"""The one way to keep a little state between processes, such as how far a hook has come."""

import json
import os
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .._os.files import descriptor_inside, read_inside, replace_inside
from ..errors import MALFORMED
from .run import Run

_PAGE = 4096


class StateFile:
    """A dict, kept as JSON in the file `name` below `folder`, which is a run or a path. No link is followed.

    A kill never tears it. Up to a page of state is saved by one write in place, which needs no space on a full disk.
    A failed write is ignored, since lost state should cost only repeats; with `must_save` it raises OSError.
    """

    def __init__(self, folder: Run | Path, name: str, *, must_save: bool = False) -> None:
        self._owner = folder
        self._name = name
        self._must_save = must_save
        self._fd = -1  # held, since on a hook's thread each system call can cost a wait for the GIL
        self._saved = b""

    def load(self) -> dict[str, Any]:
        """What was saved, or nothing if the file is missing or damaged."""
        with suppress(OSError, *MALFORMED):
            state = dict(json.loads(read_inside(self._folder, self._name)))
            if state.pop("check", None) in (None, zlib.crc32(_encoded(state))):
                return state
        return {}

    @contextmanager
    def restoring(self) -> Iterator[dict[str, Any]]:
        """`load`, for a `with` block that is left silently at the first missing key or malformed value."""
        with suppress(*MALFORMED):
            yield self.load()

    def save(self, state: dict[str, Any]) -> None:
        """Put `state` in the place of what the file holds. The keys `format` and `check` are added."""
        data = _encoded({"format": 1, **state})
        data = (b'%b,"check":%d}' % (data[:-1], zlib.crc32(data))).ljust(_PAGE - 1) + b"\n"
        if data == self._saved:
            return
        with suppress(*() if self._must_save else [OSError]):
            if self._fd < 0 and len(data) == _PAGE:
                self._fd = descriptor_inside(self._folder, self._name, os.O_WRONLY | os.O_CREAT)
                self._close = weakref.finalize(self, os.close, self._fd)
                self._close.atexit = False  # a run may end in an exit handler
                self._fits = os.fstat(self._fd).st_size <= _PAGE
            if not (len(data) == _PAGE and self._fits and os.pwrite(self._fd, data, 0) == _PAGE):
                self.close()
                replace_inside(self._folder, self._name, [data])
            self._saved = data

    def close(self) -> None:
        """Close the file without waiting for garbage collection. If it was deleted meanwhile, it is put back."""
        fd, self._fd = self._fd, -1
        if fd >= 0:
            with suppress(OSError):
                if not os.fstat(fd).st_nlink and not os.path.lexists(self._folder / self._name):
                    replace_inside(self._folder, self._name, [self._saved])
            self._close()

    @property
    def _folder(self) -> Path:
        return self._owner.dir if isinstance(self._owner, Run) else self._owner


def _encoded(state: dict[str, Any]) -> bytes:
    return json.dumps(state, separators=(",", ":")).encode()
