"""Distinguishes a run's folder that was copied from one that was moved. A copy that diverges gets its own id."""

import os
import zlib
from pathlib import Path
from typing import Any

from .run import JOURNAL_FILE

FETCHED = "fetched"
"""The key in `run.json` that marks a reader's copy of a mirror."""


def place_of(directory: Path) -> dict[str, Any] | None:
    """The path and inode that `run.json` keeps as `folder`. Only a move within a file system keeps the inode."""
    found = _stat(directory)
    path = os.path.realpath(directory)
    return {"path": path, "inode": found.st_ino} if found and path.isprintable() else None


def is_copy(directory: Path, info: dict[str, Any]) -> bool:
    """Whether `directory` is a copy of the folder that `info` was written in, which may still be in use."""
    place, here = info.get("folder"), _stat(directory)
    if info.get(FETCHED):
        return True
    if here is None or (place and place["path"] == os.path.realpath(directory)):
        return False
    original = _stat(_original(directory, info))
    if original is None:
        return bool(place and place["inode"] != here.st_ino and directory.name != info["name"])
    if os.path.samestat(original, here):
        return False
    return not place or place["inode"] == original.st_ino or place["inode"] != here.st_ino


def as_copy(info: dict[str, Any], new_id: str, name: str) -> dict[str, Any]:
    info = {key: value for key, value in info.items() if key != FETCHED}
    return {**info, "id": new_id, "name": name, "copy_of": {"id": info["id"], "name": info["name"]}}


def info_for_replay(directory: Path, info: dict[str, Any]) -> dict[str, Any]:
    """`info`, with a new id for a copy whose journal differs from the original's, whose results it would undo."""
    if is_copy(directory, info) and not info.get(FETCHED):
        own, original = _stat(directory / JOURNAL_FILE), _stat(_original(directory, info) / JOURNAL_FILE)
        if own and original and own.st_size != original.st_size:
            return as_copy(info, f"{info['id'][:16]}{zlib.crc32(os.fsencode(directory)):08x}", directory.name)
    return info


def _original(directory: Path, info: dict[str, Any]) -> Path:
    return Path(info["folder"]["path"] if info.get("folder") else directory.parent / info["name"])


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None
