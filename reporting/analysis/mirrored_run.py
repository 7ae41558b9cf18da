"""Reads a mirrored run like a local one, and writes the summary that its mirror holds for readers."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, TypeVar

from ..mirror.fetcher import MirrorFetcher
from ..mirror.remote_folder import RemoteFolder
from ..mirror.uploader import Uploader
from ..records import Record
from ..runs.inbox import Entry
from ..runs.run import Run
from ..runs.tags import TAGS_FILE, tags_of
from .cache import RunCache
from .rows import RunRow
from .stored import StoredRun
from .summary import Summary, summary_as_text, summary_from_text

_FRESH_FOR = 1.0  # seconds; a command that follows a run asks several times a second
_BURST = 10  # reads of `status` in a row that ask the store, before they are limited to one per _FRESH_FOR

_Result = TypeVar("_Result")


class MirrorWriter(Uploader):
    """Keeps a copy of `run` at `<url>/runs/<name>/`. It is what the `mirror` hook is made of.

    Args:
        run: The run, as a hook gets it.
        url: Any URL of fsspec's. A wrong one raises ReportingError here.
        every: The seconds between calls of `upload`. Readers take a much longer silence for a crash.
        storage_options: Arguments for the URL's file system, as fsspec takes them.
    """

    def __init__(self, run: Run, url: str, every: float, storage_options: Mapping[str, Any] | None = None) -> None:
        super().__init__(run, url, every, storage_options)
        self._cache = RunCache(run)

    def _summary(self, seq: int | None) -> str:
        summary = self._cache.summary(seq)
        return "" if self._cache.damaged else summary_as_text(summary)  # a reader must see damage


def _up_to_date(read: Callable[[Any], _Result]) -> Callable[[Any], _Result]:
    @wraps(read)
    def refreshed(run: "MirroredRun") -> _Result:
        run._refresh()
        return read(run)

    return refreshed


class MirroredRun(StoredRun):
    """The run at `remote`. Opening it reads only its manifest; its journal is fetched when `dir` is first used."""

    attempts = _up_to_date(StoredRun.attempts)
    to_pandas = _up_to_date(StoredRun.to_pandas)
    alerts = _up_to_date(StoredRun.alerts)
    system = _up_to_date(StoredRun.system)
    resumes = _up_to_date(StoredRun.resumes)
    time_spent = _up_to_date(StoredRun.time_spent)

    def __init__(self, remote: RemoteFolder) -> None:
        self.fetcher = MirrorFetcher(remote)
        self.info, self._info_damage = self.fetcher.info, None
        self._refreshed_at = time.monotonic()
        self._status_due_at = -math.inf

    @property
    def dir(self) -> Path:  # type: ignore[override]
        if time.monotonic() > self._refreshed_at + _FRESH_FOR:
            self._refresh()
        return self.fetcher.folder()

    @property
    def location(self) -> str:
        return self.fetcher.remote.url

    @property
    def status(self) -> str:
        if (now := time.monotonic()) > self._status_due_at:
            self._status_due_at = max(self._status_due_at, now - _BURST * _FRESH_FOR) + _FRESH_FOR
            self._refresh()
        return self.fetcher.status

    @property
    def tags(self) -> list[str]:
        self._refresh()
        return self.mirrored_tags()

    @property
    def notes(self) -> dict[str, Any]:
        self._refresh()
        return super().notes

    def fetch_media(self) -> Path:
        self.fetcher.fetch_media()
        return self.dir

    def reopened(self) -> StoredRun:
        return self

    def records(self, *, superseded: bool = False, first: int = 1, last: int | None = None) -> Iterator[Record]:
        self._refresh()
        self.fetch_media()
        yield from super().records(superseded=superseded, first=first, last=last)

    def summary(self, until_seq: int | None = None) -> Summary:
        self._refresh()
        return (self.mirrored_summary() if until_seq is None else None) or super().summary(until_seq)

    def mirrored_summary(self) -> Summary | None:
        """The summary in the manifest, or None if that does not cover the whole run."""
        summary = summary_from_text(self.fetcher.manifest.summary, self.goal)
        return summary if summary and summary.seq >= (self.info.get("last_seq") or 0) else None

    def mirrored_tags(self) -> list[str]:
        return tags_of(self.info, self._waiting("tags"), self.fetcher.manifest.files.get(TAGS_FILE, ""))

    def _waiting(self, kind: str) -> list[Entry]:
        return [entry for entry in self.fetcher.waiting.values() if entry["kind"] == kind]

    def _job(self) -> tuple[dict[str, Any], float]:
        return self.fetcher.manifest.true_info(self.info), self.fetcher.manifest.alive_at

    def _refresh(self) -> None:
        self.fetcher.refresh()
        self.info, self._refreshed_at = self.fetcher.info, time.monotonic()


class MirroredRow(RunRow):
    """A mirrored run in a table, from its manifest alone."""

    run: MirroredRun

    @cached_property
    def summary(self) -> Summary:
        return self._mirrored_summary or super().summary

    @cached_property
    def _mirrored_summary(self) -> Summary | None:
        return self.run.mirrored_summary()

    @cached_property
    def tags(self) -> list[str]:
        return self.run.mirrored_tags()

    @cached_property
    def _job_status(self) -> str:
        return self.run.fetcher.status

    @cached_property
    def damage(self) -> list[str]:
        return [] if self._mirrored_summary else super().damage

    def _last_heartbeat(self) -> float:
        return self.run.fetcher.manifest.alive_at
