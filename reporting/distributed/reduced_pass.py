"""One pass of a meter whose reports are combined with those of the other ranks."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..meters.context import MeterContext
from ..meters.totals import Totals
from ..records import Tick
from .rank_totals import WHOLE, RankTotals

if TYPE_CHECKING:
    from .group import RankGroup

Report = Callable[[RankTotals], None]


class ReducedPass:
    def __init__(self, training: MeterContext, group: "RankGroup", phase: str, epoch: Tick | None) -> None:
        self.key = group.key_for(phase, epoch)
        self.so_far: RankTotals | None = None  # all ranks' windows that have been reported
        self.whole: RankTotals | None = None  # the pass, once all ranks have ended it
        self._training, self._group, self._phase = training, group, phase
        self._windows = 0

    def window(self, part: RankTotals, seconds: float, report: Report) -> None:
        def deliver(part: RankTotals) -> None:
            self.so_far = _followed_by(self.so_far or RankTotals(Totals(), {}, {}), part, seconds)
            report(part)

        self._windows += 1
        self._submit(self._windows - 1, part, deliver, report)

    def end(self, part: RankTotals, report: Report) -> None:
        def deliver(part: RankTotals) -> None:
            self.whole = part
            if self._group.collects:
                report(part)

        part.windows = self._windows
        self._submit(WHOLE, part, deliver, report)
        if part.completed and self._group.is_open:
            self._group.end.linger()
            self._training.raise_error()

    def result(self) -> RankTotals | None:
        """The whole pass over all ranks, if it comes within `timeout`."""
        if self.whole is None and self._group.is_open:
            self._group.end.wait_for(self.key)
        return self.whole

    def _submit(self, window: int, part: RankTotals, deliver: Report, report: Report) -> None:
        def guarded(part: RankTotals) -> None:
            try:
                deliver(part)
            except Exception as error:
                self._training.error = error

        group, training = self._group, self._training
        if group.is_open:
            group.end.submit((self.key, window), part, self._phase, guarded)
        if training.has_run and not (group.is_open and group.collects):  # `rank=0` has given this rank a run too
            report(RankTotals(part.totals, part.fixed, part.rates, part.seconds, completed=part.completed, covered=1))
        training.raise_error()


def _followed_by(earlier: RankTotals, window: RankTotals, seconds: float) -> RankTotals:
    """A new part, since the loop's thread may be reading the old one. Rates are weighted by this rank's time."""
    totals, both = Totals(), earlier.seconds + seconds
    totals.merge(earlier.totals)
    totals.merge(window.totals)
    rates = {
        key: (earlier.rates.get(key, 0) * earlier.seconds + window.rates.get(key, 0) * seconds) / both
        for key in {**earlier.rates, **window.rates}
        if both > 0
    }
    return RankTotals(totals, window.fixed, rates, both, covered=window.covered or earlier.covered)
