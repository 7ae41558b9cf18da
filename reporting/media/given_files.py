"""Media that the program already has as a file."""

import io
import os
import re
import stat
from typing import Any

from .content import MIME_TYPES, UnusableMedia, check_size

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
