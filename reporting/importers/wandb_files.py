"""A `.wandb` file is a log of protobuf records, cut into chunks that have checksums. wandb has no Python reader."""

import json
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..errors import ReportingError, library

_HEADER = b":W&B\xe1\xbe\x00"
_CHUNK = struct.Struct("<IHB")  # checksum, length, kind
_BLOCK = 32768
_WHOLE, _FIRST, _LAST = 1, 2, 4


def read_records(path: Path, start: int = 0, on_damage: Callable[[str], object] = len) -> Iterator[tuple[Any, int]]:
    """Each whole `Record` at `path` from the byte `start` on, with the byte at which it ends.

    A record is cut into chunks where a block ends, so after damage the next block is a safe place to go on.
    """
    # To `check_installed`, the folder `wandb` itself would pass for the package.
    messages = library("wandb.proto.wandb_internal_pb2", "wandb", "Reading wandb's files")
    with path.open("rb") as file:
        if not _HEADER.startswith(file.read(len(_HEADER))):
            raise ReportingError(f"{path} is not a run file of wandb, or is of a format that is not known here.")
        end, parts = max(start, len(_HEADER)), list[bytes]()
        while True:
            left = -end % _BLOCK or _BLOCK
            end = file.seek(end + left if left < _CHUNK.size else end)
            if len(head := file.read(_CHUNK.size)) < _CHUNK.size:
                return
            checksum, length, kind = _CHUNK.unpack(head)
            fits = end % _BLOCK + _CHUNK.size + length <= _BLOCK
            if len(data := file.read(length)) < length and fits:
                return  # it is being written, or was when the job was killed
            if not fits or zlib.crc32(data, zlib.crc32(head[-1:])) != checksum:
                on_damage(f"{path} is damaged at byte {end:,}; up to {_BLOCK // 1024} KB of it are left out.")
                end, parts = end + _BLOCK - end % _BLOCK, []
                continue
            end += _CHUNK.size + length
            if kind in (_WHOLE, _FIRST):
                parts = [data]
            elif parts:
                parts.append(data)
            if parts and kind in (_WHOLE, _LAST):
                yield messages.Record.FromString(b"".join(parts)), end
                parts = []


def has_finished(path: Path) -> bool:
    """Whether the job has exited with 0, which is among the last things that its file says."""
    last_blocks = max(0, path.stat().st_size // _BLOCK - 2) * _BLOCK
    return any(record.HasField("exit") and not record.exit.exit_code for record, _ in read_records(path, last_blocks))


def nested(items: Any) -> dict[str, Any]:
    """`items` as a nested dict, without `_wandb`. wandb splits a dict into its leaves, and writes them in any order."""
    top: dict[str, Any] = {}
    leaves = sorted([(item.nested_key[:] or [item.key], item.value_json) for item in items])
    for (path, _), value in zip(leaves, json.loads(f"[{','.join([text for _, text in leaves])}]"), strict=True):
        section = top
        for key in path[:-1]:
            section = section.setdefault(key, {})
        section[path[-1]] = value
    top.pop("_wandb", None)
    return top
