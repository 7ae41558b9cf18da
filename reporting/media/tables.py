"""Encodes rows, dicts and data frames as JSON."""

import json
import math
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from .._foreign import is_instance
from .._text.masking import mask_cells
from .._text.messages import plain_text
from .content import MOST_CELLS, Content, UnusableMedia

_Rows = list[list[Any]]


def encode_table(data: Any, columns: Iterable[Any] | None) -> Content:
    if isinstance(columns, str):
        raise UnusableMedia(f"its columns is the text {columns!r}. Pass a list of names")
    _check_cells(math.prod(getattr(data, "shape", ())))
    wanted = None if columns is None else list(columns)
    own_names, rows = _read(data)
    if own_names is None:
        names = list(range(len(rows[0]) if rows else 0)) if wanted is None else wanted
    elif wanted is None:
        names = own_names
    elif unknown := [name for name in wanted if name not in own_names]:
        raise UnusableMedia(f"it has no column {unknown[0]!r}. Choose columns from {own_names}")
    else:
        places = [own_names.index(name) for name in wanted]
        names, rows = wanted, [[row[place] for place in places] for row in rows]
    if not names:
        raise UnusableMedia("it is empty. Pass some rows, or columns=[...] for a table without any")
    for n, row in enumerate(rows):
        if len(row) != len(names):
            raise UnusableMedia(f"row {n} has {len(row)} cells for {len(names)} columns. Make the rows equally long")
    _check_cells(len(rows) * len(names))
    headings = [plain_text(_cell(name)) for name in names]
    table = {"columns": headings, "rows": [mask_cells(headings, list(map(_cell, row))) for row in rows]}
    encoded = json.dumps(table, ensure_ascii=False, separators=(",", ":")).encode()
    return Content(encoded, "json", {"rows": len(rows), "columns": len(names)})


def _read(data: Any) -> tuple[list[Any] | None, _Rows]:
    """The columns' names, if the data has any, and the rows."""
    if is_instance(data, "pandas", "DataFrame"):
        index = data.index
        if index.names != [None] or index.dtype.kind not in "iu" or list(index) != list(range(len(index))):
            data = data.reset_index(allow_duplicates=True)
        return list(data.columns), [list(row) for row in data.itertuples(index=False, name=None)]
    if is_instance(data, "polars", "DataFrame"):
        return data.columns, [list(row) for row in data.rows()]
    if isinstance(data, Mapping):
        columns = [_items(column) for column in data.values()]
        if len({len(column) for column in columns}) > 1:
            raise UnusableMedia("its columns differ in length. Make them equally long")
        return list(data), [list(row) for row in zip(*columns, strict=True)]
    rows = _items(data)
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = list(dict.fromkeys(name for row in rows for name in row))
        _check_cells(len(rows) * len(names))
        return names, [[row.get(name) for name in names] for row in rows]
    return None, [_items(row) for row in rows]


def _items(data: Any) -> list[Any]:
    if hasattr(data, "tolist"):
        data = data.tolist()
    if isinstance(data, (str, bytes, Mapping)) or not isinstance(data, Iterable):
        raise UnusableMedia(f"it has a {type(data).__name__} where a list belongs. Pass rows, as in [[1, 2], [3, 4]]")
    items = list(islice(data, MOST_CELLS + 1))
    _check_cells(len(items))
    return items


def _cell(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # "NaN" or "Infinity", as text: strict JSON has no such numbers
    if value is None or isinstance(value, (int, float)):
        return value
    if is_instance(value, "reporting", "MediaValue") or is_instance(value, "PIL", "Image"):
        raise UnusableMedia("a cell holds media, and cells hold numbers and text. Report the media beside the table")
    return None if is_instance(value, "pandas", "NAType") else plain_text(value)


def _check_cells(count: int) -> None:
    if count > MOST_CELLS:
        raise UnusableMedia(f"it has more than {MOST_CELLS:,} cells, which is the limit. Report a part of it")
