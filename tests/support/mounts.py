"""A table of mounts in place of the system's, since a test can mount no network file system and no bucket."""

from pathlib import Path
from unittest import mock

from reporting._os import mounts


def mounted(*lines):
    """A patch under which `lines`, each "source place kind", are all that is mounted."""
    Path("mounts").write_text("".join(f"{line} rw 0 0\n" for line in lines))
    return mock.patch.object(mounts, "MOUNT_TABLE", Path("mounts").absolute())
