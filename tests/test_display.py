import math
import random

import pytest

from reporting.display import format_cell, format_duration, format_path, format_value, improves


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.01, "0.01"),
        (1e-05, "1e-05"),
        (0.123456, "0.1235"),
        (0.99996, "0.99996"),
        (99.9999, "99.9999"),
        (1.0, "1"),
        (12345.678, "12,346"),
        (3.2e12, "3.2e+12"),
        (16256, "16,256"),
        (2**64, "18,446,744,073,709,551,616"),
        pytest.param(10**5000, "1.000e+5000", id="huge"),
        (math.nan, "NaN"),
        (-math.inf, "-inf"),
        (True, "True"),
        (None, "None"),
        ([1e-05, 1000, math.inf, "a,\x1b"], r"[1e-05, 1000, inf, 'a,\x1b']"),
        ([0] * 11 + [math.nan], "[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, and 2 more with NaN]"),
        ("a\x1b[31m\n", r"a\x1b[31m\n"),
    ],
)
def test_values(value, text):
    assert format_value(value) == text


def test_any_float_reads_back_to_four_digits():
    dice = random.Random(0)
    for _ in range(5000):
        value = dice.uniform(-10, 10) * 10.0 ** dice.choice([dice.randint(-300, 300), dice.randint(-6, 10)])
        assert float(format_value(value).replace(",", "")) == pytest.approx(value, rel=5.01e-4, abs=0)


def test_durations():
    seconds = [0, 350e-6, 0.9996e-3, 5.123e-3, 0.9996, 12.34, 59.96, 125, 3720, 273600]
    texts = ["0 s", "350 µs", "1 ms", "5.12 ms", "1 s", "12.3 s", "1m 00s", "2m 05s", "1h 02m", "3d 04h"]
    assert list(map(format_duration, seconds)) == texts


def test_a_path_is_relative_only_inside_the_working_directory(tmp_path):
    assert format_path(tmp_path / "runs" / "r") == "runs/r"
    assert format_path(f"{tmp_path}-other/r") == f"{tmp_path}-other/r"


def test_cells():
    values = ["=1+1", " @x", "-a", "a=b", -1.5, [1, 2]]
    assert list(map(format_cell, values)) == ["'=1+1", "' @x", "'-a", "a=b", -1.5, "[1, 2]"]


def test_only_a_finite_number_with_a_goal_improves():
    assert improves(1, None, "min") and improves(1.0, 2, "min") and improves(3, 2.0, "max")
    assert not any(improves(value, 2, "min") for value in (2, 3, math.nan, -math.inf, True, "1", None, [1]))
    assert not improves(1, 2, None)
