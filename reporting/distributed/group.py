"""With `reduce=True`: joins this process's meters to those of the other ranks."""

import atexit
import os
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

from .._text.messages import Warnings
from ..records import Tick
from .collector import Collector
from .sender import Sender
from .transport import GRACE, LONGEST_WAIT


class RankGroup:
    """One reporter's connection to the other ranks: a collector on rank 0, and a sender on each other."""

    def __init__(self, distributed: Any, timeout: float, warnings: Warnings) -> None:
        store, rank = distributed.distributed_c10d._get_default_store(), distributed.get_rank()
        self.open_passes: dict[str, Callable[[], int]] = {}  # by key, how to count each one's batches
        self.error: Exception | None = None  # a strict reporter's, from a report that another thread made
        self._pid = os.getpid()
        self.collects: bool = rank == 0
        self._timeout = timeout = min(timeout, LONGEST_WAIT)
        self.transport: Collector | Sender = (
            Collector(store, distributed.get_world_size(), timeout, warnings)
            if self.collects
            else Sender(store, rank, timeout, warnings, self._activity)
        )
        self._trainings: Counter[Tick | None] = Counter()
        self._others: Counter[tuple[str, Tick | None]] = Counter()
        self._last_training = ""
        atexit.register(self._at_exit)
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and multiprocessing.parent_process():  # a forked Process skips atexit
            from multiprocessing.util import Finalize

            Finalize(None, self._at_exit, exitpriority=101)

    @property
    def is_open(self) -> bool:
        """False once finished, and in a forked child, which has none of the threads."""
        return self._pid == os.getpid()

    def key_for(self, phase: str, epoch: Tick | None) -> str:
        """A name for a new pass that is the same on every rank, even if some skip an evaluation. Its phase leads."""
        if phase == "Train":
            self._trainings[epoch] += 1
            self._others.clear()
            self._last_training = f"{epoch}/{self._trainings[epoch]}"
            return f"{phase}\0{self._last_training}"
        self._others[phase, epoch] += 1
        return f"{phase}\0{self._last_training}/{epoch}/{self._others[phase, epoch]}"

    def flush(self) -> None:
        if self.is_open:
            self.transport.flush(self._timeout)

    def finish(self, failed: bool) -> None:
        """After a failure, the other ranks may well be waiting for this one, or dead."""
        atexit.unregister(self._at_exit)
        if self.is_open:
            try:
                self.transport.finish(min(GRACE, self._timeout) if failed else self._timeout)
            finally:
                self._pid = 0

    def raise_error(self) -> None:
        error, self.error = self.error, None
        if error is not None:
            raise error

    def _activity(self) -> dict[str, int]:
        return {key: count_batches() for key, count_batches in self.open_passes.copy().items()}

    def _at_exit(self) -> None:
        self.finish(failed=hasattr(sys, "last_value"))
