"""Merges the records of one step into one row, since a program may report each metric in a call of its own."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..records import Record, Tick

Array = Any
_ROWS_HELD = 1000


def by_step(records: Iterable[Record]) -> Iterator[Record]:
    """`records`, with those of one phase, tick type and tick merged under the first one's `seq` and `time`.

    No value is lost: a record that repeats a name of its step, or covers other ranks, begins another. Nor is a given
    record changed. A step can be added to until 1,000 later ones have begun.
    """
    rows: deque[Record] = deque()
    latest: dict[tuple[str, str, Tick], Record] = {}
    for record in records:
        row = latest.get(step := (record.phase, record.tick_type, record.tick))
        if row and _can_take(row, record):
            row.metrics.update(record.metrics)
            row.media.update(record.media)
            continue
        latest[step] = replace(record, metrics=dict(record.metrics), media=dict(record.media))
        rows.append(latest[step])
        if len(rows) > _ROWS_HELD:
            oldest = rows.popleft()
            if latest.get(step := (oldest.phase, oldest.tick_type, oldest.tick)) is oldest:
                del latest[step]
            yield oldest
    yield from rows


def first_of_step(np: Any, streams: Array, ticks: Array, covered: Array, holders: list[Array]) -> Array:
    """`by_step` for records as numpy arrays: for each record, the index of the first record of its row.

    `holders` has, for each name, the indexes of the records that have it.
    """
    places = np.arange(len(ticks))
    if ((ticks[1:] > ticks[:-1]) | (streams[1:] != streams[:-1])).all():
        return places
    by_tick = np.argsort(ticks, kind="stable")
    by_step = by_tick[np.argsort(streams[by_tick], kind="stable")]
    begins = places == 0
    for each in (streams[by_step], ticks[by_step], covered[by_step]):
        begins[1:] |= each[1:] != each[:-1]
    rank, repeats = np.argsort(by_step, kind="stable"), np.full(len(places), -1)
    for held in holders:  # `repeats` gets the last earlier record that shares a name with each
        own = np.sort(rank[held], kind="stable")
        repeats[own[1:]] = np.maximum(repeats[own[1:]], own[:-1])
    begun = -1
    for place in np.flatnonzero(repeats >= np.maximum.accumulate(places * begins)).tolist():
        if repeats[place] >= begun:
            begins[place], begun = True, place
    return by_step[np.maximum.accumulate(places * begins)][rank]


def _can_take(row: Record, record: Record) -> bool:
    names = (*record.metrics, *record.media)
    return row.ranks_covered == record.ranks_covered and not any(n in row.metrics or n in row.media for n in names)
