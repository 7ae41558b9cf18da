"""The encoded form of a media value, the formats and size limits, and reading media that is given as a file."""

import io
import itertools
import json
import math
import os
import re
import stat
from dataclasses import asdict, dataclass, field
from typing import Any

LARGEST_ITEM = 128 * 2**20  # bytes, before compression
LONGEST_CAPTION = 1000
MOST_BINS = 512  # wandb takes no more
MOST_CELLS = 1_000_000
LONGEST_MEDIA_LIST = 1024

MIME_TYPES = {
    "image": {"png": "image/png", "jpg": "image/jpeg", "gif": "image/gif", "webp": "image/webp", "bmp": "image/bmp"},
    "histogram": {"json": "application/json"},
    "audio": {"wav": "audio/wav", "mp3": "audio/mpeg", "flac": "audio/flac", "ogg": "audio/ogg", "m4a": "audio/mp4"},
    "video": {
        "gif": "image/gif",
        "mp4": "video/mp4",
        "webm": "video/webm",
        "ogg": "video/ogg",
        "avi": "video/x-msvideo",
    },
    "table": {"json": "application/json"},
}
"""By kind and suffix. None of these formats can hold a script."""
_SIGNATURES = {
    "wav": rb"RIFF....WAVE",
    "avi": rb"RIFF....AVI ",
    "mp3": rb"ID3|\xff[\xe0-\xff]",
    "flac": rb"fLaC",
    "ogg": rb"OggS",
    "m4a": rb"....ftyp",
    "mp4": rb"....ftyp",
    "webm": rb"\x1a\x45\xdf\xa3",
    "gif": rb"GIF8",
}


class UnusableMedia(Exception):
    """A value that can't be encoded. The message gives the cause and the fix."""


@dataclass(frozen=True, slots=True)
class Content:
    """A file's bytes and suffix, and the figures that describe it without opening it."""

    data: bytes = field(repr=False)
    suffix: str
    details: dict[str, float]


@dataclass(frozen=True, slots=True)
class Bins:
    """A histogram: `counts[n]` finite values lie between `edges[n]` and `edges[n + 1]`.

    `min`, `max`, `mean` and `std` are those of the finite values. With none, they are None and there are no bins.
    `nan` and `inf` count the other values.
    """

    edges: list[float]
    counts: list[int]
    min: float | None
    max: float | None
    mean: float | None
    std: float | None
    nan: int = 0
    inf: int = 0

    def __post_init__(self) -> None:
        moments = [self.min, self.max, self.mean, self.std] if self.counts else []
        numbers: list[Any] = [*self.edges, *self.counts, *moments, self.nan, self.inf]
        if not all(type(number) in (int, float) and math.isfinite(number) for number in numbers):
            raise ValueError("edges, counts and moments must be finite numbers")
        if len(self.edges) != len(self.counts) + bool(self.counts) or self.edges != sorted(self.edges):
            raise ValueError("the edges must rise, and be one more than the counts")
        if self.counts and (min(self.counts) < 0 or not self.count):
            raise ValueError("the counts must be 0 or more, and not all 0")

    @property
    def count(self) -> int:
        """How many finite values there are."""
        return sum(self.counts)

    def spans(self) -> list[tuple[float, float]]:
        """Where each bin starts and ends on an axis from 0 to 1, for drawing."""
        halves = [edge / 2 for edge in self.edges]  # whose differences can't overflow
        places = [(half - halves[0]) / (halves[-1] - halves[0]) if halves[-1] > halves[0] else 0.5 for half in halves]
        return list(itertools.pairwise(places))

    def quantile(self, share: float) -> float:
        """An estimate of the value that `share` (0..1) of the finite values lie below; NaN if there are none."""
        rest = share * self.count
        for low, high, count in zip(self.edges, self.edges[1:], self.counts, strict=False):
            if count and rest <= count:
                return low * (1 - rest / count) + high * (rest / count)
            rest -= count
        return math.nan

    def _content(self) -> Content:
        fields = asdict(self)
        figures = {key: value for key, value in fields.items() if isinstance(value, (int, float))}
        return Content(json.dumps(fields, separators=(",", ":")).encode(), "json", {"count": self.count, **figures})


@dataclass(frozen=True, slots=True)
class Cells:
    """A table: the names of its `columns`, and `rows` of as many numbers, booleans, texts or None."""

    columns: list[str]
    rows: list[list[Any]]

    def __post_init__(self) -> None:
        if type(self.columns) is not list or not all(type(name) is str for name in self.columns):
            raise ValueError("the columns must be a list of names")
        if type(self.rows) is not list or any(type(r) is not list or len(r) != len(self.columns) for r in self.rows):
            raise ValueError("each row must have a cell for each column")


def check_size(size: int) -> None:
    if size > LARGEST_ITEM:
        raise UnusableMedia(
            f"it takes {math.ceil(size / 2**20):,} MiB, and the limit is {LARGEST_ITEM >> 20} MiB. "
            "Report a smaller one, or a part"
        )


def is_file(data: object) -> bool:
    return isinstance(data, (str, os.PathLike, bytes, io.BytesIO))


def read_given(source: Any) -> bytes:
    """The bytes of something that `is_file`."""
    if isinstance(source, (bytes, io.BytesIO)):
        return source if isinstance(source, bytes) else source.getvalue()
    path = os.path.expanduser(source)
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise UnusableMedia(f"{path} is not a file. Give a file's path")
        check_size(status.st_size)
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise UnusableMedia(f"cannot read {path} ({error.strerror}). Give the path of a local file") from None


def suffix_of(data: bytes, kind: str) -> str:
    """The format of a sound or a clip, by its first bytes."""
    for suffix in MIME_TYPES[kind]:
        if re.match(_SIGNATURES[suffix], data, re.DOTALL):
            return suffix
    raise UnusableMedia(f"its file is in none of the formats {', '.join(MIME_TYPES[kind])}. Convert it to one")
