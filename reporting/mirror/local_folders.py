"""Where this machine keeps its side of the runs at a URL."""

import hashlib
import os
import re
import tempfile
from pathlib import Path

from .._text.masking import mask
from .._values.paths import as_url
from ..errors import ReportingError

_VARIABLE = "REPORTING_LOCAL_DIR"


def local_base_dir(url: str | os.PathLike[str]) -> Path:
    """The folder in which a job with this `base_dir` writes."""
    if "://" not in (place := mask(as_url(url))):  # a URL of an unknown scheme is masked whole, so all would be alike
        place = as_url(url).partition("?")[0].rpartition("@")[2]
    return _root() / "jobs" / _folder_name(place.rstrip("/"))


def stands_in_for_url(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is inside some `local_base_dir`."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(_root() / "jobs"))


def fetched_folder(url: str, name: str) -> Path:
    """The folder into which readers fetch the run `name` at `url`."""
    return _root() / "fetched" / _folder_name(url.removesuffix(name)) / "runs" / name


def viewed_folder(place: str) -> Path:
    """The folder in which the dashboard keeps what it derives from the folder `place`."""
    return _root() / "viewed" / _folder_name(place)


def _folder_name(url: str) -> str:
    words = re.findall(r"[A-Za-z\d]+", url.rpartition("@")[2])
    return f"{'-'.join(words)[:40]}-{hashlib.sha256(os.fsencode(url)).hexdigest()[:12]}"


def _root() -> Path:
    if given := os.environ.get(_VARIABLE):
        return Path(os.path.abspath(os.path.expanduser(given)))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "reporting-hooks")
    if cache.is_absolute() and os.access(next(filter(os.path.exists, (cache, *cache.parents))), os.W_OK):
        return cache
    own = Path(tempfile.gettempdir(), f"reporting-hooks-{os.getuid()}")  # a container's user may have no home
    own.mkdir(0o700, exist_ok=True)
    if own.lstat().st_uid != os.getuid():
        raise ReportingError(f"{cache} can't be written, and {own} is another user's. Set {_VARIABLE} to a folder.")
    return own
