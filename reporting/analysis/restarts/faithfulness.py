"""Where two stretches of records first differ: those that a rewind superseded and the redone ones, or two runs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...naming import measures_machine
from ...records import TRAIN_STEP, Tick
from ..columns import METRIC, Column, Key

_TOLERANCE = 1e-6  # relative: a few roundings of a 32-bit float

Starts = tuple[Tick | None, Tick | None]


@dataclass(slots=True)
class Difference:
    """The first record that differs, by its `phase`, `tick_type` and `tick`; and its most changed `metric`.

    `before` and `after` are that metric's two values.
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


def is_repeatable(key: Key) -> bool:
    """Whether the same training would give the column `key` again. A timing, for one, would differ."""
    return key[0] == METRIC and not measures_machine(key[3])


def first_difference(
    before: Mapping[Key, Column], after: Mapping[Key, Column], means_since: Starts | None = None
) -> tuple[int, Difference | None]:
    """How many records of `after` were compared, up to the first that differs; and that difference.

    A meter's mean compares only with one over the same steps. `means_since` are the steps at which each side began.
    """
    compared: set[int] = set()
    found: list[tuple[int, Difference]] = []
    end = math.inf
    for (phase, tick_type, name), one, other in _shared_numbers(before, after):
        olds, news = one.floats(), other.floats()
        count = min(len(olds), len(news))
        if one.ticks[:count] == other.ticks[:count] and olds[:count] == news[:count]:
            compared.update(other.seqs[:count])
            continue
        for n, m in _same_ticks(one.ticks, other.ticks, means_since if (phase, tick_type) == TRAIN_STEP else None):
            if other.seqs[m] > end:
                break
            compared.add(other.seqs[m])
            if not (
                math.isclose(olds[n], news[m], rel_tol=_TOLERANCE) or (math.isnan(olds[n]) and math.isnan(news[m]))
            ):
                found.append(
                    (end := other.seqs[m], Difference(phase, tick_type, other.ticks[m], name, olds[n], news[m]))
                )
    first = max((each for seq, each in found if seq == end), key=lambda each: each.relative, default=None)
    return sum(seq <= end for seq in compared), first


def _shared_numbers(
    before: Mapping[Key, Column], after: Mapping[Key, Column]
) -> Iterator[tuple[tuple[str, str, str], Column, Column]]:
    for key in (key for key in after if key in before):
        (_, phase, tick_type, name), one, other = key, before[key].whole(), after[key].whole()
        last = other.values[-1] if other.values else None
        if isinstance(last, list):
            yield from (((phase, tick_type, f"{name}/{n}"), one.item(n), other.item(n)) for n in range(len(last)))
        elif isinstance(last, (int, float)):
            yield (phase, tick_type, name), one, other


def _same_ticks(one: Sequence[Tick], other: Sequence[Tick], starts: Starts | None) -> Iterator[tuple[int, int]]:
    """The two indexes of each tick that both have. With `starts`, only of those that follow the same tick in both."""
    n = m = 0
    while n < len(one) and m < len(other):
        is_shared = one[n] == other[m]
        if is_shared and (not starts or (one[n - 1] if n else starts[0]) == (other[m - 1] if m else starts[1])):
            yield n, m
        n, m = (n + 1, m + 1) if is_shared else (n + 1, m) if one[n] < other[m] else (n, m + 1)
