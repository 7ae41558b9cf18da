"""Reads a Hugging Face `trainer_state.json`. Names lose their prefixes as they do in the Trainer's callback."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from .._values.metrics import plain_tick
from .._values.phases import by_phase, phase_and_set, timed_prefix
from ..errors import ReportingError
from ..settings.documents import read_text
from ..settings.documents.json_format import parse_json
from .lines import NOTE, Row, phase_rows

_LARGEST = 512 * 1024 * 1024


def read_trainer_state(stream: IO[bytes], origin: str) -> Iterator[Row]:
    """Every entry is a STEP at the Trainer's global step, but for the closing totals, which are notes."""
    state = parse_json(read_text(Path(origin), "Trainer's state", _LARGEST), origin)
    history = state.get("log_history") if isinstance(state, dict) else None
    if not isinstance(history, list):
        raise ReportingError(f"{origin} has no list named log_history. Give a Trainer's trainer_state.json.")
    for number, entry in enumerate(history, 1):
        if not isinstance(entry, dict) or plain_tick(entry.get("step")) is None:
            raise ReportingError(f"Entry {number} of log_history in {origin} has no step. Mend or remove it.")
    for entry in history:
        yield from _rows(entry)


def _rows(entry: dict[str, Any]) -> Iterator[Row]:
    step = plain_tick(entry.pop("step"))
    prefix = timed_prefix(entry)
    if prefix == "train" and "total_flos" in entry:
        yield Row({key: value for key, value in entry.items() if key != "epoch"}, None, "Run", NOTE)
    elif prefix is not None:
        phase, name = phase_and_set(prefix, "Valid")
        metrics = {name + key.removeprefix(f"{prefix}_"): value for key, value in entry.items() if key != "epoch"}
        yield Row(metrics, step, phase, "STEP")
    else:
        yield from phase_rows({"Train": entry} if "loss" in entry else by_phase(entry, "Train"), step)
