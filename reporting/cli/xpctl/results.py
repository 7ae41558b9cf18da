"""`xpctl results`: a row for each config, across its runs."""

import gc
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import click

from ..._text.masking import mask
from ..._text.messages import counted, some_of
from ..._values.config import dotted, hashed_part
from ...analysis.grouping import group_by_params
from ...errors import ReportingError, suggestion
from ...experiments.model import Experiment
from ...experiments.store import ExperimentFilter, Store
from ..output import remark
from . import flags
from .database import NamedDatabase, check_task
from .ranking import Ranking, figures, finished_only
from .tables import Row, emit

_OWN_COLUMNS = ("dataset", "sha1", "num_exps", "metrics")

_Group = tuple[list[Experiment], dict[str, Any]]
"""The runs of one row, oldest first, and their values of the keys that differ between rows."""


@click.command("results")
@flags.task
@click.argument("dataset", type=flags.text)
@flags.ranking(pick="last")
@flags.sort
@click.option("--nconfig", type=flags.count, metavar="N", help="Keep the newest N runs of each config.")
@click.option("--n", type=flags.count, metavar="N", help="Show the first N rows.")
@click.option("--label", type=flags.text, help="Only runs with this label.")
@click.option(
    "--aggregate_fn",
    "--aggregate-fn",
    "aggregates",
    multiple=True,
    type=flags.choice("avg", "std", "min", "max"),
    default=["avg", "std"],
    help="Repeatable. Default: avg and std.",
)
@click.option(
    "--ignore", "ignored", metavar="KEY", multiple=True, help="Join configs that differ only in this key; repeatable."
)
@click.option("--unfinished", is_flag=True, help="Count runs that did not finish too.")
@flags.output
@click.pass_obj
def results(
    database: NamedDatabase,
    /,
    task: str,
    dataset: str,
    phase: str,
    nconfig: int | None,
    n: int | None,
    label: str | None,
    aggregates: tuple[str, ...],
    ignored: tuple[str, ...],
    unfinished: bool,
    form: str | None,
    output: Path | None,
    **choices: Any,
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
    groups, trials = _grouped_ignoring(database, experiments, ignored) if ignored else (_by_sha1(experiments), {})
    newest = [runs[-nconfig:] if nconfig else runs for runs, _ in groups]
    ranking = Ranking([each for runs in newest for each in runs], **choices)

    rows: list[tuple[Any, Row]] = []
    partial: set[str] = set()
    for ((first, *_), params), runs in zip(groups, ranking.results(newest, trials), strict=True):
        names = [set[str]().union(*result) for result in runs] or [set()]
        partial |= set.union(*names) - set.intersection(*names)
        metrics = {name: figures(runs, name, aggregates) for name in ranking.names}
        row = {"dataset": first.dataset, "sha1": first.sha1, **params, "num_exps": len(runs), "metrics": metrics}
        rows.append(((first.dataset, ranking.key(figures(runs, ranking.metric)["avg"]), first.sha1), row))
    if partial := partial.intersection(ranking.names):
        remark(f"Some runs lack {', '.join(sorted(partial))}; those figures are over fewer runs than num_exps.")
    ranking.remark_on_order(len(rows))
    emit([row for _, row in sorted(rows, key=lambda pair: pair[0])[:n]], form, output, params=groups[0][1])


def _by_sha1(experiments: list[Experiment]) -> list[_Group]:
    groups: dict[tuple[str, str], list[Experiment]] = {}
    for each in experiments:
        groups.setdefault((each.dataset, each.sha1), []).append(each)
    return [(runs, {}) for runs in groups.values()]


def _grouped_ignoring(
    database: NamedDatabase, experiments: list[Experiment], ignored: Sequence[str]
) -> tuple[list[_Group], dict[str, Hashable]]:
    """Group runs as `reporting compare` does. Also gives, by id, a token that is equal for runs with the same seed."""
    one_of_each = {each.sha1: each for each in experiments}
    configs = {sha1: dotted(mask(hashed_part(database.whole(each).config))) for sha1, each in one_of_each.items()}
    params = [configs[each.sha1] | {"dataset": each.dataset} for each in experiments]
    grouping = group_by_params(params, ignored, by=["dataset"])
    if keys := ",".join(grouping.doubtful):
        remark(f"Experiments that differ in {keys} are kept apart. If they are repeats, add --ignore {keys}.")
    if len(grouping.members) < len(one_of_each):
        remark(f"A row joins the configs that differ in {', '.join(grouping.over)}, under the sha1 of its oldest run.")
    headings = {f"config.{key}" if key in _OWN_COLUMNS else key: key for key in grouping.keys if key != "dataset"}
    groups, trials = [], dict[str, Hashable]()
    for places in grouping.members:
        values = {name: grouping.params[places[0]].get(key) for name, key in headings.items()}
        groups.append(([experiments[n] for n in places], values))
        if len({grouping.trials[n] for n in places}) > 1:
            trials |= {experiments[n].eid: grouping.trials[n] for n in places if grouping.trials[n] is not None}
    return groups, trials


def _on_dataset(store: Store, task: str, dataset: str, label: str | None, phase: str) -> list[Experiment]:
    if found := store.find(task, ExperimentFilter(dataset=dataset, label=label), phase):
        return found
    check_task(store, task)
    datasets = sorted({each.dataset for each in store.find(task, ExperimentFilter())})
    if not any(name.startswith(dataset) for name in datasets):
        known = f"{suggestion(dataset, datasets)} It has: {some_of(datasets, 40)}."
        raise ReportingError(f"The task '{task}' has no dataset '{dataset}'.{known}")
    by_prefix = ExperimentFilter(dataset_prefix=dataset, label=label)
    if dataset not in datasets and (found := store.find(task, by_prefix, phase)):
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
