"""What one rank adds to a report, and how the ranks' parts add up."""

import json
from dataclasses import dataclass, field
from typing import Any

from ..meters.totals import Sum, Totals

WHOLE = -1
"""In place of a window's number: the whole pass."""

COVERED = "ranks_covered"
"""The metric that marks numbers which leave some ranks out."""

ReportId = tuple[str, int]
"""A pass's key, which is the same on every rank, and a window's number in it."""


@dataclass(slots=True)
class RankTotals:
    totals: Totals
    fixed: dict[str, Any]
    rates: dict[str, float]
    seconds: float = 0.0
    windows: int = 0  # of a whole pass: how many it had
    completed: bool = True
    covered: int | None = None  # how many ranks are in it, if not all
    unfit: list[str] = field(default_factory=list)  # metrics whose length differs between ranks

    def add(self, other: "RankTotals") -> None:
        """Take in another rank's part. All ranks make one update together, so its rate is not summed."""
        self.unfit += self.totals.merge(other.totals)
        self.fixed = {**other.fixed, **self.fixed}
        self.seconds = max(self.seconds, other.seconds)
        for key, rate in other.rates.items():
            if key != "updates_per_sec":
                self.rates[key] = self.rates.get(key, 0.0) + rate

    def encode(self) -> str:
        """One line of JSON. Python's own dialect keeps NaN and every bit of a float."""
        totals = self.totals
        sums = {key: (item.total, item.weight, item.only) for key, item in totals.sums.items()}
        rest = (self.fixed, self.rates, self.seconds, self.windows, self.completed, self.covered)
        return json.dumps([sums, totals.samples, totals.tokens, *rest], separators=(",", ":"))

    @classmethod
    def decode(cls, text: str) -> "RankTotals":
        sums, samples, tokens, *rest = json.loads(text)
        return cls(Totals({key: Sum(*item) for key, item in sums.items()}, samples, tokens), *rest)
