"""Values and tables in the forms that the pages take: as the commands' text, with a number to sort by."""

import math
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from .._text.layout import unstyled
from .._text.masking import mask, mask_metrics
from .._text.tables import TextColumn
from ..analysis.summary import MetricSummary
from ..display import format_value, is_non_finite
from ..records import to_float
from ..views.cells import param_text

Json = dict[str, Any]


def finite(value: Any) -> float | None:
    """`value` as a float, or None unless it is a finite number, which JSON can hold."""
    return number if type(value) in (int, float) and math.isfinite(number := to_float(value)) else None


def value_cell(value: Any) -> Json:
    tone = {"tone": "error"} if is_non_finite(value) else {}
    return {"text": "" if value is None else format_value(value), "number": finite(value), **tone}


def last_cell(metric: MetricSummary) -> Json:
    """The cell of a metric's last value. Text keeps its line breaks, and a value that leaves ranks out says so."""
    last = mask_metrics({metric.name: metric.marked_last})[metric.name]
    return {"text": last} if isinstance(last, str) else value_cell(last)


def param_cell(key: str, value: Any) -> Json:
    """The cell of a hyperparameter. It is masked again, since an earlier release may have missed a secret."""
    return (_shared_param_cell if isinstance(value, Hashable) else _param_cell)(key, value)


def _param_cell(key: str, value: Any) -> Json:
    value = value if isinstance(value, float) else mask(value, key)
    return {"text": param_text(value), "number": finite(value)}


_shared_param_cell = lru_cache(10_000, typed=True)(_param_cell)  # the runs of a sweep have most settings in common


def table(headings: Sequence[str], rows: Iterable[Sequence[Json]], right: Sequence[str] = ()) -> Json:
    return {"columns": [{"heading": it, "right": it in right} for it in headings], "rows": [list(it) for it in rows]}


def text_table(columns: Sequence[TextColumn]) -> Json:
    """A command's table in the pages' form. A cell sorts by the number that it begins with."""
    rows = zip(*([_text_cell(unstyled(cell).strip()) for cell in column.cells] for column in columns), strict=True)
    return table([it.heading for it in columns], rows, [it.heading for it in columns if it.right])


def _text_cell(text: str) -> Json:
    with suppress(ValueError):
        return {"text": text, "number": finite(float(text.partition(" ")[0].replace(",", "")))}
    return {"text": text}
