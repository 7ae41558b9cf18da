"""`xpctl diff`: how two configs or experiments differ."""

from pathlib import Path
from typing import Any

import click

from ..._text.masking import mask
from ...errors import ReportingError
from ...experiments import codec
from ...experiments.liveness import status_of
from ...experiments.model import FINISHED, Experiment
from ...experiments.ranking import columns, metric_names, statistics
from ...experiments.store import ExperimentFilter
from ...views.formats import json_text
from ..output import answer, format_option, remark
from . import flags
from .choosing import chosen_ranking, counted_events, finished_only
from .database import NamedDatabase, check_task, check_unique, checked_prefix
from .tables import Answer, emit, short_length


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
    both = [*runs[0], *runs[1]]
    names = metric_names(both, metrics)
    ranking = chosen_ranking(both, names, metrics, None, goal, pick)
    events_of = counted_events(both, pick, ranking)
    runs = tuple([each for each in side if each.eid in events_of] for side in runs)
    events = [[event for each in side for event in events_of[each.eid]] for side in runs]
    keys = [key for key in sorted({*configs[0], *configs[1]}) if len({_spelled(side, key) for side in configs}) > 1]
    figures = dict(zip(names, zip(*(columns(side, names) for side in events), strict=True), strict=True))
    if not keys:
        remark("No key of the configs differs.")

    if form == "json":
        sides = {
            letter: {
                "id": ids[n],
                "num_exps": len(runs[n]),
                "config": {key: configs[n][key] for key in keys if key in configs[n]},
                "metrics": {name: statistics(values[n]) for name, values in figures.items() if values[n]},
            }
            for n, letter in enumerate("ab")
        }
        answer(json_text(sides), output)
        return
    rows: list[list[Any]] = [["config", key, *(_shown(side, key) for side in configs), None] for key in keys]
    rows.append(["runs", "num_exps", *map(len, runs), None])
    for name, values in figures.items():
        means = [statistics(side)["avg"] if side else None for side in values]
        rows.append(
            [phase.lower(), name, *means, None if means[0] is None or means[1] is None else means[1] - means[0]]
        )
    length = None if form == "csv" else short_length(ids, 12)
    emit(Answer(["kind", "name", ids[0][:length], ids[1][:length], "change"], [], rows), form or "table", output)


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


def _spelled(config: dict[str, Any], key: str) -> str | None:
    return codec.dumps(config[key]) if key in config else None


def _shown(config: dict[str, Any], key: str) -> Any:
    """A value in full, and with its type plain to see."""
    value = config.get(key)
    if key not in config:
        return "(absent)"
    return value if isinstance(value, int) else f'"{value}"' if isinstance(value, str) else _spelled(config, key)
