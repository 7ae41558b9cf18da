"""Makes files and folders that a team shares as writable as the folder around them."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def make_shared_folder(folder: Path) -> None:
    """Make a folder that several users may have to write, and any parents. Each takes after its parent."""
    if folder.is_dir():
        return
    make_shared_folder(folder.parent)
    try:
        folder.mkdir()
    except FileExistsError:
        if not folder.is_dir():
            raise
    else:
        take_after_parent(folder)


def take_after_parent(path: Path) -> None:
    """Let a group that may write the folder around a new file or folder write it too, whatever the umask."""
    with suppress(OSError):  # some file systems have no modes
        parent, own = path.parent.stat(), path.stat()
        # In a folder such as /tmp, users write beside each other and not together.
        if parent.st_mode & stat.S_ISVTX and not parent.st_mode & stat.S_ISGID:
            return
        shared = (0o2070 if parent.st_mode & stat.S_IWGRP else 0) | (0o007 if parent.st_mode & stat.S_IWOTH else 0)
        if shared:
            if own.st_gid != parent.st_gid and not shared & 0o007:
                os.chown(path, -1, parent.st_gid)
            inherited = parent.st_mode & ((shared | stat.S_ISVTX) if stat.S_ISDIR(own.st_mode) else shared & 0o066)
            path.chmod(stat.S_IMODE(own.st_mode) | inherited)
