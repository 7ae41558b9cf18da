"""Parses a journal's lines so that a damaged one doesn't take others with it."""

import re
from collections.abc import Callable
from typing import Any

import orjson

Neighbours = Callable[[], tuple[list[bytes], list[bytes]]]
"""Reads up to two lines before a chunk, and up to one after it."""

_Span = tuple[int, int] | None
"""The seq of the last record before a line and after it, as the line says."""

# A power loss leaves holes of zeros, and a damaged line end joins two lines.
_SEAM = re.compile(rb'\0+|.?(?=\{"kind":"\w+","seq":)')
_KINDS_WITH_CHECKED_SEQ = ("step", "note", "mark", "rewind")


def parse(chunk: bytes, neighbours: Neighbours | None) -> tuple[list[Any], int]:
    """The JSON of whole lines, and how many are damaged. With `neighbours`, a line with a wrong seq counts as such."""
    try:
        lines = orjson.loads(b"[%b]" % chunk[:-1].replace(b"\n", b","))
        damaged = 0
    except ValueError:
        lines, damaged = _one_by_one(chunk.split(b"\n"))
    if neighbours is None or not lines or _are_consecutive(lines):
        return [line for line in lines if line is not None] if damaged else lines, damaged
    before, after = (_one_by_one(side)[0] for side in neighbours())
    start = [] if len(before) > 1 else [(0, 0)]
    spans = [None, None, *start, *map(_span, [*before, *lines, *after])]
    kept = []
    for n, line in enumerate(lines, 2 + len(start) + len(before)):
        if line is None:
            continue
        if spans[n] and line["kind"] in _KINDS_WITH_CHECKED_SEQ and "check" not in line:
            if not _fits(spans, n):
                damaged += 1
                continue
            damaged += line["kind"] == "step" and bool(spans[n - 1]) and not _meet(spans[n - 1], spans[n])
        kept.append(line)
    return kept, max(damaged, len(lines) - len(kept))


def _one_by_one(raw: list[bytes]) -> tuple[list[Any], int]:
    """Parse each line alone, with None for what can't be parsed. Also returns how many lines are damaged."""
    lines, damaged = [], 0
    for line in filter(bytes.strip, raw):
        if (parsed := _loads(line)) is None:
            damaged += 1
            lines += [_loads(part) for part in _SEAM.split(line) if part] or [None]
        else:
            lines.append(parsed)
    return lines, damaged


def _loads(line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except ValueError:
        return None


def _are_consecutive(lines: list[Any]) -> bool:
    try:
        seqs = [line["seq"] for line in lines]
        return len(seqs) > 1 and seqs == list(range(seqs[0], seqs[0] + len(seqs)))
    except (TypeError, LookupError):
        return False


def _span(line: Any) -> _Span:
    if type(line) is dict and type(seq := line.get("seq")) is int and "kind" in line:
        return seq - (line["kind"] == "step"), seq
    return None


def _meet(earlier: _Span, later: _Span) -> bool:
    return earlier is not None and later is not None and earlier[1] == later[0]


def _fits(spans: list[_Span], n: int) -> bool:
    """Whether the seq of line `n` agrees with its neighbours'. Lost lines may leave gaps."""
    previous, own = spans[n - 1], spans[n]
    following = spans[n + 1] if n + 1 < len(spans) else None
    assert own is not None
    if _meet(previous, own) or _meet(own, following):
        return True
    if previous and following:
        return previous[1] <= own[0] and own[1] <= following[0]
    if following:
        return own[0] >= 0 and own[1] <= following[0]
    if previous and (_meet(spans[n - 2], previous) or not spans[n - 2]):  # then it is this line that is off
        return own[0] == own[1] >= previous[1]  # a mark may jump over records that were lost
    return own[0] >= 0
