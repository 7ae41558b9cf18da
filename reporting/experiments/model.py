"""What a store holds: experiments and their events, and a JSON encoding that round-trips them exactly."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import orjson

from .._values.json_safe import map_values
from ..errors import ReportingError
from ..records import TRAIN_STEP, Tick, ranks_covered
from ..runs.info_file import load_info
from ..runs.liveness import is_silent, true_info
from ..runs.run import host_name

HEARTBEAT_EVERY = 15.0

FINISHED = "finished"
RUNNING = "running"
INCOMPLETE = "incomplete"
"""The status of an experiment whose job has ended, and of which the store lacks some records."""

MODEL_OWNER = "model_owner"
"""The key in `progress` that names the one database that may delete the checkpoint; empty once two point to it."""

DIVERGED = "diverged"
"""The key in `progress` for the losses whose last value is NaN or infinite, each with the seq at which that began."""

# An integer beyond 64 bits is an object with this key, a lone surrogate, which no reported key holds. orjson would
# round the integer, and refuses the key as it does NaN, so it can be trusted with any text that it accepts.
_HEX = "\ud800"
_LONG_INTEGER = re.compile(r"[-:,\[]\d{19}")

_encode = json.JSONEncoder(separators=(",", ":")).encode


@dataclass(slots=True)
class Event:
    """One stored record. `seq` orders an experiment's events."""

    seq: int
    phase: str
    tick_type: str
    tick: Tick
    metrics: dict[str, Any]

    @property
    def is_transient(self) -> bool:
        """Whether this is a Train STEP, which the next event of its phase replaces."""
        return (self.phase, self.tick_type) == TRAIN_STEP

    @property
    def is_whole(self) -> bool:
        """Whether the event covers every rank. A database keeps `ranks_covered` among the `metrics`."""
        return not ranks_covered(self.metrics)

    def as_text(self) -> str:
        return dumps([self.seq, self.phase, self.tick_type, self.tick, self.metrics])


@dataclass(slots=True)
class Experiment:
    """One run. Its `config`, `notes` and `events` are filled only as far as a query asks for them."""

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
    version: str = "reporting-hooks"  # where the old tool put mead's release
    seq: int = 0  # of the last record that the store has accounted for
    goals: dict[str, str] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    progress: dict[str, Any] = field(default_factory=dict)  # what the writer needs to go on after a resume
    events: list[Event] = field(default_factory=list)

    def true_status(self) -> str:
        """`status`, unless that is "running" and the job is gone. On the job's host, the run's folder is checked."""
        if self.status != RUNNING:
            return self.status
        if self.run_dir and self.hostname == host_name():
            with suppress(ReportingError, ValueError):
                info = true_info(Path(self.run_dir), load_info(Path(self.run_dir)))
                if info["id"] == self.eid:
                    return INCOMPLETE if info["status"] == FINISHED else str(info["status"])
        return "crashed" if is_silent(self.heartbeat or 0, HEARTBEAT_EVERY) else RUNNING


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


def dumps(value: Any) -> str:
    """Plain data as JSON in ASCII, with bare NaN and Infinity."""
    try:
        text = _encode(value)
    except ValueError:  # too many digits for Python to spell
        text = ""
    return text if text and not _LONG_INTEGER.search(text) else _encode(map_values(_with_hex, value))


def loads(text: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:
        return json.loads(text, object_hook=lambda found: int(found[_HEX], 16) if _HEX in found else found)


def _with_hex(value: Any) -> Any:
    return {_HEX: hex(value)} if isinstance(value, int) and value.bit_length() > 63 else value


def _default_label(task: str, config: dict[str, Any]) -> str:
    if description := config.get("description"):
        return str(description)
    model = config.get("model")
    model_type = config.get("model_type") or (isinstance(model, dict) and model.get("model_type")) or "default"
    return f"{task}-{config.get('backend') or 'default'}-{model_type}"
