"""What `reporting compare` and `reporting diff` say of some runs."""

from collections.abc import Sequence

from .._text.masking import mask
from ..analysis.comparison import Comparison, compare
from ..analysis.curves import TICK
from ..analysis.differences import Differences, between_attempts, between_runs
from ..errors import ReportingError
from ..views.comparison_table import comparison_columns, group_labels
from ..views.differences import sections
from .catalog import Catalog, Entry
from .cells import Json, finite, text_table
from .contents import series_of


def ranking(catalog: Catalog, runs: Sequence[int], **options: str) -> Json:
    """The comparison of the `runs`. The `options` are the texts of the page's fields."""
    if not (entries := catalog.among(runs)):
        raise ReportingError("Choose some runs to compare them.")
    words = {
        name: [word.strip() for word in options.get(name, "").split(",") if word.strip()]
        for name in ("over", "baseline")
    }
    try:
        at, last = float(options["at"]) if options.get("at") else None, int(options.get("last") or 1)
    except ValueError:
        raise ReportingError("'At' takes a number, and 'Mean of last' a whole number.") from None
    comparison = compare(
        [entry.row for entry in entries],
        [options["rank"]] if options.get("rank") else [],
        over=words["over"] or None,
        pick=options.get("pick") or "last",
        goal=options.get("goal") or None,
        unfinished=bool(options.get("unfinished")),
        at=at,
        last=max(1, last),
        x=options.get("x") or TICK,
        baseline=words["baseline"],
    )
    return ranking_of(comparison, entries)


def ranking_of(comparison: Comparison, entries: Sequence[Entry]) -> Json:
    _mask(comparison)
    numbers = {entry.row: entry.number for entry in entries}
    results = [run for group in comparison.groups for run in group.runs]
    scored = [group for group in comparison.groups if group.counted]
    metrics = {name: metric for run in results for name, metric in run.metrics.items()}
    return {
        "table": text_table(comparison_columns(comparison, shorten=True)),
        "isRanked": comparison.ranked,
        "groups": groups_of(comparison, entries),
        "remarks": comparison.remarks,
        "metrics": list(comparison.metrics),
        "charts": [
            series_of(it.phase, it.tick_type, it.name) for name in comparison.metrics if (it := metrics.get(name))
        ],
        "settings": [key for key in comparison.keys if len({repr(it.params.get(key)) for it in scored}) > 1],
        "scores": {numbers[it.row]: [finite(it.values.get(name)) for name in comparison.metrics] for it in results},
    }


def groups(catalog: Catalog, runs: Sequence[int]) -> list[Json]:
    """The runs' groups. A mean is of finished runs, as in `compare`; until two have finished, running ones count."""
    if not (entries := catalog.among(runs)):
        return []
    comparison = compare([entry.row for entry in entries], unfinished=True)
    for group in comparison.groups:
        has_two = sum(run.row.status == "finished" for run in group.counted) > 1
        for run in group.counted:
            if run.row.status != "finished" and (has_two or run.row.status != "running"):
                run.left_out = run.row.status
    return sorted(groups_of(comparison, entries), key=lambda group: group["colour"])


def groups_of(comparison: Comparison, entries: Sequence[Entry]) -> list[Json]:
    """The groups as the pages take them. A group's colour goes by its first run, so a change of rank keeps it."""
    _mask(comparison)
    numbers = {entry.row: entry.number for entry in entries}
    firsts = [min(numbers[run.row] for run in group.runs) for group in comparison.groups]
    colours = {first: place for place, first in enumerate(sorted(firsts))}
    return [
        {"label": label, "colour": colours[first], "leftOut": group.left_out_text}
        | {"runs": [numbers[run.row] for run in group.runs], "counted": [numbers[run.row] for run in group.counted]}
        for group, label, first in zip(comparison.groups, group_labels(comparison), firsts, strict=True)
    ]


def diff(catalog: Catalog, *runs: int, with_code_and_output: bool = True) -> list[Json]:
    """The differences between two runs, or between one run's attempts."""
    rows = [entry.row for entry in catalog.among(runs)]
    found = [between_runs(*rows)] if len(rows) == 2 else [it for row in rows for it in between_attempts(row)]

    def section_objects(each: Differences) -> list[Json]:
        return [vars(it) | {"table": it.table and text_table(it.table)} for it in sections(each, with_code_and_output)]

    return [{"a": each.a, "b": each.b, "sections": section_objects(each)} for each in found]


def _mask(comparison: Comparison) -> None:
    """Mask the groups' hyperparameters again, since an earlier release may have missed a secret."""
    for group in comparison.groups:
        group.params = mask(group.params)
