"""Whether a path is on a local disk. WAL needs shared memory, which a network file system doesn't give."""

import os
import re
from pathlib import Path

MOUNT_TABLE = Path("/proc/self/mounts")
_LOCAL = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"})


def is_local(path: Path) -> bool | None:
    """Whether `path` is on a file system known to be local; None where the system has no table to tell by."""
    try:
        lines = os.fsdecode(MOUNT_TABLE.read_bytes()).split("\n")
    except OSError:
        return None
    real = Path(os.path.realpath(path))
    kinds = {}
    for fields in (line.split(" ") for line in lines):
        if len(fields) >= 3:
            kinds[re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), fields[1])] = fields[2]
    return next((kinds[str(place)] in _LOCAL for place in (real, *real.parents) if str(place) in kinds), None)
