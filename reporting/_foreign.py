"""Recognises other libraries' objects, such as a framework's arrays, without importing those libraries."""

from typing import Any


class Unreportable(Exception):
    """A value with no plain form. The message says what it is."""


class SpreadOverRanks(Unreportable):
    """A partial or sharded tensor. The message also says how to fix the call."""


def is_instance(value: object, package: str, name: str) -> bool:
    """`isinstance`, for the class `name` anywhere in `package`."""
    return any(cls.__name__ == name and cls.__module__.partition(".")[0] == package for cls in type(value).__mro__)


def is_array(value: object) -> bool:
    return hasattr(value, "dtype") and hasattr(value, "shape")


def local_whole(array: Any) -> Any:
    """`array`, or this rank's copy of a replicated DTensor. Raises Unreportable for one that is spread over ranks.

    Nearly any operation on a spread tensor is a collective, and would wait for ranks that may never make it.
    """
    if not hasattr(array, "placements") or not hasattr(array, "to_local"):
        return array
    if all(place.is_replicate() or array.device_mesh.size(n) == 1 for n, place in enumerate(array.placements)):
        return array.to_local()
    raise SpreadOverRanks("spread over ranks, as a DTensor. Call its full_tensor() on every rank, and report that")
