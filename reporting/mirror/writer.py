"""Sends a run to its mirror: media first, then the journal's new lines, and last the manifest that names them."""

import json
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from .._os.files import open_inside
from .._values.json_safe import strict
from ..analysis.cache import RunCache
from ..analysis.summary import summary_as_text
from ..errors import HookUnavailable, ReportingError
from ..journal.reader import JournalFile
from ..media import png
from ..media.file import FILE_NAME, MEDIA_DIR
from ..runs.info_file import load_info
from ..runs.liveness import last_heartbeat
from ..runs.run import INFO_FILE, JOURNAL_FILE, Run
from .manifest import MANIFESTS_DIR, Manifest, latest_manifest, manifest_sizes
from .pieces import BATCH_BYTES, PIECES_DIR, Piece
from .remote_folder import MirrorUnreachable, RemoteFolder
from .small_files import read_small_files

_PIECE_BYTES = 4 * 2**20
_RECENT_PIECES = 8
_SAVE_EVERY = 5.0  # seconds, during a backlog
_MEDIA = re.compile(rf'"file":"{MEDIA_DIR}/({FILE_NAME.pattern})"'.encode())
_SEQ = re.compile(rb'\{"kind":"\w+","seq":(\d+)')


class MirrorWriter:
    """Keeps a copy of `run` at `<url>/runs/<name>/`. It is what the `mirror` hook is made of.

    Args:
        run: The run, as a hook gets it.
        url: Any URL of fsspec's. A wrong one raises ReportingError here.
        every: The seconds between calls of `upload`. Readers take a much longer silence for a crash.
        storage_options: Arguments for the URL's file system, as fsspec takes them.
    """

    def __init__(self, run: Run, url: str, every: float, storage_options: Mapping[str, Any] | None = None) -> None:
        self._run, self._every = run, every
        self._remote = RemoteFolder.at(url, storage_options) / "runs" / run.name
        self._sent: Manifest | None = None  # what the store holds, though its last manifest may say less
        self._saved: Manifest | None = None
        self._media: dict[str, int] = {}  # the store's, with their sizes
        self._cache = RunCache(run)
        self._refusal: str | None = None

    def is_behind(self) -> bool:
        """Whether the journal or the run's `info` has changed since the last upload."""
        with suppress(OSError):
            size = (self._run.dir / JOURNAL_FILE).lstat().st_size
            return self._saved is None or self._saved.size != size or self._saved.info != self._info()
        return True

    def upload(self, status: str | None = None) -> None:
        """Send what is new, and say that the job is alive, or has ended with `status`.

        Raises HookUnavailable in an outage, and ReportingError if the mirror belongs to another job.
        """
        if self._refusal:
            raise ReportingError(self._refusal)
        # Before the journal is measured, so that neither an ending nor a hook's cursor is ahead of it.
        info = self._info() | ({"status": status} if status else {})
        files = read_small_files(self._run.dir)
        try:
            with closing(JournalFile(self._run.dir / JOURNAL_FILE)) as journal:
                if not (end := journal.whole_size()):
                    raise HookUnavailable(f"{journal.path} is not on disk")
                self._upload(journal, end, info, files)
        except OSError as error:
            raise HookUnavailable(f"cannot read {self._run.dir}: {error.strerror}") from None

    def _info(self) -> dict[str, Any]:
        """A replay that follows a live run learns only from `run.json` how the run has changed or ended."""
        info = self._run.info
        with suppress(ReportingError):
            stored = load_info(self._run.dir) if info["status"] == "running" else info
            info = stored if (stored["id"], stored["started"]) == (info["id"], info["started"]) else info
        return dict(strict(info))

    def _upload(self, journal: JournalFile, end: int, info: dict[str, Any], files: dict[str, str]) -> None:
        sent = self._sent = self._sent or self._take_over(journal)
        if not sent.is_start_of(journal):
            self._refuse(f"{journal.path} was cut or replaced, so the mirror keeps what it has")
        saved_at = time.monotonic()
        while sent.size < end and (lines := journal.lines_at(sent.size, end, _PIECE_BYTES)):
            self._send_media(name.decode() for name in _MEDIA.findall(lines))
            piece = Piece(sent.writer, sent.size, sent.size + len(lines))
            (self._remote / PIECES_DIR).write({piece.name: lines})
            sent.spans = [*(span for span in sent.spans if span[0] != sent.writer), (sent.writer, piece.end)]
            sent.tail, sent.recent = journal.fingerprint(piece.end), [*sent.recent, piece.name][-_RECENT_PIECES:]
            if sent.size < end and time.monotonic() > saved_at + _SAVE_EVERY:
                self._save(sent, journal, info, sent.files)
                saved_at = time.monotonic()
        self._save(sent, journal, info, files)

    def _take_over(self, journal: JournalFile) -> Manifest:
        """Become the run's next writer, if that only extends what the mirror holds."""
        found = latest_manifest(self._remote)
        is_other_run = found.info["id"] != self._run.id if found else JOURNAL_FILE in self._remote.files()
        if is_other_run:
            self._refuse(f"{self._remote} holds another run. Choose another name or URL")
        found = found or Manifest()
        if not found.is_start_of(journal):
            self._refuse(f"{self._remote} holds records that this folder lacks, so another job has gone on with it")
        self._media = (self._remote / MEDIA_DIR).files()
        return replace(found, writer=found.next_writer(), count=0, job=self._run.info["started"], every=self._every)

    def _send_media(self, names: Iterable[str]) -> None:
        batch: dict[str, bytes] = {}
        size = 0
        for name in dict.fromkeys(names):
            if (data := self._media_file(name)) and self._media.get(name) != len(data):
                batch[name], size = data, size + len(data)
            if size >= BATCH_BYTES:
                self._write_media(batch)
                batch, size = {}, 0
        self._write_media(batch)

    def _write_media(self, batch: dict[str, bytes]) -> None:
        (self._remote / MEDIA_DIR).write(batch)
        self._media.update((name, len(data)) for name, data in batch.items())

    def _media_file(self, name: str) -> bytes | None:
        try:
            with open_inside(self._run.dir, f"{MEDIA_DIR}/{name}") as file:
                data = file.read()
            return png.compressed(data) if png.is_uncompressed(data) else data  # the job may not have got to it
        except Exception:
            self._run.warn(f"some media in {self._run.dir / MEDIA_DIR} is missing or damaged, and is not mirrored.")
            return None

    def _save(self, sent: Manifest, journal: JournalFile, info: dict[str, Any], files: dict[str, str]) -> None:
        if self._saved is None or self._saved.size != sent.size:
            summary = self._cache.summary(_last_seq(journal, sent.size))
            sent.summary = "" if self._cache.damaged else summary_as_text(summary)  # a reader must see damage
        sent.count += 1
        sent.info, sent.files, sent.alive_at = info, files, last_heartbeat(self._run.dir)
        sent.save(self._remote)
        names = list(manifest_sizes(self._remote))
        if names and names[0] > sent.name:
            self._give_way()
        if self._saved and self._saved.name not in names:
            self._start_over(names)
        if self._saved is None or self._saved.info != info:  # for people and other tools; readers use the manifest
            self._remote.write({INFO_FILE: json.dumps(info, indent=2).encode()})
        self._saved = replace(sent)
        with suppress(MirrorUnreachable):  # the job may have no right to delete
            for name in (name for name in names if name < sent.name):
                (self._remote / MANIFESTS_DIR).remove(name)

    def _give_way(self) -> None:
        """A later writer has the run. If that is a replay of this very job, the job takes it back."""
        later = latest_manifest(self._remote)
        if later and later.job != self._run.info["started"]:
            self._refuse(f"another job has taken over {self._remote}, and a run has one writer")
        self._sent = self._saved = None
        raise HookUnavailable(f"another process was writing this run to {self._remote}")

    def _start_over(self, manifests: list[str]) -> None:
        for name in manifests:
            (self._remote / MANIFESTS_DIR).remove(name)
        self._sent = self._saved = None
        raise HookUnavailable(f"{self._remote} was deleted, and is being uploaded again")

    def _refuse(self, cause: str) -> None:
        self._refusal = f"{cause}. This job's records are only in {self._run.dir}"
        raise ReportingError(self._refusal)


def _last_seq(journal: JournalFile, end: int) -> int | None:
    """That of the last line before the offset `end`."""
    length = 1024
    while not (found := _SEQ.findall(journal.pread(min(length, end), max(0, end - length)))) and length < end:
        length *= 8
    return int(found[-1]) if found else None
