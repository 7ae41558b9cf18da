"""A run folder in the hands of its one writer."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._os.clock import until_next
from .._os.locks import FileLock
from .._text.messages import warn
from .._values.config import dotted
from ..errors import ReportingError
from ..journal.writer import Journal
from .info import resumed_info
from .liveness import HEARTBEAT_EVERY, still_beats
from .run import INFO_FILE, JOURNAL_FILE, LOCK_FILE, Run, host_name, load_info, save_info


class RunFolder:
    """Claims a folder, or finds that the disk refuses and goes on without one. A thread keeps it synced and alive."""

    def __init__(self, directory: Path, info: dict[str, Any], resume: bool) -> None:
        self._lock: FileLock | None = None
        self._earlier: dict[str, Any] | None = None
        self._made = not directory.exists()
        self._ending = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat_and_sync, name="reporting-journal", daemon=True)
        try:
            refusal = self._claim(directory, resume)
            if self._earlier is not None:
                info = self._resume(self._earlier, info)
            self.run = Run(directory, info, resumed=self._earlier is not None)
            self.journal = Journal(directory / JOURNAL_FILE, refusal)
        except BaseException:
            self._release()
            raise
        self._unsaved = not self._save(info)

    def begin(self) -> None:
        self.journal.begin()
        self._heartbeat.start()

    def abandon(self) -> None:
        """Leave things as they were: the set-up failed before anything was reported."""
        self.journal.close()
        if self._earlier is not None:
            self._save(self._earlier)
        elif self._made:
            import shutil

            shutil.rmtree(self.run.dir, ignore_errors=True)
        elif self._lock:
            (self.run.dir / INFO_FILE).unlink(missing_ok=True)
        self._release()

    def end(self, status: str) -> None:
        """Say how the run ended, and start the last sync."""
        self.run.info.update(status=status, ended=time.time())
        self._unsaved = not self._save(self.run.info)
        self._ending.set()

    def close(self, deadline: float) -> None:
        self._heartbeat.join(max(0.05, deadline - time.monotonic()))
        self.journal.stop()
        if self._unsaved and self._lock and not self._save(self.run.info):
            warn(f"cannot write {self.run.dir / INFO_FILE}, so it does not say that the run has ended.")
        self._release()

    def _claim(self, directory: Path, resume: bool) -> OSError | None:
        refusal = None
        try:
            directory.mkdir(parents=True, exist_ok=True)
            # A reader holds the lock for an instant when it asks for the status.
            self._lock = FileLock(directory / LOCK_FILE, patience=0.5)
        except BlockingIOError:
            raise _taken(directory) from None
        except (FileExistsError, NotADirectoryError):
            raise ReportingError(f"Cannot make {directory}: a file is in the way. Choose another base_dir.") from None
        except OSError as error:
            refusal = error
        has_info = os.path.exists(directory / INFO_FILE)
        if (has_info or os.path.exists(directory / JOURNAL_FILE)) and not resume:
            raise ReportingError(
                f"The run '{directory.name}' already exists in {directory.parent}. "
                "Pass resume=True to go on with it, or choose another name."
            )
        if has_info:
            self._earlier = earlier = load_info(directory)
            trusted = self._lock is not None and self._lock.enforced and earlier.get("host") == host_name()
            if earlier.get("status") == "running" and not trusted and still_beats(directory):
                raise _taken(directory)
        self._beat()
        return refusal

    def _resume(self, earlier: dict[str, Any], info: dict[str, Any]) -> dict[str, Any]:
        info = resumed_info(earlier, info)
        if info["sha1"] != earlier.get("sha1"):
            old, new = dotted(earlier.get("config", {})), dotted(info["config"])
            changed = ", ".join(sorted(key for key in {*old, *new} if old.get(key) != new.get(key))) or "a secret"
            warn(
                f"the config has changed since the run '{info['name']}' last ran ({changed}); it goes on with the new."
            )
        return info

    def _save(self, info: dict[str, Any]) -> bool:
        if self._lock is None:
            return False
        try:
            save_info(self.run.dir, info)
        except OSError:
            return False
        return True

    def _beat_and_sync(self) -> None:
        while not self._ending.wait(until_next(HEARTBEAT_EVERY)):
            self._beat()
            self.journal.sync()
            if self._unsaved and not self._ending.is_set():
                self._unsaved = not self._save(self.run.info)
        self.journal.sync()

    def _beat(self) -> None:
        if self._lock is not None:
            with suppress(OSError, ValueError):
                os.utime(self._lock.fd)

    def _release(self) -> None:
        if self._lock is not None:
            self._lock.release()


def _taken(directory: Path) -> ReportingError:
    writer = "another process"
    with suppress(ReportingError):
        info = load_info(directory)
        writer = f"process {info.get('pid')} on {info.get('host')}"
    return ReportingError(
        f"The run '{directory.name}' in {directory.parent} is being written by {writer}, and a run has one writer. "
        "Stop that job, or choose another name."
    )
