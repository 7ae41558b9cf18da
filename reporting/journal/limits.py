"""How large a run may grow before it is warned. docs/reference/guarantees.md states the same figures."""

from typing import Any

import orjson

from .._text.messages import Warnings

MOST_RECORD_BYTES = 8 * 1024 * 1024
MOST_METRICS = 10_000
MOST_PHASES = 1_000
MOST_NOTES = 10_000


def within_size(values: dict[str, Any], warnings: Warnings) -> dict[str, Any]:
    """A record's or a note's tagged values, less the largest if together they are over the limit."""
    sizes = {name: len(orjson.dumps({name: value})) for name, value in values.items()}
    excess = sum(sizes.values()) - MOST_RECORD_BYTES
    if excess <= 0:
        return values
    kept, left_out = dict(values), []
    for name in reversed(sorted(sizes, key=sizes.__getitem__)):  # noqa: C413 (among equals, the last go first)
        if excess > 0:
            excess -= sizes[name]
            left_out.append(name)
            del kept[name]
    others = f" and {len(left_out) - 1:,} more" if len(left_out) > 1 else ""
    warnings.once(
        f"a record or note may have {MOST_RECORD_BYTES >> 20} MB, so '{left_out[0][:80]}'{others} is left out of one, "
        "and the rest is kept. Save large values to a file of their own.",
        ("size", left_out[0]),
    )
    return kept


def too_many(what: str, limit: int, example: str, warnings: Warnings) -> None:
    warnings.once(
        f"this run has over {limit:,} {what}, such as '{example[:80]}'. All are kept, but reporting slows down. "
        "If a name holds a counter, report that as the tick or as a value.",
        what,
    )
