"""From a journal's lines to entries. A line with a value of the wrong type counts as damaged."""

from collections.abc import Callable
from types import NoneType
from typing import Any

from ..errors import MALFORMED
from ..records import ALERT_LEVELS, COVERED, LATEST_TIME, Alert, Record, Rewind, ranks_covered
from .damage import Neighbours, parse
from .lines import Entry, Mark, Note, Sample, checksum
from .state import Ranges, State

_NUMBER = (int, float)
_STEP_FIELDS = {"seq", "time", "tick_type", "tick", "phase", "metrics"}


def decode(
    chunk: bytes, neighbours: Neighbours | None = None, read_media: Callable[[Any], dict[str, Any]] | None = None
) -> tuple[list[Entry], int]:
    """The entries of whole lines, with records that follow each other in one list; and how many lines are damaged.

    A line of an unknown kind is a later version's, and is passed over. With `neighbours`, seqs are checked too.
    `read_media` turns a line's `media` field into `Record.media`.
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
                    metrics = untag_each(metrics)
                record = Record(
                    metrics,
                    line["tick"],
                    line["phase"],
                    line["tick_type"],
                    line["time"],
                    line["seq"],
                    line.get("updates"),
                    read_media(line["media"]) if may_nest and read_media and "media" in line else {},
                )
                if not (
                    type(metrics) is dict
                    and type(record.seq) is int
                    and type(record.tick) in _NUMBER
                    and type(record.phase) is type(record.tick_type) is str
                    and type(record.time) in _NUMBER
                    and 0 <= record.time < LATEST_TIME
                    and (record.updates is None or type(record.updates) is int)
                ):
                    raise TypeError
                if COVERED in metrics and (count := ranks_covered(metrics)):
                    record.ranks_covered = count
                    del metrics[COVERED]
                if "extra" in line:
                    record.extra = True
                if not records:
                    entries.append(records)
                records.append(record)
            elif kind in _DECODERS:
                if line.get("check") not in (None, checksum(line)):
                    raise ValueError
                entries.append(_DECODERS[kind](line))
                records = []
            elif type(kind) is not str or ("check" not in line and line.keys() >= _STEP_FIELDS):
                raise ValueError  # it is the kind that is damaged
        except MALFORMED:
            damaged += 1
    return entries, damaged


def _note(line: dict[str, Any]) -> Note:
    return Note(untag_each(line["facts"]), _typed(line["seq"], int), _typed(line["number"], int))


def _alert(line: dict[str, Any]) -> Alert:
    if line["level"] not in ALERT_LEVELS or not 0 <= line["time"] < LATEST_TIME:
        raise ValueError
    return Alert(
        _typed(line["text"], str), line["level"], line["time"], _typed(line["seq"], int), _typed(line["number"], int)
    )


def _sample(line: dict[str, Any]) -> Sample:
    if not 0 <= line["time"] < LATEST_TIME:
        raise ValueError
    metrics = {name: _typed(value, *_NUMBER) for name, value in line["metrics"].items()}
    return Sample(metrics, line["time"], _typed(line["seq"], int), _typed(line["number"], int))


def _mark(line: dict[str, Any]) -> Mark:
    partial = "changes" in line
    saved = line["changes" if partial else "state"]
    state = State(
        seq=_typed(line["seq"], int),
        ticks={(_typed(phase, str), _typed(kind, str)): _typed(tick, *_NUMBER) for phase, kind, tick in saved["ticks"]},
        peak=_typed(saved["peak"], *_NUMBER, NoneType),
        updates=_typed(saved["updates"], int, NoneType),
        kept=[_typed(seq, int) for seq in line.get("kept", [])],
    )
    mark = Mark(state, partial=partial)
    if partial:
        mark.emptied = [(_typed(phase, str), _typed(kind, str)) for phase, kind in saved["emptied"]]
    else:
        state.superseded = _ranges(saved["superseded"], state.seq)
        state.lost = _ranges(saved.get("lost", []), state.seq)
        state.notes, state.note_count = untag_each(saved["notes"]), _typed(saved["note_count"], int)
    if line["kind"] == "rewind":
        ((first, last),) = _ranges([(line["first"], state.seq)], state.seq)
        tick, epoch = (_typed(line[key], *_NUMBER, NoneType) for key in ("tick", "epoch"))
        mark.rewind = Rewind(first, last, tick, epoch, len(state.kept))
    return mark


_DECODERS: dict[str, Callable[[dict[str, Any]], Entry]] = {
    "note": _note,
    "alert": _alert,
    "system": _sample,
    "mark": _mark,
    "rewind": _mark,
}


def _ranges(pairs: Any, last_seq: int) -> Ranges:
    ranges = [(_typed(low, int), _typed(high, int)) for low, high in pairs]
    ends = [1, *(end for pair in ranges for end in pair), last_seq]
    if ranges and ends != sorted(ends):
        raise ValueError
    return ranges


def _typed(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise TypeError
    return value


def untag(value: Any) -> Any:
    if type(value) is dict:
        return float(value["float"]) if "float" in value else int(value["int"], 16)
    return [untag(item) for item in value] if type(value) is list else value


def untag_each(values: dict[str, Any]) -> dict[str, Any]:
    return {key: untag(value) for key, value in values.items()}
