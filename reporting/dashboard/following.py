"""Keeps a catalog up to date as runs appear, grow and vanish in some folders or URLs. Nothing is written there."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .._text.masking import mask
from ..analysis.cache.run_cache import WORTH_SAVING, RunCache
from ..analysis.collection import open_all, row_of
from ..analysis.finding import Folder, open_run, runs_in_and_below
from ..analysis.mirrored_run import MirroredRun
from ..analysis.stored import StoredRun
from ..errors import ReportingError
from ..mirror.local_folders import viewed_folder
from ..mirror.remote_folder import NoRunThere
from ..runs.liveness import last_heartbeat
from ..runs.run import JOURNAL_FILE, is_run
from .catalog import Catalog, Entry, Unreadable
from .details import printed_size
from .imports import Imports, made_private
from .overview import run_facts
from .questions import why

_LOOK_EVERY, _LOOK_AT_LEAST_EVERY = 0.4, 1.0  # seconds
_LIST_EVERY = 10.0  # seconds, where no folder's modification time shows a new run
_REST = 400  # sleep this many times the CPU time that a scan took
_SETTLED_AFTER = 10.0  # seconds since a change. A run's folder is made before its files, which change one by one.
_HEARTBEAT_STEP = 5  # seconds
_PUBLISH_EVERY = 0.5  # seconds, during a long first read
_FIRST_READ_WAIT = 1.0  # seconds
_UNWATCHED_AFTER = 10.0  # seconds without a question


class Following:
    """Polls each of `places` on its own thread, so that a slow one holds up no other, and only while a page is open.

    Raises ReportingError for a place that doesn't exist.
    """

    def __init__(self, places: Sequence[str]) -> None:
        self.catalog = Catalog(mask(place) if "://" in place else os.path.abspath(place) for place in places)
        self._asked_at = time.monotonic()
        self._places = [_Place(self.catalog, word, partial(runs_in_and_below, word)) for word in places]
        self._imports = Imports([word for word in places if "://" not in word])
        self._places.append(_Place(self.catalog, str(self._imports.base_dir), self._imports.runs))
        for place in self._places:
            place.list()

    def start(self) -> None:
        for name, look in {**{place.name: place.look for place in self._places}, "imports": self._import}.items():
            threading.Thread(target=self._repeat, args=[name, look], daemon=True).start()

    def attend(self) -> None:
        """Note that a page is open. Wait a moment for a first read to end, since each partial answer slows it."""
        asked_at = self._asked_at = time.monotonic()
        while any(self.catalog.unread.values()) and time.monotonic() < asked_at + _FIRST_READ_WAIT:
            time.sleep(0.02)

    def _import(self) -> None:
        """Import other tools' logs, after the first read of the places' own runs."""
        while any(self.catalog.unread.get(place.name) for place in self._places[:-1]):
            time.sleep(0.05)
        for remaining in self._imports.update():
            self.catalog.unread["imports"] = remaining
            self.catalog.publish({})

    def _repeat(self, name: str, look: Callable[[], None]) -> None:
        while True:
            before, problem = time.thread_time(), ""
            try:
                look()
            except Exception as error:
                problem, self.catalog.unread[name] = why(error), 0
            if self.catalog.remarks.get(name, "") != problem:
                self.catalog.remarks = {**self.catalog.remarks, name: problem}
                self.catalog.publish({})
            time.sleep(min(max(_LOOK_EVERY, _REST * (time.thread_time() - before)), _LOOK_AT_LEAST_EVERY))
            while time.monotonic() > self._asked_at + _UNWATCHED_AFTER:
                time.sleep(_LOOK_EVERY)


@dataclass
class _Known:
    """A run that has been found, and the `signs` that change when it does."""

    number: int
    journal: str  # its path, or "" in an object store
    run: StoredRun | None = None
    signs: tuple[Hashable, ...] = ()
    is_settled: bool = False  # it has ended, so that any change would show in its journal


class _Place:
    """The runs that `find` gives, which lie in the folder `name` if there is one."""

    def __init__(self, catalog: Catalog, name: str, find: Callable[[], Iterable[Folder]]) -> None:
        self.name, self._catalog, self._find = name, catalog, find
        self._folders: dict[str, Folder] = {}
        self._known: dict[str, _Known] = {}
        self._parents: dict[str, float] = {}  # the folders that a new run is likely to change, and when they last did
        self._list_at = 0.0
        self._caches = viewed_folder("columns")

    def list(self) -> None:
        """Find the runs anew."""
        before = time.thread_time()
        self._list_at, self._parents = time.monotonic() + _LIST_EVERY, {}  # also if it fails
        self._folders = {os.path.realpath(it) if isinstance(it, Path) else it.url: it for it in self._find()}
        parents = {self.name, os.path.join(self.name, "runs"), *map(os.path.dirname, self._folders)}
        self._parents = {parent: _stamp(parent)[1] for parent in parents}
        self._catalog.unread[self.name] = len(self._folders.keys() - self._known.keys())
        if abs(time.time() - max(self._parents.values())) < _SETTLED_AFTER:
            self._list_at = time.monotonic() + _LOOK_EVERY
        elif "://" not in self.name:
            self._list_at = time.monotonic() + _REST * (time.thread_time() - before)

    def look(self) -> None:
        """Publish what has changed."""
        is_due = time.monotonic() > self._list_at
        if is_due or any(_stamp(parent)[1] != changed_at for parent, changed_at in self._parents.items()):
            self.list()
        changes: dict[int, Entry | Unreadable | None]
        changes = {self._known.pop(key).number: None for key in self._known.keys() - self._folders.keys()}
        due = {key for key, known in self._known.items() if _has_changed(known, is_due)}
        published_at = time.monotonic()
        for key in [*due, *self._open_new()]:
            changes[self._known[key].number] = self._read(key, is_new=key not in due)
            if time.monotonic() > published_at + _PUBLISH_EVERY:
                self._catalog.publish(changes)
                changes, published_at = {}, time.monotonic()
        if changes or self._catalog.unread[self.name]:
            self._catalog.unread[self.name] = 0
            self._catalog.publish(changes)

    def _open_new(self) -> Iterable[str]:
        """Open the new runs, and number them from the oldest. Returns their keys, the newest first."""
        keys = [key for key in self._folders if key not in self._known]
        opened = zip(keys, open_all([self._folders[key] for key in keys]), strict=True)
        runs = {key: run if isinstance(run, StoredRun) else None for key, run in opened}
        keys.sort(key=lambda key: (run.info.get("created") or 0 if (run := runs[key]) else 0, key))
        for key in keys:
            journal = "" if isinstance(runs[key], MirroredRun) or "://" in key else os.path.join(key, JOURNAL_FILE)
            self._known[key] = _Known(self._catalog.number_of(key), journal, runs[key])
        return reversed(keys)

    def _read(self, key: str, is_new: bool) -> Entry | Unreadable | None:
        """The run's entry, or None if it is gone. Any error makes only this run Unreadable."""
        known = self._known[key]
        self._catalog.unread[self.name] -= is_new
        try:
            known.signs = _signs(known)  # first, so that a change during the read is seen next time
            if not known.run:
                known.run = open_run(self._folders[key])
            elif not is_new:
                known.run = known.run.reopened()
            if known.journal:
                self._cache_elsewhere(key, known.run)
            row = row_of(known.run, os.path.basename(key))
            return Entry(known.number, row, run_facts(row, version=hash(known.signs[0]) % 2**32))
        except Exception as error:
            known.run = None
            is_gone = isinstance(error, NoRunThere) or (known.journal and not is_run(Path(key)))
            return None if is_gone else Unreadable(os.path.basename(key), why(error))

    def _cache_elsewhere(self, key: str, run: StoredRun) -> None:
        """Save what the run's job has not cached in the user's own folder, so that the run stays untouched."""
        folder = self._caches / hashlib.sha256(os.fsencode(key)).hexdigest()[:24]
        vars(run).setdefault("cache", RunCache(run, save_in=folder))
        is_cached = run.info["status"] != "running" and os.path.isdir(f"{key}/cache")
        if not is_cached and _stamp(f"{key}/{JOURNAL_FILE}")[0] >= WORTH_SAVING:
            made_private(folder)


