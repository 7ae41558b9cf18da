"""Some records that follow each other, column by column, as bytes that an array or numpy takes as they are."""

import json
import math
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...journal.decoding import untag
from ...journal.lines import tag
from ...records import Record, Stream, to_float
from ..summary import by_stream, columns_of

OUTLINE_SPANS = 16
_WORTH_AN_OUTLINE = 4 * OUTLINE_SPANS

Key = tuple[str, str, str, str]
"""A phase, a tick type, a role and a name. The roles are `field` (seq, time, tick), and a metric's `values`, its
`rows` among the stream's records where only some have it, and its `outline`: the seq, tick and value of its extremes.
Media has `media`, each item as JSON, and `media rows`.
"""


class Packed(NamedTuple):
    """`length` values. `kind` is an array's type code, "d" or "q", or "json" for values of any other mix."""

    kind: str
    length: int
    data: bytes

    def values(self) -> Sequence[Any]:
        return untag(json.loads(self.data)) if self.kind == "json" else array(self.kind, self.data)


def packed_columns(records: list[Record]) -> dict[Key, Packed]:
    columns = {}
    for stream, batch in by_stream(records).items():
        columns.update(_stream_columns(stream, batch))
    return columns


def extremes(values: Sequence[Any], spans: int) -> list[int]:
    """The places of the first and last number, and of each span's lowest, highest and first NaN or infinity."""
    size = math.ceil(len(values) / spans)
    if size <= 3:
        return [place for place, value in enumerate(values) if _is_drawable(value)]
    plain = isinstance(values, array) or set(map(type, values)) == {float}
    places = {place for place in (0, len(values) - 1) if _is_drawable(values[place])}
    for start in range(0, len(values), size):
        span = values[start : start + size]
        if plain and math.isfinite(sum(span)):
            places.update((start + span.index(min(span)), start + span.index(max(span))))
            continue
        numbers = [(value, place) for place, value in enumerate(span, start) if _is_drawable(value)]
        places.update([place for value, place in numbers if not math.isfinite(value)][:1])
        if finite := [pair for pair in numbers if math.isfinite(pair[0])]:
            places.update((min(finite)[1], max(finite)[1]))
    return sorted(places)


def _is_drawable(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 1e308)


def _stream_columns(stream: Stream, records: list[Record]) -> dict[Key, Packed]:
    columns = {
        (*stream, "field", "seq"): _pack([record.seq for record in records]),
        (*stream, "field", "time"): _pack([float(record.time) for record in records]),
        (*stream, "field", "tick"): _pack([record.tick for record in records]),
    }
    rows = {record.seq: row for row, record in enumerate(records)}
    for name, (values, holders) in columns_of(records).items():
        columns[(*stream, "values", name)] = _pack(values)
        if len(holders) < len(records):
            columns[(*stream, "rows", name)] = _pack([rows[record.seq] for record in holders])
        if len(values) > _WORTH_AN_OUTLINE:
            points = ((holders[n].seq, holders[n].tick, values[n]) for n in extremes(values, OUTLINE_SPANS))
            columns[(*stream, "outline", name)] = _pack([to_float(number) for point in points for number in point])
    media: dict[str, dict[int, str]] = {}
    for row, record in enumerate(records):
        for name, item in record.media.items():
            media.setdefault(name, {})[row] = json.dumps(item.to_dict())
    for name, items in media.items():
        columns[(*stream, "media", name)] = _pack(list(items.values()))
        columns[(*stream, "media rows", name)] = _pack(list(items))
    return columns


def _pack(values: Sequence[Any]) -> Packed:
    types = set(map(type, values))
    if types <= {float}:
        return Packed("d", len(values), array("d", values).tobytes())
    if types == {int} and min(values) >= -(2**63) and max(values) < 2**63:
        return Packed("q", len(values), array("q", values).tobytes())
    return Packed("json", len(values), json.dumps(tag(list(values))).encode())
