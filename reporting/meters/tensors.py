"""Holds tensors on their device, and later reads many in one transfer. It imports no framework."""

import math
import sys
from typing import Any

from .._values.metrics import LONGEST_LIST, is_array, plain_value


class Held:
    """An unread tensor. After `read_all`, `value` is plain, or the exception that reading raised."""

    __slots__ = ("tensor", "value")

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor
        self.value: Any = None


def plain_or_held(value: Any) -> Any:
    """A plain value if that costs no transfer, else a `Held`. Raises if `value` can't be reported."""
    if not is_array(value) or _is_numpy(value):
        return plain_value(value)
    if math.prod(value.shape) != 1 and (len(value.shape) != 1 or value.shape[0] > LONGEST_LIST):
        return plain_value(value)  # refuses it by its shape
    if hasattr(value, "detach"):
        value = value.detach().clone()  # the loop may go on to change its tensor in place
    return Held(value)


def floats_of(metrics: dict[str, Any]) -> dict[str, float] | None:
    """A new dict of floats, if the values are all numbers and reading them takes one transfer at most."""
    values = metrics.copy()
    others = [key for key, value in metrics.items() if type(value) is not float]
    if sum(is_array(values[key]) and not _is_numpy(values[key]) for key in others) > 1:
        return None
    try:
        for key in others:
            values[key] = plain_value(values[key]) + 0.0
    except Exception:
        return None
    return values


def read_all(held: list[Held]) -> None:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    groups: dict[Any, list[Held]] = {}
    for item in held:
        if torch and isinstance(item.tensor, torch.Tensor) and not item.tensor.is_complex():
            groups.setdefault(item.tensor.device, []).append(item)
        elif jax and isinstance(item.tensor, jax.Array):
            groups.setdefault("jax", []).append(item)
    for device, group in groups.items():
        try:
            _read_jax(jax, group) if isinstance(device, str) else _read_torch(torch, group, device)
        except Exception:  # each is read alone below, so that one bad tensor costs only itself
            continue
    for item in held:
        if item.value is None:
            try:
                item.value = plain_value(item.tensor)
            except Exception as error:
                item.value = error
        item.tensor = None


def _read_torch(torch: Any, group: list[Held], device: Any) -> None:
    by_type: dict[Any, list[Held]] = {}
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


def _read_jax(jax: Any, group: list[Held]) -> None:
    for item, array in zip(group, jax.device_get([item.tensor for item in group]), strict=True):
        item.value = plain_value(array)


def _is_numpy(value: Any) -> bool:
    return type(value).__module__.startswith("numpy")
