"""Compares the records that a rewind superseded with those that were made in their place."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from ...naming import is_timing
from ...records import TRAIN_EPOCH, TRAIN_STEP, Record, Tick

_TOLERANCE = 1e-6  # relative: a few roundings of a 32-bit float
_MOST_VALUES = 50_000  # of a rewind's superseded ones; what was not restored shows long before
_SPARE_VALUES = 10_000  # that have no superseded one, before the search ends
_MEASURED = re.compile(
    r"\b(time|times|timing|timer|timestamp|walltime|runtime|wall|clock|elapsed|duration|latency|lag|remaining|eta|[mun]s|"
    r"secs?|seconds?|millis|milliseconds|minutes|hours|speed|throughput|[fistw]ps|[mh]fu|[tg]?flops|per s|per min|"
    r"mem|memory|rss|vram|[mg]i?b|util|utili[sz]ation|cpu|gpu|power|pid|perf)\d*\b|. s$"
)

_Key = tuple[str, str, Tick, Tick | None, str]
"""A phase, a tick type, a tick, the tick from which a meter has averaged, and a metric's name."""


@dataclass(slots=True)
class Difference:
    """The first redone record that differs, by its `phase`, `tick_type` and `tick`; and its most changed `metric`.

    That was `before`, and is `after` now.
    """

    phase: str
    tick_type: str
    tick: Tick
    metric: str
    before: float
    after: float

    @property
    def relative(self) -> float:
        """The change as a share of `before`. Infinite from 0, and where either is not finite."""
        share = abs(self.after - self.before) / abs(self.before) if self.before else math.inf
        return math.inf if math.isnan(share) else share


@lru_cache(maxsize=4096)
def measures_machine(name: str) -> bool:
    """Whether a metric's name tells of a time, a rate or a resource, which no resume repeats."""
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower()
    return is_timing(name) or bool(_MEASURED.search(words))


def is_repeated(before: float, after: float) -> bool:
    return math.isclose(before, after, rel_tol=_TOLERANCE) or (math.isnan(before) and math.isnan(after))


def compare_redone(
    superseded: Iterable[Record], redone: Iterable[Record], ticks: tuple[Tick | None, Tick | None]
) -> tuple[int, Difference | None]:
    """How many `redone` records were compared, and the first difference.

    `ticks` are where training stood before the first Train STEP of each of the two.
    """
    earlier: dict[_Key, list[float]] = {}  # a stream may have the same tick twice
    room = _MOST_VALUES
    for _, numbers in _numbers(superseded, ticks[0]):
        for key, value in numbers.items():
            earlier.setdefault(key, []).append(value)
        if (room := room - len(numbers)) <= 0:
            break
    compared, left, room = 0, _MOST_VALUES - room, 2 * (_MOST_VALUES - room) + _SPARE_VALUES
    for record, numbers in _numbers(redone, ticks[1]) if left else ():
        pairs = [(key[-1], earlier[key].pop(0), after) for key, after in numbers.items() if earlier.get(key)]
        compared, left, room = compared + bool(pairs), left - len(pairs), room - len(numbers)
        differences = [
            Difference(record.phase, record.tick_type, record.tick, name, before, after)
            for name, before, after in pairs
            if not is_repeated(before, after)
        ]
        if differences or not left or room <= 0:
            return compared, max(differences, key=lambda each: each.relative, default=None)
    return compared, None


def _numbers(records: Iterable[Record], since: Tick | None) -> Iterator[tuple[Record, dict[_Key, float]]]:
    """A meter's mean compares only with one over the same updates, and a checkpoint may lie in the middle of those."""
    epoch_may_be_cut = True
    has_steps = False
    for record in records:
        stream, start = record.stream, None
        has_steps |= stream == TRAIN_STEP
        if record.updates is not None and stream == TRAIN_STEP:
            start, since = since or 0, record.tick
        elif record.updates is not None and stream == TRAIN_EPOCH and epoch_may_be_cut:
            epoch_may_be_cut = False
            if has_steps:
                continue
        named = record.numbers().items()
        if numbers := {(*stream, record.tick, start, name): x for name, x in named if not measures_machine(name)}:
            yield record, numbers
