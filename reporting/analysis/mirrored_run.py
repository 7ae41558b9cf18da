"""A mirrored run, read like a local one."""

import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from ..mirror.fetcher import MirrorFetcher
from ..mirror.remote_folder import RemoteFolder
from ..records import Alert, Record
from ..runs.tags import TAGS_FILE, changed_tags
from .restarts.timeline import Resume
from .rows import RunRow
from .stored import StoredRun
from .summary import Summary, summary_from_text

_FRESH_FOR = 1.0  # seconds; a command that follows a run asks several times a second


class MirroredRun(StoredRun):
    """The run at `remote`. Opening it reads only its manifest; its journal is fetched when `dir` is first used."""

    def __init__(self, remote: RemoteFolder) -> None:
        self.fetcher = MirrorFetcher(remote)
        self.info, self._info_damage = self.fetcher.info, None
        self._refreshed_at = time.monotonic()

    @property
    def dir(self) -> Path:  # type: ignore[override]
        if self.fetcher.status == "running":
            self._refresh_if_old()
        return self.fetcher.folder()

    @property
    def location(self) -> str:
        return self.fetcher.remote.url

    @property
    def status(self) -> str:
        self._refresh_if_old()
        return self.fetcher.status

    @property
    def tags(self) -> list[str]:
        return changed_tags(self.info, self.fetcher.manifest.files.get(TAGS_FILE, ""))

    def fetch_media(self) -> Path:
        self.fetcher.fetch_media()
        return self.dir

    def reopened(self) -> StoredRun:
        return self

    def records(self, *, superseded: bool = False) -> Iterator[Record]:
        self._refresh()
        self.fetch_media()
        yield from super().records(superseded=superseded)

    def alerts(self) -> list[Alert]:
        self._refresh()
        return super().alerts()

    def system(self) -> list[Record]:
        self._refresh()
        return super().system()

    def resumes(self) -> list[Resume]:
        self._refresh()
        return super().resumes()

    def summary(self, until_seq: int | None = None) -> Summary:
        self._refresh()
        return (self.mirrored_summary() if until_seq is None else None) or super().summary(until_seq)

    def mirrored_summary(self) -> Summary | None:
        """The manifest's, unless it has none that covers the whole run."""
        summary = summary_from_text(self.fetcher.manifest.summary, self.goal)
        return summary if summary and summary.seq >= (self.info.get("last_seq") or 0) else None

    def _refresh_if_old(self) -> None:
        if time.monotonic() > self._refreshed_at + _FRESH_FOR:
            self._refresh()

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
    def _told_status(self) -> str:
        return self.run.fetcher.status

    @cached_property
    def damage(self) -> list[str]:
        return [] if self._mirrored_summary else super().damage

    def _last_heartbeat(self) -> float:
        return self.run.fetcher.manifest.alive_at
