"""Tells one's own runs from other people's: what a run may make its reader do is signed with a key in the user's home.

The folder itself can't tell. Whoever unpacks it owns its files, and anyone can write a user's name into them.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._values.json_safe import strict

KEY_FILE = "~/.config/reporting-hooks/signing.key"
_KEY_BYTES = 32


def sign_hooks(info: dict[str, Any], names: Iterable[str]) -> None:
    """Add to a run's `info` that this user chose the hooks `names`. Without a writable home they stay unsigned."""
    if signatures := {name: made for name in names if (made := sign(_choice_of(info, name)))}:
        info["signatures"] = signatures


def is_signed(info: Mapping[str, Any], name: str) -> bool:
    """Whether this user gave the hook `name` the options that the run's `info` holds."""
    return is_own((info.get("signatures") or {}).get(name), _choice_of(info, name))


def sign(data: Any) -> str | None:
    """This user's signature for plain `data`; None without a writable home."""
    key = _read_key() or _make_key()
    return _signature(key, data) if key else None


def is_own(signature: object, data: Any) -> bool:
    """Whether `signature` is this user's for `data`."""
    key = _read_key()
    return key is not None and signature == _signature(key, data)


def _choice_of(info: Mapping[str, Any], name: str) -> list[Any]:
    # A relative path among the options starts at the run's working directory.
    return [name, info["hooks"].get(name), info.get("cwd")]


def _signature(key: bytes, data: Any) -> str:
    return hashlib.blake2b(json.dumps(strict(data), sort_keys=True).encode(), key=key, digest_size=16).hexdigest()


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
