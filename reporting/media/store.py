"""Writes a live run's media, and compresses its images away from the training loop."""

import errno
import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from .._os.files import advice_for, folder_inside, open_inside, replace_inside
from .._text.messages import Warnings
from . import png
from .content import LARGEST_ITEM, Content
from .file import FILE_NAME, MEDIA_DIR, MediaFile, content_hash
from .values import MediaValue

UNFINISHED_FLAG = f"{MEDIA_DIR}/.unfinished"
"""Exists from a process's first write until all is compressed, so a resume knows to look."""

_LEAST_WAIT = 0.1  # seconds; the thread needs a moment to end even when it has nothing to do
_FULL_DISK = (errno.ENOSPC, errno.EDQUOT)


class MediaStore:
    """Each file is named by its content as first written, so equal content is stored once.

    `run_dir` returns the run's current folder. Any thread may call `save`, and so may a signal handler. A store
    that `is_shared` writes beside the job's own, and leaves UNFINISHED_FLAG to that one.
    """

    def __init__(self, run_dir: Callable[[], Path], is_shared: bool = False) -> None:
        self._run_dir = run_dir
        self._is_shared = is_shared
        self._warnings = Warnings()
        self._waiting: SimpleQueue[str | None] = SimpleQueue()  # images to compress; None ends the thread
        self._threads: list[threading.Thread] = []
        self._to_retry: list[str] = []  # images that could not be compressed for now
        self._flagged = self._stopped = False

    def resume(self) -> None:
        """Take over what an earlier process left uncompressed, and remove its drafts."""
        with suppress(OSError), open_inside(self._run_dir(), UNFINISHED_FLAG):
            self._flagged = True
            for path in folder_inside(self._run_dir(), MEDIA_DIR).iterdir():
                if path.suffix == ".tmp":
                    path.unlink()
                elif path.suffix == ".png" and FILE_NAME.fullmatch(path.name):
                    self._compress_later(f"{MEDIA_DIR}/{path.name}")

    def save(self, media: Mapping[str, MediaValue]) -> dict[str, Any]:
        """Write the values, and return what the journal holds of them. One that fails costs a warning."""
        saved = {}
        for key, value in media.items():
            problem = value.problem
            if value._content is not None:
                try:
                    path = self._write(value._content)
                    saved[key] = MediaFile(value.kind, path, value.caption, value.details).to_dict()
                except OSError as error:
                    problem = f"cannot write to {self._run_dir() / MEDIA_DIR} ({error.strerror}). {advice_for(error)}"
            if problem:
                self._warnings.once(f"the {value.kind} '{key}' is left out: {problem}.", (key, value._content is None))
        return saved

    def catch_up(self, deadline: float) -> None:
        """Help to compress what is left, and end the thread. Return by `deadline`, on the monotonic clock."""
        with suppress(Empty):
            while time.monotonic() < deadline and (name := self._waiting.get_nowait()):
                self._compress(name)
        threads = [thread for thread in self._threads if thread.is_alive()]
        for _ in threads:
            self._waiting.put(None)
        for thread in threads:
            thread.join(max(_LEAST_WAIT, deadline - time.monotonic()))

    def close(self, deadline: float) -> None:
        """Compress what is left by `deadline`, and warn of media that is lost or still uncompressed."""
        self.catch_up(deadline)
        self._stopped = True
        to_retry, self._to_retry = self._to_retry, []
        for name in to_retry:  # the folder may have been on the move, or the disk full for a while
            if time.monotonic() < deadline:
                self._compress(name)
            else:
                self._to_retry.append(name)
        folder = self._run_dir() / MEDIA_DIR
        if self._flagged and not os.path.lexists(self._run_dir() / UNFINISHED_FLAG):
            self._warnings.once(f"{folder} was deleted during the run, so the media from before that is lost.")
        elif self._to_retry or any(thread.is_alive() for thread in self._threads) or self._has_waiting():
            self._warnings.once(f"some images in {folder} are whole, but not compressed. A resume compresses them.")
        elif self._flagged:
            with suppress(OSError):
                folder_inside(self._run_dir(), MEDIA_DIR)  # which refuses a link
                (self._run_dir() / UNFINISHED_FLAG).unlink()

    def _has_waiting(self) -> bool:
        return any(self._waiting.get() for _ in range(self._waiting.qsize()))

    def _write(self, content: Content) -> Path:
        run_dir = self._run_dir()
        name = f"{MEDIA_DIR}/{content_hash(content.data)}.{content.suffix}"
        if not _is_stored(run_dir, name, content.data):
            if not (self._flagged or self._is_shared):
                replace_inside(run_dir, UNFINISHED_FLAG, [])
                self._flagged = True
            replace_inside(run_dir, name, [content.data])
            if png.is_uncompressed(content.data):
                self._compress_later(name)
        return run_dir / name

    def _compress_later(self, name: str) -> None:
        self._waiting.put(name)
        if not self._threads:
            thread = threading.Thread(target=self._work, name="reporting-media", daemon=True)
            with suppress(RuntimeError):  # no thread starts while Python exits, and `close` then does the work
                thread.start()
                self._threads.append(thread)

    def _work(self) -> None:
        while (name := self._waiting.get()) and not self._stopped:
            self._compress(name)

    def _compress(self, name: str) -> None:
        run_dir = self._run_dir()
        try:
            with open_inside(run_dir, name) as file:
                if not png.is_uncompressed(head := file.read(png.HEAD_SIZE)):
                    return
                data = png.compressed(head + file.read(LARGEST_ITEM))
            replace_inside(run_dir, name, [data], sync=True)
        except Exception as error:  # a file that is damaged or gone is no reason to try again
            if isinstance(error, ImportError) or getattr(error, "errno", None) in _FULL_DISK or not run_dir.is_dir():
                self._to_retry.append(name)


def _is_stored(run_dir: Path, name: str, data: bytes) -> bool:
    """Whether the file is there and whole. A power loss can leave one empty, cut or zero-filled."""
    try:
        with open_inside(run_dir, name) as file:
            stored = file.read(min(2 * len(data), LARGEST_ITEM))  # compression can make noise a little larger
    except OSError:
        return False
    return stored == data or (png.is_uncompressed(data) and png.is_whole(stored))
