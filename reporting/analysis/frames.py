"""Runs as a table with a row for each step, for pandas or Arrow."""

import json
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import library
from ..naming import RECORD_FIELDS, metric_column
from ..records import COVERED
from .cache import RunCache
from .columns import METRIC, RECORD, Key
from .steps import Array, first_of_step

_EXACT_IN_A_FLOAT = 2**53
_CATEGORICAL = ("run", "phase", "tick_type")  # stored as integer codes


class StepTable:
    """Builds a table of steps, run by run. `fields` are the columns before the metrics, of "run" and RECORD_FIELDS.

    The rows are those of `by_step`, taken from the cache's columns.
    """

    def __init__(self, fields: Sequence[str] = RECORD_FIELDS, extra: str = "pandas") -> None:
        self._np = library("numpy", extra)
        self._fields: dict[str, list[tuple[Array, Array]]] = {name: [] for name in fields}  # rows, and their values
        self._metrics: dict[str, list[tuple[Array, Array]]] = defaultdict(list)
        self._codes: dict[str, dict[str, int]] = {name: {} for name in fields if name in _CATEGORICAL}
        self._length = 0

    def add(self, cache: RunCache, label: str = "", only: Collection[tuple[str, str, str]] | None = None) -> None:
        """Add a run's steps. With `only`, just those (phase, tick type, metric)s, and the steps that have one."""
        np, in_streams = self._np, {place[:2] for place in only or ()}

        def is_wanted(key: Key) -> bool:
            return only is None or key[1:] in only or (key[0] == RECORD and key[1:3] in in_streams)

        columns = cache.columns(lambda key: key[0] in (RECORD, METRIC) and is_wanted(key))
        for key, media in cache.media(is_wanted).items():
            columns[key] = media._replace(values=[item and str(item.path) for item in media.values])
        if not (streams := {key[1:3]: columns.pop(key) for key in list(columns) if key[0] == RECORD}):
            return
        parts = (np.concatenate([_as_array(np, part) for part in each]) for each in zip(*streams.values(), strict=True))
        seqs, ticks, times, _, covered = parts
        lengths = [len(records.seqs) for records in streams.values()]
        stream_of = np.repeat(np.arange(len(streams)), lengths)
        spans = {
            key: np.arange(end - size, end) for key, size, end in zip(streams, lengths, np.cumsum(lengths), strict=True)
        }
        holders = []  # for each column, the places of its records among all
        for key, column in columns.items():
            span, every = spans[key[1:3]], streams[key[1:3]].seqs
            holders.append(span if len(column.seqs) == len(span) else span[np.searchsorted(every, column.seqs)])

        first_of = first_of_step(np, stream_of, ticks, covered, holders)
        is_first = np.zeros(len(seqs), bool)
        for places in [slice(None)] if only is None else holders:
            is_first[first_of[places]] = True
        firsts = np.flatnonzero(is_first)[np.argsort(seqs[is_first], kind="stable")]
        row_of = np.zeros(len(seqs), int)
        rows = row_of[firsts] = self._length + np.arange(len(firsts))
        row_of, self._length = row_of[first_of], self._length + len(firsts)

        fields = {"seq": seqs, "time": times.astype(float, copy=False), "tick": ticks}
        for name, codes in self._codes.items():
            texts = [(label, *key)[_CATEGORICAL.index(name)] for key in streams]
            fields[name] = np.array([codes.setdefault(text, len(codes)) for text in texts])[stream_of]
        for name, pieces in self._fields.items():
            pieces.append((rows, fields[name][firsts]))
        for (key, column), places in zip(columns.items(), holders, strict=True):
            self._metrics[key[3]].append((row_of[places], _as_array(np, column.values)))
        if (is_partial := covered[firsts] > 0).any():
            self._metrics[COVERED].append((rows[is_partial], covered[firsts][is_partial]))

    def to_pandas(self) -> Any:
        pd = library("pandas", "pandas")
        columns = {}
        for name, values, present in self._finished_columns():
            if name in self._codes:
                columns[name] = pd.Categorical.from_codes(values, list(self._codes[name]))
            else:
                columns[name] = _with_gaps(pd, values, present)
        return pd.DataFrame(columns, copy=False)

    def to_arrow(self) -> Any:
        """An Arrow table. A missing value is null, and so differs from NaN. A column of mixed types is text."""
        pa = library("pyarrow", "parquet")
        columns = {}
        for name, values, present in self._finished_columns():
            if name in self._codes:
                columns[name] = pa.array(list(self._codes[name]), pa.string()).take(values)
                continue
            try:
                if values.dtype.kind == "O" and len(set(map(type, values[present]))) > 1:
                    raise TypeError
                columns[name] = pa.array(values, mask=~present, from_pandas=False)
            except (pa.ArrowException, TypeError, OverflowError):
                columns[name] = pa.array([_as_text(value) for value in values], pa.string())
        return pa.table(columns)

    def _finished_columns(self) -> Iterator[tuple[str, Array, Array]]:
        """Each column's heading, its values, and which rows have one."""
        as_first_seen = sorted(self._metrics.items(), key=lambda item: min(rows[0] for rows, _ in item[1]))
        metrics = {metric_column(name, self._fields): pieces for name, pieces in as_first_seen}
        for name, pieces in (self._fields | metrics).items():
            yield name, *_column(self._np, self._length, pieces)


