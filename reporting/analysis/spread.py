"""The mean and spread of a result over runs."""

import math
from collections.abc import Sequence

from ..records import to_float


def mean_and_std(values: Sequence[float], sample: bool) -> tuple[float, float]:
    """The standard deviation is the sample's (over n - 1) or the population's. One NaN makes both results NaN."""
    count = len(values)
    degrees = max(1, count - sample)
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
    return mean, math.nan if sample and count == 1 else spread
