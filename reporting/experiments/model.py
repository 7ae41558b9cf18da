"""What a store holds: experiments and their events."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from ..records import TRAIN_STEP, Tick

FINISHED = "finished"
RUNNING = "running"
INCOMPLETE = "incomplete"
"""The job ended, and the store lacks some of its records."""

SHARED_MODEL = "shared_model"
"""The key in `progress` of a checkpoint that another database points to as well."""

VERSION = "reporting-hooks"
"""What `version` says in our experiments, where the old tool put mead's release."""


@dataclass(slots=True)
class Event:
    """One stored record. `seq` orders an experiment's events."""

    seq: int
    phase: str
    tick_type: str
    tick: Tick
    metrics: dict[str, Any]

    @property
    def is_passing(self) -> bool:
        """Whether the next event of its phase takes its place."""
        return (self.phase, self.tick_type) == TRAIN_STEP


@dataclass(slots=True)
class Experiment:
    """One run. The fields from `config` on are filled only as far as a query asks for them."""

    task: str
    eid: str
    sha1: str
    dataset: str
    label: str
    username: str
    hostname: str
    date: str  # naive UTC, in ISO format
    status: str = FINISHED
    heartbeat: float | None = None
    run_dir: str | None = None
    checkpoint: str | None = None
    git_commit: str | None = None
    version: str = VERSION
    seq: int = 0  # of the last record that the store has accounted for
    goals: dict[str, str] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    progress: dict[str, Any] = field(default_factory=dict)  # what the writer needs to go on after a resume
    events: list[Event] = field(default_factory=list)


def experiment_of(info: dict[str, Any], label: str | None = None, user: str | None = None) -> Experiment:
    """The experiment for a run, from what its `run.json` says."""
    config, task = info["config"], info["task"]
    return Experiment(
        task=task,
        eid=info["id"],
        sha1=info["sha1"],
        dataset=dataset_of(config),
        label=label or _default_label(task, config),
        username=user or info["user"],
        hostname=info["host"],
        date=datetime.fromtimestamp(info["created"], timezone.utc).replace(tzinfo=None).isoformat("T", "microseconds"),
        git_commit=info.get("git_commit"),
        goals=info.get("goals", {}),
        config=config,
    )


def dataset_of(config: dict[str, Any]) -> str:
    dataset = config.get("dataset")
    if isinstance(dataset, dict):
        dataset = dataset.get("label") or dataset.get("name") or dataset
    if dataset is None or dataset == "":
        return "default"
    return dataset if isinstance(dataset, str) else json.dumps(dataset, sort_keys=True, default=str)


def _default_label(task: str, config: dict[str, Any]) -> str:
    if description := config.get("description"):
        return str(description)
    model = config.get("model")
    model_type = config.get("model_type") or (isinstance(model, dict) and model.get("model_type")) or "default"
    return f"{task}-{config.get('backend') or 'default'}-{model_type}"
