"""The journal's lines, to and from bytes. The writer fills in and encodes a step's line itself, on its hot path."""

import json
import math
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from types import NoneType
from typing import Any

import orjson

from .._values.metrics import strict
from ..records import Record, Rewind, Stream
from .damage import Neighbours, parse
from .state import Ranges, State, add_range

FORMAT = 1
"""The version of a new run folder's files."""

PARTIAL_MARKS_FORMAT = LATEST_FORMAT = 2
"""The version that a folder gets with its journal's first partial mark, which a reader of version 1 would misread."""

STATE_PREFIXES = (b'{"kind":"mark"', b'{"kind":"rewind"')

_NUMBER = (int, float)


@dataclass(slots=True)
class Note:
    """One call of `note`."""

    facts: dict[str, Any]
    seq: int  # of the record before it
    number: int  # among the run's notes, from 1


@dataclass(slots=True)
class Mark:
    """The state at this line, so that nobody has to read from the start. A rewind is a mark that supersedes records.

    A `partial` mark has only what a rewind changed: `seq`, `peak`, `updates`, the ticks that went back, and the streams
    that it `emptied`.
    """

    state: State
    rewind: Rewind | None = None
    partial: bool = False
    emptied: list[Stream] = field(default_factory=list)

    def applied_to(self, before: State) -> State:
        """The whole state at this line, given the one before it, which may be changed."""
        if not self.partial:
            return self.state
        before.seq, before.peak, before.updates = self.state.seq, self.state.peak, self.state.updates
        before.ticks.update(self.state.ticks)
        for stream in self.emptied:
            before.ticks.pop(stream, None)
        if self.rewind:
            add_range(before.superseded, self.rewind.first, self.rewind.last)
        return before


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
    return _sealed(line)


def encode_mark(mark: Mark, run: dict[str, Any] | None = None) -> bytes:
    """With `run`, the line also holds a copy of `run.json`."""
    state, rewind = mark.state, mark.rewind
    line: dict[str, Any] = {
        "kind": "rewind" if rewind else "mark",
        "seq": state.seq,
        "time": time.time(),
        "format": PARTIAL_MARKS_FORMAT if mark.partial else FORMAT,
    }
    if rewind:
        line.update(first=rewind.first, tick=rewind.tick, epoch=rewind.epoch)
    ticks = [[*stream, tick] for stream, tick in state.ticks.items()]
    saved: dict[str, Any] = {"ticks": ticks, "peak": state.peak, "updates": state.updates}
    if mark.partial:
        line["changes"] = {**saved, "emptied": [list(stream) for stream in mark.emptied]}
    else:
        saved.update(superseded=[list(pair) for pair in state.superseded], notes=_each(tag, state.notes))
        saved.update(
            note_count=state.note_count, **({"lost": [list(pair) for pair in state.lost]} if state.lost else {})
        )
        line["state"] = saved
    return _sealed(line, run)


def encode_start(seq: int, run: dict[str, Any] | None) -> bytes:
    """The line that holds the copy of `run.json` where a mark would be too long to repeat at each start."""
    return _sealed({"kind": "start", "seq": seq, "time": time.time()}, run)


def decode(
    chunk: bytes, neighbours: Neighbours | None = None, read_media: Callable[[Any], dict[str, Any]] | None = None
) -> tuple[list[Entry], int]:
    """The entries of whole lines, with records that follow each other in one list; and how many lines are damaged.

    A line of an unknown kind is a later version's, and is passed over. With `neighbours`, seqs are checked too.
    `read_media` turns what a line says of its media into a record's.
    """
    entries: list[Entry] = []
    records: list[Record] = []
    lines, damaged = parse(chunk, neighbours)
    may_nest = chunk.count(b"{") != 2 * len(lines)
    for line in lines:
        try:
            kind = line["kind"]
            if kind == "step":
                metrics = line["metrics"]
                if "tagged" in line or (may_nest and dict in map(type, metrics.values())):
                    metrics = _each(_untag, metrics)
                record = Record(
                    metrics,
                    line["tick"],
                    line["phase"],
                    line["tick_type"],
                    line["time"],
                    line["seq"],
                    line.get("updates"),
                    read_media(line["media"]) if may_nest and read_media and "media" in line else None,
                )
                if not (
                    type(metrics) is dict
                    and type(record.seq) is int
                    and type(record.tick) in _NUMBER
                    and type(record.phase) is type(record.tick_type) is str
                    and type(record.time) in _NUMBER
                    and 0 <= record.time < 1e11
                    and (record.updates is None or type(record.updates) is int)
                ):
                    raise TypeError
                if not records:
                    entries.append(records)
                records.append(record)
            elif kind in _DECODERS:
                if line.get("check") not in (None, _checksum(line)):
                    raise ValueError
                entries.append(_DECODERS[kind](line))
                records = []
            else:
                _of(kind, str)
        except (ValueError, LookupError, TypeError, AttributeError):
            damaged += 1
    return entries, damaged


def _sealed(line: dict[str, Any], run: dict[str, Any] | None = None) -> bytes:
    """A wrong digit in any line but a step's could cost other lines, so those carry a checksum."""
    line["check"] = _checksum(line)
    if run is not None:
        line["run"] = orjson.Fragment(json.dumps(strict(run), separators=(",", ":")))  # orjson refuses long integers
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def _checksum(line: dict[str, Any]) -> int:
    return zlib.crc32(
        json.dumps([value for key, value in line.items() if key not in ("time", "check", "run")]).encode()
    )


def _note(line: dict[str, Any]) -> Note:
    return Note(_each(_untag, line["facts"]), _of(line["seq"], int), _of(line["number"], int))


def _mark(line: dict[str, Any]) -> Mark:
    partial = "changes" in line
    saved = line["changes" if partial else "state"]
    state = State(
        seq=_of(line["seq"], int),
        ticks={(_of(phase, str), _of(kind, str)): _of(tick, *_NUMBER) for phase, kind, tick in saved["ticks"]},
        peak=_of(saved["peak"], *_NUMBER, NoneType),
        updates=_of(saved["updates"], int, NoneType),
    )
    mark = Mark(state, partial=partial)
    if partial:
        mark.emptied = [(_of(phase, str), _of(kind, str)) for phase, kind in saved["emptied"]]
    else:
        state.superseded, state.lost = (
            _ranges(saved["superseded"], state.seq),
            _ranges(saved.get("lost", []), state.seq),
        )
        state.notes, state.note_count = _each(_untag, saved["notes"]), _of(saved["note_count"], int)
    if line["kind"] == "rewind":
        ((first, last),) = _ranges([(line["first"], state.seq)], state.seq)
        mark.rewind = Rewind(first, last, _of(line["tick"], *_NUMBER, NoneType), _of(line["epoch"], *_NUMBER, NoneType))
    return mark


_DECODERS: dict[str, Callable[[dict[str, Any]], Entry]] = {"note": _note, "mark": _mark, "rewind": _mark}


def _ranges(pairs: Any, last_seq: int) -> Ranges:
    ranges = [(_of(low, int), _of(high, int)) for low, high in pairs]
    ends = [1, *(end for pair in ranges for end in pair), last_seq]
    if ranges and ends != sorted(ends):
        raise ValueError
    return ranges


def _of(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise TypeError
    return value


def _untag(value: Any) -> Any:
    if type(value) is dict:
        return float(value["float"]) if "float" in value else int(value["int"], 16)
    return [_untag(item) for item in value] if type(value) is list else value


def _each(convert: Callable[[Any], Any], values: dict[str, Any]) -> dict[str, Any]:
    return {key: convert(value) for key, value in values.items()}
