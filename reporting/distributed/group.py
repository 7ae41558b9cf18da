"""Joins this process's meters to those of the other ranks."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary, ref

from .._os.lifecycle import at_exit
from .._text.messages import Warnings
from .._values.means import BatchTotals
from ..records import Tick
from .collector import Collector
from .ranks import default_store
from .sender import Sender
from .transport import GRACE, WHOLE_PASS, Deliver, RankTotals

_joined: "WeakKeyDictionary[Any, int]" = WeakKeyDictionary()  # how many reporters have joined each process group


class RankGroup:
    """One reporter's connection to the other ranks: a collector on rank 0, and a sender on each other."""

    def __init__(self, distributed: Any, timeout: float, warnings: Warnings, expects_all: bool) -> None:
        store, rank, world = default_store(distributed), distributed.get_rank(), distributed.group.WORLD
        _joined[world] = _joined.get(world, 0) + 1
        prefix = f"reporting/{_joined[world]}"
        self.world = ref(world)  # weak, so that destroy_process_group can free it
        self.open_passes: dict[str, Callable[[], int]] = {}  # for each pass's key, a function that counts its batches
        self.error: Exception | None = None  # for a strict reporter: raised by a report on another thread
        self._pid = os.getpid()
        self.collects: bool = rank == 0
        self._timeout = timeout
        self.transport: Collector | Sender = (
            Collector(store, prefix, distributed.get_world_size(), timeout, warnings, expects_all)
            if self.collects
            else Sender(store, prefix, rank, timeout, warnings, self._activity)
        )
        self._trainings: Counter[Tick | None] = Counter()
        self._others: Counter[tuple[str, Tick | None]] = Counter()
        self._last_training = ""
        self._cancel_exit = at_exit(lambda: self.finish(failed=hasattr(sys, "last_value")))

    @property
    def is_open(self) -> bool:
        """False once finished, and in a forked child, which has none of the threads."""
        return self._pid == os.getpid()

    def key_for(self, phase: str, epoch: Tick | None) -> str:
        """A key for a new pass, the same on every rank even if some skip an evaluation. It starts with the phase."""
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
        """Flush and leave the group. If `failed`, wait only briefly: the others may wait for this rank, or be dead."""
        self._cancel_exit()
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


class ReducedPass:
    """A pass that is summed over ranks. On rank 0, another thread calls each `report` with the totals of all ranks."""

    def __init__(
        self, group: RankGroup, phase: str, epoch: Tick | None, count_batches: Callable[[], int], has_run: bool
    ) -> None:
        self.so_far: RankTotals | None = None  # the sum over all ranks of the windows that have been reported
        self._whole: RankTotals | None = None  # the pass, once all ranks have ended it
        self._group, self._phase, self._has_run = group, phase, has_run
        self._key = group.key_for(phase, epoch)
        self._windows = self._combined_windows = 0
        group.open_passes[self._key] = count_batches
        group.transport.open_pass(phase)

    @property
    def is_shared(self) -> bool:
        return self._group.transport.is_shared(self._phase)

    def add_window(self, totals: RankTotals, seconds: float, report: Deliver) -> None:
        def deliver(combined: RankTotals) -> None:
            self.so_far = _followed_by(self.so_far or RankTotals(), combined, seconds)
            self._combined_windows += 1
            report(combined)

        totals.seconds = seconds
        self._windows += 1
        self._submit(self._windows - 1, totals, deliver, report)

    @property
    def is_behind(self) -> bool:
        """Whether `so_far` lacks windows, since they still wait for other ranks."""
        return self._combined_windows < self._windows

    def catch_up(self) -> None:
        """Wait a moment for the windows that `so_far` lacks, before the pass's means are shown."""
        if self.is_behind and self._group.is_open:
            self._group.transport.wait_briefly(self._phase)

    def end(self, totals: RankTotals, report: Deliver) -> None:
        def deliver(combined: RankTotals) -> None:
            self._whole = combined
            if self._group.collects:
                report(combined)

        totals.windows = self._windows
        try:
            self._submit(WHOLE_PASS, totals, deliver, report)
        finally:
            self._group.open_passes.pop(self._key, None)
        if totals.completed and self._group.is_open:
            if not self.is_behind:  # else `catch_up` has waited in vain
                self._group.transport.wait_briefly(self._phase)
            self._group.raise_error()

    def result(self, own: RankTotals) -> RankTotals:
        """The whole pass over all ranks if that comes within `timeout`, else this rank's `own`."""
        if self._whole is None and self._group.is_open:
            self._group.transport.wait_for(self._key)
        return self._whole or replace(own, covered=1 if self.is_shared else None)

    def _submit(self, window: int, totals: RankTotals, deliver: Deliver, report: Deliver) -> None:
        group = self._group

        def guarded(combined: RankTotals) -> None:
            try:
                deliver(combined)
            except Exception as error:
                group.error = error

        totals.batches.sum_up()
        if group.is_open:
            group.transport.submit((self._key, window), totals, guarded)
        if self._has_run and not (group.is_open and group.collects):  # `rank=0` has given this rank a run too
            report(replace(totals, covered=1 if self.is_shared else None))
        group.raise_error()


def _followed_by(earlier: RankTotals, window: RankTotals, seconds: float) -> RankTotals:
    """`earlier` plus `window`, as a copy, since the loop's thread may be reading. Rates are weighted by `seconds`."""
    batches, both = BatchTotals.of((earlier.batches, window.batches)), earlier.seconds + seconds
    rates = {
        key: (earlier.rates.get(key, 0) * earlier.seconds + window.rates.get(key, 0) * seconds) / both
        for key in {**earlier.rates, **window.rates}
        if both > 0
    }
    return RankTotals(batches, window.set_values, rates, both, covered=window.covered or earlier.covered)
