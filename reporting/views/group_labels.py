"""A comparison's hyperparameters in few characters, for a legend or a narrow column."""

from .._text.tables import TextColumn
from ..analysis.comparison import Comparison
from .cells import param_columns

_LONGEST_LABEL = 80


def short_param_columns(comparison: Comparison) -> list[TextColumn]:
    """A column for each key that differs between the groups."""
    return param_columns(comparison.keys, [group.params for group in comparison.groups], shorten=True)


def group_labels(comparison: Comparison) -> list[str]:
    """Such as `lr=0.01, hidden=64`, for each group. One that lacks room for some keys begins with the group's rank."""
    columns = dict(zip(comparison.keys, short_param_columns(comparison), strict=True))
    labels = []
    for place, group in enumerate(comparison.groups):
        label = ", ".join(f"{columns[key].heading}={columns[key].cells[place]}" for key in group.params)
        if len(label) > _LONGEST_LABEL:
            start = label[:_LONGEST_LABEL]
            label = f"#{place + 1} {start.rpartition(', ')[0] or start} …"  # a number that is cut would be wrong
        labels.append(label or ("not set" if columns else "all runs"))
    return labels
