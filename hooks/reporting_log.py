"""The log file, in mead's format: a JSON object a line, with `tick_type`, `tick`, `phase`, and then the metrics."""

import json
import math
from pathlib import Path
from typing import Any

import orjson

from reporting import Hook, Record, RecordFile, Rewind, Run, metric_column

_MOST_DECIMAL_BITS = 2000  # Python may refuse to spell a longer integer in decimal
_FIELDS = ("tick_type", "tick", "phase")


class LogHook(Hook):
    """Writes every record to a log file, as mead's JSON lines."""

    def __init__(self, run: Run, file: Path | None = None, epochs_only: bool = False, notes: bool = False) -> None:
        self._epochs_only = epochs_only
        self._notes = notes
        if file is None:
            self._file = RecordFile(run.dir / "reporting.log", run)
        else:
            # The process that began the run, so that a resume or a replay goes on in the same file.
            path = str(file).replace("{pid}", str(run.info["first_pid"])).replace("{name}", run.name)
            self._file = RecordFile(Path(path), run, shared=True)

    def steps(self, records: list[Record]) -> None:
        wanted = [record for record in records if record.tick_type == "EPOCH"] if self._epochs_only else records
        lines = [_line(record.tick_type, record.tick, record.phase, record.marked_metrics()) for record in wanted]
        self._file.append(_encode(lines), records[-1].seq)

    def note(self, facts: dict[str, Any]) -> None:
        if self._notes:
            self._file.append(_encode([_line("NOTE", 0, "Run", facts)]))

    def last_seq(self) -> int:
        return self._file.seq

    def rewind(self, rewind: Rewind) -> None:
        self._file.rewind(rewind.first)

    def done(self) -> None:
        self._file.close()


def _line(tick_type: str, tick: float, phase: str, metrics: dict[str, Any]) -> dict[str, Any]:
    line = {"tick_type": tick_type, "tick": tick, "phase": phase, **metrics}
    if len(line) == len(metrics) + len(_FIELDS):
        return line
    renamed = {metric_column(name, _FIELDS, metrics): value for name, value in metrics.items()}
    return {"tick_type": tick_type, "tick": tick, "phase": phase, **renamed}


def _encode(lines: list[dict[str, Any]]) -> bytes:
    """JSON lines with mead's spacing. `json` writes that too, but takes five times as long, which slows training.

    orjson has the spacing only when it indents. No JSON string holds a line break, so each break can be taken out.
    """
    try:
        data = orjson.dumps(lines, option=orjson.OPT_INDENT_2)
    except TypeError:  # an integer beyond 64 bits
        data = b"null"
    has_list = data.find(b"[", 1) > 0 and b"\n      " in data  # the first search is by far the faster
    if not lines or has_list or b"null" in data:  # orjson writes NaN and inf as null
        return "".join(json.dumps(_strict(line), ensure_ascii=False) + "\n" for line in lines).encode()
    return b"{%b}\n" % data[10:-6].replace(b"\n  },\n  {\n    ", b"}\n{").replace(b"\n   ", b"")


def _strict(value: Any) -> Any:
    """Strict JSON has no NaN or infinity, so they are written as the texts that `float()` reads back."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if isinstance(value, int) and value.bit_length() > _MOST_DECIMAL_BITS:
        return hex(value)
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value
