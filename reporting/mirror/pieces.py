"""Puts a mirrored run's journal together from its pieces, and fetches its media."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .._os.files import replace_inside
from .._text.messages import warn
from ..errors import ReportingError
from ..media.content import LARGEST_ITEM
from ..media.file import FILE_NAME, MEDIA_DIR
from .manifest import WRITER, Manifest
from .remote_folder import RemoteFolder

PIECES_DIR = "journal"
BATCH_BYTES = 32 * 2**20  # so much is held in memory at a time

_NAME = re.compile(rf"({WRITER})-(\d{{14}})-(\d{{14}})\.jsonl")
_BATCH_FILES = 64
_MOST_LOST = 64 * 2**20  # bytes


class Piece(NamedTuple):
    """The journal's bytes from `start` to `end`, as `writer` has them. A retried upload may overlap another."""

    writer: str
    start: int
    end: int

    @property
    def name(self) -> str:
        return f"{self.writer}-{self.start:014d}-{self.end:014d}.jsonl"


def journal_parts(run: RemoteFolder, manifest: Manifest, offset: int = 0) -> Iterator[bytes]:
    """The journal from `offset` on. A piece that is gone reads as zeros, which cost only their own records."""
    folder, lost = run / PIECES_DIR, 0
    wanted = _covering(_pieces(manifest.recent), manifest, offset)
    if sum(end - start for _, start, end in wanted) < manifest.size - offset:
        sizes = folder.files()
        whole = [piece for piece in _pieces(sizes) if sizes[piece.name] == piece.end - piece.start]
        wanted = _covering(whole, manifest, offset)

    def gap(until: int) -> bytes:
        nonlocal lost
        if (lost := lost + until - offset) > _MOST_LOST:
            raise ReportingError(f"The mirror at {run} is damaged: much of its journal is missing.")
        return b"\n".rjust(until - offset, b"\0") if until > offset else b""

    contents = _fetched(folder, [(piece.name, piece.end - piece.start) for piece, _, _ in wanted])
    for (piece, start, end), (_, data) in zip(wanted, contents, strict=True):
        if data is not None and len(data) == piece.end - piece.start:
            yield gap(start) + data[start - piece.start : end - piece.start]
            offset = end
    yield gap(manifest.size)
    if lost:
        warn(f"the mirror at {run} lacks {lost:,} bytes of its journal, so some records are missing.")


def fetch_media(run: RemoteFolder, directory: Path) -> None:
    """Add to the folder `directory` the media that it lacks. Raises OSError or ReportingError."""
    folder = run / MEDIA_DIR
    wanted = [
        (name, size)
        for name, size in folder.files().items()
        if FILE_NAME.fullmatch(name) and 0 < size <= 2 * LARGEST_ITEM and _size(directory / MEDIA_DIR / name) != size
    ]
    for name, data in _fetched(folder, wanted):
        if data is not None:
            replace_inside(directory, f"{MEDIA_DIR}/{name}", [data])


def _pieces(names: Iterable[str]) -> list[Piece]:
    return [Piece(found[1], int(found[2]), int(found[3])) for name in names if (found := _NAME.fullmatch(name))]


def _covering(pieces: list[Piece], manifest: Manifest, offset: int) -> list[tuple[Piece, int, int]]:
    """The pieces to read, each with the stretch to take from it. What a writer put beyond its span is left out."""
    ends, wanted = dict(manifest.spans), []
    for piece in sorted(pieces):  # by turn, and then by offset
        start, end = max(offset, piece.start), min(piece.end, ends.get(piece.writer, 0))
        if start < end:
            wanted.append((piece, start, end))
            offset = end
    return wanted


def _fetched(folder: RemoteFolder, sizes: list[tuple[str, int]]) -> Iterator[tuple[str, bytes | None]]:
    batch: list[tuple[str, int]] = []
    for number, file in enumerate(sizes, 1):
        batch.append(file)
        if number == len(sizes) or len(batch) == _BATCH_FILES or sum(size for _, size in batch) >= BATCH_BYTES:
            yield from zip((name for name, _ in batch), folder.read(batch), strict=True)
            batch = []


def _size(path: Path) -> int | None:
    return path.lstat().st_size if os.path.lexists(path) else None
