"""Runs as a table with a row for each step, for pandas or Arrow."""

import importlib
import json
import math
from array import array
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import ReportingError, install_hint
from ..naming import RECORD_FIELDS, metric_column
from ..records import COVERED
from .cache import RunCache
from .columns import MEDIA, METRIC, RECORD, Column

Array = Any
_EXACT_IN_A_FLOAT = 2**53


def library(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ReportingError(f"This needs the package {name}, which is missing. {install_hint(extra)}") from None


@dataclass
class _Pieces:
    """A column as it is gathered: arrays of values, and the rows of each, as a slice or an array."""

    values: list[Array] = field(default_factory=list)
    rows: list[Array] = field(default_factory=list)
    first_row: float = math.inf


class RecordColumns:
    """Gathers rows run by run. `fields` are the headings before the metrics, of `run` and RECORD_FIELDS.

    The rows are those of `by_step`, found here with numpy from the cache's columns.
    """

    def __init__(self, fields: Sequence[str] = RECORD_FIELDS, extra: str = "pandas") -> None:
        self._np = library("numpy", extra)
        self._fields = fields
        self._columns = {name: _Pieces() for name in ("run", *RECORD_FIELDS)}
        self._metrics: dict[str, _Pieces] = {}
        self._texts: dict[str, dict[str, int]] = {"run": {}, "phase": {}, "tick_type": {}}  # each with its code
        self._length = 0

    def add(self, cache: RunCache, label: str = "", only: Container[tuple[str, str, str]] | None = None) -> None:
        """With `only`, the records that have one of those phases, tick types and metrics, and no other metric."""
        np = self._np
        roles = (METRIC, MEDIA)
        columns = cache.columns(lambda key: key[0] == RECORD or (key[0] in roles and (only is None or key[1:] in only)))
        streams = {key[1:3]: _Stream(np, column) for key, column in columns.items() if key[0] == RECORD}
        for (role, phase, tick_type, name), column in columns.items():
            if role == MEDIA:
                column = column._replace(values=[item and str(item.path) for item in cache.media_items(column)])
            if role != RECORD:
                streams[phase, tick_type].add(name, column)
        for stream in streams.values():
            stream.find_rows(only_with_metrics=only is not None)
        firsts = [np.empty(0, int), *(stream.seqs[stream.firsts] for stream in streams.values())]
        in_order = np.sort(np.concatenate(firsts), kind="stable")
        for key, stream in streams.items():
            rows = self._length + np.searchsorted(in_order, stream.seqs[stream.firsts])
            for name, text in zip(self._texts, (label, *key), strict=True):
                code = self._texts[name].setdefault(text, len(self._texts[name])) if len(rows) else 0
                _put(self._columns[name], np.full(len(rows), code), rows)
            for name, values in (("seq", stream.seqs), ("time", stream.times), ("tick", stream.ticks)):
                _put(self._columns[name], values[stream.firsts], rows)
            own_rows = rows[stream.row_of]
            for name, values, places in stream.metrics:
                _put(self._metrics.setdefault(name, _Pieces()), values, own_rows[places], stream.in_order)
            if (covered := stream.covered[stream.firsts]).any():
                _put(self._metrics.setdefault(COVERED, _Pieces()), covered[covered > 0], rows[covered > 0])
        self._length += len(in_order)

    def to_pandas(self, only_with_values: bool = False) -> Any:
        pd = library("pandas", "pandas")
        columns, wanted = {}, self._np.zeros(self._length, bool)
        for name, values, present in self._whole():
            if name in self._texts:
                columns[name] = pd.Categorical.from_codes(values, list(self._texts[name]))
            elif values.dtype.kind in "ib" and not present.all():
                masked = pd.arrays.IntegerArray if values.dtype.kind == "i" else pd.arrays.BooleanArray
                columns[name] = masked(values, ~present)
            else:
                columns[name] = values
            if only_with_values and name not in (*self._fields, COVERED):
                wanted |= present
        frame = pd.DataFrame(columns, copy=False)
        return frame[wanted].reset_index(drop=True) if only_with_values else frame

    def to_arrow(self) -> Any:
        """A value that is absent is null, and so stays apart from NaN. A column of mixed kinds is text."""
        pa = library("pyarrow", "parquet")
        columns = {}
        for name, values, present in self._whole():
            if name in self._texts:
                columns[name] = pa.array(list(self._texts[name]), pa.string()).take(values)
                continue
            try:
                if values.dtype.kind == "O" and len(set(map(type, values[present]))) > 1:
                    raise TypeError
                columns[name] = pa.array(values, mask=~present, from_pandas=False)
            except (pa.ArrowException, TypeError, OverflowError):
                columns[name] = pa.array([_as_text(value) for value in values], pa.string())
        return pa.table(columns)

    def _whole(self) -> list[tuple[str, Array, Array]]:
        """Each column's heading, its values, and which rows have one."""
        np = self._np
        as_first_seen = sorted(self._metrics.items(), key=lambda item: item[1].first_row)
        named = {name: self._columns[name] for name in self._fields}
        named |= {metric_column(name, self._fields): pieces for name, pieces in as_first_seen}
        columns = []
        for name, pieces in named.items():
            kind = _common_type(pieces.values) if pieces.values else "float64" if name == "time" else "int64"
            values = np.full(self._length, {"float64": np.nan, "object": None}.get(kind, 0), kind)
            present = np.zeros(self._length, bool)
            for part, rows in zip(pieces.values, pieces.rows, strict=True):
                if part.dtype.kind == "O":
                    given = np.array([value is not None for value in part], bool)
                    part, rows = part[given], (np.r_[rows] if isinstance(rows, slice) else rows)[given]
                values[rows], present[rows] = part, True
            columns.append((name, values, present))
        return columns


class _Stream:
    """The records of one phase and tick type, and the rows that they make.

    `firsts` picks each row's first record, and `row_of` gives each record's row among those.
    """

    def __init__(self, np: Any, records: Column) -> None:
        self._np = np
        self.seqs, self.ticks, times, _, self.covered = (_as_array(np, part) for part in records)
        self.times = times.astype(float, copy=False)
        self.metrics: list[tuple[str, Array, Array]] = []  # each one's name, values, and places among the records
        self.firsts: Array = slice(None)
        self.row_of: Array = slice(None)
        self.in_order = True

    def add(self, name: str, column: Column) -> None:
        is_in_all = len(column.seqs) == len(self.seqs)
        places = slice(None) if is_in_all else self._np.searchsorted(self.seqs, column.seqs)
        self.metrics.append((name, _as_array(self._np, column.values), places))

    def find_rows(self, only_with_metrics: bool) -> None:
        np = self._np
        wanted = np.full(len(self.seqs), not only_with_metrics)
        for _, _, places in self.metrics if only_with_metrics else ():
            wanted[places] = True
        if wanted.all() and (self.ticks[1:] > self.ticks[:-1]).all():
            return
        by_tick = np.flatnonzero(wanted)[np.argsort(self.ticks[wanted], kind="stable")]
        ticks, covered, count = self.ticks[by_tick], self.covered[by_tick], np.arange(len(by_tick))
        begins = np.ones(len(by_tick), bool)
        begins[1:] = (ticks[1:] != ticks[:-1]) | (covered[1:] != covered[:-1])
        rank, repeats = np.zeros(len(wanted), int), np.full(len(by_tick), -1)
        rank[by_tick] = count
        for _, _, places in self.metrics:  # `repeats` gets the last earlier record that shares a name with each
            own = np.sort(rank[places], kind="stable")
            repeats[own[1:]] = np.maximum(repeats[own[1:]], own[:-1])
        begun = -1
        for place in np.flatnonzero(repeats >= np.maximum.accumulate(count * begins)).tolist():
            if repeats[place] >= begun:
                begins[place], begun = True, place
        self.firsts, rows = np.unique(by_tick[begins], return_inverse=True)
        self.row_of = rows[np.cumsum(begins) - 1][rank] if len(rows) else rows
        self.in_order = False


def _as_array(np: Any, values: Sequence[Any]) -> Array:
    return np.asarray(values) if isinstance(values, array) else np.fromiter(values, object)


def _put(pieces: _Pieces, values: Array, rows: Array, in_order: bool = True) -> None:
    if len(rows):
        pieces.first_row = min(pieces.first_row, rows[0])
        pieces.values.append(values)
        pieces.rows.append(slice(rows[0], rows[-1] + 1) if in_order and rows[-1] - rows[0] + 1 == len(rows) else rows)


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
