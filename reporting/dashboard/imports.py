"""Shows TensorBoard's and wandb's folders, by making runs of them in a folder of the user's own."""

import glob
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import ReportingError
from ..mirror.local_folders import viewed_folder
from ..runs.run import is_run

if TYPE_CHECKING:
    from ..importers.importer import Importer
    from ..importers.sources import Source

_REST = 400  # wait this many times a search's CPU time, since it may have walked a whole data set


class Imports:
    """The logs in and below the folders or patterns `places`, as runs under `base_dir`."""

    def __init__(self, places: Sequence[str]) -> None:
        self._places = [os.path.abspath(os.path.expanduser(place)) for place in places]
        self.base_dir = viewed_folder(" ".join(self._places))
        self._importer: Importer | None = None
        self._sources: list[Source] = []
        self._problems: list[str] = []
        self._find_at = 0.0
        self._current: set[str] | None = None

    def runs(self) -> list[Path]:
        """The folders of the runs imported so far, less those whose logs are gone."""
        folders = [folder for folder in self.base_dir.glob("runs/*") if is_run(folder)]
        return [folder for folder in folders if self._current is None or folder.name in self._current]

    def update(self) -> Iterator[int]:
        """Bring the runs up to date. If there are new logs, yield their number before the import, and 0 after.

        Raises ReportingError at the end if some logs can't be read.
        """
        from ..importers.importer import Importer  # not before the first page is up

        known = len(self._sources)
        if time.monotonic() > self._find_at:
            self._find()
        if new := max(0, len(self._sources) - known):
            self._current = None
            yield new
        if self._sources and not self._importer:
            # A new run would get the hooks that these name, but viewing a log must not send it anywhere.
            for variable in ("MEAD_CONFIG", "REPORTING_SETTINGS"):
                os.environ.pop(variable, None)
            self._importer = Importer(made_private(self.base_dir), follow=True)
        runs, errors = (self._importer.update(self._sources), self._importer.errors) if self._importer else ([], {})
        self._current = None if errors else {run.dir.name for run in runs}  # another dashboard may be writing one
        if new:
            yield 0
        if problems := [*self._problems, *errors.values()]:
            raise ReportingError(" ".join(problems[:5]))

    def _find(self) -> None:
        from ..importers.importer import find_sources

        before, self._sources, self._problems = time.thread_time(), [], []
        for place in self._places:
            for folder in filter(os.path.isdir, [place] if os.path.exists(place) else glob.glob(place, recursive=True)):
                try:
                    self._sources += find_sources(Path(folder))
                except ReportingError as error:
                    self._problems.append(str(error))
        self._find_at = time.monotonic() + _REST * (time.thread_time() - before)


def made_private(folder: Path) -> Path:
    """Create `folder`, a `viewed_folder` or one inside it, for this user alone if that can be done. Returns it."""
    with suppress(OSError):
        for each in (folder.parent, folder):
            each.mkdir(0o700, parents=True, exist_ok=True)
    return folder
