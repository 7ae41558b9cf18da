"""Sums over some batches. They add up exactly, which means never do."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Sum:
    """One metric's weighted sum. It is a list for a metric that is a list."""

    total: Any
    weight: float
    only: Any  # the value itself while all are the same, since 0.1 * 3 / 3 is not 0.1

    def mean(self) -> Any:
        if self.only is not None:
            return self.only
        return [item / self.weight for item in self.total] if type(self.total) is list else self.total / self.weight


@dataclass(slots=True)
class Totals:
    sums: dict[str, Sum] = field(default_factory=dict)
    samples: float = 0
    tokens: float | None = None

    def add(self, key: str, total: Any, weight: float, only: Any) -> None:
        """Raises ValueError or TypeError if a metric changes its length."""
        known = self.sums.get(key)
        if known is None:
            self.sums[key] = Sum(total, weight, only)
            return
        if type(total) is list:
            known.total = [mine + other for mine, other in zip(known.total, total, strict=True)]
        else:
            known.total = known.total + total
        known.weight += weight
        if known.only != only:
            known.only = None

    def add_floats(self, values: dict[str, float], weight: float) -> None:
        """`add` for a batch whose metrics all have a sum here already, and one that is no list."""
        sums = self.sums
        for key, value in values.items():
            known = sums[key]
            known.total += value * weight
            known.weight += weight
            if known.only != value:
                known.only = None

    def count(self, samples: float, tokens: float | None) -> None:
        self.samples += samples
        if tokens is not None:
            self.tokens = (self.tokens or 0) + tokens

    def merge(self, other: "Totals") -> list[str]:
        """Add `other`, and return the metrics that could not be added because their length changed."""
        unfit = []
        for key, item in other.sums.items():
            try:
                self.add(key, item.total, item.weight, item.only)
            except (ValueError, TypeError):
                unfit.append(key)
        self.count(other.samples, other.tokens)
        return unfit

    def means(self) -> dict[str, Any]:
        return {key: item.mean() for key, item in self.sums.items() if item.weight}

    def rates(self, updates: int, seconds: float) -> dict[str, float]:
        counts = {"samples_per_sec": self.samples, "tokens_per_sec": self.tokens, "updates_per_sec": updates}
        return {key: count / seconds for key, count in counts.items() if count is not None and seconds > 0}
