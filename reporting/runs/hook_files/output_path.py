"""Where a hook's file is: in the run's folder, where no link is followed, or at a path that the user chose."""

import errno
import os
import zlib
from collections.abc import Iterable
from pathlib import Path

from ..._os.files import descriptor_inside, make_shared_folder, replace_inside
from ..run import CURSORS_DIR, Run

_APPEND = os.O_CREAT | os.O_APPEND


class OutputPath:
    """The `path` of a file of `run`'s. `inside` is its name in the run's folder, if it lies there."""

    def __init__(self, path: Path, run: Run) -> None:
        self._given = path
        self._run = run
        absolute = Path(os.path.abspath(path))
        roots = (Path(os.path.abspath(run.dir)), Path(os.path.realpath(run.dir)))
        self.inside = next((absolute.relative_to(root) for root in roots if root in absolute.parents), None)
        # A file in the folder goes by its relative path, which survives a move. A copied run doesn't own one outside.
        known_as = os.fsencode(path.relative_to(run.dir) if path.is_relative_to(run.dir) else path)
        if self.inside is None and run.info.get("copy_of"):
            known_as += run.id.encode()
        self.index = run.dir / CURSORS_DIR / f"file-{zlib.crc32(known_as):08x}.ledger"

    @property
    def path(self) -> Path:
        return self._given if self.inside is None else self._run.dir / self.inside

    def make_way(self) -> None:
        """Move aside an outside file whose index is damaged. Raises OSError if it may be someone else's."""
        path = self._given
        if self.inside or self._run.id in path.name or not path.is_file() or not path.stat().st_size:
            return
        aside = path.with_name(f"{path.name}.{int(path.stat().st_mtime)}.old")
        if not self._run.resumed or not os.path.lexists(self.index) or os.path.lexists(aside):
            raise OSError(errno.EEXIST, "it holds something other than this run, or the run's index of it is gone")
        path.rename(aside)
        self._run.warn(f"the run's index of {path} is damaged, so that file is rewritten. The old one is {aside}.")

    def open(self) -> int:
        """A descriptor that appends, and that reads too if it is a regular file."""
        if self.inside is None:
            make_shared_folder(self._given.parent)
            special = self._given.exists() and not self._given.is_file()
            return os.open(self._given, (os.O_WRONLY if special else os.O_RDWR) | _APPEND, 0o666)
        if not self._run.info.get("folder"):  # a folder that was there may have moved, and its writer sees to that
            make_shared_folder(self._run.dir.parent)
            self._run.dir.mkdir(exist_ok=True)
        return descriptor_inside(self._run.dir, self.inside, os.O_RDWR | _APPEND)

    def replace(self, parts: Iterable[bytes]) -> None:
        if self.inside is None:
            replace_inside(self._given.parent, self._given.name, parts, sync=True)
        else:
            replace_inside(self._run.dir, self.inside, parts, sync=True)
