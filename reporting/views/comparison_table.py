"""A comparison as a table with a row a group, as plain data, and the sentences that go with either."""

import math
from collections import Counter
from typing import Any

from .._text.layout import styled
from .._text.tables import TextColumn
from ..analysis.comparison import Comparison, RunGroup, Score
from ..display import format_value
from .cells import aligned_numbers, param_columns


def comparison_columns(comparison: Comparison, shorten: bool, plus_minus: str = "±") -> list[TextColumn]:
    """The hyperparameters that differ, n, each metric's mean and spread, and the runs that are left out."""
    groups = comparison.groups
    columns = param_columns(comparison.keys, [group.params for group in groups], shorten)
    columns.append(TextColumn("n", [f"{len(group.counted):,}" for group in groups], right=True))
    for name in comparison.metrics:
        columns.append(TextColumn(name, _score_cells(groups, name, plus_minus), right=True))
    if any(left_out := [left_out_text(group) for group in groups]):
        columns.append(TextColumn("left out", [styled(text, "yellow") for text in left_out]))
    return columns


def left_out_text(group: RunGroup) -> str:
    """Such as `1 failed, 2 NaN`."""
    return ", ".join(f"{count:,} {format_value(why)}" for why, count in _left_out(group).items())


def explanation(comparison: Comparison, plus_minus: str = "±") -> list[str]:
    """What the numbers are, and everything that was left aside."""
    runs = [run for group in comparison.groups for run in group.runs]
    over = f" over {', '.join(comparison.over)}" if comparison.over else ""
    first = next(iter(comparison.metrics))
    which = f"at each run's best {first}" if comparison.pick == "best" else "of each run's last value"
    lines = [f"Mean {plus_minus} sample standard deviation{over}, {which}."]
    if out := [run for run in runs if run.left_out]:
        named = ", ".join(f"{run.row.name} ({run.left_out})" for run in out[:5])
        named += f" and {len(out) - 5:,} more" * (len(out) > 5)
        lines.append(f"Left out {len(out):,} of {len(runs):,} runs: {named}.")
    if comparison.set_aside:
        keys = ", ".join(comparison.set_aside)
        lines.append(f"Ignored as labels that change from run to run: {keys}. --by KEY groups by one.")
    if len(comparison.groups) == len(runs) > 2:
        lines.append("Each run is a group of its own. --over KEY averages over a hyperparameter.")
    return [format_value(line) for line in (*lines, *comparison.remarks)]


def comparison_objects(comparison: Comparison) -> list[dict[str, Any]]:
    """An object a group, for JSON."""
    return [
        {
            "params": group.params,
            "n": len(group.counted),
            "metrics": {name: vars(group.scores[name]) for name in comparison.metrics if name in group.scores},
            "runs": [run.row.name for run in group.counted],
            "left_out": {run.row.name: run.left_out for run in group.runs if run.left_out},
        }
        for group in comparison.groups
    ]


def comparison_rows(comparison: Comparison) -> list[dict[str, Any]]:
    """A flat row a group, for CSV."""
    rows = []
    for group in comparison.groups:
        row = {f"params.{key}": group.params.get(key) for key in comparison.keys} | {"n": len(group.counted)}
        for name in comparison.metrics:
            score = vars(group.scores[name]) if name in group.scores else {}
            row |= {f"{name}.{part}": score.get(part) for part in ("mean", "std", "n")}
        rows.append(row | {"left_out": left_out_text(group)})
    return rows


def _left_out(group: RunGroup) -> Counter[str]:
    return Counter(run.left_out for run in group.runs if run.left_out)


def _score_cells(groups: list[RunGroup], name: str, plus_minus: str) -> list[str]:
    """Means and spreads each line up. A mean over fewer runs than the row's n says so."""
    scores: list[Score | None] = [group.scores.get(name) for group in groups]
    values = [score and score.mean for score in scores]
    aligned = aligned_numbers(values)
    means = aligned or ["" if value is None else format_value(value) for value in values]
    decimals = max(len(mean.partition(".")[2]) for mean in aligned) if aligned else None
    tails = []
    for group, score in zip(groups, scores, strict=True):
        tail = "" if score is None or score.std is None else f" {plus_minus} {_spread(score.std, decimals)}"
        tails.append(tail + (f" (n={score.n})" if score and score.n < len(group.counted) else ""))
    width = max(map(len, tails))
    return [(mean or "-") + tail.ljust(width) for mean, tail in zip(means, tails, strict=True)]


def _spread(std: float, decimals: int | None) -> str:
    """A small spread must not read as none."""
    if decimals is None or not math.isfinite(std) or 0 < std < 10**-decimals:
        return f"{std:.2g}"
    return f"{std:,.{decimals}f}"
