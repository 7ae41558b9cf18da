"""The journal's lines, to and from bytes. The writer fills in and encodes a step's line itself, on its hot path."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson

from .._values.metrics import strict
from ..records import Record, Rewind, Stream
from .state import State

FORMAT = 1
"""The version of a run folder's files."""

STATE_PREFIXES = (b'{"kind":"mark"', b'{"kind":"rewind"')


@dataclass(slots=True)
class Note:
    """One call of `note`."""

    facts: dict[str, Any]
    seq: int  # of the record before it
    number: int  # among the run's notes, from 1


@dataclass(slots=True)
class Mark:
    """The state at this line, so that nobody has to read from the start. A rewind is a mark that supersedes records."""

    state: State
    rewind: Rewind | None = None


Entry = list[Record] | Note | Mark


def tag(value: Any) -> Any:
    """A plain value as JSON can hold it. Metrics hold no mappings, so an object can stand for an awkward number."""
    if type(value) is float and not math.isfinite(value):
        return {"float": strict(value)}
    if type(value) is int and not -(2**63) <= value < 2**63:
        return {"int": hex(value)}
    return [tag(item) for item in value] if type(value) is list else value


def blank_step(stream: Stream, tagged: bool = False) -> dict[str, Any]:
    """A step's line, its fields in order, for `seq`, `time`, `tick`, `metrics` and any `updates` to be filled in."""
    line = {"kind": "step", "seq": 0, "time": 0, "tick_type": stream[1], "tick": 0, "phase": stream[0], "metrics": None}
    return {**line, "tagged": True} if tagged else line


def encode_note(note: Note) -> bytes:
    line = {
        "kind": "note",
        "seq": note.seq,
        "time": time.time(),
        "number": note.number,
        "facts": _each(tag, note.facts),
    }
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def encode_mark(mark: Mark) -> bytes:
    state, rewind = mark.state, mark.rewind
    line: dict[str, Any] = {
        "kind": "rewind" if rewind else "mark",
        "seq": state.seq,
        "time": time.time(),
        "format": FORMAT,
    }
    if rewind:
        line.update(first=rewind.first, tick=rewind.tick, epoch=rewind.epoch)
    line["state"] = {
        "ticks": [[*stream, tick] for stream, tick in state.ticks.items()],
        "peak": state.peak,
        "updates": state.updates,
        "superseded": state.superseded,
        "notes": _each(tag, state.notes),
        "note_count": state.note_count,
    }
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def decode(chunk: bytes) -> tuple[list[Entry], int]:
    """The entries of whole lines, with records that follow each other in one list; and how many lines are damaged.

    A line of an unknown kind is a later version's, and is passed over.
    """
    entries: list[Entry] = []
    records: list[Record] = []
    lines, damaged = _parse(chunk)
    for line in lines:
        try:
            kind = line["kind"]
            if kind == "step":
                metrics = _each(_untag, line["metrics"]) if "tagged" in line else line["metrics"]
                if type(metrics) is not dict:
                    raise TypeError
                record = Record(
                    metrics,
                    line["tick"],
                    line["phase"],
                    line["tick_type"],
                    line["time"],
                    line["seq"],
                    line.get("updates"),
                )
                if not records:
                    entries.append(records)
                records.append(record)
            elif kind == "note":
                entries.append(Note(_each(_untag, line["facts"]), line["seq"], line["number"]))
                records = []
            elif kind in ("mark", "rewind"):
                entries.append(_mark(line))
                records = []
        except (ValueError, LookupError, TypeError, AttributeError):
            damaged += 1
    return entries, damaged


def _parse(chunk: bytes) -> tuple[list[Any], int]:
    """The JSON of whole lines, and how many of them are damaged."""
    try:
        return orjson.loads(b"[%b]" % chunk[:-1].replace(b"\n", b",")), 0
    except ValueError:
        pass
    lines, damaged = [], 0
    for line in chunk.splitlines():
        try:
            lines.append(orjson.loads(line.lstrip(b"\0")))  # a power loss can leave a hole of zeros
        except ValueError:
            damaged += bool(line.strip())
    return lines, damaged


def _mark(line: dict[str, Any]) -> Mark:
    saved = line["state"]
    state = State(
        seq=line["seq"],
        ticks={(phase, tick_type): tick for phase, tick_type, tick in saved["ticks"]},
        peak=saved["peak"],
        updates=saved["updates"],
        superseded=[(first, last) for first, last in saved["superseded"]],
        notes=_each(_untag, saved["notes"]),
        note_count=saved["note_count"],
    )
    if line["kind"] == "mark":
        return Mark(state)
    return Mark(state, Rewind(line["first"], line["seq"], line["tick"], line["epoch"]))


def _untag(value: Any) -> Any:
    if type(value) is dict:
        return float(value["float"]) if "float" in value else int(value["int"], 16)
    return [_untag(item) for item in value] if type(value) is list else value


def _each(convert: Callable[[Any], Any], values: dict[str, Any]) -> dict[str, Any]:
    return {key: convert(value) for key, value in values.items()}
