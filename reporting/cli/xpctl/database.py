"""The database that the command line names, and finding things in it by short ids."""

import os
from functools import cached_property

import click

from ..._text.messages import some_of
from ...errors import ReportingError, suggestion
from ...experiments.locate import VARIABLE, open_sink
from ...experiments.model import Experiment
from ...experiments.store import ExperimentFilter, ExperimentSink, Store
from ..output import remark

_OLD_CRED_FILE = "~/xpctlcred.json"


class NamedDatabase:
    """What `--db`, `--config` or `--host` names. It is opened when a command first needs it."""

    def __init__(self, context: click.Context, db: str | None, cred: str | None, host: str | None) -> None:
        self._context = context
        self._named = db, cred, host

    @cached_property
    def sink(self) -> ExperimentSink:
        sink = open_sink(*self._named)
        self._context.call_on_close(lambda: close(sink))
        if not any(self._named) and not os.environ.get(VARIABLE) and os.path.exists(os.path.expanduser(_OLD_CRED_FILE)):
            remark(f"Using {sink.name}. For the database in {_OLD_CRED_FILE}, pass it as --config or set ${VARIABLE}.")
        return sink

    @property
    def store(self) -> Store:
        return queryable(self.sink)

    def some(self, task: str, where: ExperimentFilter, phase: str | None = None) -> list[Experiment]:
        """The experiments with `where`'s label, or its prefix of an id or sha1. Raises if none, or if ambiguous."""
        ((field, value),) = ((field, value) for field, value in vars(where).items() if value is not None)
        if not (found := self.store.find(task, where, phase)):
            check_task(self.store, task)
            what = f"label '{value}'" if field == "label" else f"{field.replace('eid', 'id')} {value}"
            raise ReportingError(f"The task '{task}' has no experiment with the {what} in {self.store.name}.")
        check_unique(value, [getattr(each, field) for each in found])
        return found

    def one(self, task: str, eid: str) -> Experiment:
        return self.some(task, ExperimentFilter(eid=eid))[0]

    def whole(self, experiment: Experiment) -> Experiment:
        """The experiment with its config and notes."""
        if (found := self.store.get(experiment.task, experiment.eid)) is None:
            raise ReportingError(f"The experiment {experiment.eid} has just been deleted.")
        return found


def queryable(sink: ExperimentSink) -> Store:
    if not isinstance(sink, Store):
        raise ReportingError(
            f"Only the hook and putresult can use {sink.name}. Name the MongoDB behind it instead: --config with a "
            "mongodb:// URI, or with a cred file that has dbhost, dbport, user and passwd."
        )
    return sink


def close(sink: ExperimentSink) -> None:
    sink.close()
    for text in dict.fromkeys(sink.remarks):
        remark(f"Note: {text}")


def check_task(store: Store, task: str | None) -> list[str]:
    """`[task]`, which the store must have; or without a task, all the store's tasks."""
    tasks = store.tasks()
    if not tasks:
        raise ReportingError(
            f"There are no experiments in {store.name}. Train with --reporting xpctl, or name another database."
        )
    if task is not None and task not in tasks:
        raise ReportingError(
            f"There is no task '{task}' in {store.name}.{suggestion(task, tasks)} It has: {some_of(tasks, 40)}."
        )
    return tasks if task is None else [task]


def check_unique(prefix: str, matches: list[str]) -> None:
    if len(distinct := sorted(set(matches))) > 1:
        raise ReportingError(f"{prefix} is the start of {len(distinct)} ids ({some_of(distinct)}). Give more of it.")
