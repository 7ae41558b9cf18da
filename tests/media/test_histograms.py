import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reporting import Histogram
from support import needs

VALUES = np.random.default_rng(0).normal(3, 2, (300, 250)).astype(np.float32)


def assert_describes(bins, values, count=64):
    values = np.asarray(values, np.float64)
    counts, edges = np.histogram(values, count)
    assert bins.counts == counts.tolist()
    assert bins.edges == pytest.approx(edges.tolist())
    assert (bins.min, bins.max) == (values.min(), values.max())
    assert (bins.mean, bins.std) == pytest.approx((values.mean(), values.std()), rel=1e-9)


@pytest.mark.parametrize("values", [VALUES, VALUES.T, VALUES.astype(np.float16), VALUES > 3, np.arange(99), [1, 2.5]])
def test_bins_and_moments_are_numpys(stored, values):
    assert_describes(stored(Histogram(values, bins=14)).read_bins(), values, 14)


def test_a_torch_tensor_on_the_cpu_and_as_on_a_device(stored):
    needs("torch")
    import torch

    moved = []

    class Watch(torch.overrides.TorchFunctionMode):
        """Notes what would leave a device. Under a mode, a tensor on the CPU is treated as one on a device."""

        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in ("cpu", "numpy", "tolist", "__array__"):
                moved.append(args[0].numel())
            return function(*args, **kwargs or {})

    weights = torch.nn.Parameter(torch.tensor(VALUES))
    for tensor in (weights, weights.bfloat16(), weights.to(torch.int8), weights > 3, weights.to(torch.float8_e5m2)):
        with Watch():
            histogram = Histogram(tensor)
        assert_describes(stored(histogram).read_bins(), tensor.detach().double())
        assert_describes(stored(Histogram(tensor)).read_bins(), tensor.detach().double())
    assert max(moved) == 65
    assert torch.equal(weights, torch.tensor(VALUES))
    assert_describes(stored(Histogram(torch.eye(5).to_sparse())).read_bins(), np.eye(5))
    assert stored(Histogram(torch.tensor([1, math.nan, math.inf, 2]))).summary().endswith("1 NaN, 1 inf")


def test_a_jax_array_on_the_cpu_and_as_on_a_device(stored, monkeypatch):
    needs("jax")
    import jax.numpy as jnp

    array = jnp.asarray(VALUES, jnp.bfloat16)
    expected = stored(Histogram(array)).read_bins()
    assert_describes(expected, array.astype(jnp.float32))
    monkeypatch.setattr(type(array), "devices", lambda self: [SimpleNamespace(platform="gpu")])
    bins = stored(Histogram(array)).read_bins()
    assert bins.counts == expected.counts
    assert (bins.mean, bins.std) == pytest.approx((expected.mean, expected.std), rel=1e-5)


@given(st.lists(st.floats(), min_size=1, max_size=20))
def test_any_floats_are_each_counted_once(stored, values):
    bins = stored(Histogram(values)).read_bins()
    finite = [value for value in values if math.isfinite(value)]
    assert (bins.count, bins.nan, bins.inf) == (len(finite), sum(map(math.isnan, values)), sum(map(math.isinf, values)))
    assert (bins.min, bins.max) == (min(finite, default=None), max(finite, default=None))


def test_moments_survive_a_large_offset_and_a_tiny_scale(stored):
    assert stored(Histogram(1e9 + np.array([-1.0, 1.0]))).read_bins().std == 1
    assert stored(Histogram([-1e-200, 1e-200])).read_bins().std == pytest.approx(1e-200, abs=0)
    assert stored(Histogram(np.ma.masked_equal([1, 2, 99], 99))).read_bins().max == 2


def test_bins_that_are_counted_already(stored):
    bins = stored(Histogram.from_bins([0, 1, 3], [2.0, 2.0], mean=1.1)).read_bins()
    assert (bins.edges, bins.counts, bins.mean, bins.quantile(0.75)) == ([0, 1, 3], [2, 2], 1.1, 2)
    joined = stored(Histogram.from_bins(range(1501), [1] * 1500)).read_bins()
    assert (joined.counts, joined.max, joined.mean) == ([3] * 500, 1500, 750)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Histogram([]), "it is empty"),
        (lambda: Histogram(None), "it was given NoneType"),
        (lambda: Histogram(["a"]), "real numbers"),
        (lambda: Histogram([1j]), "real numbers"),
        (lambda: Histogram([1], bins=513), "from 1 to 512"),
        (lambda: Histogram.from_bins([0, 1], [1, 1]), "one edge more"),
        (lambda: Histogram.from_bins([1, 0], [1]), "must rise"),
    ],
)
def test_bad_input_raises_nothing_and_keeps_its_cause(make, words):
    assert words in make().problem