def frame_of(rows: Sequence[Mapping[str, Any]], headings: Iterable[str]) -> Any:
    """A DataFrame whose columns have the types that a StepTable's would."""
    pd, np = library("pandas", "pandas"), library("numpy", "pandas")
    places = np.arange(len(rows))
    columns = {name: [(places, _as_array(np, [row.get(name) for row in rows]))] for name in headings}
    return pd.DataFrame({name: _with_gaps(pd, *_column(np, len(rows), pieces)) for name, pieces in columns.items()})


def _as_array(np: Any, values: Sequence[Any]) -> Array:
    return np.asarray(values) if isinstance(values, array) else np.fromiter(values, object)


def _column(np: Any, length: int, pieces: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The values of `pieces` in their rows, and which rows have one."""
    kind = _common_type([values for _, values in pieces]) if pieces else "int64"
    whole, present = np.full(length, {"float64": np.nan, "object": None}.get(kind, 0), kind), np.zeros(length, bool)
    for rows, values in pieces:
        given = np.array([value is not None for value in values], bool) if values.dtype.kind == "O" else slice(None)
        whole[rows[given]], present[rows[given]] = values[given], True
    return whole, present


def _with_gaps(pd: Any, values: Array, present: Array) -> Any:
    """A nullable array where values are missing, or pandas would make floats of integers and objects of booleans."""
    if values.dtype.kind not in "ib" or present.all():
        return values
    return (pd.arrays.IntegerArray if values.dtype.kind == "i" else pd.arrays.BooleanArray)(values, ~present)


def _common_type(parts: list[Array]) -> str:
    """The narrowest of numpy's types that holds every value exactly."""
    types: set[type] = set()
    largest = 0
    for part in parts:
        if part.dtype.kind == "O":
            types.update(map(type, part))
            largest = max(largest, max((abs(value) for value in part if type(value) is int), default=0))
        elif part.dtype.kind == "i":
            types.add(int)
            largest = max(largest, int(part.max()), -int(part.min()))
        else:
            types.add(float)
    types.discard(type(None))
    if types == {bool}:
        return "bool"
    if types == {int} and largest < 2**63:
        return "int64"
    return "float64" if types <= {int, float} and largest <= _EXACT_IN_A_FLOAT else "object"


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    try:
        return json.dumps(value)
    except ValueError:  # an integer with too many digits for Python to spell
        return hex(value) if isinstance(value, int) else json.dumps(list(map(_as_text, value)))
