"""Turns sums into the metrics of a report."""

import math
from typing import Any

from .._text.messages import Warnings
from ..distributed.rank_totals import COVERED, RankTotals
from .totals import Totals

_LOSS_NAMES = ("loss", "avg_loss")


class Summary:
    def __init__(self, perplexity: bool | str, warnings: Warnings) -> None:
        self._loss_names = (perplexity,) if isinstance(perplexity, str) else _LOSS_NAMES if perplexity else ()
        self._warnings = warnings
        self.adds_metrics = bool(self._loss_names)

    def means(self, totals: Totals) -> dict[str, Any]:
        means = totals.means()
        loss = next((means[name] for name in self._loss_names if type(means.get(name)) is float), None)
        if loss is not None:
            means["perplexity"] = perplexity_of(loss)
        elif self._loss_names and means:
            self._warnings.once(
                f"perplexity needs a metric named '{self._loss_names[0]}'. Name another, as in perplexity='nll'."
            )
        return means

    def metrics(self, part: RankTotals, own: dict[str, float]) -> dict[str, Any]:
        """The means, what was `set`, and those of the meter's `own` figures whose names the program has left free."""
        for key in part.unfit:
            self._warnings.once(f"'{key}' has another length on some ranks, so its mean leaves those out.")
        metrics = {**self.means(part.totals), **part.fixed}
        metrics.update((key, value) for key, value in own.items() if key not in metrics)
        if part.covered is not None:
            metrics[COVERED] = part.covered
        return metrics


def perplexity_of(loss: float) -> float:
    try:
        return math.exp(loss)
    except OverflowError:
        return math.inf
