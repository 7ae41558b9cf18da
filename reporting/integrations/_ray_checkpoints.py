"""Keeps a run's position in the metadata of a Ray checkpoint, and goes back to it after a restart."""

import time
from collections.abc import Mapping
from typing import Any

from reporting import Record, Reporter, read_run

_START: dict[str, Any] = {"run": None, "updates": 0, "time": 0.0, "values": []}


def save_position(checkpoint: Any, reporter: Reporter, key: str, metrics: Mapping[str, Any]) -> None:
    """Save the run's position under `key`, as a worker and a callback may each have a run. Ray was given `metrics`."""
    try:
        values = [value for value in metrics.values() if isinstance(value, float)]
        position = {"run": reporter.run.id, "updates": reporter.updates, "time": time.time(), "values": values}
        checkpoint.update_metadata({key: position})
    except Exception as error:
        reporter.run.warn(
            f"cannot write to the checkpoint's metadata ({type(error).__name__}), so a restart may repeat steps."
        )


def go_on_from(checkpoint: Any, reporter: Reporter, key: str) -> None:
    """Supersede what was reported after `checkpoint`. If that is None, training begins anew."""
    position = _START if checkpoint is None else checkpoint.get_metadata().get(key)
    if position is None:
        if reporter.run.resumed:
            reporter.run.warn(
                "Ray's checkpoint does not tell where the run was, so steps may repeat. Have rank 0 report "
                "checkpoints too, or call rewind."
            )
    elif position["run"] in (None, reporter.run.id):
        _rewind(reporter, position)
    elif position["updates"]:  # population-based training hands a trial another one's checkpoint
        reporter.rewind(position["updates"])


def _rewind(reporter: Reporter, position: Mapping[str, Any]) -> None:
    """Rewind to `position`, by tick and by epoch, since a function may report only one. Either may count from 0."""
    kept: dict[str, float] = {}  # the last tick of Train STEPs and of EPOCHs
    later: dict[str, float] = {}  # their first tick after the checkpoint
    previous: Record | None = None
    for record in read_run(reporter.run.dir).records():
        is_first_after = previous is None or previous.time <= position["time"]
        # A loop may call Ray's `report` first, and then give the reporter the same numbers.
        repeats = (
            is_first_after and _has_only(record, position["values"]) and not _has_only(previous, position["values"])
        )
        if (record.phase, record.tick_type) == ("Train", "STEP") or record.tick_type == "EPOCH":
            if record.time <= position["time"] or repeats:
                kept[record.tick_type] = record.tick
            else:
                later.setdefault(record.tick_type, record.tick)
        previous = record
    ticks = {kind: min(0, first - 1) for kind, first in later.items()} | kept
    if position["updates"]:  # a meter may be past its last STEP
        ticks["STEP"] = max(position["updates"], ticks.get("STEP", 0))
    if previous or ticks:
        reporter.rewind(ticks.get("STEP", None if ticks else 0), epoch=ticks.get("EPOCH"))


def _has_only(record: Record | None, values: list[float]) -> bool:
    floats = [value for value in record.metrics.values() if type(value) is float] if record else []
    return bool(floats) and all(value in values for value in floats)
