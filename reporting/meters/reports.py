"""Turns totals into the metrics of a report."""

import math
from typing import Any

from .._text.messages import Warnings
from .._values.means import BatchTotals
from ..distributed.rank_totals import RankTotals
from ..records import COVERED

_LOSS_NAMES = ("loss", "avg_loss")


class ReportBuilder:
    """Makes one meter's metrics: its means, the perplexity if that was asked for, and its own figures."""

    def __init__(self, perplexity: bool | str, warnings: Warnings) -> None:
        self._loss_names = (perplexity,) if isinstance(perplexity, str) else _LOSS_NAMES if perplexity else ()
        self._warnings = warnings

    def means(self, batches: BatchTotals) -> dict[str, Any]:
        means = batches.means()
        for key in batches.ragged:
            self._warnings.once(f"'{key}' changes its length between batches or ranks, so its mean leaves some out.")
        if self._loss_names and means:
            if losses := [means[name] for name in self._loss_names if type(means.get(name)) is float]:
                means["perplexity"] = perplexity_of(losses[0])
            else:
                self._warnings.once(
                    f"perplexity needs a metric named '{self._loss_names[0]}'. Name another, as in perplexity='nll'."
                )
        return means

    def metrics(self, totals: RankTotals, timings: dict[str, float]) -> dict[str, Any]:
        """The means, what was `set`, and those `timings` whose names the program has left free."""
        metrics = self.means(totals.batches)
        metrics.update(totals.set_values)
        for key, value in timings.items():
            metrics.setdefault(key, value)
        if totals.lag is not None:
            metrics.setdefault("slowest_rank_lag", totals.lag)
        if totals.covered is not None:
            metrics[COVERED] = totals.covered
        return metrics


def perplexity_of(loss: float) -> float:
    """The exp of a mean `loss`, or inf where that overflows."""
    try:
        return math.exp(loss)
    except OverflowError:
        return math.inf
