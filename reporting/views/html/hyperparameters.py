"""Each hyperparameter against the metrics, with a dot for each run: the axes and the dots, for the script."""

import statistics
from collections.abc import Sequence
from typing import Any

from ..._text.tables import TextColumn
from ...analysis.comparison import Comparison
from ...display import format_value
from ..group_labels import short_param_columns
from .tables import finite_number

_MOST_AXES = 12
_MOST_CATEGORIES = 8  # more numbers than these get a continuous axis
_LOG_RATIO = 30


def hyperparameter_plots(comparison: Comparison) -> dict[str, Any]:
    """A run that is left out has no values, so that nothing can draw it among those that count."""
    groups = comparison.groups
    columns = list(zip(comparison.keys, short_param_columns(comparison), strict=True))
    axes = [_axis(column, [group.params.get(key) for group in groups]) for key, column in columns[:_MOST_AXES]]
    runs = [
        {
            "name": format_value(run.row.name),
            "group": place,
            "left_out": run.left_out and format_value(run.left_out),
            "scores": [None if run.left_out else finite_number(run.values.get(name)) for name in comparison.metrics],
        }
        for place, group in enumerate(groups)
        for run in group.runs
    ]
    metrics = [format_value(name) for name in comparison.metrics]
    return {"axes": axes, "runs": runs, "metrics": metrics, "omitted": len(columns) - len(axes)}


def _axis(column: TextColumn, values: Sequence[Any]) -> dict[str, Any]:
    """`places` has each group's position. With `categories`, that is an index into them."""
    numbers = [number for value in values if (number := finite_number(value)) is not None]
    axis = {"title": column.heading, "texts": column.cells}
    if len(numbers) == len(values) and len(set(numbers)) > _MOST_CATEGORIES:
        return axis | {"places": numbers, "log": _spans_magnitudes(numbers)}
    by_text = dict(zip(column.cells, map(finite_number, values), strict=True))
    categories = sorted(by_text, key=lambda text: (by_text[text] is None, by_text[text] or 0, text))
    return axis | {"places": [categories.index(text) for text in column.cells], "categories": categories}


def _spans_magnitudes(numbers: list[float]) -> bool:
    """Whether a linear axis would crowd half of them into its first fifth."""
    return 0 < _LOG_RATIO * min(numbers) < max(numbers) and statistics.median(numbers) < max(numbers) / 5
