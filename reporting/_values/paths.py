"""Checks a path that a user gives, and distinguishes it from a URL."""

import os
import re
from pathlib import Path

from ..errors import ReportingError


def is_url(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a URL such as `s3://bucket`, also after `Path` has made `s3:/bucket` of it."""
    text = os.fspath(path)
    return ":/" in text and re.match(r"\s*(\w+::)*[A-Za-z][A-Za-z\d+.-]+:/", text) is not None


def as_url(path: str | os.PathLike[str]) -> str:
    """`path` as text, with the slashes that `Path` takes out of a URL."""
    text = re.sub(r"^\s*file:/(?!/)", "file:///", os.fspath(path))
    return re.sub(r":/(?!/)", "://", text.strip(), count=1) if is_url(text) and "://" not in text else text


def path_or_url(place: str | os.PathLike[str]) -> Path | str:
    """The text of a URL; or a path, with `~` expanded, for anything on this machine, `file://` included."""
    text = as_url(place)
    if is_url(text) and not text.startswith("file://"):
        return text
    return Path(os.path.expanduser(text.removeprefix("file://")))


def local_path(path: str | os.PathLike[str], what: str) -> Path:
    """`path` with `~` expanded. Raises ReportingError for a URL, which would make a local folder named `s3:`.

    `what` names the argument or option in that message.
    """
    if is_url(path):
        raise ReportingError(
            f"{what} takes a path on this machine, and {os.fspath(path)} is a URL. Give a local or a mounted path."
        )
    return Path(os.path.expanduser(path))
