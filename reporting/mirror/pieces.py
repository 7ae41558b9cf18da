"""A mirrored journal's pieces: which to merge, and how they are put together again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .._text.messages import warn
from ..errors import ReportingError
from .manifest import WRITER, Manifest, latest_manifest
from .remote_folder import RemoteFolder

PIECES_DIR = "journal"

_NAME = re.compile(rf"({WRITER})-(\d{{14}})-(\d{{14}})\.jsonl")
_MOST_LOST = 64 * 2**20  # bytes
_FULL = 48 * 2**20  # bytes; pieces are merged up to about this size
_MANY, _TOO_MANY = 64, 160
_TRIES = 3


class Piece(NamedTuple):
    """The journal's bytes from `start` to `end`, as `writer` has them. A merged or retried piece overlaps others."""

    writer: str
    start: int
    end: int

    @property
    def name(self) -> str:
        return f"{self.writer}-{self.start:014d}-{self.end:014d}.jsonl"

    @property
    def size(self) -> int:
        return self.end - self.start


def stored_pieces(run: RemoteFolder) -> list[Piece]:
    """The pieces that the store lists with their full size."""
    sizes = (run / PIECES_DIR).files()
    pieces = [Piece(found[1], int(found[2]), int(found[3])) for name in sizes if (found := _NAME.fullmatch(name))]
    return [piece for piece in pieces if sizes[piece.name] == piece.size]


def covering(pieces: Iterable[Piece], manifest: Manifest, offset: int = 0) -> list[tuple[Piece, int, int]]:
    """The pieces to read, each with the stretch to take from it. What a writer put beyond its span is left out."""
    ends, wanted = dict(manifest.spans), []
    for piece in sorted(pieces, key=lambda piece: (piece.start, -piece.end)):
        start, end = max(offset, piece.start), min(piece.end, ends.get(piece.writer, 0))
        if start < end:
            wanted.append((piece, start, end))
            offset = end
    return wanted


def to_merge(pieces: Sequence[Piece]) -> slice | None:
    """A stretch of neighbouring pieces that is worth merging, or None.

    They are many or large together, and no one piece is much of their sum. So a byte is sent a few times at most,
    however long the run, and about a hundred pieces stay small.
    """
    end, total, largest = len(pieces), 0, 0
    for start in reversed(range(len(pieces))):
        if (size := pieces[start].size) >= _FULL // 2:
            end, total, largest = start, 0, 0
            continue
        total, largest, count = total + size, max(largest, size), end - start
        if total >= _FULL or (count >= _MANY and total >= largest * (12 if count < _TOO_MANY else 2)):
            return slice(start, end)
    return None


def journal_parts(run: RemoteFolder, manifest: Manifest, offset: int = 0) -> Iterator[bytes]:
    """The journal of `manifest` from `offset` on. A piece that is gone reads as zeros, which cost only its records."""
    size, lost = manifest.size, 0
    for tries_left in reversed(range(_TRIES + 1)):
        for start, data in _stretches(run, manifest, offset, size):
            if start > offset and tries_left:
                break
            if (lost := lost + start - offset) > _MOST_LOST:
                raise ReportingError(f"The mirror at {run} is damaged: much of its journal is missing.")
            yield b"\n".rjust(start - offset, b"\0") + data if start > offset else data
            offset = start + len(data)
        else:
            break
        # Its writer may have merged the piece meanwhile, or the store may have answered wrongly.
        latest = latest_manifest(run, manifest)
        if latest and latest.writer_before(size) == manifest.writer_before(size):
            manifest = latest
    if lost:
        warn(f"the mirror at {run} lacks {lost:,} bytes of its journal, so some records are missing.")


def _stretches(run: RemoteFolder, manifest: Manifest, offset: int, size: int) -> Iterator[tuple[int, bytes]]:
    """The stored parts of the journal from `offset` to `size`, each with its offset; then an empty one at `size`."""
    pieces = stored_pieces(run) if offset < size else []
    wanted = [(piece, start, end) for piece, start, end in covering(pieces, manifest, offset) if start < size]
    contents = (run / PIECES_DIR).read_each([(piece.name, piece.size) for piece, _, _ in wanted])
    for (piece, start, end), (_, data) in zip(wanted, contents, strict=True):
        if data is not None and len(data) == piece.size:
            yield start, data[start - piece.start : min(end, size) - piece.start]
    yield size, b""
