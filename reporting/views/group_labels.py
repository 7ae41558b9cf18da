"""A comparison's hyperparameters in few characters, for a legend or a narrow column."""

from ..runs.comparison import Comparison
from .cells import param_columns
from .text_table import TextColumn

_LONGEST_LABEL = 70


def short_param_columns(comparison: Comparison) -> list[TextColumn]:
    """A column for each key that differs. Floats keep four digits, where that still tells them apart."""
    params = [group.params for group in comparison.groups]
    columns = param_columns(comparison.keys, params, shorten=True)
    for key, column in zip(comparison.keys, columns, strict=True):
        rounded = [
            f"{value:.4g}" if type(value := each.get(key)) is float and len(cell) > 10 else cell
            for each, cell in zip(params, column.cells, strict=True)
        ]
        if len(set(rounded)) == len(set(column.cells)):
            column.cells = rounded
    return columns


def group_labels(comparison: Comparison) -> list[str]:
    """Such as `lr=0.01, hidden=64`, for each group. One that has to be cut begins with the group's rank."""
    columns = dict(zip(comparison.keys, short_param_columns(comparison), strict=True))
    labels = []
    for place, group in enumerate(comparison.groups):
        label = ", ".join(f"{columns[key].heading}={columns[key].cells[place]}" for key in group.params)
        if len(label) > _LONGEST_LABEL:
            label = f"#{place + 1} {label[:_LONGEST_LABEL]}…"
        labels.append(label or ("not set" if columns else "all runs"))
    return labels
