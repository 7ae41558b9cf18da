"""A checkpoint store at a URL."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

from ..mirror.remote_folder import RemoteFolder

ARCHIVE_NAME = r"[0-9]+\.zip"


@dataclass(frozen=True)
class RemoteArchive:
    """The archive `name` in `folder`. As text it is its URL, without secrets."""

    folder: RemoteFolder
    name: str

    def __str__(self) -> str:
        return f"{self.folder}/{self.name}"

    def exists(self) -> bool:
        return self.name in self.folder.files()

    def unlink(self, missing_ok: bool = True) -> None:
        """As for a Path, but it raises ReportingError."""
        self.folder.remove(self.name)


def publish_at(folder: RemoteFolder, draft: Path) -> RemoteArchive:
    """Upload a whole archive under the next free number. A small object that only one job can make holds the number."""
    taken = [int(found[1]) for name in folder.files() if (found := re.fullmatch(r"\.?([0-9]+)\.(zip|taken)", name))]
    number = next(n for n in itertools.count(max(taken, default=0) + 1) if folder.create(f".{n}.taken"))
    folder.upload(f"{number}.zip", draft)
    return RemoteArchive(folder, f"{number}.zip")


def archive_at(location: str, store: RemoteFolder) -> RemoteArchive | None:
    """The archive that `location` names, if it is in `store`. An experiment's own word chooses no server."""
    found = re.fullmatch(rf"{re.escape(store.url)}/([0-9a-f]{{40}})/({ARCHIVE_NAME})", location)
    archive = RemoteArchive(store / found[1], found[2]) if found else None
    return archive if archive and archive.exists() else None
