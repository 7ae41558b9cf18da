"""Turns records into MLflow's points. None can be deleted, so those that a rewind supersedes are covered by newer ones.

MLflow's latest value of a metric is the newest point at its highest step.
"""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from reporting import Record, ReportingError, Run, read_run

_LONGEST_NAME, _LONGEST_VALUE = 250, 5000
_MOST_REWINDS = 100


class Point(NamedTuple):
    """The arguments of MLflow's `Metric`."""

    key: str
    value: float
    timestamp: int
    step: int


def points_of(record: Record, run: Run) -> Iterator[Point]:
    if not isinstance(record.tick, int):
        run.warn("MLflow's steps are whole numbers, so it shows fractional ticks rounded down.")
    for key, number in record.marked_numbers().items():
        if math.isinf(number):  # its SQL stores would turn it into 1.8e308
            run.warn(f"MLflow can't hold an infinity, so it shows NaN where '{key}' has one.")
        name = accepted_name(f"{record.phase}/{record.tick_type}/{key}")
        yield Point(name, math.nan if math.isinf(number) else number, int(record.time * 1000), math.floor(record.tick))


class Superseded:
    """The steps at which MLflow's newest point is a superseded one, after the records up to `seq`.

    Training overwrites most of them. One that it passes over, or never reaches, gets NaN. The highest gets the
    metric's last value, so that MLflow's latest is right. `tag` is what `as_tag` gave, or nothing. The points are
    looked up in the journal. Only those that it lost to a dead node or a power cut need MLflow's whole `history`.
    """

    def __init__(self, run: Run, tag: str, seq: int, history: Callable[[], Iterable[Any]]) -> None:
        saved = json.loads(tag or '{"seqs": [], "newest": 0}')
        self._run = run
        self._rewinds: list[list[int]] = saved["seqs"]  # each has its first and last seq, and if lost, a timestamp
        self._newest: int = saved["newest"]  # the latest timestamp that a new point must beat
        self._steps: dict[str, dict[int, int]] = {}  # by metric: each step, with its record's seq
        self._last: dict[str, tuple[float, float]] = {}  # by metric: its highest valid step, and the value there
        self._shown: dict[str, tuple[float, float]] = {}
        self._sent: dict[str, Point] = {}  # by metric: its last point
        if self._rewinds:
            with suppress(ReportingError):  # a run whose folder is gone still sends its new records
                self._find(seq, history)

    def add(self, first: int, last: int, is_lost: bool) -> None:
        """Note a rewind. It takes effect in the next `Superseded`, which is built from `as_tag`."""
        rewind = [first, last]
        if is_lost:
            before = read_run(self._run.dir).records(superseded=True, first=first - 1, last=first - 1)
            rewind.append(max([self._newest + 1, *(int(record.time * 1000) for record in before)]))
        others = [each for each in self._rewinds if each[2:] or not first <= each[0] <= each[1] <= last]
        self._rewinds = [*others[1 - _MOST_REWINDS :], rewind]

    def as_tag(self) -> str:
        return json.dumps({"seqs": self._rewinds, "newest": self._newest})

    def overwrite(self, record: Record) -> Iterator[Point]:
        """The points of a valid record, each with a later timestamp than any that it replaces."""
        for point in points_of(record, self._run):
            if (steps := self._steps.get(point.key)) is not None:
                if steps.get(point.step, record.seq) < record.seq:
                    del steps[point.step]
                if point.step >= self._last.get(point.key, (point.step,))[0]:
                    self._last[point.key] = point.step, point.value
            before = self._sent.get(point.key)  # of two points with one step and time, MLflow takes the larger
            newest = max(self._newest, before.timestamp) if before and before.step == point.step else self._newest
            self._sent[point.key] = point if point.timestamp > newest else point._replace(timestamp=newest + 1)
            yield self._sent[point.key]

    def covers(self, has_ended: bool = False) -> list[Point]:
        """The points to log now, to cover superseded ones that training has not overwritten."""
        found = []
        for key, steps in self._steps.items():
            last = reached, value = self._last.get(key, (-math.inf, math.nan))
            if steps and (has_ended or self._shown.get(key) != last):
                self._shown[key], highest = last, max(steps)
                for step in [step for step in steps if step <= reached or step == highest or has_ended]:
                    holds = step == reached or step == highest > reached
                    found.append(Point(key, value if holds else math.nan, self._newest + 1, step))
                    if step != highest or step <= reached:
                        del steps[step]
        self._newest += bool(found)
        self._rewinds = self._rewinds if any(self._steps.values()) else []
        return found

    def _find(self, seq: int, history: Callable[[], Iterable[Any]]) -> None:
        stored = read_run(self._run.dir)
        for first, last, *lost_after in self._rewinds:
            if lost_after:
                found = ((first - 1, point) for point in history() if point.timestamp > lost_after[0])
            else:
                records = stored.records(superseded=True, first=first, last=last)
                found = ((record.seq, point) for record in records for point in points_of(record, self._run))
            for its_seq, point in found:
                self._steps.setdefault(point.key, {})[point.step] = its_seq
                self._newest = max(self._newest, point.timestamp)
        self._newest += 1
        first, reach = min(self._rewinds)[0], 1000
        self._take(stored.records(first=first, last=seq))
        while first > 1 and self._last.keys() < self._steps.keys():  # back to where each metric last had a value
            first, last, reach = max(1, first - reach), first - 1, 4 * reach
            known = dict(self._last)
            self._take(stored.records(first=first, last=last))
            self._last |= known

    def _take(self, records: Iterable[Record]) -> None:
        for record in records:
            list(self.overwrite(record))


@cache
def accepted_name(name: str) -> str:
    """A name that MLflow takes. One that it would refuse, or that already ends in a hash, gets a hash appended."""
    parts = name.split("/")
    plain = all(re.fullmatch(r"[\w. -]+", part) and not part.startswith("..") and part != "." for part in parts)
    if plain and len(name) <= _LONGEST_NAME and name == name.strip() and not re.search(r"__[0-9a-f]{10}$", name):
        return name
    readable = "/".join(re.sub(r"[^\w-]", "_", part) or "_" for part in parts)
    return f"{readable[: _LONGEST_NAME - 12]}__{hashlib.sha1(name.encode(), usedforsecurity=False).hexdigest()[:10]}"


def accepted_text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."
