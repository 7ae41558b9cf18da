"""The interface of a store. Its failures are ReportingErrors, some of which also have a meaning for a hook."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from ..errors import HookUnavailable, ReportingError
from ..runs.run import Run
from .model import MODEL_OWNER, Event, Experiment

CHANGING = ("seq", "status", "heartbeat", "progress", "notes")


class StoreUnreachable(ReportingError, HookUnavailable):
    """The store can't be reached for now. A write may have landed all the same."""


class WriteConflict(StoreUnreachable):
    """The experiment is not where its writer left it: it was deleted, restored from a backup, or written by another."""

    def __init__(self) -> None:
        super().__init__("the experiment changed in the database, so what it lacks is sent again")


@dataclass
class ExperimentFilter:
    """A filter on a task's experiments. `eid`, `sha1` and `dataset_prefix` match by prefix, and the rest exactly."""

    eid: str | None = None
    sha1: str | None = None
    label: str | None = None
    dataset: str | None = None
    dataset_prefix: str | None = None


def events_after(change: Experiment, stored: list[Event]) -> list[Event]:
    """The events that an experiment has once `change` is applied to the `stored` ones."""
    phases = {event.phase for event in change.events}
    kept = [each for each in stored if each.seq <= change.seq and not (each.is_transient and each.phase in phases)]
    return kept + change.events


class ExperimentSink(ABC):
    """A destination for a run's experiment: a database, or an xpctl server."""

    name: str
    """Its name in messages, which holds no secret."""

    pause = 0.0
    """Seconds to leave between writes that bring nothing but a newer STEP."""

    def __init__(self) -> None:
        self.remarks: list[str] = []  # for the caller to pass on to the user

    @abstractmethod
    def check(self, task: str) -> None:
        """Raise if writing to `task` can be seen to fail. Changes nothing."""

    @abstractmethod
    def get(self, task: str, eid: str) -> Experiment | None:
        """An experiment by its whole id, without its events."""

    @abstractmethod
    def put(self, experiment: Experiment) -> None:
        """Store an experiment with its events, whole or not at all, in place of any with its id."""

    @abstractmethod
    def apply(self, change: Experiment, expected: int) -> None:
        """One atomic step of a running experiment. Raises WriteConflict unless the stored one has the `expected` seq.

        The stored one gets the CHANGING fields of `change`. Its events past the new seq are deleted, and those of
        `change` are added, replacing one that `is_transient`.
        """

    @abstractmethod
    def update(self, task: str, eid: str, **fields: Any) -> None:
        """Set some of an experiment's fields."""

    @abstractmethod
    def set_model(self, task: str, eid: str, location: str) -> None:
        """Note an archive that was made for this experiment."""

    def publish(self, run: Run | None) -> str | None:
        """Called once the experiment is complete. A sink that can take it only then returns the id that it gave it."""
        return None

    @abstractmethod
    def close(self) -> None: ...


class Store(ExperimentSink):
    """A sink that can also be queried."""

    def set_model(self, task: str, eid: str, location: str) -> None:
        if (stored := self.get(task, eid)) and stored.checkpoint != location:
            self.update(task, eid, checkpoint=location, progress={**stored.progress, MODEL_OWNER: self.name})

    @abstractmethod
    def tasks(self) -> list[str]: ...

    @abstractmethod
    def find(self, task: str, where: ExperimentFilter, phase: str | None = None) -> list[Experiment]:
        """Experiments, oldest first, with the events of `phase`, and without config and notes."""

    @abstractmethod
    def events(self, task: str, eid: str) -> list[Event]:
        """All of an experiment's events, in order."""

    @abstractmethod
    def delete(self, task: str, eid: str) -> None: ...
