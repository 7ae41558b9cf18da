"""A folder at an fsspec URL. All calls to fsspec are here."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .._text.masking import mask
from .._values.paths import as_url
from ..errors import HookUnavailable, LoginRefused, Refused, ReportingError, describe, install_hint, meaning_of

BATCH_BYTES = 32 * 2**20  # the most that is held in memory at a time

_BATCH_FILES = 64
_AT_ONCE = 16  # requests
_LONGEST_WAIT = 30.0  # seconds; a store's library may go on trying a frozen server for many minutes
_SLOWEST_LINK = 50_000  # bytes a second


class MirrorUnreachable(ReportingError, HookUnavailable):
    """The store did not answer, or refused. A reader gives up, and a hook tries again."""


class RequestRefused(MirrorUnreachable):
    """The store answered that it will not do this, as for an object that is too large."""


class MirrorRefused(RequestRefused, LoginRefused):
    """The store answered that there is no such bucket, or that this login may not use it."""


class NoRunThere(ReportingError):
    """There is no run in a folder of the store: it holds something else, or the run's first upload is under way."""


@dataclass(frozen=True)
class RemoteFolder:
    """The folder `path` of the fsspec file system `fs`. `url` is for messages, so its secrets are masked.

    Its methods take names below it, and raise MirrorUnreachable.
    """

    fs: Any
    path: str
    url: str

    @classmethod
    def at(cls, url: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None) -> "RemoteFolder":
        """Raises ReportingError if the URL is wrong, or its library is missing."""
        url = as_url(url)
        shown, options = mask(url), {**(storage_options or {}), "use_listings_cache": False}
        if login := re.fullmatch(r"s3a?://([^:/]+):(.+)@(.+)", url):  # s3fs would take it for the bucket's name
            url, options = f"s3://{login[3]}", {**options, "key": unquote(login[1]), "secret": unquote(login[2])}
        try:
            import fsspec

            fs, path = fsspec.url_to_fs(url, **options)
        except ImportError as error:
            is_s3 = "s3://" in url or "s3a://" in url
            mend = install_hint("s3" if is_s3 else "mirror") if is_s3 or error.name == "fsspec" else f"{error}."
            raise ReportingError(f"{shown} needs a package that is missing. {mend}") from None
        except OSError as error:  # ftp and sftp connect at once
            raise MirrorUnreachable(f"Cannot reach {shown}: {describe(error)}") from None
        except Exception as error:
            raise ReportingError(f"{shown} is not a URL that fsspec can open ({describe(error)}).") from None
        if not path and fs.async_impl:
            raise ReportingError(f"{shown} names no bucket. Write it as in s3://bucket/folder.")
        return cls(fs, path.rstrip("/"), shown.rstrip("/"))

    def __truediv__(self, name: str) -> "RemoteFolder":
        return replace(self, path=f"{self.path}/{name}", url=f"{self.url}/{name}")

    def __str__(self) -> str:
        return self.url

    def __repr__(self) -> str:
        return f"<RemoteFolder {self.url}>"

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def at_once(self) -> int:
        """How many threads may use this folder. Only fsspec's asynchronous file systems are made for several."""
        return _AT_ONCE if self.fs.async_impl else 1

    def files(self, *, few: bool = False) -> dict[str, int]:
        """The names of its files, each with its size. With `few`, the listing is short, so it has a time limit."""
        return {name: entry["size"] for name, entry in self._entries(few) if entry["type"] == "file"}

    def folders(self) -> list[str]:
        return sorted(name for name, entry in self._entries(few=False) if entry["type"] == "directory")

    def read_each(self, sizes: Sequence[tuple[str, int]]) -> Iterator[tuple[str, bytes | None]]:
        """Like `read`, but in batches, for more than memory may hold. Yields each name with its bytes."""
        batch: list[tuple[str, int]] = []
        for number, file in enumerate(sizes, 1):
            batch.append(file)
            if number == len(sizes) or len(batch) == _BATCH_FILES or sum(size for _, size in batch) >= BATCH_BYTES:
                yield from zip((name for name, _ in batch), self.read(batch), strict=True)
                batch = []

    def read(self, sizes: Sequence[tuple[str, int]]) -> list[bytes | None]:
        """Each named file, up to its size, or None if it is gone. A 404 may be a proxy's, so it is retried once."""
        found = self._read(sizes)
        return [self._read([file])[0] if data is None else data for file, data in zip(sizes, found, strict=True)]

    def _read(self, sizes: Sequence[tuple[str, int]]) -> list[bytes | None]:
        paths, ends = [f"{self.path}/{name}" for name, _ in sizes], [size for _, size in sizes]
        with self._store_errors():
            found = self.fs.cat_ranges(paths, [0] * len(paths), ends, on_error="return", **self._time_limit(sum(ends)))
            for data in found:
                if isinstance(data, Exception) and not isinstance(data, FileNotFoundError):
                    raise data
        return [None if isinstance(data, Exception) else data for data in found]

    def write(self, files: Mapping[str, bytes]) -> None:
        if files:
            with self._store_errors():
                self._make()
                limit = self._time_limit(sum(map(len, files.values())))
                self.fs.pipe({f"{self.path}/{name}": data for name, data in files.items()}, **limit)

    def create(self, name: str) -> bool:
        """Make an empty file, unless it is there. On S3 and GCS only one of several callers succeeds."""
        with self._store_errors(), suppress(FileExistsError):
            self._make()
            self.fs.pipe_file(f"{self.path}/{name}", b"", mode="create")
            return True
        return False

    def upload(self, name: str, source: Path) -> None:
        """Like `write`, for a file that may not fit in memory."""
        with self._store_errors():
            self._make()
            self.fs.put_file(str(source), f"{self.path}/{name}")

    def remove(self, name: str) -> None:
        with self._store_errors(), suppress(FileNotFoundError):
            self.fs.rm_file(f"{self.path}/{name}", **self._time_limit(0))

    def remove_all(self, names: Iterable[str]) -> None:
        with ThreadPoolExecutor(self.at_once) as pool:
            list(pool.map(self.remove, names))

    def remove_if_empty(self) -> None:
        if not self.fs.async_impl:  # an object store has no folders
            with suppress(OSError):
                self.fs.rmdir(self.path)

    def _time_limit(self, size: int) -> dict[str, float]:
        """The `timeout` argument for a call that moves `size` bytes. Only asynchronous file systems take it."""
        return {"timeout": _LONGEST_WAIT + size / _SLOWEST_LINK} if self.fs.async_impl else {}

    def _make(self) -> None:
        """Make the folder, but not in an object store: there `makedirs` would make a bucket of a mistyped name."""
        if not self.fs.async_impl:
            self.fs.makedirs(self.path, exist_ok=True)

    def _entries(self, few: bool) -> list[tuple[str, dict[str, Any]]]:
        with self._store_errors(), suppress(FileNotFoundError, NotADirectoryError):
            listed = self.fs.ls(self.path, detail=True, **self._time_limit(0) if few else {})
            entries = [(entry["name"].rstrip("/"), entry) for entry in listed]
            return [(path.rpartition("/")[2], entry) for path, entry in entries if path != self.path]
        return []

    @contextmanager
    def _store_errors(self) -> Iterator[None]:
        """Turn the exceptions of any store's library into MirrorUnreachable or its subclasses."""
        try:
            yield
        except Exception as error:
            status = getattr(error, "code", None) or getattr(error, "status_code", None)
            if isinstance(error, PermissionError) or status in (401, 403) or "Credentials" in type(error).__name__:
                mend = "Check the login, and that it may list, read and write there"
                raise MirrorRefused(f"{self.url} is forbidden ({describe(error)}). {mend}") from None
            if isinstance(error, FileNotFoundError) and self.fs.async_impl:
                raise MirrorRefused(f"{self.url} is in no bucket ({describe(error)}). Check the URL") from None
            if status == 413 or isinstance(meaning_of(error), Refused):
                raise RequestRefused(f"{self.url} refuses a request: {describe(error)}") from None
            raise MirrorUnreachable(f"Cannot reach {self.url}: {describe(error)}") from None
