"""Ends the runs that adapters have built and the program has let go of, as a search does with each trial's."""

import gc
import sys
from typing import Any

from ..reporter import Reporter

_built: list[tuple[list[Reporter], int]] = []  # each in a box, with its count of references when nobody held it


def build(arguments: dict[str, Any]) -> Reporter:
    """A new reporter. Earlier ones, left open, would use up the process's files, and fail with a later trial."""
    if any(box[0].is_writing for box, _ in _built):
        gc.collect()  # a trainer and its callbacks refer to each other
    for box, unheld in _built:
        if sys.getrefcount(box[0]) == unheld:  # an open reporter refers to itself, so a weak reference can't tell
            box[0]._end(None, None)
    box = [Reporter(**arguments)]
    unheld = sys.getrefcount(box[0])
    _built[:] = [*(entry for entry in _built if entry[0][0].is_writing), (box, unheld)]
    return box[0]
