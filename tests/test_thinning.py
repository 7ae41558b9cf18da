import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reporting.thinning import Series, kept_places


@given(st.lists(st.tuples(st.integers(1, 1000), st.floats()), min_size=1, max_size=300))
def test_a_series_is_bounded_and_keeps_real_points_its_ends_and_its_extremes(steps):
    series, points, seq = Series(16), [], 0
    for gap, y in steps:
        seq += gap
        points.append((seq, seq, y))
        series.add(*points[-1])
    assert len(series.points) <= 16
    assert set(series.points) <= set(points)
    assert (series.points[0][0], series.points[-1][0]) == (points[0][0], seq)
    kept, finite = ([y for *_, y in some if math.isfinite(y)] for some in (series.points, points))
    assert (min(kept, default=0), max(kept, default=0)) == (min(finite, default=0), max(finite, default=0))
    assert (len(kept) < len(series.points)) == (len(finite) < len(points))


@pytest.mark.parametrize("length", [10, 900, 100_001])
def test_an_array_keeps_its_ends_and_each_spike_and_nan_at_its_true_place(length):
    dice = random.Random(length)
    values = [dice.random() for _ in range(length)]
    odd = dict(zip(range(1, length, length // 5), [50.0, math.nan, -50.0, math.inf, 20.0], strict=False))
    for place, value in odd.items():
        values[place] = value
    kept = kept_places(values, 100)
    assert kept == sorted(set(kept)) and len(kept) <= 100
    assert {0, length - 1, *odd} <= set(kept) <= set(range(length))
