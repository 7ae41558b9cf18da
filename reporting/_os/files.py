"""Makes and opens files in a folder that may be someone else's. Only regular files are used, and never a link."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import IO

_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY
_MODES = {
    "rb": os.O_RDONLY,
    "wb": os.O_WRONLY | os.O_CREAT | os.O_TRUNC,
    "ab": os.O_WRONLY | os.O_CREAT | os.O_APPEND,
}
_BLOCK = 1024 * 1024
_FIXES = {
    errno.ENOSPC: "Free some space or inodes",
    errno.EDQUOT: "Free some of your quota",
    errno.EACCES: "Get permission to write there",
    errno.EPERM: "Get permission to write there",
    errno.EROFS: "Mount it for writing",
    errno.EFBIG: "Raise the limit on a file's size (ulimit -f)",
    errno.EMFILE: "Raise the limit on open files (ulimit -n)",
    errno.ENOTDIR: "Make it a plain folder, not a link",
    errno.ELOOP: "Make it a plain folder, not a link",
}


def descriptor_inside(folder: Path, name: str | PurePath, flags: int, *, own_copy: bool = True) -> int:
    """`os.open` for the regular file `name` below `folder`. Raises OSError for a link on the way, or a name with `..`.

    With O_CREAT, subfolders are made, and a new file replaces a link or a FIFO. A file with other hard links, as
    `cp -al` makes, is first replaced by a copy, unless `own_copy` is False.
    """
    creating = bool(flags & os.O_CREAT)
    with _parent(folder, name, creating) as (parent, leaf):
        with suppress(FileNotFoundError):
            found = os.lstat(leaf, dir_fd=parent)
            if stat.S_ISDIR(found.st_mode):
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
            if not stat.S_ISREG(found.st_mode):
                if not creating:
                    raise OSError(errno.ELOOP, "it is a link or a special file")
                os.unlink(leaf, dir_fd=parent)
            elif creating and own_copy and found.st_nlink > 1:
                with open_inside(folder, name) as shared:
                    replace_inside(folder, name, blocks_of(shared.fileno()))
        return os.open(leaf, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=parent)


def open_inside(folder: Path, name: str | PurePath, mode: str = "rb") -> IO[bytes]:
    """`descriptor_inside`, as a file in the mode "rb", "wb" or "ab"."""
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {', '.join(_MODES)}, not {mode!r}")
    return open(descriptor_inside(folder, name, _MODES[mode]), mode)


def read_inside(folder: Path, name: str | PurePath) -> bytes:
    with open_inside(folder, name) as file:
        return file.read()


def replace_inside(folder: Path, name: str | PurePath, parts: Iterable[bytes], *, sync: bool = False) -> None:
    """Atomically replace the file `name` with `parts`, or raise OSError and leave it as it was.

    With `sync`, a power loss can't leave an empty file in the old one's place.
    """
    with _parent(folder, name, True) as (parent, leaf):
        draft = f".{os.urandom(6).hex()}.tmp"
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=parent), "wb") as file:
                file.writelines(parts)
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(draft, leaf, src_dir_fd=parent, dst_dir_fd=parent)
        except BaseException:
            with suppress(OSError):
                os.unlink(draft, dir_fd=parent)
            raise


def folder_inside(folder: Path, name: str | PurePath) -> Path:
    """Make the subfolder `name` if need be, and return its path. Raises OSError if it is a link."""
    with _parent(folder, PurePath(name, "any"), True):
        return folder / name


def blocks_of(fd: int, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    """An open file's bytes from `start` to `end`, or to where it ends."""
    while block := os.pread(fd, _BLOCK if end is None else max(0, min(_BLOCK, end - start)), start):
        yield block
        start += len(block)


def advice_for(error: OSError) -> str:
    """What to do about a write that raised `error`, as the start of a sentence."""
    return _FIXES.get(error.errno or 0, "Check that file system")


def is_at(fd: int, path: Path) -> bool:
    """Whether `path` still names this open file. Raises OSError if the file system can't tell."""
    try:
        return os.path.samestat(os.lstat(path), os.fstat(fd))
    except (FileNotFoundError, NotADirectoryError):
        return False


def make_shared_folder(folder: Path) -> None:
    """Make a folder that several users may have to write, and any parents. Each inherits write access."""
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
        # In a folder such as /tmp, everyone may write, but users don't share their files.
        if parent.st_mode & stat.S_ISVTX and not parent.st_mode & stat.S_ISGID:
            return
        shared = (0o2070 if parent.st_mode & stat.S_IWGRP else 0) | (0o007 if parent.st_mode & stat.S_IWOTH else 0)
        if shared:
            if own.st_gid != parent.st_gid and not shared & 0o007:
                os.chown(path, -1, parent.st_gid)
            inherited = parent.st_mode & ((shared | stat.S_ISVTX) if stat.S_ISDIR(own.st_mode) else shared & 0o066)
            path.chmod(stat.S_IMODE(own.st_mode) | inherited)


@contextmanager
def _parent(folder: Path, name: str | PurePath, creating: bool) -> Iterator[tuple[int, str]]:
    """The open folder that holds `name`, and the file's name in it."""
    path = PurePath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in str(path):
        raise OSError(errno.EINVAL, f"{str(name)!r} is not a name inside {folder}")
    parent = os.open(folder, _FOLDER)
    try:
        for part in path.parts[:-1]:
            if creating:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=parent)
            outer, parent = parent, os.open(part, _FOLDER | os.O_NOFOLLOW, dir_fd=parent)
            os.close(outer)
        yield parent, path.name
    finally:
        os.close(parent)
