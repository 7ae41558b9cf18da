"""A run's one writer, which owns its folder, its lock and its journal."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._os.clock import until_next
from .._os.files import is_at
from .._os.locks import FileLock
from .._text.messages import warn
from ..errors import ReportingError
from ..journal.lines import PARTIAL_MARKS_FORMAT
from ..journal.writer import Journal
from .claim import lock_after_another_host, lock_folder, one_at_a_time, taken
from .copies import place_of
from .inbox import INBOX_DIR, Inbox, params_in, turn_to_write
from .info import resumed_info
from .info_file import load_info, read_info, save_ending, save_ending_in_place, save_info
from .liveness import HEARTBEAT_EVERY, may_be_running, still_beats
from .params import with_params
from .run import INFO_FILE, JOURNAL_FILE, LOCK_FILE, Run, host_name, is_run
from .stacks import answer_request, drop_request

if TYPE_CHECKING:
    from ..media import MediaValue
    from ..media.store import MediaStore

_LONGEST_SETTLING = 60.0  # seconds to wait for another process that is adding to a run without a job
_LONGEST_CHECK = 5.0  # seconds to wait for the heartbeat's thread, which may need a lock that the caller holds


class RunWriter:
    """Claims a folder, or finds that the disk refuses and goes on without one for now.

    A thread beats, takes the inbox in, syncs the journal, follows the folder if it is moved, and writes it anew if it
    is deleted.
    """

    def __init__(self, directory: Path, info: dict[str, Any], resume: bool) -> None:
        self.on_params: Callable[[dict[str, Any]], None] | None = None  # gets those that come through the inbox
        self._lock: FileLock | None = None
        self._earlier: dict[str, Any] | None = None
        self._made = not os.path.exists(directory)
        self._ending = threading.Event()
        self._saving, self._checking = threading.RLock(), threading.Lock()
        self._heartbeat = threading.Thread(target=self._beat_and_sync, name="reporting-journal", daemon=True)
        self._saved_start: float | None = None  # `started` in the run.json that this writer last saw or wrote
        self._unsaved = self._unsaid = False
        self._media: list[MediaStore] = []  # made for the first media; two only if threads race for that
        try:
            disk_error = self._take_lock(directory, resume)
            if os.path.isdir(directory / INBOX_DIR):
                with suppress(OSError), turn_to_write(directory, _LONGEST_SETTLING):
                    pass
            with one_at_a_time(directory, self._lock):
                if is_run(directory):
                    info = self._resume(directory, info, resume)
                self.run = Run(directory, info, resumed=self._earlier is not None)
                self.journal = Journal(directory / JOURNAL_FILE, disk_error)
                self._inbox = Inbox(self.journal)
                self._beat()
                self.save()
        except BaseException:
            self._release()
            raise

    def begin(self) -> None:
        if self._lock is not None:
            save_ending(self._lock.fd, None)
        self.journal.on_partial_mark = self._raise_format
        self.journal.begin(self.run.info)
        self.take_in()
        drop_request(self.run.dir)  # it was meant for an earlier process
        self._heartbeat.start()
        if self.run.resumed and os.path.isdir(self.run.dir / "media"):
            self._media_store().resume()

    def take_in(self) -> None:
        """Move what others have left in the inbox into the journal."""
        for params in params_in(self._inbox.take_in()):
            if self.on_params:
                self.on_params(params)

    def save_media(self, media: Mapping[str, "MediaValue"]) -> dict[str, Any]:
        """Write the files, and return what the journal is to hold of them."""
        if not media:
            return {}
        if not os.path.isdir(self.run.dir):  # moved or deleted since the last heartbeat
            self.check()
        return self._media_store().save(media)

    def save_config(self, config: dict[str, Any]) -> None:
        self.run.info.update(with_params(self.run.info, config))
        self.save()
        self.journal.save_params(self.run.info)

    def compress_media(self, deadline: float) -> None:
        for store in self._media:
            store.catch_up(deadline)

    def abandon(self) -> None:
        """Leave things as they were: the set-up failed before anything was reported."""
        self.journal.close()
        with suppress(OSError):
            if self._earlier is not None and self._lock:
                save_info(self.run.dir, self._earlier)
            elif self._made and self._lock:
                import shutil

                shutil.rmtree(self.run.dir, ignore_errors=True)
            elif self._lock:
                (self.run.dir / INFO_FILE).unlink()
        self._release()

    def save(self) -> None:
        """Write `run.info` to `run.json`; or later, if the disk refuses."""
        with self._saving:
            self._unsaved = True
            with suppress(OSError, RuntimeError):  # another thread may be changing `info`
                if self._lock is not None and is_at(self._lock.fd, self.run.dir / LOCK_FILE):
                    self.run.info["folder"] = place_of(self.run.dir)
                    save_info(self.run.dir, self.run.info)
                    self._unsaved, self._saved_start = False, self.run.info["started"]

    def end(self, status: str) -> None:
        """Say how the run ended, and start the last sync."""
        self.journal.stop_sampling()
        self.check()
        self.take_in()
        self._inbox.close()
        self.on_params = None
        self.run.info.update(status=status, ended=time.time(), last_seq=self.journal.state.seq)
        self.save()
        if self._lock is not None and not self.journal.gone:
            self._unsaid = self._unsaved and not save_ending_in_place(self.run.dir, self.run.info)
            save_ending(self._lock.fd, self.run.info)
        self._ending.set()

    def close(self, deadline: float) -> bool:
        """Let go of the run, and return whether the journal has every record."""
        self._heartbeat.join(max(0.05, deadline - time.monotonic()))
        self.check()
        self.journal.stop()
        self.journal.on_partial_mark = None
        if self._unsaid and self._unsaved:
            warn(f"cannot write {self.run.dir / INFO_FILE}, so it does not say that the run has ended.")
        self._release()
        for store in self._media:
            store.close(deadline)
        if lost := self.journal.unwritten():
            dropped = self.journal.dropped
            warn(
                f"{lost:,} of this run's records could not be written to {self.journal.path} and are lost to it."
                + (f" {dropped:,} of them outgrew memory, so a hook that was behind missed those." if dropped else "")
            )
        return not lost

    def _media_store(self) -> "MediaStore":
        if not self._media:
            from ..media.store import MediaStore  # a job of plain numbers loads none of that code

            run = self.run
            self._media.append(MediaStore(lambda: run.dir))
        return self._media[0]

    def _take_lock(self, directory: Path, resume: bool) -> OSError | None:
        """Returns the error of a disk that refuses."""
        try:
            try:
                self._lock = lock_folder(directory)
            except BlockingIOError:
                if not resume:
                    raise taken(directory) from None
                self._lock = lock_after_another_host(directory)
        except (FileExistsError, NotADirectoryError):
            raise ReportingError(f"Cannot make {directory}: a file is in the way. Choose another base_dir.") from None
        except OSError as error:
            return error
        return None

    def _resume(self, directory: Path, info: dict[str, Any], resume: bool) -> dict[str, Any]:
        if not resume:
            raise ReportingError(
                f"The run '{directory.name}' already exists in {directory.parent}. "
                "Pass resume=True to continue it, or choose another name."
            )
        earlier, damage = read_info(directory)
        trusted = self._lock is not None and self._lock.enforced and earlier["host"] in (host_name(), "")
        if may_be_running(earlier) and not trusted and still_beats(directory):
            raise taken(directory)
        journal = directory / JOURNAL_FILE
        if journal.is_symlink() or (journal.exists() and not journal.is_file()):
            raise ReportingError(f"{journal} is not a regular file. Put the journal itself there, or remove it.")
        if damage:
            warn(f"in {directory}, {damage}")
        self._earlier, self._saved_start = earlier, earlier["started"]
        return resumed_info(directory, earlier, info, compare=not damage)

    def _raise_format(self) -> None:
        if self.run.info["format"] < PARTIAL_MARKS_FORMAT:
            self.run.info["format"] = PARTIAL_MARKS_FORMAT
            self.save()

    def _beat_and_sync(self) -> None:
        while not self._ending.wait(until_next(HEARTBEAT_EVERY)):
            self._beat()
            self.check()
            answer_request(self.run.dir)
            self.take_in()
            self.journal.sync()
        self.journal.sync()

    def _beat(self) -> None:
        if self._lock is not None:
            with suppress(OSError, ValueError):
                os.utime(self._lock.fd)

    def check(self) -> None:
        """See to it that the folder is where `run.dir` says, and whole."""
        if not self._checking.acquire(timeout=_LONGEST_CHECK):
            return
        try:
            if self._lock is None or not is_at(self._lock.fd, self.run.dir / LOCK_FILE):
                self._find_or_remake()
            if self._unsaved or not os.path.exists(self.run.dir / INFO_FILE):
                self.save()
            self.journal.keep_in_place()
        except OSError as error:
            self.journal.lose_if_misplaced(error)
        finally:
            self._checking.release()

    def _find_or_remake(self) -> None:
        """Raises OSError if the disk refuses, or another writer has been at the folder."""
        directory, old = self.run.dir, self._lock
        if old is not None and (moved := old.current_path()) and moved.name == LOCK_FILE:
            self.run.dir = moved.parent
            self.journal.path = moved.with_name(JOURNAL_FILE)
            warn(f"{directory} was moved, and the run continues in {moved.parent}.")
        else:
            try:
                lock = lock_folder(directory)
                if _has_another_writer(directory, self._saved_start):
                    lock.release()
                    raise BlockingIOError
            except BlockingIOError:
                raise OSError(0, "another job has taken the folder") from None
            self._lock = lock
            if old is not None:
                old.release()
        self._unsaved = True

    def _release(self) -> None:
        if self._lock is not None:
            self._lock.release()


def _has_another_writer(directory: Path, started: float | None) -> bool:
    try:
        return is_run(directory) and load_info(directory)["started"] != started
    except ReportingError:
        return True
