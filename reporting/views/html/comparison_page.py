"""The page of `reporting compare`."""

from collections import Counter
from pathlib import Path
from typing import Any

from ...analysis.comparison import Comparison
from ...display import format_value
from ..comparison_table import explanation, left_out_text
from ..group_labels import group_labels
from ..line_charts import GROUPS_IN_COLOUR, coloured_count, compared_keys, comparison_charts, curve_keys
from . import tables
from .document import save_page
from .galleries import Gallery, galleries_of
from .hyperparameters import hyperparameter_plots

_MOST_CHARTS = 12


def save_comparison_page(comparison: Comparison, path: Path, conditions: tuple[str, ...] = ()) -> None:
    """`conditions` are those that chose the runs, which a reader must know of."""
    groups, labels = comparison.groups, group_labels(comparison)
    runs = [run for group in groups for run in group.runs]
    rows = [run.row for run in runs]
    keys = list(dict.fromkeys([*compared_keys(comparison), *curve_keys(m for row in rows for m in row.summary)]))
    galleries, media_remarks = _galleries(comparison, labels)
    legend = [
        {"label": label, "rank": rank, "n": len(group.counted), "left_out": left_out_text(group)}
        for rank, (label, group) in enumerate(zip(labels, groups, strict=True), 1)
    ]
    script_data = {
        "groups": legend,
        "coloured": coloured_count(len(groups)),
        "charts": comparison_charts(comparison, keys[:_MOST_CHARTS]),
        "hyperparameters": hyperparameter_plots(comparison),
        "galleries": galleries,
    }
    roles = dict.fromkeys(comparison.keys, "splits groups") | dict.fromkeys(comparison.over, "averaged over")
    columns = tables.group_columns(comparison)
    save_page(
        path,
        "comparison.html",
        script_data,
        tasks=[format_value(task) for task in dict.fromkeys(row.task for row in rows) if task != "default"],
        conditions=[format_value(condition) for condition in conditions],
        run_count=len(runs),
        has_repeats=len(runs) > len(groups),
        left_out=Counter(format_value(run.left_out) for run in runs if run.left_out),
        group_columns=columns,
        ranking_column=columns[len(comparison.keys) + 1],
        spreads=_spreads(comparison),
        explanation=explanation(comparison),
        omitted_charts=len(keys[_MOST_CHARTS:]),
        media_remarks=media_remarks,
        run_columns=tables.run_columns(comparison),
        differences=tables.config_differences(rows, roles | dict.fromkeys(comparison.set_aside, "ignored")),
        shared=tables.shared_config(rows),
    )


def _galleries(comparison: Comparison, labels: list[str]) -> tuple[list[Gallery], list[str]]:
    """A group's first run stands for it. Its best run would flatter it."""
    groups = comparison.groups[: coloured_count(len(comparison.groups))]
    if sum(len(group.runs) for group in comparison.groups) <= GROUPS_IN_COLOUR:
        chosen, remarks = [(label, run) for label, g in zip(labels, groups, strict=True) for run in g.runs], []
    else:
        chosen = [(label, (g.counted or g.runs)[0]) for label, g in zip(labels, groups, strict=False)]
        which = f"each of the {len(groups)} best settings" if len(groups) < len(labels) else "each setting"
        remarks = [f"From the first run of {which}. reporting show RUN -o run.html has any other run's media."]
    galleries, cut = galleries_of(
        [
            (f"{label} (left out: {format_value(run.left_out)})" if run.left_out else label, run.row)
            for label, run in chosen
        ]
    )
    return galleries, remarks + cut


def _spreads(comparison: Comparison) -> list[dict[str, Any] | None]:
    """For each group, where its runs and their mean lie between the lowest and highest run, in percent."""
    first = next(iter(comparison.metrics))
    values = [[run.values[first] for run in group.counted] for group in comparison.groups]
    low, high = (extreme((value for each in values for value in each), default=0) for extreme in (min, max))

    def percent(value: float) -> float:
        return round(100 * ((value / 2 - low / 2) / (high / 2 - low / 2)), 1) if high / 2 > low / 2 else 50

    return [
        {"runs": sorted(set(map(percent, each))), "mean": percent(group.scores[first].mean)} if each else None
        for group, each in zip(comparison.groups, values, strict=True)
    ]
