"""The journal's entries, and their lines. The writer fills in and encodes a step's line itself, on its hot path."""

import json
import math
import time
import zlib
from dataclasses import dataclass, field
from typing import Any

import orjson

from .._text.masking import mask, mask_metrics, mask_text
from .._text.messages import Warnings
from .._values.json_safe import strict
from ..records import Alert, Record, Rewind, Stream, Tick
from .state import State, add_range

FORMAT = 1
"""The version of a new run folder's files."""

PARTIAL_MARKS_FORMAT = LATEST_FORMAT = 2
"""The version that a folder gets with its journal's first partial mark, which a reader of version 1 would misread."""

STATE_PREFIXES = (b'{"kind":"mark"', b'{"kind":"rewind"')
MOST_RECORD_BYTES = 8 * 1024 * 1024
_LONGEST_ALERT = 10_000  # characters


@dataclass(slots=True)
class Note:
    """One call of `note`."""

    facts: dict[str, Any]
    seq: int  # of the record before it
    number: int  # among the run's notes, from 1


@dataclass(slots=True)
class Sample:
    """What the job and its machine used at `time`. It is numbered among the notes, and no rewind supersedes it."""

    metrics: dict[str, float]
    time: float
    seq: int  # of the record before it
    number: int

    def as_record(self) -> Record:
        return Record(dict(self.metrics), self.number, "System", "SAMPLE", self.time, self.seq)


@dataclass(slots=True)
class Mark:
    """A snapshot of the state, so that readers need not start at line 1. A rewind is a mark that supersedes records.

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
        before.kept = self.state.kept
        before.ticks.update(self.state.ticks)
        for stream in self.emptied:
            before.ticks.pop(stream, None)
        if self.rewind:
            add_range(before.superseded, self.rewind.first, self.rewind.last)
        return before


Entry = list[Record] | Note | Alert | Sample | Mark


def take(state: State, entry: Entry) -> State:
    """The state after `entry`, given the one before it, which is changed unless the entry is a mark."""
    if isinstance(entry, Mark):
        return entry.applied_to(state)
    if isinstance(entry, list):
        del state.kept[: len(entry)]
        for record in entry:
            if record.seq > state.seq:
                state.add(record)
    else:
        state.notes.update(entry.facts if isinstance(entry, Note) else {})
        state.note_count = entry.number
    return state


def tag(value: Any) -> Any:
    """A plain value as JSON can hold it. NaN, infinities and huge integers become `{"float" or "int": text}`."""
    if type(value) is float and not math.isfinite(value):
        return {"float": strict(value)}
    if type(value) is int and not -(2**63) <= value < 2**63:
        return {"int": hex(value)}
    return [tag(item) for item in value] if type(value) is list else value


def tag_each(values: dict[str, Any]) -> dict[str, Any]:
    return {key: tag(value) for key, value in values.items()}


def blank_step(stream: Stream, tagged: bool = False) -> dict[str, Any]:
    """A step's line, its fields in order, for `seq`, `time`, `tick`, `metrics` and any `updates` to be filled in."""
    line = {"kind": "step", "seq": 0, "time": 0, "tick_type": stream[1], "tick": 0, "phase": stream[0], "metrics": None}
    return {**line, "tagged": True} if tagged else line


def step_line(
    metrics: dict[str, Any], media: dict[str, Any], tick: Tick | None, stream: Stream, warnings: Warnings, extra: bool
) -> dict[str, Any]:
    """The line of a record of plain values. Like the next two, it is for the inbox or `Journal.append_line`."""
    line = {**blank_step(stream, True), "time": time.time(), "tick": tick, "metrics": storable(metrics, warnings)}
    return {**line, **({"media": media} if media else {}), **({"extra": True} if extra else {})}


def note_line(facts: dict[str, Any], warnings: Warnings) -> dict[str, Any]:
    return {"kind": "note", "facts": storable(mask(facts), warnings)}


def alert_line(text: str, level: str) -> dict[str, Any]:
    return {"kind": "alert", "level": level, "text": mask_text(text)[:_LONGEST_ALERT]}


def storable(values: dict[str, Any], warnings: Warnings) -> dict[str, Any]:
    """A record's or a note's values, masked and tagged, less the largest if together they are over the limit."""
    values = tag_each(mask_metrics(values))
    sizes = {name: len(orjson.dumps({name: value})) for name, value in values.items()}
    excess, left_out = sum(sizes.values()) - MOST_RECORD_BYTES, []
    largest_last = sorted(sizes, key=sizes.__getitem__) if excess > 0 else []
    while excess > 0:
        left_out.append(name := largest_last.pop())
        excess -= sizes[name]
        del values[name]
    if left_out:
        others = f" and {len(left_out) - 1:,} more" if len(left_out) > 1 else ""
        warnings.once(
            f"a record or note may have {MOST_RECORD_BYTES >> 20} MB, so '{left_out[0][:80]}'{others} is left out of "
            "one, and the rest is kept. Save large values to a file of their own.",
            ("size", left_out[0]),
        )
    return values


def encode_mark(mark: Mark, run: dict[str, Any] | None = None) -> bytes:
    """The line of a mark or a rewind. With `run`, it also holds a copy of `run.json`."""
    state, rewind = mark.state, mark.rewind
    line: dict[str, Any] = {
        "kind": "rewind" if rewind else "mark",
        "seq": state.seq,
        "time": time.time(),
        "format": PARTIAL_MARKS_FORMAT if mark.partial else FORMAT,
    }
    if rewind:
        line.update(first=rewind.first, tick=rewind.tick, epoch=rewind.epoch)
    if state.kept:
        line["kept"] = state.kept
    ticks = [[*stream, tick] for stream, tick in state.ticks.items()]
    saved: dict[str, Any] = {"ticks": ticks, "peak": state.peak, "updates": state.updates}
    if mark.partial:
        line["changes"] = {**saved, "emptied": mark.emptied}
    else:
        saved.update(superseded=state.superseded, notes=tag_each(state.notes), note_count=state.note_count)
        if state.lost:
            saved["lost"] = state.lost
        line["state"] = saved
    return sealed(line, run)


def sealed(line: dict[str, Any], run: dict[str, Any] | None = None) -> bytes:
    """Encode a line with a checksum. All but steps have one, since a wrong digit in them could spoil other lines."""
    line["check"] = checksum(line)
    if run is not None:
        line["run"] = orjson.Fragment(json.dumps(strict(run), separators=(",", ":")))  # orjson refuses long integers
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def checksum(line: dict[str, Any]) -> int:
    values = [value for key, value in line.items() if key not in ("time", "check", "run")]
    return zlib.crc32(json.dumps(values).encode())
