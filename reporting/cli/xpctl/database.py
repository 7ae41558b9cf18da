"""The database that the command line names, and finding things in it by short ids."""

import os
from functools import cached_property

import click

from ...errors import ReportingError, suggestion
from ...experiments.locate import VARIABLE, open_sink
from ...experiments.model import Experiment
from ...experiments.store import ExperimentFilter, ExperimentSink, Store
from ..output import remark

_SHORTEST_PREFIX = 4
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

    def some(self, task: str, where: ExperimentFilter, what: str, phase: str | None = None) -> list[Experiment]:
        """At least one experiment. `what` describes them, for the error if there is none."""
        if found := self.store.find(task, where, phase):
            return found
        check_task(self.store, task)
        raise ReportingError(f"The task '{task}' has no experiment {what} in {self.store.name}.")

    def one(self, task: str, eid: str, phase: str | None = None) -> Experiment:
        found = self.some(task, ExperimentFilter(eid=checked_prefix(eid)), f"with the id {eid}", phase)
        check_unique(eid, [each.eid for each in found])
        return found[0]

    def of_config(self, task: str, sha1: str, phase: str | None = None) -> list[Experiment]:
        found = self.some(task, ExperimentFilter(sha1=checked_prefix(sha1)), f"with the sha1 {sha1}", phase)
        check_unique(sha1, [each.sha1 for each in found])
        return found

    def whole(self, experiment: Experiment) -> Experiment:
        """With its config and notes."""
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
    """The store's tasks, which must be some, and include `task` if one is given."""
    tasks = store.tasks()
    if not tasks:
        raise ReportingError(
            f"There are no experiments in {store.name}. Train with --reporting xpctl, or name another database."
        )
    if task is not None and task not in tasks:
        raise ReportingError(
            f"There is no task '{task}' in {store.name}.{suggestion(task, tasks)} It has: {', '.join(tasks[:40])}."
        )
    return tasks


def checked_prefix(prefix: str) -> str:
    if len(prefix := prefix.strip().lower()) < _SHORTEST_PREFIX:
        raise ReportingError(
            f"'{prefix}' is too short for an id or a sha1. Give {_SHORTEST_PREFIX} characters or more."
        )
    return prefix


def check_unique(prefix: str, matches: list[str]) -> None:
    if len(distinct := sorted(set(matches))) > 1:
        listed = ", ".join(distinct[:5]) + ", ..." * (len(distinct) > 5)
        raise ReportingError(f"{prefix} is the start of {len(distinct)} ids ({listed}). Give more of it.")
