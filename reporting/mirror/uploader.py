"""Sends a run to its mirror: the journal's new lines, their media, and last the manifest that names them."""

import json
import os
import re
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from .._os.files import replace_inside
from .._values.json_safe import strict
from ..errors import HookUnavailable, ReportingError
from ..journal.reader import JournalFile
from ..media.file import FILE_NAME, MEDIA_DIR
from ..runs.inbox import INBOX_DIR
from ..runs.liveness import last_heartbeat
from ..runs.run import INFO_FILE, JOURNAL_FILE, Run
from .files import FILES_DIR, attach, changed_attachments, read_small_files, send_media
from .manifest import MANIFESTS_DIR, Listing, Manifest, certain_manifest
from .pieces import PIECES_DIR, Piece, covering, stored_pieces, to_merge
from .remote_folder import MirrorUnreachable, RemoteFolder, RequestRefused

_PIECE_BYTES = 4 * 2**20
_DELETED_AT_ONCE = 256
_SAVE_EVERY = 5.0  # seconds, during a backlog
_MEDIA = re.compile(rf'"file":"{MEDIA_DIR}/({FILE_NAME.pattern})"'.encode())
_SEQ = re.compile(rb'\{"kind":"\w+","seq":(\d+)')


class Uploader:
    """Uploads a run. Its subclass `MirrorWriter` adds the run's summary, which needs code from a higher layer."""

    def __init__(self, run: Run, url: str, every: float, storage_options: Mapping[str, Any] | None = None) -> None:
        self._run, self._every, self._job = run, every, run.info["started"]
        self._remote = RemoteFolder.at(url, storage_options) / "runs" / run.name
        self._sent: Manifest | None = None  # what the store holds, though its last manifest may say less
        self._saved: Manifest | None = None
        self._pieces: list[Piece] = []
        self._media: dict[str, int] = {}  # the media files in the store, with their sizes
        self._media_due: list[str] = []  # the media named in pieces that no manifest has yet
        self._left_out: set[str] = set()  # the attachments that the store has refused; and `journal`, for a merge
        self._unused: set[str] = set()  # objects to delete once a manifest without them is saved
        self._passed_on: set[str] = set()  # entries of the store's inbox that went into the run's own
        self._refusal: str | None = None

    def is_behind(self) -> bool:
        """Whether the journal, the run's `info` or an attempt's files have changed since the last upload."""
        with suppress(OSError):
            size, saved = (self._run.dir / JOURNAL_FILE).lstat().st_size, self._saved
            if saved and saved.size == size and saved.info == strict(self._run.info):
                return bool(changed_attachments(self._run.dir, saved, is_last=False))
        return True

    def upload(self, status: str | None = None) -> None:
        """Send what is new, and say that the job is alive, or has ended with `status`.

        Raises HookUnavailable in an outage, and ReportingError if the mirror belongs to another job.
        """
        if self._refusal:
            raise ReportingError(self._refusal)
        directory = self._run.dir
        # Read before the journal is measured, so that no ending, inbox entry or hook's cursor is ahead of the journal.
        info = dict(strict(self._run.info)) | ({"status": status} if status else {})
        taken = {name for name in self._passed_on if not os.path.lexists(directory / INBOX_DIR / name)}
        files = read_small_files(directory)
        try:
            with closing(JournalFile(directory / JOURNAL_FILE)) as journal:
                if not (end := journal.whole_size()):
                    raise HookUnavailable(f"{journal.path} is not on disk")
                sent, listing = self._check_writer(journal)
                self._send_journal(sent, journal, end, info)
                self._send_attachments(sent, is_last=info["status"] != "running")
                sent.files, sent.taken = files, sorted(taken.union(sent.taken).intersection(listing.inbox))
                self._save(sent, journal, info)
                self._pass_inbox_on(sent, listing)
        except OSError as error:
            raise HookUnavailable(f"cannot read {directory}: {error.strerror}") from None

    def _summary(self, seq: int | None) -> str:
        """The run's summary up to the record `seq`, as text for the manifest."""
        return ""

    def _check_writer(self, journal: JournalFile) -> tuple[Manifest, Listing]:
        """Check that this is still the run's writer, or become it, before anything is written."""
        listing = Listing(self._remote)
        newest = next(iter(listing.manifests), "")
        if self._sent is None or (
            not newest.startswith(self._sent.writer) and (self._saved or newest > self._sent.name)
        ):
            self._sent = self._saved = None
            self._sent = self._take_over(journal)
        if not self._sent.is_start_of(journal):
            self._refuse(f"{journal.path} was cut or replaced, so the mirror keeps what it has")
        self._unused |= {f"{MANIFESTS_DIR}/{name}" for name in listing.manifests if name <= self._sent.name}
        return self._sent, listing

    def _take_over(self, journal: JournalFile) -> Manifest:
        """Become the run's next writer, if this folder owns the run and its journal extends the mirrored one."""
        remote, found = self._remote, certain_manifest(self._remote)
        if found.info["id"] != self._run.id if found else JOURNAL_FILE in remote.files():
            self._refuse(f"{remote} holds another run. Choose another name or URL")
        if found and not found.is_held_by(self._run.dir, self._job):
            self._refuse(f"another job has taken over {remote}, and a run has one writer")
        if found is None:
            self._pieces, self._media, self._unused = [], {}, set()
            return replace(Manifest().handed_to(self._run.dir, self._job), every=self._every)
        if not found.is_start_of(journal):
            self._refuse(f"{remote} holds records that this folder lacks, so another job has gone on with it")
        sent = replace(found.handed_to(self._run.dir, self._job), every=self._every)
        stored, self._media = stored_pieces(remote), (remote / MEDIA_DIR).files()
        self._pieces, offset = [], 0
        for piece, start, end in [*covering(stored, found), (None, found.size, found.size)]:
            for gap in range(offset, start, _PIECE_BYTES):  # what the store has lost
                self._pieces.append(self._write_piece(sent, journal, gap, min(gap + _PIECE_BYTES, start)))
            self._pieces += [piece] if piece else []
            offset = end
        unused = {f"{PIECES_DIR}/{piece.name}" for piece in set(stored) - set(self._pieces)}
        attached = {key for key, _, _ in found.attached.values()}
        unused |= {f"{FILES_DIR}/{key}" for key in (remote / FILES_DIR).files() if key not in attached}
        self._unused = {name for name in unused if name.partition("/")[2] < sent.writer}
        return sent

    def _send_journal(self, sent: Manifest, journal: JournalFile, end: int, info: dict[str, Any]) -> None:
        saved_at = time.monotonic()
        while sent.size < end and (lines := journal.lines_at(sent.size, end, _PIECE_BYTES)):
            self._pieces.append(self._write_piece(sent, journal, sent.size, sent.size + len(lines)))
            self._media_due += (name.decode() for name in _MEDIA.findall(lines))
            while PIECES_DIR not in self._left_out and (stretch := to_merge(self._pieces)):
                self._merge(sent, journal, stretch)
            if sent.size < end and time.monotonic() > saved_at + _SAVE_EVERY:
                self._save(sent, journal, info)
                saved_at = time.monotonic()

    def _merge(self, sent: Manifest, journal: JournalFile, stretch: slice) -> None:
        parts = self._pieces[stretch]
        until = min(parts[-1].end, sent.size)  # an earlier writer's may reach beyond its span
        try:
            self._pieces[stretch] = [self._write_piece(sent, journal, parts[0].start, until)]
            self._unused |= {f"{PIECES_DIR}/{piece.name}" for piece in parts}
        except RequestRefused as error:
            self._left_out.add(PIECES_DIR)
            self._run.warn(f"the mirror can't merge its pieces, so it will be slow to read: {error}.")

    def _send_attachments(self, sent: Manifest, is_last: bool) -> None:
        for name in changed_attachments(self._run.dir, sent, is_last=is_last):
            earlier = sent.attached.get(name)
            try:
                if is_last or name not in self._left_out:
                    attach(self._run.dir, name, self._remote, sent)
            except RequestRefused as error:
                self._left_out.add(name)
                self._run.warn(f"the mirror lacks {name}: {error}.")
            if earlier and earlier != sent.attached[name]:
                self._unused.add(f"{FILES_DIR}/{earlier[0]}")

    def _write_piece(self, sent: Manifest, journal: JournalFile, start: int, end: int) -> Piece:
        piece = Piece(sent.writer, start, end)
        (self._remote / PIECES_DIR).write({piece.name: journal.pread(piece.size, start)})
        size = max(sent.size, end)
        sent.spans = [*(span for span in sent.spans if span[0] != sent.writer), (sent.writer, size)]
        sent.tail = journal.fingerprint(size)
        return piece

    def _save(self, sent: Manifest, journal: JournalFile, info: dict[str, Any]) -> None:
        if self._saved is None or self._saved.size != sent.size:
            sent.summary = self._summary(_last_seq(journal, sent.size))
        refusal = send_media(self._run, self._media_due, self._remote, self._media)
        sent.count += 1
        sent.info, sent.alive_at = info, last_heartbeat(self._run.dir)
        sent.save(self._remote)
        self._media_due = []  # only now is it sure that a refusal was of those items, and not of the login
        if refusal:
            self._run.warn(f"the mirror lacks some media: {refusal}.")
        earlier, self._saved = self._saved, replace(sent)
        if earlier is None or earlier.info != info:  # for people and other tools; readers use the manifest
            self._remote.write({INFO_FILE: json.dumps(info, indent=2).encode()})
        self._unused |= {f"{MANIFESTS_DIR}/{name}" for name in [*sent.taken, *([earlier.name] if earlier else [])]}
        with suppress(MirrorUnreachable):  # the job may have no right to delete
            for _ in range(min(len(self._unused), _DELETED_AT_ONCE)):
                self._remote.remove(self._unused.pop())

    def _pass_inbox_on(self, sent: Manifest, listing: Listing) -> None:
        """Move what `tag` and `note` have left at the URL into the run's own inbox."""
        had = self._passed_on.union(sent.taken)
        new = [(name, size) for name, size in listing.inbox.items() if size and name not in had]
        for name, data in (self._remote / MANIFESTS_DIR).read_each(new):
            if data and data.endswith(b"}"):
                replace_inside(self._run.dir, f"{INBOX_DIR}/{name}", [data])
                self._passed_on.add(name)

    def _refuse(self, cause: str) -> None:
        self._refusal = f"{cause}. This job's records are only in {self._run.dir}"
        raise ReportingError(self._refusal)


def _last_seq(journal: JournalFile, end: int) -> int | None:
    """The seq of the journal's last line before the offset `end`."""
    length = 1024
    while not (found := _SEQ.findall(journal.pread(min(length, end), max(0, end - length)))) and length < end:
        length *= 8
    return int(found[-1]) if found else None
