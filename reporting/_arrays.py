"""What metrics and media both must know of a framework's array. It imports no framework."""

from typing import Any


class Unreportable(Exception):
    """A value with no plain form. The message says what it is."""


class SpreadOverRanks(Unreportable):
    """A partial or sharded tensor. The message has the mend too."""


def is_array(value: object) -> bool:
    return hasattr(value, "dtype") and hasattr(value, "shape")


def local_whole(array: Any) -> Any:
    """`array`, or this rank's copy of a replicated DTensor. Raises Unreportable for one that is spread over ranks.

    Nearly any operation on such a one is a collective, and would wait for ranks that may never make it.
    """
    if not hasattr(array, "placements") or not hasattr(array, "to_local"):
        return array
    if all(place.is_replicate() or array.device_mesh.size(n) == 1 for n, place in enumerate(array.placements)):
        return array.to_local()
    raise SpreadOverRanks("spread over ranks, as a DTensor. Call its full_tensor() on every rank, and report that")
