import array
import collections
import decimal
import fractions
import math

import numpy as np
import pytest

from reporting import Reporter, read_run
from support import json_lines, needs


def round_trip(metrics):
    with Reporter() as reporter:
        reporter.step(metrics)
    assert json_lines(reporter.run.dir / "journal.jsonl") and json_lines(reporter.run.dir / "reporting.log")
    (record,) = read_run(reporter.run.dir).records()
    return record.metrics


def assert_same(metrics, expected):
    assert repr(round_trip(metrics)) == repr(expected)  # which also compares types, and NaN


def test_plain_values_come_back_as_they_were(caplog):
    values = [0.1, -0.0, 5e-324, 3, 2**64, -(2**200), True, None, "NaN", "é\n", math.nan, math.inf, [-math.inf, "a", 1]]
    for value in values:
        assert_same({"v": value}, {"v": value})
    assert_same({"a": math.inf, "b": -math.inf}, {"a": math.inf, "b": -math.inf})
    assert all("on_nan" in message for message in caplog.messages)


def test_other_numbers_become_plain():
    pairs = [
        (np.float32(0.5), 0.5), (np.float64(0.1), 0.1), (np.float16("nan"), math.nan), (np.longdouble(2), 2.0),
        (np.uint16(16256), 16256), (np.bool_(True), True), (np.array([[2.5]]), 2.5), (np.arange(3), [0, 1, 2]),
        ((np.int8(1), 2.0), [1, 2.0]), (fractions.Fraction(1, 4), 0.25), (decimal.Decimal("1.5"), 1.5),
        (np.str_("a"), "a"), (np.ma.masked, None),
    ]  # fmt: skip
    assert_same(dict(enumerate(given for given, _ in pairs)), {str(n): plain for n, (_, plain) in enumerate(pairs)})


def test_torch_tensors():
    needs("torch")
    import torch

    tensors = {
        "graph": torch.tensor(2.0, requires_grad=True) * 2,
        "bfloat": torch.tensor([1.5], dtype=torch.bfloat16),
        "long": torch.tensor(2**60),
        "list": torch.tensor([1.0, math.inf], requires_grad=True),
        "no_data": torch.empty((), device="meta"),
        "complex": torch.tensor(1j),
    }
    assert_same(tensors, {"graph": 4.0, "bfloat": 1.5, "long": 2**60, "list": [1.0, math.inf]})


def test_jax_arrays():
    needs("jax")
    import jax.numpy as jnp

    assert_same({"a": jnp.bfloat16(1.5), "b": jnp.arange(2), "c": jnp.ones((1, 1))}, {"a": 1.5, "b": [0, 1], "c": 1.0})


def test_paddles_bfloat16_is_decoded_and_its_uint16_is_not():
    class Tensor:
        """What Paddle hands out: the tensor names its type, and `numpy()` holds the bits."""

        __module__ = "paddle"
        shape = ()

        def __init__(self, dtype):
            self.dtype = dtype

        def numpy(self):
            return np.array(16320, np.uint16)

    assert_same({"a": Tensor("paddle.bfloat16"), "b": Tensor("paddle.uint16")}, {"a": 1.5, "b": 16320})


def test_mappings_are_flattened_and_no_name_overwrites_another():
    assert_same({"a": {"b": {"c": 1}}, "a/b/c": 2, "\udcff": "\udcff"}, {"a/b/c": 1, "a/b/c_": 2, "\\udcff": "\\udcff"})


def cyclic():
    mapping = {}
    mapping["again"] = mapping
    return mapping


@pytest.mark.parametrize(
    "value", [object(), 1j, b"x", {1}, [[1]], [0] * 2000, np.zeros((2, 2)), np.datetime64(1, "s"), cyclic()]
)
def test_anything_else_costs_one_warning_and_only_itself(value, caplog):
    with Reporter() as reporter:
        for _ in range(3):
            reporter.step({"odd": value, "loss": 0.5})
    assert [record.metrics for record in read_run(reporter.run.dir).records()] == 3 * [{"loss": 0.5}]
    (message,) = caplog.messages
    assert "'odd" in message


def test_any_one_dimensional_array_is_a_list():
    needs("pandas", "pyarrow")
    import pandas as pd
    import pyarrow as pa

    for kind in (pd.Series, pd.Index, pd.array, pa.array, collections.deque, lambda items: array.array("q", items)):
        assert_same({"v": kind([1, 2])}, {"v": [1, 2]})
    assert_same({"v": range(2), "one": pd.Series([0.5], index=["a"])}, {"v": [0, 1], "one": 0.5})
