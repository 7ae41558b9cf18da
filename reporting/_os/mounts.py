"""What kind of file system a path is on."""

import os
import re
from pathlib import Path
from typing import NamedTuple

MOUNT_TABLE = Path("/proc/self/mounts")
_LOCAL = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"})
_BUCKET_TOOLS = r"gcsfuse|s3fs|mountpoint-s3|mount-s3|goofys|geesefs|rclone|blobfuse2?|ossfs2?|cosfs|obsfs"


class _Mount(NamedTuple):
    source: str
    fs_type: str


def is_local(path: Path) -> bool | None:
    """Whether `path` is on a file system known to be local; None if the system has no mount table."""
    mount = _mount_of(path)
    return None if mount is None else mount.fs_type in _LOCAL


def bucket_tool(path: Path) -> str | None:
    """The program that has mounted a bucket at `path`, such as gcsfuse; None for any other file system."""
    mount = _mount_of(path)
    if mount is None or not mount.fs_type.startswith("fuse"):
        return None
    names = (mount.fs_type.removeprefix("fuse."), mount.source.partition("#")[0])
    return next((name for name in names if re.fullmatch(_BUCKET_TOOLS, name)), None)


def _mount_of(path: Path) -> _Mount | None:
    try:
        lines = os.fsdecode(MOUNT_TABLE.read_bytes()).split("\n")
    except OSError:
        return None
    real = Path(os.path.realpath(path))
    mounts = {}
    for fields in (line.split(" ") for line in lines):
        if len(fields) >= 3:
            place = re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), fields[1])
            mounts[place] = _Mount(fields[0], fields[2])
    return next((mounts[str(place)] for place in (real, *real.parents) if str(place) in mounts), None)
