"""`xpctl lbsummary`: what the database holds."""

from collections import defaultdict
from pathlib import Path

import click

from ...experiments.model import FINISHED
from ...experiments.store import ExperimentFilter
from ..output import format_option
from . import flags
from .database import NamedDatabase, check_task
from .tables import Answer, emit


@click.command()
@flags.text_option("--task", "Only this task.")
@format_option
@flags.output
@click.pass_obj
def command(database: NamedDatabase, task: str | None, form: str | None, output: Path | None) -> None:
    """Count the runs of each task, user and dataset."""
    tasks = check_task(database.store, task)
    statuses = defaultdict(list)
    for name in tasks if task is None else [task]:
        for each in database.store.find(name, ExperimentFilter()):
            statuses[name, each.username, each.dataset].append(each.status)
    rows = [[*key, len(found), len(found) - found.count(FINISHED)] for key, found in sorted(statuses.items())]
    first = 0 if task is None else 1
    fields = ["task", "user", "dataset", "num_exps", "unfinished"]
    emit(Answer(fields[first:], [], [row[first:] for row in rows]), form, output)
