"""A batch of records by metric, so that sums and extremes are taken by built-ins and not value by value."""

from collections.abc import Sequence
from typing import Any

from reporting import Record

Columns = dict[str, tuple[Sequence[Any], Sequence[Record]]]
"""Each metric's values, and the records that they are from."""


def columns_of(records: list[Record]) -> Columns:
    names = list(records[0].metrics)
    if all(list(record.metrics) == names for record in records):
        by_name = zip(*[record.metrics.values() for record in records], strict=True)
        return {name: (values, records) for name, values in zip(names, by_name, strict=True)}
    holders: dict[str, list[Record]] = {}
    for record in records:
        for name in record.metrics:
            holders.setdefault(name, []).append(record)
    return {name: ([record.metrics[name] for record in held], held) for name, held in holders.items()}
