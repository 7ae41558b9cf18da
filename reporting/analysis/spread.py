"""The mean and spread of a result over runs, and how sure the difference of two means is."""

import math
from collections.abc import Sequence

from ..records import to_float


def mean_and_std(values: Sequence[float]) -> tuple[float, float]:
    """The mean and the sample standard deviation, which is NaN for one value. One NaN makes both NaN."""
    count = len(values)
    degrees = max(1, count - 1)
    try:
        mean = math.fsum(values) / count
        spread = math.sqrt(math.fsum([(value - mean) ** 2 for value in values]) / degrees)
    except (OverflowError, ValueError):  # beyond a float, or infinities of both signs
        mean = sum(to_float(value) / count for value in values)
        spread = math.hypot(*((to_float(value) - mean) / math.sqrt(degrees) for value in values))
    if not math.isfinite(mean):
        return mean, math.nan
    if spread <= 1e-15 * abs(mean) and values.count(values[0]) == count:  # rounding must not show as a spread
        mean, spread = float(values[0]), 0.0
    return mean, math.nan if count == 1 else spread


def welch_interval(one: Sequence[float], other: Sequence[float]) -> tuple[float, float] | None:
    """Welch's 95% interval for the mean of `one` less that of `other`. None unless each has two values."""
    if min(len(one), len(other)) < 2:
        return None
    (mean, std), (other_mean, other_std) = mean_and_std(one), mean_and_std(other)
    error = math.hypot(std / math.sqrt(len(one)), other_std / math.sqrt(len(other)))
    share = (std / error) ** 2 / len(one) if 0 < error < math.inf else 1.0  # of `one` in the variance
    degrees = 1 / (share**2 / (len(one) - 1) + (1 - share) ** 2 / (len(other) - 1))
    margin = error * _critical_t(degrees)
    return mean - other_mean - margin, mean - other_mean + margin


def _critical_t(degrees: float) -> float:
    """The two-sided 95% critical value of Student's t. scipy would be a large install for this.

    Newton's method rises to it from the normal distribution's. The tails are the density times a hypergeometric series.
    """
    scale = math.exp(math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)) / math.sqrt(math.pi * degrees)
    t, step = 1.959, math.inf
    while step > 1e-10:
        ratio = degrees / (degrees + t * t)
        series, term, n = 0.0, 1.0, 0
        while term > 1e-16:
            series, term, n = series + term, term * ratio * (degrees + 1 + 2 * n) / (degrees + 2 + 2 * n), n + 1
        step = t * series / degrees - 0.025 / (scale * ratio ** ((degrees + 1) / 2))
        t += step
    return t
