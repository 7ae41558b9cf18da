"""`xpctl results`: a row for each config, across its runs."""

import gc
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from ..._text.messages import counted
from ...errors import ReportingError, suggestion
from ...experiments.model import Experiment
from ...experiments.ranking import columns, metric_names, statistics
from ...experiments.store import ExperimentFilter, Store
from ..output import format_option, remark
from . import flags
from .choosing import (
    chosen_ranking,
    counted_events,
    finished_only,
    remark_on_order,
)
from .database import NamedDatabase, check_task
from .groups import grouped_by_sha1, grouped_ignoring
from .tables import Answer, emit


@click.command("results")
@flags.task
@flags.text_argument("dataset")
@flags.metric
@flags.sort
@flags.goal
@flags.event_type
@flags.pick("last")
@flags.limit_option("--nconfig", "Keep the newest N runs of each config.")
@flags.limit_option("--n", "Show the first N rows.")
@flags.text_option("--label", "Only runs with this label.")
@click.option(
    "--aggregate_fn",
    "--aggregate-fn",
    "aggregates",
    multiple=True,
    type=click.Choice(["avg", "std", "min", "max"], case_sensitive=False),
    default=["avg", "std"],
    help="Repeatable. Default: avg and std.",
)
@click.option(
    "--ignore", "ignored", metavar="KEY", multiple=True, help="Join configs that differ only in this key; repeatable."
)
@click.option("--unfinished", is_flag=True, help="Count runs that did not finish too.")
@format_option
@flags.output
@click.pass_obj
def results(
    database: NamedDatabase,
    task: str,
    dataset: str,
    metrics: tuple[str, ...],
    sort: str | None,
    goal: str | None,
    phase: str,
    pick: str,
    nconfig: int | None,
    n: int | None,
    label: str | None,
    aggregates: tuple[str, ...],
    ignored: tuple[str, ...],
    unfinished: bool,
    form: str | None,
    output: Path | None,
) -> None:
    """Compare configs on a dataset, the best first.

    DATASET matches exactly, or else as a prefix.
    """
    gc.disable()  # it would go through the growing heap of results again and again, and find no cycle
    click.get_current_context().call_on_close(gc.enable)
    experiments = _on_dataset(database.store, task, dataset, label, phase)
    if not unfinished and not (experiments := finished_only(experiments, " --unfinished counts them.")):
        raise ReportingError(f"No run on '{dataset}' has finished.")
    experiments = _with_events(experiments, phase)
    groups = grouped_ignoring(database, experiments, ignored) if ignored else grouped_by_sha1(experiments)
    if nconfig:
        for group in groups:
            group.runs = group.runs[-nconfig:]
    experiments = [each for group in groups for each in group.runs]
    names = metric_names(experiments, metrics)
    ranking = chosen_ranking(experiments, names, metrics, sort, goal, pick)
    events_of = counted_events(experiments, pick, ranking)
    aggregates = tuple(dict.fromkeys(aggregates))
    extremes = "min" in aggregates or "max" in aggregates

    rows: list[tuple[Any, list[Any]]] = []
    partial: set[str] = set()
    for group in groups:
        of_runs = [events_of[each.eid] for each in group.runs if each.eid in events_of]
        events = [event for each in of_runs for event in each]
        row: list[Any] = [group.dataset, group.sha1, *group.params.values(), len(of_runs)]
        sparse = []
        for name, values in zip(names, columns(events, names), strict=True):
            row += map((statistics(values, extremes) if values else {}).get, aggregates)
            if 0 < len(values) < len(events):
                sparse.append(name)
        for each in of_runs if sparse else ():
            partial.update(name for name, values in zip(sparse, columns(each, sparse), strict=True) if not values)
        (ranked,) = columns(events, [ranking.metric])
        rows.append(((group.dataset, ranking.key(statistics(ranked)["avg"] if ranked else None), group.sha1), row))
    if partial:
        remark(f"Some runs lack {', '.join(sorted(partial))}; those figures are over fewer runs than num_exps.")
    remark_on_order(ranking, len(rows))
    rows.sort(key=itemgetter(0))
    keys = list(groups[0].params)
    emit(
        Answer(["dataset", "sha1", *keys, "num_exps"], names, [row for _, row in rows[:n]], aggregates, keys),
        form,
        output,
    )


def _on_dataset(store: Store, task: str, dataset: str, label: str | None, phase: str) -> list[Experiment]:
    if found := store.find(task, ExperimentFilter(dataset=dataset, label=label), phase):
        return found
    check_task(store, task)
    datasets = sorted({each.dataset for each in store.find(task, ExperimentFilter())})
    if not any(name.startswith(dataset) for name in datasets):
        known = f"{suggestion(dataset, datasets)} It has: {', '.join(datasets[:40])}."
        raise ReportingError(f"The task '{task}' has no dataset '{dataset}'.{known}")
    if dataset not in datasets and (
        found := store.find(task, ExperimentFilter(dataset_prefix=dataset, label=label), phase)
    ):
        return found
    raise ReportingError(f"No run on '{dataset}' has the label '{label}'.")


def _with_events(experiments: list[Experiment], phase: str) -> list[Experiment]:
    kept = [each for each in experiments if each.events]
    mend = "--event_type chooses among test, valid and train"
    if not kept:
        raise ReportingError(f"Found {counted(len(experiments), 'run')}, but no {phase} event. {mend}.")
    if len(kept) < len(experiments):
        remark(f"Left out {counted(len(experiments) - len(kept), 'run')} with no {phase} event. {mend}.")
    return kept
