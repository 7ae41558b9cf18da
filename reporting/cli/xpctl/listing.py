"""The commands that show what is stored: runs with a row for each event, counts, a config and a model."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import click

from ..._text.masking import mask
from ...errors import ReportingError
from ...experiments.model import FINISHED, Event, Experiment
from ...experiments.store import ExperimentFilter
from ...records import COVERED
from ...views.formats import json_text
from ..output import answer, remark, say
from . import flags
from .database import NamedDatabase, check_task
from .ranking import Ranking
from .tables import Row, emit

_EVENT_FIELDS = ("tick", "tick_type", "phase")
_FIELDS_READ_SEPARATELY = ("config", "notes")
_FIELDS = (
    "task", "eid", "sha1", "dataset", "label", "username", "hostname", "date", "exp_date", "status", "checkpoint",
    "git_commit", "run_dir", "version", *_FIELDS_READ_SEPARATELY, *_EVENT_FIELDS,
)  # fmt: skip

_run_options = flags.together(
    click.option("--user", "users", multiple=True, help="Only this user's runs; repeatable."),
    click.option("--n", type=flags.count, metavar="N", help="Show the first N experiments."),
)
_event_options = flags.together(
    flags.ranking(pick="all"),
    flags.sort,
    click.option(
        "--output_fields",
        "--output-fields",
        "fields",
        multiple=True,
        type=click.Choice(_FIELDS),
        metavar="FIELD",
        help=f"Show this beside the metrics; repeatable. One of {', '.join(_FIELDS)}.",
    ),
    flags.output,
)


def _list_events(
    database: NamedDatabase,
    where: ExperimentFilter,
    task: str,
    phase: str,
    fields: tuple[str, ...],
    form: str | None,
    output: Path | None,
    users: tuple[str, ...] = (),
    n: int | None = None,
    **choices: Any,
) -> None:
    """Print a row for each event: oldest first, or best first with `sort`. A run without events gets one row."""
    experiments = database.some(task, where, phase)
    if users:
        everyone = ", ".join(sorted({each.username for each in experiments}))
        if not (experiments := [each for each in experiments if each.username in users]):
            raise ReportingError(f"None of these runs is by {' or '.join(users)}. They are by {everyone}.")
    if not any(each.events for each in experiments):
        remark(f"There is no {phase} event here. --event_type chooses another phase.")
        choices |= {"metrics": (), "sort": None}
    ranking = Ranking(experiments, **choices)
    pairs: list[tuple[Experiment, Event | None]] = []
    for each in experiments:
        pairs += [(each, event) for event in ranking.picked(each.events)] or [(each, None)]
    if choices["sort"] is not None:
        pairs.sort(key=lambda pair: ranking.event_key(pair[1]))
        ranking.remark_on_order(len(pairs))
    shown = {each.eid: each for each, _ in pairs}
    shown = dict(list(shown.items())[:n])
    pairs = [(each, event) for each, event in pairs if each.eid in shown]

    names = ranking.names + [COVERED] * any(event and COVERED in event.metrics for _, event in pairs)
    columns = list(fields or ["username", "sha1" if where.eid else "eid"])
    if not fields:
        columns += ["status"] * any(each.status != FINISHED for each in shown.values())
        columns += ["tick"] * any(len(each.events) > 1 for each in shown.values())
    if any(name in _FIELDS_READ_SEPARATELY for name in columns):
        shown = {eid: database.whole(each) for eid, each in shown.items()}
    rows: list[Row] = []
    for each, event in pairs:
        values = {name: event and event.metrics.get(name) for name in names}
        rows.append(
            {name: _field(shown[each.eid], event, name) for name in columns} | ({"metrics": values} if names else {})
        )
    emit(rows, form, output)


def _field(experiment: Experiment, event: Event | None, name: str) -> Any:
    if name in _EVENT_FIELDS:
        return event and getattr(event, name)
    return experiment.true_status() if name == "status" else getattr(experiment, name.removeprefix("exp_"))


@click.command("details")
@flags.task
@click.argument("sha1", type=flags.prefix)
@_run_options
@_event_options
@click.pass_obj
def details(database: NamedDatabase, /, sha1: str, **options: Any) -> None:
    """List the runs of one config."""
    _list_events(database, ExperimentFilter(sha1=sha1), **options)


@click.command("searchlabel")
@flags.task
@click.argument("label", type=flags.text)
@_run_options
@_event_options
@click.pass_obj
def searchlabel(database: NamedDatabase, /, label: str, **options: Any) -> None:
    """List the runs with one label."""
    _list_events(database, ExperimentFilter(label=label), **options)


@click.command("experiment")
@flags.task
@flags.eid
@_event_options
@click.pass_obj
def experiment(database: NamedDatabase, /, eid: str, **options: Any) -> None:
    """Show the events of one run."""
    _list_events(database, ExperimentFilter(eid=eid), **options)


@click.command("lbsummary")
@click.option("--task", type=flags.text, help="Only this task.")
@flags.output
@click.pass_obj
def lbsummary(database: NamedDatabase, task: str | None, form: str | None, output: Path | None) -> None:
    """Count the runs of each task, user and dataset."""
    statuses = defaultdict(list)
    for name in check_task(database.store, task):
        for each in database.store.find(name, ExperimentFilter()):
            statuses[name, each.username, each.dataset].append(each.status)
    rows = [
        ({} if task else {"task": name})
        | {"user": user, "dataset": dataset, "num_exps": len(found), "unfinished": len(found) - found.count(FINISHED)}
        for (name, user, dataset), found in sorted(statuses.items())
    ]
    emit(rows, form, output)


@click.command("config2json")
@flags.task
@click.argument("sha1", type=flags.prefix)
@click.argument("file", required=False, type=flags.path)
@click.option("--indent", type=click.IntRange(0, 16), default=2, help="Spaces for each level. Default: 2.")
@click.pass_obj
def config2json(database: NamedDatabase, task: str, sha1: str, file: Path | None, indent: int) -> None:
    """Print a config, or write it to FILE.

    A FILE named .yml or .yaml is written as YAML.
    """
    config = mask(database.whole(database.some(task, ExperimentFilter(sha1=sha1))[0]).config)
    if file and file.suffix.lower() in (".yml", ".yaml"):
        import yaml

        answer(yaml.safe_dump(config, indent=indent, sort_keys=False), file)
    else:
        answer(json_text(config, indent), file)


@click.command("getmodelloc")
@flags.task
@flags.eid
@click.pass_obj
def getmodelloc(database: NamedDatabase, task: str, eid: str) -> None:
    """Print where a run's model is."""
    experiment = database.one(task, eid)
    if not experiment.checkpoint:
        raise ReportingError(f"The experiment {experiment.eid} has no model. Add one with putmodel.")
    say(experiment.checkpoint)
