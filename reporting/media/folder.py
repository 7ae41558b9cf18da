"""A run's `media` folder. Every file in it is reached through here, so that no name or link leads out of the run."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from .content import LARGEST_ITEM

MEDIA_DIR = "media"
FILE_NAME = re.compile(r"[0-9a-f]{32}\.[a-z0-9]{3,4}")
DRAFT_PREFIX = ".draft-"


class MediaFolder:
    """The open folder. Its methods take a plain file name, and raise OSError."""

    def __init__(self, fd: int) -> None:
        self.fd = fd

    def open(self, name: str) -> BinaryIO:
        fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self.fd)
        status = os.fstat(fd)
        if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_ITEM:
            os.close(fd)
            raise OSError(errno.EINVAL, "Not a media file")
        return os.fdopen(fd, "rb")

    def write(self, name: str, data: bytes, *, sync: bool = False) -> None:
        """Make or replace a file at once: a reader sees the whole of the old one, or of the new."""
        draft = DRAFT_PREFIX + os.urandom(8).hex()
        try:
            with open(draft, "xb", opener=partial(os.open, mode=0o666, dir_fd=self.fd)) as file:
                file.write(data)
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(draft, name, src_dir_fd=self.fd, dst_dir_fd=self.fd)
        except BaseException:
            self.remove(draft)
            raise

    def remove(self, name: str) -> None:
        with suppress(OSError):
            os.unlink(name, dir_fd=self.fd)


@contextmanager
def media_folder(run_dir: Path, *, create: bool = False) -> Iterator[MediaFolder]:
    path = run_dir / MEDIA_DIR
    if create:
        with suppress(FileExistsError):
            os.mkdir(path)
    fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield MediaFolder(fd)
    finally:
        os.close(fd)


def is_inside(path: Path) -> bool:
    """Whether opening a media file's path reaches nothing but a plain file in its folder. A missing one passes."""
    try:
        return stat.S_ISDIR(os.lstat(path.parent).st_mode) and stat.S_ISREG(os.lstat(path).st_mode)
    except OSError:
        return True
