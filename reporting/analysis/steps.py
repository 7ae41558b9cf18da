"""Makes one row of the records of one step, since a program may report each metric in a call of its own."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..records import Record, Tick

_ROWS_HELD = 1000


def by_step(records: Iterable[Record]) -> Iterator[Record]:
    """`records`, with those of one phase, tick type and tick made one, which has the first one's `seq` and `time`.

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


def _can_take(row: Record, record: Record) -> bool:
    names = (*record.metrics, *record.media)
    return row.ranks_covered == record.ranks_covered and not any(n in row.metrics or n in row.media for n in names)
