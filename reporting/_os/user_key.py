"""A key in the user's home, for digests that nobody else can make or search."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

KEY_FILE = "~/.config/reporting-hooks/signing.key"
_KEY_BYTES = 32
_OF_THIS_PROCESS = os.urandom(_KEY_BYTES)


def keyed_digest(data: bytes) -> str:
    """A digest that is the same wherever the user's home is; without a writable home, only within this process."""
    return hashlib.blake2b(data, key=_read_key() or _make_key() or _OF_THIS_PROCESS, digest_size=16).hexdigest()


def _read_key() -> bytes | None:
    with suppress(OSError), open(os.path.expanduser(KEY_FILE), "rb") as file:
        return key if len(key := file.read(_KEY_BYTES)) == _KEY_BYTES else None
    return None


def _make_key() -> bytes | None:
    path = Path(os.path.expanduser(KEY_FILE))
    if not path.is_absolute():  # a container's user may have no home
        return None
    draft = path.with_suffix(f".{os.urandom(8).hex()}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(0o600)
            draft.write_bytes(os.urandom(_KEY_BYTES))
            os.link(draft, path)  # of several jobs that start at once, the first wins
        finally:
            draft.unlink()
    return _read_key()
