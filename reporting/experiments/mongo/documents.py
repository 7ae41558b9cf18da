"""An experiment's fields in its MongoDB document.

The old tool's fields keep their names and forms. What only we need is under `reporting`, with the exact text of
anything that had to be changed to fit.
"""

import re
from datetime import datetime
from typing import Any

from bson import ObjectId

from ..._values.config import plain_data
from ..model import FINISHED, Experiment, dataset_of, dumps, loads
from ..old_format import legacy_config, safe_data
from ..store import ExperimentFilter

OURS = "reporting"
_SHARED = ("dataset", "username", "hostname", "date", "label", "sha1", "version", "checkpoint", "status", "git_commit")
_PLAIN = ("heartbeat", "run_dir", "seq")
FIELDS = (*_SHARED, *_PLAIN, "goals", "progress", "config", "notes")
BRIEF = (*_SHARED, "config.dataset", *(f"{OURS}.{name}" for name in (*_PLAIN, "goals", "progress", "parts")))
FULL = (*_SHARED, "config", "notes", *(f"{OURS}.{name}" for name in FIELDS[len(_SHARED) :]))


def paths_of(fields: dict[str, Any]) -> dict[str, Any]:
    """What to set in a document, by dotted path, for some of an experiment's fields."""
    paths = {}
    for name, value in fields.items():
        if name in _SHARED:
            paths[name] = value
        elif name in _PLAIN:
            paths[f"{OURS}.{name}"] = value
        elif name in ("config", "notes"):
            paths[name] = legacy_config(value) if name == "config" else safe_data(value)
            paths[f"{OURS}.{name}"] = None if paths[name] == value else dumps(value)
        else:
            paths[f"{OURS}.{name}"] = dumps(value) if value else None
    return paths


def nested(paths: dict[str, Any]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for path, value in paths.items():
        *parents, name = path.split(".")
        place = document
        for parent in parents:
            place = place.setdefault(parent, {})
        place[name] = value
    return document


def experiment_in(task: str, document: dict[str, Any], whole: bool) -> Experiment:
    """Old documents lack many fields; the defaults for the user, host and label are the old tool's."""
    get, ours = document.get, document.get(OURS) or {}
    date, dataset, checkpoint = get("date"), get("dataset"), get("checkpoint")
    experiment = Experiment(
        task=task,
        eid=str(document["_id"]),
        sha1=str(get("sha1") or ""),
        dataset=dataset if dataset and isinstance(dataset, str) else dataset_of(_mapping(get("config"))),
        label=str(get("label") or "default_label"),
        username=str(get("username") or "root"),
        hostname=str(get("hostname") or "localhost"),
        date=date.isoformat() if isinstance(date, datetime) else str(date or ""),
        status=get("status") or FINISHED,
        heartbeat=ours.get("heartbeat"),
        run_dir=ours.get("run_dir"),
        checkpoint=str(checkpoint) if checkpoint else None,
        git_commit=get("git_commit"),
        version=str(get("version") or ""),
        seq=int(ours.get("seq", 0)),
        goals=loads(ours.get("goals") or "{}"),
        progress=loads(ours.get("progress") or "{}"),
    )
    for name in ("config", "notes") if whole else ():
        setattr(experiment, name, loads(ours[name]) if ours.get(name) else plain_data(_mapping(get(name))))
    return experiment


def id_of(eid: str) -> Any:
    return ObjectId(eid) if ObjectId.is_valid(eid) else eid


def query_of(where: ExperimentFilter) -> dict[str, Any]:
    query: dict[str, Any] = {"part_of": {"$exists": False}}
    if where.eid is not None:
        low, high = where.eid.ljust(24, "0"), where.eid.ljust(24, "f")
        query["_id"] = {"$gte": ObjectId(low), "$lte": ObjectId(high)} if ObjectId.is_valid(low) else {"$eq": where.eid}
    if where.sha1 is not None:
        query["sha1"] = _starting(where.sha1)
    if where.label is not None:
        query["label"] = where.label
    dataset = where.dataset if where.dataset_prefix is None else _starting(where.dataset_prefix)
    if dataset is not None:
        query["$or"] = [{"dataset": dataset}, {"dataset": None, "config.dataset": dataset}]
    return query


def _starting(prefix: str) -> dict[str, str]:
    return {"$regex": "^" + re.escape(prefix).replace("\0", r"\x00")}


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
