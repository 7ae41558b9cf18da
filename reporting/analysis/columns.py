"""Records by column: each metric's values, with the seq, tick and time of each."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from ..journal.state import Ranges, overlapping
from ..records import Record, Stream, Tick, to_float

Key = tuple[str, str, str, str]
"""A role, a phase, a tick type and a name.

The roles are METRIC, MEDIA (each item as JSON), SYSTEM, and RECORD, whose column has a point for every record, with
one of the values ONLY_MEDIA, OF_THE_LOOP (from the training loop) and EXTRA (from beside it, as by `attach`).
"""
METRIC, MEDIA, SYSTEM, RECORD = "metric", "media", "system", "record"
ONLY_MEDIA, OF_THE_LOOP, EXTRA = range(3)


class Column(NamedTuple):
    """The points of one metric, in the order in which they were reported.

    From the cache, each part is an `array` of "q" or "d", which numpy takes without a copy, or a list of mixed types.
    `ranks_covered` is 0 for a point that leaves no rank out.
    """

    seqs: Sequence[int]
    ticks: Sequence[Tick]
    times: Sequence[float]
    values: Sequence[Any]
    ranks_covered: Sequence[int]

    def floats(self) -> "array[float]":
        """The values, with NaN for one that is no number."""
        if isinstance(self.values, array):
            return self.values if self.values.typecode == "d" else array("d", self.values)
        return array("d", [to_float(value) if isinstance(value, (int, float)) else math.nan for value in self.values])

    def item(self, place: int) -> "Column":
        """The column of item number `place`, for a metric whose values are lists."""
        lists = (value if isinstance(value, list) else [] for value in self.values)
        return self._replace(values=[each[place] if place < len(each) else None for each in lists])

    def whole(self) -> "Column":
        """The column without the points that leave ranks out."""
        counts = self.ranks_covered
        if bytes(counts) == bytes(8 * len(counts)) if isinstance(counts, array) else not any(counts):
            return self
        return self._cut([slice(place, place + 1) for place, covered in enumerate(self.ranks_covered) if not covered])

    def at(self, other: "Column", same_ticks: bool = True) -> "array[float]":
        """This column's value at each point of `other`: at the same tick, else the latest before, else NaN.

        Pass `same_ticks=False` if the two differ in their tick type.
        """
        values = self.floats()
        if self.seqs == other.seqs:
            return values
        found = array("d")
        for seq, tick in zip(other.seqs, other.ticks, strict=True):
            place = bisect_right(self.seqs, seq)  # of the next point
            if same_ticks and tick in self.ticks[place : place + 1] and not (place and self.ticks[place - 1] == tick):
                place += 1
            found.append(values[place - 1] if place else math.nan)
        return found

    def within(self, ranges: Ranges) -> "Column":
        """The points whose seqs are in `ranges`."""
        return self._cut(self._spans(ranges))

    def outside(self, ranges: Ranges) -> "Column":
        """The points whose seqs are in none of `ranges`."""
        if not (spans := self._spans(ranges)):
            return self
        starts, stops = [0, *(span.stop for span in spans)], [*(span.start for span in spans), None]
        return self._cut(list(map(slice, starts, stops)))

    def _spans(self, ranges: Ranges) -> list[slice]:
        near = overlapping(ranges, self.seqs[0], self.seqs[-1]) if self.seqs else []
        return [slice(bisect_left(self.seqs, low), bisect_right(self.seqs, high)) for low, high in near]

    def _cut(self, spans: list[slice]) -> "Column":
        return Column(*(_concatenated([part[span] for span in spans]) for part in self))


def joined(stretches: Iterable[Mapping[Key, Column]]) -> dict[Key, Column]:
    """Concatenate the columns of consecutive stretches of records. Parts that they share stay shared."""
    pieces: dict[Key, list[Column]] = {}
    for columns in stretches:
        for key, column in columns.items():
            pieces.setdefault(key, []).append(column)
    shared: dict[tuple[int, ...], Sequence[Any]] = {}
    whole = {}
    for key, own in pieces.items():
        if len(own) == 1:
            whole[key] = own[0]
            continue
        parts = []
        for each in zip(*own, strict=True):
            if (identity := tuple(map(id, each))) not in shared:
                shared[identity] = _concatenated(each)
            parts.append(shared[identity])
        whole[key] = Column(*parts)
    return whole


def _concatenated(parts: Sequence[Any]) -> Sequence[Any]:
    parts = [part for part in parts if part]
    if len(parts) == 1:
        return parts[0]  # type: ignore[no-any-return]
    kinds = {getattr(part, "typecode", None) for part in parts} or {"d"}
    if len(kinds) > 1 or None in kinds:
        return list(chain.from_iterable(parts))
    whole = array(str(kinds.pop()))
    for part in parts:
        whole += part
    return whole


def columns_of(records: Sequence[Record], role: str = METRIC) -> dict[Key, Column]:
    """A batch's RECORD column for each stream, and the column of each metric, in the order of their first points."""
    columns: dict[Key, Column] = {}
    for stream, batch in _by_stream(records).items():
        rows = [record.metrics for record in batch]
        every = columns[(RECORD, *stream, "")] = Column(
            [record.seq for record in batch],
            [record.tick for record in batch],
            [record.time for record in batch],
            [ONLY_MEDIA if it.media and not it.metrics else EXTRA if it.extra else OF_THE_LOOP for it in batch],
            [record.ranks_covered or 0 for record in batch],
        )
        if same := by_name(rows):
            for name, values in same.items():
                columns[(role, *stream, name)] = every._replace(values=values)
            continue
        holders: defaultdict[str, list[int]] = defaultdict(list)
        for place, row in enumerate(rows):
            for name in row:
                holders[name].append(place)
        fields = list(zip(every.seqs, every.ticks, every.times, every.ranks_covered, strict=True))
        for name, places in holders.items():
            values = [rows[place][name] for place in places]
            if len(places) == len(rows):
                columns[(role, *stream, name)] = every._replace(values=values)
            else:
                seqs, ticks, times, covered = zip(*map(fields.__getitem__, places), strict=True)
                columns[(role, *stream, name)] = Column(seqs, ticks, times, values, covered)
    return columns


def by_name(rows: Sequence[dict[str, Any]]) -> dict[str, list[Any]] | None:
    """The values under each name, or None unless all `rows` have the same names. A fast path for the usual case."""
    with suppress(KeyError):
        if len(set(map(len, rows))) == 1:
            return {name: list(map(itemgetter(name), rows)) for name in rows[0]}
    return None


def _by_stream(records: Sequence[Record]) -> dict[Stream, list[Record]]:
    streams: dict[Stream, list[Record]] = {}
    phase = tick_type = None
    for record in records:
        if record.phase != phase or record.tick_type != tick_type:
            phase, tick_type = record.phase, record.tick_type
            batch = streams.setdefault((phase, tick_type), [])
        batch.append(record)
    return streams
