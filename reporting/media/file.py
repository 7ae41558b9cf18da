"""An item of media as hooks and readers get it: a file in the run's folder."""

import hashlib
import json
import math
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._os.files import open_inside
from ..errors import MALFORMED, HookUnavailable, ReportingError
from . import markup, png
from .content import LARGEST_ITEM, LONGEST_CAPTION, MIME_TYPES, Bins, Cells

MEDIA_DIR = "media"
FILE_NAME = re.compile(r"[0-9a-f]{32}\.[a-z0-9]{3,4}")


@dataclass(frozen=True, slots=True)
class MediaFile:
    """A stored item. The methods that read it raise ReportingError if its file is missing or damaged.

    Attributes:
        kind: "image", "histogram", "audio", "video" or "table".
        path: The file, which any viewer opens. Items of equal content share one.
        caption: The text that was given with it, or None.
        details: Figures that are known without opening it, where they apply: `width`, `height`, `frames`, `fps`,
            `seconds`, `sample_rate`, `channels`, `rows`, `columns`, `count`, `min`, `max`, `mean`, `std`, `nan`, `inf`.
    """

    kind: str
    path: Path
    caption: str | None = None
    details: dict[str, float] = field(default_factory=dict, hash=False)

    @classmethod
    def from_dict(cls, data: Any, run_dir: Path) -> "MediaFile":
        """The reverse of `to_dict`. Raises ValueError unless `data` names a media file inside `run_dir`."""
        try:
            kind, caption = data["kind"], data.get("caption")
            folder, name = data["file"].split("/")
            details = {key: value for key, value in data.get("details", {}).items() if math.isfinite(value)}
            known = folder == MEDIA_DIR and FILE_NAME.fullmatch(name) and name.partition(".")[2] in MIME_TYPES[kind]
        except MALFORMED:
            known = False
        if not known or not isinstance(caption, str | None):
            raise ValueError("it does not name a media file")
        if not _is_inside(path := run_dir / MEDIA_DIR / name):
            raise ValueError("its file is a link, or not a regular file")
        return cls(kind, path, caption and caption[:LONGEST_CAPTION], details)

    def to_dict(self) -> dict[str, Any]:
        """The item as the journal holds it, with its file's name relative to the run's folder."""
        return {"kind": self.kind, "file": self.relative_path, "caption": self.caption, "details": self.details}

    @property
    def relative_path(self) -> str:
        """`path` as seen from the run's folder."""
        return f"{MEDIA_DIR}/{self.path.name}"

    @property
    def mime_type(self) -> str:
        """Such as "image/png". A video from frames is an "image/gif"."""
        return MIME_TYPES[self.kind][self.path.suffix[1:]]

    def within(self, run_dir: Path) -> "MediaFile":
        """For a hook: the item in `run_dir`, which is `run.dir` as it is now, since a live run's folder may be moved.

        Raises HookUnavailable while the run has yet to notice a move, so that the record comes again.
        """
        if not os.path.isdir(run_dir):
            raise HookUnavailable(f"{run_dir} was moved or deleted")
        return replace(self, path=run_dir / self.relative_path)

    def summary(self) -> str:
        """The details in a few words, such as "64x64" or "10 rows, 3 columns"."""
        return markup.summary(self.kind, self.details)

    def read_bytes(self) -> bytes:
        """The file's content. An image comes compressed, even while its file is not yet."""
        with self._reading():
            with open_inside(self.path.parents[1], self.relative_path) as file:
                data = file.read() if 0 < os.fstat(file.fileno()).st_size <= LARGEST_ITEM else b""
            # A PNG that was compressed no longer has the hash in its name, but it has checksums of its own.
            if content_hash(data) != self.path.stem and not png.is_whole(data):
                raise ValueError("not what was stored")
            try:
                return png.compressed(data) if png.is_uncompressed(data) else data
            except ImportError:
                return data

    def read_bins(self) -> Bins:
        """A histogram's bins and moments."""
        with self._reading():
            return Bins(**json.loads(self.read_bytes()))

    def read_cells(self) -> Cells:
        """A table's columns and rows."""
        with self._reading():
            return Cells(**json.loads(self.read_bytes()))

    def to_html(self) -> str:
        """A `<figure>` that holds the content and the caption, with all text escaped. A table shows 200 rows."""
        with self._reading():
            return markup.to_html(self.kind, self.path.suffix[1:], self.read_bytes(), self.caption)

    def _repr_html_(self) -> str:
        return self.to_html()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """The message leaves the file's name out, so that a thousand lost files make one warning."""
        try:
            yield
        except ReportingError:
            raise
        except Exception as error:
            cause = getattr(error, "strerror", None) or "it is damaged"
            raise ReportingError(f"its file in {self.path.parent} can't be read ({cause})") from error


def content_hash(data: bytes) -> str:
    """The name of the file for this content, less its suffix."""
    return hashlib.sha256(data).hexdigest()[:32]


def _is_inside(path: Path) -> bool:
    """Whether opening a media file's path reaches nothing but a plain file in its folder. A missing one passes."""
    try:
        return stat.S_ISDIR(os.lstat(path.parent).st_mode) and stat.S_ISREG(os.lstat(path).st_mode)
    except OSError:
        return True
