"""One pass of a meter whose reports are combined with those of the other ranks."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from .._values.means import BatchTotals
from ..records import Tick
from .rank_totals import WHOLE_PASS, Deliver, RankTotals

if TYPE_CHECKING:
    from .group import RankGroup


class ReducedPass:
    """Sends this rank's totals off. On rank 0, each `report` is then called on another thread with all ranks'."""

    def __init__(
        self, group: "RankGroup", phase: str, epoch: Tick | None, count_batches: Callable[[], int], has_run: bool
    ) -> None:
        self.so_far: RankTotals | None = None  # all ranks' windows that have been reported
        self._whole: RankTotals | None = None  # the pass, once all ranks have ended it
        self._group, self._phase, self._has_run = group, phase, has_run
        self._key = group.key_for(phase, epoch)
        self._windows = self._combined_windows = 0
        group.open_passes[self._key] = count_batches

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
        """Before the pass's means are shown: give those windows a moment."""
        if self.is_behind and self._group.is_open:
            self._group.transport.wait_briefly()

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
                self._group.transport.wait_briefly()
            self._group.raise_error()

    def result(self) -> RankTotals | None:
        """The whole pass over all ranks, if it comes within `timeout`."""
        if self._whole is None and self._group.is_open:
            self._group.transport.wait_for(self._key)
        return self._whole

    def _submit(self, window: int, totals: RankTotals, deliver: Deliver, report: Deliver) -> None:
        group = self._group

        def guarded(combined: RankTotals) -> None:
            try:
                deliver(combined)
            except Exception as error:
                group.error = error

        totals.batches.sum_up()
        if group.is_open:
            group.transport.submit((self._key, window), totals, self._phase, guarded)
        if self._has_run and not (group.is_open and group.collects):  # `rank=0` has given this rank a run too
            report(replace(totals, covered=1))
        group.raise_error()


def _followed_by(earlier: RankTotals, window: RankTotals, seconds: float) -> RankTotals:
    """New totals, since the loop's thread may be reading the old ones. Rates are weighted by this rank's time."""
    batches, both = BatchTotals(), earlier.seconds + seconds
    batches.merge(earlier.batches)
    batches.merge(window.batches)
    rates = {
        key: (earlier.rates.get(key, 0) * earlier.seconds + window.rates.get(key, 0) * seconds) / both
        for key in {**earlier.rates, **window.rates}
        if both > 0
    }
    return RankTotals(batches, window.set_values, rates, both, covered=window.covered or earlier.covered)
