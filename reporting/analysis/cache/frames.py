"""Runs' records as whole columns, and those as a pandas DataFrame or an Arrow table."""

import importlib
import json
import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...errors import ReportingError, install_hint
from ...naming import RECORD_FIELDS, metric_column
from ...records import COVERED
from .columns import ColumnCache
from .curves import media_items
from .files import RunWithMedia
from .segments import Key, Packed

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
    """Gathers records run by run. `fields` are the headings before the metrics, of `run` and RECORD_FIELDS."""

    def __init__(self, fields: Sequence[str] = RECORD_FIELDS, extra: str = "pandas") -> None:
        self._np = library("numpy", extra)
        self._fields = fields
        self._columns = {name: _Pieces() for name in ("run", *RECORD_FIELDS)}
        self._metrics: dict[str, _Pieces] = {}
        self._texts: dict[str, dict[str, int]] = {"run": {}, "phase": {}, "tick_type": {}}  # each with its code
        self._length = 0

    def add(self, run: RunWithMedia, label: str = "", only: Container[tuple[str, str, str]] | None = None) -> None:
        """With `only`, the records that have one of those phases, tick types and metrics, and no other metric."""
        cache = ColumnCache(run)
        for segment in cache.segments():
            keys = [key for key in segment.layout if key[2] not in ("field", "outline")]
            keys = keys if only is None else [key for key in keys if (key[0], key[1], key[3]) in only]
            streams = {key[:2] for key in keys}
            keys += [key for key in segment.layout if key[2] == "field" and (only is None or key[:2] in streams)]
            if keys:
                arrays = dict(zip(keys, map(self._array, cache.columns(segment, keys)), strict=True))
                for key in (key for key in keys if key[2] == "media"):
                    paths = [item and str(item.path) for item in media_items(arrays[key], run)]
                    arrays[key] = self._np.array(paths, object)
                self._add_segment(arrays, label)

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

    def _array(self, column: Packed) -> Array:
        if column.kind != "json":
            return self._np.frombuffer(column.data, column.kind)
        return self._np.fromiter(column.values(), object)

    def _add_segment(self, arrays: dict[Key, Array], label: str) -> None:
        np = self._np
        seqs = {key[:2]: values for key, values in arrays.items() if key[2:] == ("field", "seq")}
        in_order = np.sort(np.concatenate(list(seqs.values())))
        rows = {stream: self._length + np.searchsorted(in_order, values) for stream, values in seqs.items()}
        self._length += len(in_order)
        for stream, own_rows in rows.items():
            for name, text in zip(self._texts, (label, *stream), strict=True):
                code = self._texts[name].setdefault(text, len(self._texts[name]))
                self._put(self._columns[name], np.full(len(own_rows), code), own_rows)
        for (phase, tick_type, role, name), values in arrays.items():
            own_rows = rows[phase, tick_type]
            if role == "field":
                self._put(self._columns[name], values, own_rows)
            elif role in ("values", "media"):
                some = arrays.get((phase, tick_type, "rows" if role == "values" else "media rows", name), slice(None))
                self._put(self._metrics.setdefault(name, _Pieces()), values, own_rows[some])

    @staticmethod
    def _put(pieces: _Pieces, values: Array, rows: Array) -> None:
        if len(rows):
            pieces.first_row = min(pieces.first_row, rows[0])
            pieces.values.append(values)
            pieces.rows.append(slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows)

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
