"""A comparison as a table with a row for each group, and its groups' names for a legend."""

import math

from .._text.layout import styled
from .._text.tables import TextColumn
from ..analysis.comparison import Comparison, RunGroup
from ..display import format_value
from .cells import number_cells, param_columns

_LONGEST_LABEL = 80


def comparison_columns(comparison: Comparison, shorten: bool, plus_minus: str = "±") -> list[TextColumn]:
    """The hyperparameters that differ, n, each metric's mean, spread and difference, and what else sets runs apart."""
    groups = comparison.groups
    columns = param_columns(comparison.keys, [group.params for group in groups], shorten)
    columns.append(TextColumn("n", [f"{len(group.counted):,}" for group in groups], right=True))
    for name in comparison.metrics:
        columns += _score_columns(comparison, name, plus_minus)
    if comparison.length_unit:
        spans = [" to ".join(dict.fromkeys(map(format_value, group.ends))) for group in groups]
        columns.append(TextColumn(comparison.length_unit, spans, right=True))
    if any(group.left_out_text for group in groups):
        columns.append(TextColumn("left out", [styled(group.left_out_text, "yellow") for group in groups]))
    return columns


def group_labels(comparison: Comparison) -> list[str]:
    """Each group's label, such as `lr=0.01, hidden=64`. A label that is cut short begins with its row's number."""
    columns = param_columns(comparison.keys, [group.params for group in comparison.groups], shorten=True)
    by_key = dict(zip(comparison.keys, columns, strict=True))
    labels = []
    for place, group in enumerate(comparison.groups):
        label = ", ".join(f"{format_value(by_key[key].heading)}={by_key[key].cells[place]}" for key in group.params)
        if len(label) > _LONGEST_LABEL:
            start = label[:_LONGEST_LABEL]
            label = f"#{place + 1} {start.rpartition(', ')[0] or start} …"  # a number that is cut would be wrong
        labels.append(label or ("not set" if columns else "all runs"))
    return labels


def _score_columns(comparison: Comparison, name: str, plus_minus: str) -> list[TextColumn]:
    """A metric's columns, with means and spreads lined up. A mean over fewer runs than the row's n says so."""
    groups = comparison.groups
    means, decimals = number_cells([group.scores[name].mean if name in group.scores else None for group in groups])

    def tail(group: RunGroup) -> str:
        if (score := group.scores.get(name)) is None:
            return ""
        spread = "" if score.std is None else f" {plus_minus} {_beside_mean(score.std, decimals)}"
        return spread + (f" (n={score.n})" if score.n < len(group.counted) else "")

    def difference(group: RunGroup) -> tuple[str, str]:
        if (score := group.scores.get(name)) is None or score.difference is None:
            return "-", ""
        if group is comparison.baseline:
            return "baseline", ""
        ends = ", ".join(_beside_mean(end, decimals, "+") for end in score.interval or ())
        return _beside_mean(score.difference, decimals, "+"), f"[{ends}]" if ends else "needs 2 seeds"

    tails = list(map(tail, groups))
    width = max(map(len, tails))
    cells = [(mean or "-") + text.ljust(width) for mean, text in zip(means, tails, strict=True)]
    columns = [TextColumn(name, cells, right=True)]
    if comparison.baseline:
        parts = zip(("difference", "95% interval"), zip(*map(difference, groups), strict=True), strict=True)
        columns += [TextColumn(heading, list(texts), right=True, joined=True) for heading, texts in parts]
    return columns


def _beside_mean(number: float, decimals: int | None, sign: str = "") -> str:
    """`number` with the means' decimals, unless it is so small that it would read as zero."""
    if decimals is None or not math.isfinite(number) or 0 < abs(number) < 10**-decimals:
        return f"{number:{sign}.{2 if decimals is not None else 3}g}"
    return f"{number:{sign},.{decimals}f}"
