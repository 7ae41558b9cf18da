"""`xpctl results`: a row for each config, across its runs."""

import gc
from collections import defaultdict
from pathlib import Path
from typing import Any

import click

from ...errors import ReportingError, suggestion
from ...experiments.model import Experiment
from ...experiments.ranking import columns, metric_names, numbers, picked, statistics
from ...experiments.store import ExperimentFilter, Store
from . import flags
from .choosing import chosen_ranking, finished_only, remark_on_order
from .database import NamedDatabase, check_task
from .output import counted, remark
from .tables import Answer, emit


@click.command()
@flags.task
@flags.text_argument("dataset")
@flags.metric
@flags.sort
@flags.goal
@flags.event_type
@flags.pick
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
    help="Repeats. Default: avg and std.",
)
@click.option("--unfinished", is_flag=True, help="Count runs that did not finish too.")
@flags.form
@flags.output
@click.pass_obj
def command(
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
    unfinished: bool,
    form: str | None,
    output: Path | None,
) -> None:
    """Compare configs on a dataset, the best first.

    DATASET matches exactly or, failing that, by its start.
    """
    gc.disable()  # it would go through the growing heap of results again and again, and find no cycle
    click.get_current_context().call_on_close(gc.enable)
    experiments = _on_dataset(database.store, task, dataset, label, phase)
    if not unfinished and not (experiments := finished_only(experiments, " --unfinished counts them.")):
        raise ReportingError(f"No run on '{dataset}' has finished.")
    groups = _grouped(_with_events(experiments, phase), nconfig)
    experiments = [each for group in groups.values() for each in group]
    names = metric_names(experiments, metrics)
    ranking = chosen_ranking(experiments, names, metrics, sort, goal, pick)
    if unranked := sum(not picked(each.events, pick, ranking) for each in experiments if pick == "best"):
        remark(f"No '{ranking.metric}' to pick the best by in {counted(unranked, 'run')}; --metric chooses another.")
    aggregates = tuple(dict.fromkeys(aggregates))
    extremes = "min" in aggregates or "max" in aggregates

    rows: list[tuple[Any, list[Any]]] = []
    partial: set[str] = set()
    for (group_dataset, sha1), group in groups.items():
        events = [event for each in group for event in picked(each.events, pick, ranking)]
        row: list[Any] = [group_dataset, sha1, len(group)]
        for name, values in zip(names, columns(events, names), strict=True):
            row += map((statistics(values, extremes) if values else {}).get, aggregates)
            if values and len(values) < len(events) and name not in partial:
                partial.update(name for each in group if not numbers(picked(each.events, pick, ranking), name))
        ranked = numbers(events, ranking.metric)
        rows.append(((group_dataset, ranking.key(statistics(ranked)["avg"] if ranked else None), sha1), row))
    if partial:
        remark(f"Some runs lack {', '.join(sorted(partial))}; those figures are over fewer runs than num_exps.")
    remark_on_order(ranking, len(rows))
    emit(Answer(["dataset", "sha1", "num_exps"], names, [row for _, row in sorted(rows)[:n]], aggregates), form, output)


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


def _grouped(experiments: list[Experiment], newest: int | None) -> dict[tuple[str, str], list[Experiment]]:
    groups = defaultdict(list)
    for each in experiments:
        groups[each.dataset, each.sha1].append(each)
    return {key: group[-newest:] for key, group in groups.items()} if newest else groups
