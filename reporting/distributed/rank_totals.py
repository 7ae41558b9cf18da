"""What one rank adds to a report, and how the ranks' totals add up."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._values.means import BatchTotals, WeightedMean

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
    windows: int = 0  # of a whole pass: how many it had
    completed: bool = True
    covered: int | None = None  # how many ranks are in it, if not all
    lag: float | None = None  # of the slowest rank, in a window that rank 0 has combined

    def add(self, other: "RankTotals") -> None:
        """Take in another rank's totals. All ranks make one update together, so its rate is not summed."""
        self.batches.merge(other.batches)
        self.set_values = {**other.set_values, **self.set_values}
        self.seconds = max(self.seconds, other.seconds)
        for key, rate in other.rates.items():
            if key != "updates_per_sec":
                self.rates[key] = self.rates.get(key, 0.0) + rate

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
