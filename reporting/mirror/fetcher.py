"""Fetches a mirrored run into a local folder, as far as it is needed, for the readers of local runs to read."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from .._os.files import open_inside, replace_inside
from .._os.locks import FileLock
from .._text.messages import Warnings
from ..errors import MALFORMED, ReportingError
from ..runs.copies import FETCHED
from ..runs.inbox import Entry
from ..runs.info_file import save_info
from ..runs.repair import is_name
from ..runs.run import JOURNAL_FILE, LOCK_FILE
from ..runs.state_file import StateFile
from .files import fetch_files, fetch_media
from .local_folders import fetched_folder
from .manifest import MANIFESTS_DIR, Listing, Manifest, latest_manifest
from .pieces import journal_parts
from .remote_folder import MirrorUnreachable, NoRunThere, RemoteFolder

_STATE_FILE = "fetched.state"
_LONGEST_WAIT = 3600.0  # seconds, for another reader that is fetching the same run


class MirrorFetcher:
    """The run at `remote` as of the last `refresh`: its `manifest`, its `info` and its `status`.

    `waiting` has the entries of its inbox that no job has taken yet, by name.
    """

    def __init__(self, remote: RemoteFolder) -> None:
        listing = Listing(remote) if is_name(remote.name) else None
        if not listing or not (manifest := latest_manifest(remote, listing=listing)):
            raise NoRunThere(f"There is no run at {remote}. A job's run is at <base_dir>/runs/<name>.")
        self.remote = remote
        self._warnings = Warnings()
        self._folder: Path | None = None
        self._fetched: Manifest | None = None
        self._has_media_to: int | None = None  # the journal's size when media was last fetched
        self.waiting: dict[str, Entry] = {}
        self._adopt(manifest, listing)

    def refresh(self) -> None:
        """Ask the store for news. While it can't be reached, the run stays as it was, and is not taken for crashed."""
        try:
            listing = Listing(self.remote)
            manifest = latest_manifest(self.remote, self.manifest, listing) or self.manifest
            if self._fetched:
                self._fetch(manifest)
            self._adopt(manifest, listing)
            if self._has_media_to is not None:
                self.fetch_media()
        except MirrorUnreachable as error:
            self._warnings.once(f"{error}. Until it answers, the run is shown as it was last seen.", "unreachable")

    def folder(self) -> Path:
        """The local folder, with the journal in it. Raises ReportingError."""
        self._fetch(self.manifest)
        assert self._folder is not None
        return self._folder

    def fetch_media(self) -> None:
        if self._has_media_to != self.manifest.size:
            self.folder()
            with self._locked() as folder:
                fetch_media(self.remote, folder)
            self._has_media_to = self.manifest.size

    def _adopt(self, manifest: Manifest, listing: Listing) -> None:
        names = [name for name, size in listing.inbox.items() if size and name not in manifest.taken]
        new = [(name, listing.inbox[name]) for name in names if name not in self.waiting]
        for name, data in (self.remote / MANIFESTS_DIR).read_each(new):
            with suppress(*MALFORMED):
                self.waiting[name] = {"kind": None, **json.loads(data or b"")}
        self.waiting = {name: self.waiting[name] for name in names if name in self.waiting}
        self.manifest, self.status, self.info = manifest, manifest.status, manifest.info_as(self.remote.name)
        if self.info.get("before"):  # an attempt that was lost before it trained has left the run as it was
            self.info = manifest.true_info(self.info)

    def _fetch(self, manifest: Manifest) -> None:
        if self._fetched is manifest:
            return
        with self._locked() as folder:
            state: dict[str, Any] = {"id": "", "manifest": "", "size": 0, "writer": "", "files": {}}
            state |= StateFile(folder, _STATE_FILE).load()
            is_ahead = state["id"] == manifest.info["id"] and state["manifest"] > manifest.name
            if is_ahead and (latest := latest_manifest(self.remote)):  # another reader has been here since
                self._update(folder, latest, state)
            else:
                self._update(folder, manifest, state)
        self._fetched = manifest

    def _update(self, folder: Path, manifest: Manifest, state: dict[str, Any]) -> None:
        size, files = state["size"], state["files"]
        has_all = os.path.lexists(folder / JOURNAL_FILE) and (folder / JOURNAL_FILE).lstat().st_size >= size
        if manifest.writer_before(size) != state["writer"] or not has_all:
            shutil.rmtree(folder)  # it holds another history, or an earlier run of this name
            folder.mkdir()
            size, files, self._has_media_to = 0, {}, self._has_media_to and 0
        elif state["manifest"] == manifest.name:
            return
        with open_inside(folder, JOURNAL_FILE, "ab") as journal:
            if journal.tell() > size:  # a fetch was cut off
                journal.truncate(size)
            journal.writelines(journal_parts(self.remote, manifest, size))
        files = fetch_files(self.remote, manifest, folder, files)  # a replay keeps its own cursors here
        save_info(folder, {**manifest.info_as(self.remote.name), FETCHED: True})
        replace_inside(folder, LOCK_FILE, [])
        os.utime(folder / LOCK_FILE, (manifest.alive_at, manifest.alive_at))
        place = {"size": manifest.size, "writer": manifest.writer_before(manifest.size), "files": files}
        with closing(StateFile(folder, _STATE_FILE, must_save=True)) as file:
            file.save({"id": manifest.info["id"], "manifest": manifest.name, **place})

    @contextmanager
    def _locked(self) -> Iterator[Path]:
        folder = self._folder = self._folder or fetched_folder(self.remote.url, self.remote.name)
        try:
            folder.parent.parent.mkdir(0o700, parents=True, exist_ok=True)  # not everyone may read the store
            folder.parent.mkdir(exist_ok=True)
            lock = FileLock(folder.parents[1] / "locks" / folder.name, _LONGEST_WAIT, inside=folder.parents[1])
            try:
                folder.mkdir(exist_ok=True)
                yield folder
            finally:
                lock.release()
        except OSError as error:
            raise ReportingError(
                f"Cannot fetch {self.remote} into {folder}: {error.strerror}. Set REPORTING_LOCAL_DIR to a folder."
            ) from None
