"""Counts values into bins on their own device: only the counts and a few numbers are copied to the CPU."""

import math
import numbers
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._foreign import is_instance
from .arrays import check_not_empty, plain_tensor, to_numpy
from .content import MOST_BINS, Bins, UnusableMedia

_CPU_BLOCK = 1 << 15  # its temporaries stay in the processor's cache
_DEVICE_BLOCK = 1 << 22  # its temporaries take about 100 MB


class _Values(NamedTuple):
    """Flat values, with their library's module and its casts to the widest float and to an index."""

    flat: Any
    library: Any
    to_float: Callable[[Any], Any]
    to_index: Callable[[Any], Any]
    block_size: int

    def blocks(self) -> list[Any]:
        return [self.flat[start : start + self.block_size] for start in range(0, len(self.flat), self.block_size)]


def count_values(data: Any, bins: int) -> Bins:
    if not isinstance(bins, numbers.Integral) or not 1 <= bins <= MOST_BINS:
        raise UnusableMedia(f"its bins is {bins!r}. Pass a whole number from 1 to {MOST_BINS}")
    if is_instance(data, "torch", "Tensor"):
        values = _torch_values(data)
    elif (jax := sys.modules.get("jax")) and isinstance(data, jax.Array) and not _on_cpu(data):
        values = _jax_values(data)
    else:
        values = _numpy_values(data)
    check_not_empty(values.flat.shape)
    with np.errstate(all="ignore"):  # whatever the program has set
        return _count(values, int(bins))


def given_bins(edges: Any, counts: Any, mean: float | None, std: float | None) -> Bins:
    edges, counts = to_numpy(edges).astype(float), to_numpy(counts).astype(float).round()
    if edges.ndim != 1 or counts.shape != (len(edges) - 1,) or not counts.sum() > 0:
        raise UnusableMedia(f"it has {edges.size} edges and {counts.size} counts. Pass one edge more, and some values")
    middles = edges[:-1] / 2 + edges[1:] / 2
    mean = float(np.average(middles, weights=counts) if mean is None else mean)
    std = math.sqrt(np.average((middles - mean) ** 2, weights=counts)) if std is None else float(std)
    starts = np.arange(0, len(counts), math.ceil(len(counts) / MOST_BINS))
    joined = [*edges[starts].tolist(), float(edges[-1])]
    return Bins(joined, [int(count) for count in np.add.reduceat(counts, starts)], joined[0], joined[-1], mean, std)


def _count(values: _Values, bins: int) -> Bins:
    nan = inf = 0
    low, high = float(values.flat.min()), float(values.flat.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        finite = values.flat[values.library.isfinite(values.flat)]
        nan = int(values.library.isnan(values.flat).sum())
        inf = len(values.flat) - len(finite) - nan
        if not len(finite):
            return Bins([], [], None, None, None, None, nan, inf)
        values, low, high = values._replace(flat=finite), float(finite.min()), float(finite.max())
    total = len(values.flat)
    if low == high:
        return Bins([low, high], [total], low, high, low, 0.0, nan, inf)

    # Squares of extreme values would overflow or vanish. Dividing by a power of two loses nothing.
    exponent = math.frexp(max(-low, high))[1]
    unit = 1.0 if abs(exponent) < 30 else 2.0 ** (exponent - 2)
    start, span = low / unit, high / unit - low / unit
    counts: Any = 0
    sizes, means, squares = [], [], []
    for block in values.blocks():
        block = values.to_float(block) if unit == 1.0 else values.to_float(block) / unit
        sizes.append(len(block))
        means.append(block.mean())
        deviations = block - means[-1]
        deviations *= deviations
        squares.append(deviations.sum())
        places = block - start
        places *= bins
        places /= span
        counts = counts + values.library.bincount(values.to_index(places), minlength=bins + 1)

    *counted, at_the_top = counts.tolist()
    counted[-1] += at_the_top
    block_means = np.array([float(mean) for mean in means])
    mean = float(np.average(block_means, weights=sizes))
    variance = (sum(map(float, squares)) + float(((block_means - mean) ** 2 * sizes).sum())) / total
    edges = [low, *(min((start + span * n / bins) * unit, high) for n in range(1, bins)), high]
    return Bins(edges, counted, low, high, mean * unit, math.sqrt(variance) * unit, nan, inf)


def _numpy_values(data: Any) -> _Values:
    flat = to_numpy(data.compressed() if is_instance(data, "numpy", "MaskedArray") else data).ravel(order="K")
    return _Values(flat, np, lambda x: x.astype(np.float64, copy=False), lambda x: x.astype(np.intp), _CPU_BLOCK)


def _torch_values(tensor: Any) -> _Values:
    torch, flat = sys.modules["torch"], plain_tensor(tensor).reshape(-1)
    _check_real(flat.is_complex())
    if flat.device.type == "cpu" and not torch.overrides.has_torch_function_unary(flat):
        return _numpy_values(flat)  # read in place, and twice as fast; a subclass may have no memory to read
    widest = torch.float32 if flat.device.type == "mps" else torch.float64  # Apple's GPUs have no float64
    if flat.dtype not in (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32, torch.int64):
        flat = flat.to(widest)  # torch can't take the minimum of each of the others
    return _Values(flat, torch, lambda x: x.to(widest), lambda x: x.int(), _DEVICE_BLOCK)


def _jax_values(array: Any) -> _Values:
    library = sys.modules["jax"].numpy
    _check_real(library.iscomplexobj(array))
    return _Values(array.reshape(-1), library, lambda x: x.astype(float), lambda x: x.astype(int), _DEVICE_BLOCK)


def _on_cpu(array: Any) -> bool:
    """Whether a JAX array is on the CPU, where numpy reads it in place and nothing is compiled."""
    return all(device.platform == "cpu" for device in array.devices())


def _check_real(is_complex: bool) -> None:
    if is_complex:
        raise UnusableMedia("its values are complex. Pass real numbers, such as their abs()")
