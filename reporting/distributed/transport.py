"""The one thread that talks to the process group's store, so that a dead store can hold up nothing else."""

import itertools
import os
import threading
from abc import ABC, abstractmethod
from typing import Any

from .._text.messages import Warnings
from ..errors import describe

BUSY = 0.01  # seconds between visits to the store while something is awaited
GRACE = 1.0  # the longest that a rank waits for others where it doesn't have to
LONGEST_WAIT = 1e6  # longer than this overflows a lock's timeout on some systems

_reporters = itertools.count()


class StoreTransport(ABC):
    """The store holds a mailbox and a receipt for each rank, and the latest results. All are overwritten in place."""

    def __init__(self, store: Any, timeout: float, warnings: Warnings) -> None:
        self.changed = threading.Condition()  # guards the state of a subclass too
        self.broken = False
        self._timeout = timeout
        self._idle = max(BUSY, min(1.0, timeout / 4))
        self._warnings = warnings
        self._store = store  # kept, since on rank 0 the server lives only as long as this does
        self._prefix = f"reporting/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}/{next(_reporters)}"
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="reporting-store", daemon=True)

    @abstractmethod
    def _keys(self) -> list[str]:
        """The keys that `_visit` reads."""

    @abstractmethod
    def _visit(self, store: Any) -> float:
        """Read and write what is due, and return how long the next visit can wait."""

    def _mailbox(self, rank: int) -> str:
        return f"{self._prefix}/mailbox/{rank}"

    def _receipt(self, rank: int) -> str:
        return f"{self._prefix}/receipt/{rank}"

    @property
    def _results_key(self) -> str:
        return f"{self._prefix}/results"

    def _stop(self, patience: float) -> None:
        """Make a last visit. A thread that comes back from torch while Python shuts down would abort the process."""
        self._stopping.set()
        self._wake.set()
        self._thread.join(max(patience, GRACE))

    def _run(self) -> None:
        try:
            # A connection of its own: the group's is locked for as long as any call on it waits.
            store = self._store.clone() if hasattr(self._store, "clone") else self._store
            for key in self._keys():
                store.append(key, "")  # reading a missing key would wait for it
            while not self._stopping.is_set():
                self._wake.clear()
                wait = self._visit(store)
                if not self._stopping.wait(BUSY):  # reports that come faster than this travel together
                    self._wake.wait(wait - BUSY)
            self._visit(store)
        except Exception as error:
            if not self._stopping.is_set():
                cause = describe(error).partition("\n")[0]
                self._warnings.once(f"the process group's store is gone ({cause}), so ranks are no longer combined.")
        finally:
            with self.changed:
                self.broken = True
                self.changed.notify_all()
