"""Rank 0: how far the slowest rank lags, and whether one is steadily slow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median_high

from .._text.messages import Warnings
from .transport import RankTotals

_SLOW = 0.8  # of the median rank's rate
_LEAST_REPORTS, _LEAST_UPDATES, _LEAST_SECONDS_LOST = 5, 20, 1.0  # so that a hiccup doesn't count as steady


@dataclass(slots=True)
class SlowStretch:
    """Consecutive reports in which a rank was slow. `usual_seconds` is the median rank's time for the same updates."""

    reports: int = 0
    updates: float = 0
    seconds: float = 0
    usual_seconds: float = 0


class SlowRanks:
    """Compares ranks by updates a second. By samples, a rank with smaller batches would look slow."""

    def __init__(self, host_of: Callable[[int], str], warnings: Warnings) -> None:
        self._host_of = host_of
        self._warnings = warnings
        self._stretches: dict[int, SlowStretch] = {}

    def lag(self, windows: Mapping[int, RankTotals]) -> float | None:
        """The share by which the slowest of these `windows` is below the median rate. None for fewer than two."""
        rates = {rank: rate for rank, window in windows.items() if (rate := window.rates.get("updates_per_sec"))}
        if len(rates) < 2:
            return None
        usual = median_high(rates.values())
        slow = sorted((rank for rank, rate in rates.items() if rate < _SLOW * usual), key=rates.__getitem__)
        self._stretches = {rank: self._stretches.get(rank) or SlowStretch() for rank in slow}
        for rank, stretch in self._stretches.items():
            seconds = windows[rank].seconds
            stretch.reports += 1
            stretch.updates += rates[rank] * seconds
            stretch.seconds += seconds
            stretch.usual_seconds += rates[rank] * seconds / usual
            self._warn_if_steady(rank, stretch)
        return 1 - min(rates.values()) / usual

    def _warn_if_steady(self, rank: int, stretch: SlowStretch) -> None:
        lost, updates = stretch.seconds - stretch.usual_seconds, round(stretch.updates)
        if stretch.reports >= _LEAST_REPORTS and updates >= _LEAST_UPDATES and lost >= _LEAST_SECONDS_LOST:
            self._warnings.once(
                f"rank {rank} on {self._host_of(rank)} is steadily slow: {lost / stretch.seconds:.0%} below the median "
                f"rank's rate, over its last {updates:,} updates. Check its device, its data and what else runs there.",
                kind=SlowRanks,
            )
