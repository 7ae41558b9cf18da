"""The general rule for any log: the names of its fields decide which is the tick, the phase and the time."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from .._values.metrics import plain_tick
from ..naming import COUNTERS, by_phase, phase_named
from ..records import Tick, stream_of
from .sources import Row

# Field names. In each tuple, an earlier name wins.
TIMES = ("timestamp", "wall_time", "time", "datetime", "date", "created_at", "ts")
_PHASE_FIELDS = ("phase", "split", "mode", "stage")
_UNITS_OF_TIME = (1, 1e3, 1e6, 1e9)


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """The form in which `name` is looked up: `Wall time` is `wall_time`, and `globalStep` is `global_step`."""
    return re.sub(r"[-_\s]+|(?<=[a-z])(?=[A-Z])", "_", name).strip("_").lower()


def tick_of(value: Any) -> Tick:
    """`value` as a tick. Raises ValueError if it is none."""
    tick = plain_tick(float(value) if isinstance(value, str) and re.fullmatch(r"\d{1,15}", value) else value)
    if tick is None:
        raise ValueError(f"its tick, {value!r:.40}, is not a number")
    return tick


def rows_of(fields: dict[str, Any], default: str = "Train") -> list[Row]:
    """The records in one entry's flat `fields`: STEPs if it has a step, else EPOCHs. Raises ValueError if it's bad."""
    fields = dict(fields)
    names = {plain_name(name): name for name in reversed(fields) if fields[name] is not None}
    time, phase = _take_time(fields, names), _take_phase(fields, names)
    counter = next((name for name in COUNTERS if name in names), None)
    if counter is None and (phase is None or "phase" not in names):
        raise ValueError("it has no step or epoch")
    tick = tick_of(fields.pop(names[counter])) if counter else None
    tick_type = None if counter is None else "EPOCH" if counter == "epoch" else "STEP"
    for name in ("metric", "name", "tag", "key"):  # a row for each metric
        if name in names and "value" in names and isinstance(fields[names[name]], str) and len(fields) == 2:
            fields = {fields[names[name]]: fields[names["value"]]}
            break
    phases = by_phase(fields, phase or default)
    kept = [each for each in phases if len(phases) == 1 or phases[each].keys() != {"epoch"}]  # a lone epoch is no row
    return [Row(phases[each], tick, *stream_of(each, tick_type), time) for each in kept]


def _take_phase(fields: dict[str, Any], names: dict[str, str]) -> str | None:
    for name in _PHASE_FIELDS:
        value = fields[names[name]] if name in names else None
        if phase := phase_named(value) or (name == "phase" and isinstance(value, str) and value.strip()):
            del fields[names[name]]
            return phase
    return None


def _take_time(fields: dict[str, Any], names: dict[str, str]) -> float | None:
    for name in TIMES:
        if name in names and (time := _timestamp(fields[names[name]])) is not None:
            del fields[names[name]]
            return time
    return None


def _timestamp(value: Any) -> float | None:
    """Seconds since 1970. A small number is a duration, and a date that is partial or ambiguous stays text."""
    if isinstance(value, (int, float)):
        return next((value / unit for unit in _UNITS_OF_TIME if 1e9 * unit <= value < 4e9 * unit), None)
    if not isinstance(value, str) or not re.search(r"\d{4}", value[:60]):
        return None
    from dateutil.parser import isoparse, parse

    with suppress(ValueError, OverflowError, OSError):
        if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.:+Z-]*$", value):  # ten times as fast
            return float(isoparse(value).timestamp())
        one = parse(value, default=datetime(2000, 1, 1))
        if one == parse(value, default=datetime(2004, 3, 3), dayfirst=not value[:4].isdigit()):
            return float(one.timestamp())
    return None