def _has_changed(known: _Known, is_thorough: bool) -> bool:
    """Whether the run has changed. Unless `is_thorough`, an ended run costs one call to the file system."""
    if known.is_settled and not is_thorough and (not known.journal or _stamp(known.journal) == known.signs[0]):
        return False
    try:
        return _signs(known) != known.signs
    except ReportingError:
        return bool(known.journal)  # an unreachable store is reported when it is listed


def _signs(known: _Known) -> tuple[Hashable, ...]:
    """Values that change when the run does; the first, with its journal. It also updates `known.is_settled`."""
    run = known.run
    if isinstance(run, MirroredRun):
        status, manifest = run.status, run.fetcher.manifest
        known.is_settled = status != "running"
        return manifest.summary, status, manifest.alive_at, tuple(run.mirrored_tags())
    journal, folder = _stamp(known.journal), _stamp(os.path.dirname(known.journal))
    if run and run.info["status"] == "running" and run.status == "running":
        known.is_settled = False
        return journal, folder, last_heartbeat(run.dir) // _HEARTBEAT_STEP, printed_size(run)
    known.is_settled = time.time() - max(journal[1], folder[1]) > _SETTLED_AFTER
    return journal, folder


def _stamp(path: str) -> tuple[int, float]:
    try:
        status = os.stat(path)
    except OSError:
        return 0, 0.0
    return status.st_size, status.st_mtime
