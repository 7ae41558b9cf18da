"""wandb's model of a run, in which each row has a rising step, and a metric may have another metric as its axis."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .._values.metrics import plain_tick
from ..naming import STEP_NAMES, by_phase_apart, is_score, tick_type_of
from ..records import Stream, Tick, stream_of

Records = list[tuple[Stream, Tick, dict[str, Any]]]

_Value = TypeVar("_Value")
# A record to make of a row: its stream, its axis, and the row's name for each short name (None for the row as it is).
_Part = tuple[Stream, str | None, dict[str, str] | None]
_MOST_LAYOUTS = 1000
_WANDBS_OWN = ("_step", "_runtime", "_timestamp")


def defined_for(name: str, definitions: Mapping[str, _Value]) -> _Value | None:
    """What `definitions` hold for `name` itself, or else for the longest pattern, such as `val/*`, that fits it."""
    fitting = (pattern for pattern in definitions if pattern.endswith("*") and name.startswith(pattern[:-1]))
    return definitions.get(name if name in definitions else max(fitting, key=len, default=name))


@dataclass
class Axes:
    """Turns wandb's rows into records, for the importer and the drop-in alike. Its fields are JSON data.

    A metric's tick is the value of its defined axis, or else its row's step. Where that step only counts the rows, a
    `counter` such as `iter` takes its place, if it has moved before any curve began without it, and until it falls.
    """

    defined: dict[str, str] = field(default_factory=dict)  # each metric's axis, by its name or a pattern
    reached: dict[str, Tick] = field(default_factory=dict)  # each axis's last value
    goal_patterns: dict[str, str] = field(default_factory=dict)
    goals: dict[str, str] = field(default_factory=dict)  # by name
    owners: dict[str, str] = field(default_factory=dict)  # which full name has each curve, for `by_phase_apart`
    is_stepped: bool = False  # whether the program gives the steps
    may_count: bool = True  # whether there is a counter, or may yet be one
    counter: str | None = None
    first_steps: dict[str, Tick] | None = field(default_factory=dict)  # by metric; None once the counter has moved
    offset: Tick = 0  # added to a step that only counts rows
    last: Tick = -1  # the last tick of the metrics without a defined axis

    def __post_init__(self) -> None:
        self._layouts: dict[tuple[str, ...], list[_Part]] = {}

    @property
    def has_own_ticks(self) -> bool:
        """Whether ticks come from the program, and so can show that it has gone back to a checkpoint."""
        return self.is_stepped or bool(self.counter or self.reached)

    def define(self, pattern: str, axis: str | None, goal: str | None) -> None:
        if axis:
            self.defined[pattern] = axis
        if goal:
            (self.goal_patterns if pattern.endswith("*") else self.goals)[pattern] = goal
        self._layouts.clear()

    def records(self, row: dict[str, Any], step: Tick, is_whole: bool = True) -> Records:
        """The stream, tick and metrics of each record in a flat `row`, or in a part of one."""
        if (parts := self._layouts.get(names := tuple(row))) is None:
            if len(self._layouts) > _MOST_LAYOUTS:
                self._layouts.clear()
            parts = self._layouts[names] = self._layout(names)
        for name in self.defined.values():
            if name in row and (value := plain_tick(row[name])) is not None:
                self.reached[name] = value
        if self.is_stepped:
            self.last = step
        elif not (self.may_count and self._follows_counter(row, step, is_whole)):
            self.last = step + self.offset
        return [
            (
                stream,
                self.reached.get(axis, 0) if axis else self.last,
                row if shorts is None else {short: row[name] for short, name in shorts.items()},
            )
            for stream, axis, shorts in parts
        ]

    def _follows_counter(self, row: dict[str, Any], step: Tick, is_whole: bool) -> bool:
        # Beside an epoch, a plain `step` or `iter` often counts within that epoch.
        names = (name for name in STEP_NAMES if name in row and ("global" in name or "epoch" not in row))
        name = self.counter or next(names, "")
        if (value := plain_tick(row.get(name))) is None:
            numbers = (key for key in row if is_whole and isinstance(row[key], int | float))
            first = self.first_steps
            self.may_count = first is None or all(first.setdefault(key, step) == step for key in numbers)
        elif self.counter and value < self.last and not (len(row) > 1 and all(map(is_score, row.keys() - {name}))):
            self.may_count = False
        else:
            if not self.counter:
                self.first_steps = {}
            elif value > self.last:
                self.first_steps = None
            self.counter, self.last = name, value
        if self.counter and not self.may_count:
            self.counter, self.offset = None, self.last + 1 - step
        return self.counter is not None

    def _layout(self, names: Collection[str]) -> list[_Part]:
        axes, by_axis = set(self.defined.values()), dict[str | None, dict[str, str]]()
        used = {defined_for(name, self.defined) for name in names if name not in axes} or axes
        for name in (name for name in names if name not in used and name not in _WANDBS_OWN):
            axis = defined_for(name, self.defined)
            by_axis.setdefault(None if axis in _WANDBS_OWN else axis, {})[name] = name
            if goal := defined_for(name, self.goal_patterns):
                self.goals.setdefault(name, goal)
        whole = {name: name for name in names}
        parts = [
            (stream_of(phase, tick_type_of(axis) if axis else "STEP"), axis, None if shorts == whole else shorts)
            for axis, named in by_axis.items()
            for phase, shorts in by_phase_apart(named, self.owners).items()
        ]
        return sorted(parts, key=lambda part: part[0][0] != "Train")
