"""Weighted means, kept as sums, since sums add up exactly over batches and ranks, and means don't."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import mul
from typing import Any

_MOST_PENDING = 128  # batches


@dataclass(slots=True)
class WeightedMean:
    """The weighted mean of numbers, or of lists item by item. A value of weight 0 counts for nothing, even a NaN.

    `total` is the sum of each value times its weight, and `weight` the sum of the weights. `constant` is the value
    itself while all are the same, since 0.1 * 3 / 3 is not 0.1.
    """

    total: Any = 0.0
    weight: float = 0
    constant: Any = None

    @property
    def value(self) -> Any:
        """The mean, or None while nothing has any weight."""
        if self.constant is not None or not self.weight:
            return self.constant
        return [item / self.weight for item in self.total] if type(self.total) is list else self.total / self.weight

    def add(self, value: Any, weight: float = 1) -> None:
        """Count `value` with `weight`. Raises ValueError or TypeError if its length is not that of the others."""
        self._add_total([item * weight for item in value] if type(value) is list else value * weight, weight, value)

    def merge(self, other: "WeightedMean") -> None:
        """Count all that `other` holds. Raises as `add` does."""
        self._add_total(other.total, other.weight, other.constant)

    def _add_total(self, total: Any, weight: float, constant: Any) -> None:
        if not weight:
            return
        if not self.weight:
            self.total, self.constant = total, constant
        elif type(total) is list:
            self.total = [mine + other for mine, other in zip(self.total, total, strict=True)]
        else:
            self.total = self.total + total
        self.weight += weight
        if self.constant != constant:
            self.constant = None


@dataclass(slots=True)
class BatchTotals:
    """The totals of some batches: each metric's mean, and the counts of samples and tokens.

    Batches are summed many at a time. Between two training steps the processor's caches are cold, and summing one
    then would cost several times as much.
    """

    sums: dict[str, WeightedMean] = field(default_factory=dict)
    samples: float = 0
    tokens: float | None = None
    ragged: set[str] = field(default_factory=set)  # metrics whose length changed, so that their means lack some values
    _pending: list[tuple[dict[str, Any], float]] = field(default_factory=list)

    @classmethod
    def of(cls, parts: Iterable["BatchTotals"]) -> "BatchTotals":
        whole = cls()
        for part in parts:
            whole.merge(part)
        return whole

    def add(self, values: dict[str, Any], samples: float, tokens: float | None, weight: float) -> None:
        """Add one batch's `values`, which are floats or lists of them, and which nobody changes afterwards."""
        if weight:
            self._pending.append((values, weight))
        self._count(samples, tokens)

    def merge(self, other: "BatchTotals") -> None:
        if other.sums:
            self.sum_up()  # so that metrics keep their order
            self.ragged |= other.ragged
        for key, mean in other.sums.items():
            self._merge_mean(key, mean)
        self._pending += other._pending
        self._count(other.samples, other.tokens)

    def sum_up(self) -> None:
        """Bring `sums` up to date. After this, and until more is added, any thread may read the totals."""
        pending, self._pending = self._pending, []
        for names, alike in groupby(pending, lambda batch: tuple(batch[0])):
            batches, weights = zip(*alike, strict=True)
            for name, values in zip(names, zip(*map(dict.values, batches), strict=True), strict=True):
                for part in _means_of(values, weights):
                    self._merge_mean(name, part)

    def means(self) -> dict[str, Any]:
        if len(self._pending) == 1 and not self.sums:
            return self._pending[0][0].copy()
        self.sum_up()
        return {key: mean.value for key, mean in self.sums.items()}

    def rates(self, updates: int, seconds: float) -> dict[str, float]:
        if seconds <= 0:
            return {}
        rates = {"samples_per_sec": self.samples / seconds}
        if self.tokens is not None:
            rates["tokens_per_sec"] = self.tokens / seconds
        rates["updates_per_sec"] = updates / seconds
        return rates

    def _merge_mean(self, name: str, mean: WeightedMean) -> None:
        try:
            self.sums.setdefault(name, WeightedMean()).merge(mean)
        except (ValueError, TypeError):
            self.ragged.add(name)

    def _count(self, samples: float, tokens: float | None) -> None:
        self.samples += samples
        if tokens is not None:
            self.tokens = (self.tokens or 0) + tokens
        if len(self._pending) >= _MOST_PENDING:
            self.sum_up()


def _means_of(values: Sequence[Any], weights: Sequence[float]) -> list[WeightedMean]:
    """The means of one metric's batches: one for all numbers, or one for each list, since their lengths may differ."""
    if list not in map(type, values):
        constant = values[0] if values.count(values[0]) == len(values) else None
        return [WeightedMean(sum(map(mul, values, weights)), sum(weights), constant)]
    means = [WeightedMean() for _ in values]
    for mean, value, weight in zip(means, values, weights, strict=True):
        mean.add(value, weight)
    return means
