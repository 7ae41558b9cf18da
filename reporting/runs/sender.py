"""What a reporter writes with in any process but the run's job: a worker, or a program that has attached."""

import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._os.clock import wait_for
from .._os.files import advice_for
from .._text.messages import Warnings
from ..records import Tick
from . import inbox
from .info_file import info_if_any
from .liveness import HEARTBEAT_EVERY, is_silent, last_heartbeat
from .run import Run, host_name

if TYPE_CHECKING:
    from ..media import MediaValue
    from ..media.store import MediaStore


class Sender:
    """Posts to the inbox of `run`, and never raises.

    Attributes:
        is_worker: Whether the reporter came from a parent process.
        has_sent: Whether anything was posted.
        has_lost: Whether anything could not be posted.
    """

    def __init__(self, run: Run, warnings: Warnings, is_worker: bool) -> None:
        self.has_sent = self.has_lost = False
        self._run, self._warnings, self.is_worker = run, warnings, is_worker
        self._is_found = False
        self._media: MediaStore | None = None
        self._settle_at = time.monotonic() + HEARTBEAT_EVERY

    def save_media(self, media: Mapping[str, "MediaValue"] | None) -> dict[str, Any]:
        """Write the files, and return what the journal is to hold of them."""
        if not media or not self._finds_run():
            return {}
        if self._media is None:
            from ..media.store import MediaStore

            self._media = MediaStore(lambda: self._run.dir, is_shared=True)
        return self._media.save(media)

    def add(self, entry: inbox.Entry) -> None:
        if not self._finds_run():
            return
        try:
            inbox.post(self._run.dir, entry)
        except OSError as error:
            self._lose(f"its inbox can't be written ({error.strerror}). {advice_for(error)}.")
            return
        self.has_sent = True
        if time.monotonic() >= self._settle_at:
            inbox.drain(self._run.dir, 0)
            self._settle_at = time.monotonic() + HEARTBEAT_EVERY

    def rewind(self, tick: Tick | None, epoch: Tick | None) -> None:
        self._warnings.once("only the process that writes a run can rewind it; nothing is superseded.")

    def flush(self, timeout: float) -> bool:
        """Wait until what was posted is in the journal."""
        newest = inbox.new_name()
        return wait_for(lambda: inbox.drain(self._run.dir, 0, newest), timeout, poll=0.05) and not self.has_lost

    def close(self, deadline: float) -> None:
        if self._media:
            self._media.close(deadline)

    def _finds_run(self) -> bool:
        """Whether the run's folder is found. A pickled reporter may be on a machine without it."""
        # A spawned worker that has run the program's first lines again has made up a run, and means its parent's.
        self._is_found = self._is_found or info_if_any(self._run.dir).get("id") == self._run.id
        if not self._is_found and self._run.info["pid"] == os.getpid() and len(runs := self._runs_of_parent()) == 1:
            self._run, self._is_found = runs[0], True
        if not self._is_found:
            self._lose(
                "this Reporter is a copy in another process, which can't find that run. Make the Reporter in the "
                "process that trains; in Ray, call reporting.integrations.ray.get_reporter there."
            )
        return self._is_found

    def _runs_of_parent(self) -> list[Run]:
        from multiprocessing import parent_process

        if (parent := parent_process()) is None:
            return []
        runs = []
        for folder in self._run.dir.parent.glob("*"):
            info = {} if is_silent(last_heartbeat(folder)) else info_if_any(folder)
            if (info.get("pid"), info.get("host"), info.get("status")) == (parent.pid, host_name(), "running"):
                runs.append(Run(folder, info))
        return [run for run in runs if run.dir == self._run.dir] or runs

    def _lose(self, cause: str) -> None:
        self.has_lost = True
        self._warnings.once(f"what is reported to {self._run.dir} is lost: {cause}")
