"""Reads a file that is one JSON value: a list of records, or a Hugging Face `trainer_state.json`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._values.metrics import plain_tick
from ..errors import ReportingError
from ..naming import by_phase, phase_and_set, timed_prefix
from ..settings.documents import parse, read_text
from .logs import rows_of_object
from .naming import phase_rows
from .rows import NOTE, Row

_LARGEST = 512 * 1024 * 1024


def read_json_file(path: Path) -> Iterator[Row]:
    """The rows of the file at `path`, which is all checked before the first is given."""
    content = parse(read_text(path, "log", _LARGEST), str(path))
    is_trainers = isinstance(content, dict)
    entries = content.get("log_history") if is_trainers else content
    if not isinstance(entries, list):
        raise ReportingError(f"{path} has no list named log_history. Give a Trainer's trainer_state.json.")
    rows: list[Row] = []
    for number, entry in enumerate(entries, 1):
        try:
            found = list(_trainer_rows(entry)) if is_trainers else rows_of_object(entry)
            if found is None:
                raise ValueError("it has no step or epoch")
        except ValueError as error:
            raise ReportingError(f"Entry {number} in {path} can't be read: {error}. Fix or remove it.") from None
        rows += found
    return iter(rows)


def _trainer_rows(entry: Any) -> Iterator[Row]:
    """A STEP at the global step, named as by the Trainer's callback. The closing totals are notes."""
    if not isinstance(entry, dict) or (step := plain_tick(entry.pop("step", None))) is None:
        raise ValueError("it has no step")
    prefix = timed_prefix(entry)
    if prefix == "train" and "total_flos" in entry:
        yield Row({key: value for key, value in entry.items() if key != "epoch"}, None, "Run", NOTE)
    elif prefix is not None:
        phase, name = phase_and_set(prefix, "Valid")
        metrics = {name + key.removeprefix(f"{prefix}_"): value for key, value in entry.items() if key != "epoch"}
        yield Row(metrics, step, phase, "STEP")
    else:
        yield from phase_rows({"Train": entry} if "loss" in entry else by_phase(entry, "Train"), step)
