"""`xpctl diff`: how two configs or experiments differ."""

from pathlib import Path
from typing import Any

import click

from ..._text.masking import mask
from ...analysis.grouping import differing_keys
from ...errors import ReportingError
from ...experiments.liveness import status_of
from ...experiments.model import FINISHED, Experiment
from ...experiments.store import ExperimentFilter
from ...views.cells import json_cell
from ...views.formats import json_text
from ..output import answer, format_option, remark
from . import flags
from .database import NamedDatabase, check_task, check_unique, checked_prefix
from .ranking import Ranking, finished_only, numbers_in, statistics
from .tables import emit, short_ids


@click.command("diff")
@flags.task
@flags.text_argument("a")
@flags.text_argument("b")
@flags.metric
@flags.goal
@flags.event_type
@flags.pick("last")
@format_option
@click.option("--output", type=flags.path, metavar="FILE", help="Write to a file.")
@click.pass_obj
def diff(
    database: NamedDatabase,
    task: str,
    a: str,
    b: str,
    metrics: tuple[str, ...],
    goal: str | None,
    phase: str,
    pick: str,
    form: str | None,
    output: Path | None,
) -> None:
    """Show the config keys that differ, beside the metrics.

    A and B are each a config's sha1, for the average of its finished runs, or an experiment's id.
    """
    ids, configs, runs = zip(*(_side(database, task, name, phase) for name in (a, b)), strict=True)
    ranking = Ranking([*runs[0], *runs[1]], metrics, None, goal, pick)
    results = ranking.results(runs)
    figures = [{name: statistics(x) for name in ranking.names if (x := numbers_in(side, name))} for side in results]
    if not (keys := sorted(differing_keys(configs))):
        remark("No key of the configs differs.")
    if form == "json":
        differing = [{key: config[key] for key in keys if key in config} for config in configs]
        sides = zip(ids, map(len, results), differing, figures, strict=True)
        a_and_b = [dict(zip(("id", "num_exps", "config", "metrics"), side, strict=True)) for side in sides]
        answer(json_text(dict(zip("ab", a_and_b, strict=True))), output)
        return
    rows: list[list[Any]] = [["config", key, *(_shown(side, key) for side in configs), None] for key in keys]
    rows.append(["runs", "num_exps", *map(len, results), None])
    for name in ranking.names:
        before, after = (side.get(name, {}).get("avg") for side in figures)
        rows.append([phase.lower(), name, before, after, None if before is None or after is None else after - before])
    headings = ["kind", "name", *(ids if form == "csv" else short_ids(list(ids), 12)), "change"]
    emit([dict(zip(headings, row, strict=True)) for row in rows], form or "table", output)


def _side(database: NamedDatabase, task: str, name: str, phase: str) -> tuple[str, dict[str, Any], list[Experiment]]:
    """Its whole id, its config's values by dotted key, and the runs whose numbers count."""
    prefix, store = checked_prefix(name), database.store
    of_config, by_id = (
        store.find(task, ExperimentFilter(sha1=prefix), phase),
        store.find(task, ExperimentFilter(eid=prefix), phase),
    )
    ids = [each.sha1 for each in of_config] + [each.eid for each in by_id]
    if not ids:
        check_task(store, task)
        raise ReportingError(f"The task '{task}' has no config or experiment {name} in {store.name}.")
    check_unique(name, ids)
    if by_id and by_id[0].status != FINISHED:
        remark(f"The status of {name} is {status_of(by_id[0])}.")
    config = mask(database.whole((of_config or by_id)[-1]).config)
    config.pop("reporting", None)  # where a run was sent is no difference between experiments
    return ids[0], _flat(config), by_id or [each for each in finished_only(of_config) if each.events]


def _flat(value: Any, key: str = "") -> dict[str, Any]:
    """Lists of plain values stay whole. A key that would be ambiguous is quoted."""
    if isinstance(value, dict) and (value or not key):
        items = [(f"{key}.{name}" if key else name, name, item) for name, item in value.items()]
        pairs = [(f"{key}[{name!r}]" if {*name} & {*".["} or not name else path, item) for path, name, item in items]
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        pairs = [(f"{key}[{n}]", item) for n, item in enumerate(value)]
    else:
        return {key: value}
    return {inner: leaf for path, item in pairs for inner, leaf in _flat(item, path).items()}


def _shown(config: dict[str, Any], key: str) -> Any:
    """A value in full, and with its type plain to see."""
    if key not in config:
        return "(absent)"
    return config[key] if isinstance(config[key], int) else json_cell(config[key])
