"""`xpctl diff`: how two configs or experiments differ."""

from typing import Any

import click

from ..._text.masking import mask
from ...analysis.hyperparameters import differing_keys
from ...errors import ReportingError
from ...experiments.model import FINISHED, Experiment
from ...experiments.store import ExperimentFilter
from ...views.cells import json_cell
from ...views.formats import json_text
from ..output import answer, format_option, remark
from . import flags
from .database import NamedDatabase, check_task, check_unique
from .ranking import Ranking, figures, finished_only
from .tables import emit, short_ids


@click.command("diff")
@flags.task
@click.argument("a", type=flags.prefix)
@click.argument("b", type=flags.prefix)
@flags.ranking(pick="last")
@format_option
@click.option("--output", type=flags.path, metavar="FILE", help="Write to a file.")
@click.pass_obj
def diff(
    database: NamedDatabase, /, task: str, a: str, b: str, phase: str, form: str | None, output: Any, **choices: Any
) -> None:
    """Show the config keys that differ, beside the metrics.

    A and B are each a config's sha1, for the average of its finished runs, or an experiment's id.
    """
    ids, configs, runs = zip(*(_side(database, task, name, phase) for name in (a, b)), strict=True)
    ranking = Ranking([*runs[0], *runs[1]], **choices)
    results = ranking.results(runs)
    metrics = [{name: figures(side, name) for name in ranking.names} for side in results]
    metrics = [{name: found for name, found in side.items() if found["avg"] is not None} for side in metrics]
    if not (keys := sorted(differing_keys(configs))):
        remark("No key of the configs differs.")
    if form == "json":
        differing = [{key: config[key] for key in keys if key in config} for config in configs]
        sides = zip(ids, map(len, results), differing, metrics, strict=True)
        a_and_b = [dict(zip(("id", "num_exps", "config", "metrics"), side, strict=True)) for side in sides]
        answer(json_text(dict(zip("ab", a_and_b, strict=True))), output)
        return
    rows: list[list[Any]] = [["config", key, *(_config_cell(side, key) for side in configs), None] for key in keys]
    rows.append(["runs", "num_exps", *map(len, results), None])
    for name in ranking.names:
        before, after = (side.get(name, {}).get("avg") for side in metrics)
        rows.append([phase.lower(), name, before, after, None if before is None or after is None else after - before])
    headings = ["kind", "name", *(ids if form == "csv" else short_ids(list(ids), 12)), "change"]
    emit([dict(zip(headings, row, strict=True)) for row in rows], form or "table", output)


def _side(database: NamedDatabase, task: str, name: str, phase: str) -> tuple[str, dict[str, Any], list[Experiment]]:
    """For the sha1 or id `name`: its whole id, its config's values by dotted key, and the runs that count."""
    store = database.store
    of_config = store.find(task, ExperimentFilter(sha1=name), phase)
    by_id = store.find(task, ExperimentFilter(eid=name), phase)
    ids = [each.sha1 for each in of_config] + [each.eid for each in by_id]
    if not ids:
        check_task(store, task)
        raise ReportingError(f"The task '{task}' has no config or experiment {name} in {store.name}.")
    check_unique(name, ids)
    if by_id and by_id[0].status != FINISHED:
        remark(f"The status of {name} is {by_id[0].true_status()}.")
    config = mask(database.whole((of_config or by_id)[-1]).config)
    config.pop("reporting", None)  # where a run was sent is no difference between experiments
    return ids[0], _flat(config), by_id or [each for each in finished_only(of_config) if each.events]


def _flat(value: Any, key: str = "") -> dict[str, Any]:
    """A config's values by dotted key. Lists of plain values stay whole. A key that would be ambiguous is quoted."""
    if isinstance(value, dict) and (value or not key):
        items = [(f"{key}.{name}" if key else name, name, item) for name, item in value.items()]
        pairs = [(f"{key}[{name!r}]" if {*name} & {*".["} or not name else path, item) for path, name, item in items]
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        pairs = [(f"{key}[{n}]", item) for n, item in enumerate(value)]
    else:
        return {key: value}
    return {inner: leaf for path, item in pairs for inner, leaf in _flat(item, path).items()}


def _config_cell(config: dict[str, Any], key: str) -> Any:
    """The config's value for `key` in full, and as JSON so that its type shows."""
    if key not in config:
        return "(absent)"
    return config[key] if isinstance(config[key], int) else json_cell(config[key])
