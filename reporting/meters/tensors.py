"""Holds tensors on their device, and later reads many in one transfer. It imports no framework."""

import math
import sys
from contextlib import suppress
from typing import Any

from .._foreign import is_array, local_whole
from .._values.metrics import LONGEST_LIST, plain_value


class UnreadTensor:
    """A copy of a tensor, on its device. After `read_all`, `value` is plain, or the exception that reading raised."""

    __slots__ = ("stream", "tensor", "value")

    def __init__(self, tensor: Any, stream: Any = None) -> None:
        self.stream = stream  # the CUDA stream that computes it
        self.tensor = tensor
        self.value: Any = None


def plain_or_unread(value: Any) -> Any:
    """A plain value if that costs no transfer, else an `UnreadTensor`. Raises if `value` can't be reported."""
    if not is_array(value) or _is_numpy(value):
        return plain_value(value)
    if math.prod(value.shape) != 1 and (len(value.shape) != 1 or value.shape[0] > LONGEST_LIST):
        return plain_value(value)  # refuses it by its shape
    value = local_whole(value)
    # It is copied, since the loop may go on to change its own in place, or to donate it to a jitted function.
    if hasattr(value, "detach"):
        stream = sys.modules["torch"].cuda.current_stream(value.device) if getattr(value, "is_cuda", False) else None
        return UnreadTensor(value.detach().clone(), stream)
    return UnreadTensor(value.copy() if hasattr(value, "copy") else value)


def as_floats(metrics: object, may_wait: bool) -> dict[str, float] | None:
    """A copy of `metrics` with floats, if it is the usual dict of numbers under ASCII names; else None.

    One of the values may be on a device, if the caller `may_wait` for the transfer.
    """
    if type(metrics) is not dict:
        return None
    floats, others = metrics.copy(), []
    for key, value in metrics.items():
        if type(key) is not str or not key.isascii():
            return None
        if type(value) is not float:
            others.append(key)
    if others and sum(is_array(floats[key]) and not _is_numpy(floats[key]) for key in others) > int(may_wait):
        return None
    try:
        for key in others:
            floats[key] = plain_value(floats[key]) + 0.0
    except Exception:
        return None
    return floats


def read_all(unread: list[UnreadTensor]) -> None:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    for stream in {item.stream for item in unread} - {None}:
        with suppress(Exception):  # a failed device is reported when its tensors are read
            stream.synchronize()  # a transfer waits only for the stream that is current now
    groups: dict[Any, list[UnreadTensor]] = {}
    for item in unread:
        if torch and isinstance(item.tensor, torch.Tensor) and not item.tensor.is_complex():
            groups.setdefault(item.tensor.device, []).append(item)
        elif jax and isinstance(item.tensor, jax.Array):
            groups.setdefault("jax", []).append(item)
    for device, group in groups.items():
        try:
            _read_jax(jax, group) if isinstance(device, str) else _read_torch(torch, group, device)
        except Exception:  # each is read alone below, so that one bad tensor costs only itself
            continue
    for item in unread:
        if item.value is None:
            try:
                item.value = plain_value(item.tensor)
            except Exception as error:
                item.value = error
        item.tensor = None


def _read_torch(torch: Any, group: list[UnreadTensor], device: Any) -> None:
    by_type: dict[Any, list[UnreadTensor]] = {}
    for item in group:
        by_type.setdefault(item.tensor.dtype, []).append(item)
    # Apple's GPUs have no float64.
    wide, exact = (torch.float32, 2**24) if device.type == "mps" else (torch.float64, 2**53)
    parts = [torch.cat([item.tensor.reshape(-1) for item in items]).to(wide) for items in by_type.values()]
    numbers = iter(torch.cat(parts).tolist())
    for dtype, items in by_type.items():
        kind = float if dtype.is_floating_point else bool if dtype is torch.bool else int
        for item in items:
            values = [kind(next(numbers)) for _ in range(item.tensor.numel())]
            if kind is not int or all(abs(value) < exact for value in values):  # else it is read again, alone
                item.value = values[0] if len(values) == 1 else values


def _read_jax(jax: Any, group: list[UnreadTensor]) -> None:
    for item, array in zip(group, jax.device_get([item.tensor for item in group]), strict=True):
        item.value = plain_value(array)


def _is_numpy(value: Any) -> bool:
    return type(value).__module__.startswith("numpy")
