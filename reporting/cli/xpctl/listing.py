"""Experiments with a row for each event: what `details`, `searchlabel` and `experiment` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ...errors import ReportingError
from ...experiments.liveness import status_of
from ...experiments.model import FINISHED, Event, Experiment
from ...experiments.ranking import metric_names, picked
from ...records import COVERED
from ..output import format_option, remark
from . import flags
from .choosing import chosen_ranking, remark_on_order
from .database import NamedDatabase
from .tables import Answer, emit

_OF_AN_EVENT = ("tick", "tick_type", "phase")
_WHOLE = ("config", "notes")
_FIELDS = (
    "task", "eid", "sha1", "dataset", "label", "username", "hostname", "date", "exp_date", "status", "checkpoint",
    "git_commit", "run_dir", "version", *_WHOLE, *_OF_AN_EVENT,
)  # fmt: skip

users = click.option("--user", "users", multiple=True, help="Only this user's runs; repeatable.")
limit = flags.limit_option("--n", "Show the first N experiments.")


def listing_flags(function: flags.Command) -> flags.Command:
    fields = click.option(
        "--output_fields",
        "--output-fields",
        "fields",
        multiple=True,
        type=click.Choice(_FIELDS),
        metavar="FIELD",
        help=f"Show this beside the metrics; repeatable. One of {', '.join(_FIELDS)}.",
    )
    choosing = (flags.pick, flags.event_type, flags.goal, flags.sort, flags.metric)
    for flag in (flags.output, format_option, fields, *choosing):
        function = flag(function)
    return function


def list_events(
    database: NamedDatabase,
    experiments: list[Experiment],
    usual_fields: Sequence[str],
    *,
    metrics: tuple[str, ...],
    sort: str | None,
    goal: str | None,
    phase: str,
    pick: str,
    fields: tuple[str, ...],
    form: str | None,
    output: Path | None,
    users: tuple[str, ...] = (),
    n: int | None = None,
) -> None:
    """Oldest first, or best first with `sort`. An experiment without events has one row, without numbers."""
    if users:
        everyone = ", ".join(sorted({each.username for each in experiments}))
        if not (experiments := [each for each in experiments if each.username in users]):
            raise ReportingError(f"None of these runs is by {' or '.join(users)}. They are by {everyone}.")
    if not any(each.events for each in experiments):
        remark(f"There is no {phase} event here. --event_type chooses another phase.")
        metrics, sort = (), None
    names = metric_names(experiments, metrics)
    ranking = chosen_ranking(experiments, names, metrics, sort, goal, pick)
    pairs: list[tuple[Experiment, Event | None]] = []
    for each in experiments:
        pairs += [(each, event) for event in picked(each.events, pick, ranking)] or [(each, None)]
    if sort is not None:
        pairs.sort(key=lambda pair: ranking.event_key(pair[1]) if pair[1] else ranking.key(None))
        remark_on_order(ranking, len(pairs))
    shown = {each.eid: each for each, _ in pairs}
    shown = dict(list(shown.items())[:n])

    if COVERED not in names and any(event and COVERED in event.metrics for each, event in pairs if each.eid in shown):
        names.append(COVERED)
    columns = list(dict.fromkeys(fields or usual_fields))
    if not fields:
        columns += ["status"] * any(each.status != FINISHED for each in shown.values())
        columns += ["tick"] * any(len(each.events) > 1 for each in shown.values())
    if any(name in _WHOLE for name in columns):
        shown = {eid: database.whole(each) for eid, each in shown.items()}
    for each in shown.values():
        each.status = status_of(each)
    rows = [
        [_field(shown[each.eid], event, name) for name in columns]
        + [event and event.metrics.get(name) for name in names]
        for each, event in pairs
        if each.eid in shown
    ]
    emit(Answer(columns, names, rows), form, output)


def _field(experiment: Experiment, event: Event | None, name: str) -> Any:
    if name in _OF_AN_EVENT:
        return event and getattr(event, name)
    return getattr(experiment, name.removeprefix("exp_"))
