"""What ranks exchange through the process group's store, and the thread on each rank that talks to the store."""

import json
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._text.messages import Warnings
from .._values.means import BatchTotals, WeightedMean
from ..errors import describe

BUSY = 0.01  # seconds between visits to the store while something is awaited
GRACE = 1.0  # seconds; the longest that a rank waits for others where it doesn't have to
MOST_RESULTS = 16  # the store holds the results of this many passes

WHOLE_PASS = -1
"""In place of a window's number: the whole pass."""

ReportId = tuple[str, int]
"""A pass's key, which is the same on every rank, and a window's number in it."""


@dataclass(slots=True)
class RankTotals:
    """What one rank, or several together, add to a report."""

    batches: BatchTotals = field(default_factory=BatchTotals)
    set_values: dict[str, Any] = field(default_factory=dict)
    rates: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    windows: int = 0  # for a whole pass: how many windows it had
    completed: bool = True
    covered: int | None = None  # how many ranks are in it, if not all
    lag: float | None = None  # of the slowest rank, in a window that rank 0 has combined

    @classmethod
    def of(cls, ranks: Sequence["RankTotals"]) -> "RankTotals":
        """The sum over `ranks`, in their order. Ranks step together, so `updates_per_sec` is the first one's."""
        whole = replace(ranks[0], batches=BatchTotals.of(rank.batches for rank in ranks), rates=ranks[0].rates.copy())
        for other in ranks[1:]:
            whole.set_values = {**other.set_values, **whole.set_values}
            whole.seconds = max(whole.seconds, other.seconds)
            for key, rate in other.rates.items():
                if key != "updates_per_sec":
                    whole.rates[key] = whole.rates.get(key, 0.0) + rate
        if any(rank.batches.samples and not rank.rates for rank in ranks):  # the sum would lack that rank's
            whole.rates = {}
        return whole

    def encode(self) -> str:
        """One line of JSON. Python's own dialect keeps NaN and every bit of a float."""
        batches = self.batches
        sums = {key: (item.total, item.weight, item.constant) for key, item in batches.sums.items()}
        rest = (self.set_values, self.rates, self.seconds, self.windows, self.completed, self.covered)
        return json.dumps([sums, batches.samples, batches.tokens, *rest], separators=(",", ":"))

    @classmethod
    def decode(cls, text: str) -> "RankTotals":
        sums, samples, tokens, *rest = json.loads(text)
        return cls(BatchTotals({key: WeightedMean(*item) for key, item in sums.items()}, samples, tokens), *rest)


Deliver = Callable[[RankTotals], None]


def phase_of(key: str) -> str:
    return key.partition("\0")[0]


class StoreTransport(ABC):
    """One rank's link to the store, which holds a mailbox and a receipt for each rank, and the latest results.

    All are overwritten in place. The store outlives an elastic restart, so mail and receipts carry the `token` of their
    sender and of rank 0. What the workers before a restart have left has other tokens, and is ignored.
    """

    def __init__(self, store: Any, prefix: str, timeout: float, warnings: Warnings) -> None:
        self.token = uuid.uuid4().hex
        self.changed = threading.Condition()  # guards the state of a subclass too
        self.broken = False
        self._timeout = timeout
        self._idle = max(BUSY, min(1.0, timeout / 4))
        self._warnings = warnings
        self._store = store  # kept, since on rank 0 the server lives only as long as this does
        self._prefix = prefix
        self._results_key = f"{prefix}/results"
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="reporting-store", daemon=True)

    def open_pass(self, phase: str) -> None:
        self._wake.set()

    def is_shared(self, phase: str) -> bool:
        """Whether other ranks are known to take part in the passes of `phase`."""
        return True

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

    def _stop(self, patience: float) -> None:
        """Make a last visit and join the thread: one that returns from torch while Python exits aborts the process."""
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
