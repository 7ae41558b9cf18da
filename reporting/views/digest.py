"""What a run adds up to, read in one pass with bounded memory: last and best values, and thinned curves."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from ..display import improves
from ..journal.lines import Mark
from ..journal.reader import JournalFile, Reader
from ..journal.state import outside
from ..records import Record, Rewind, Stream, Tick
from ..runs.goals import goal_of
from ..runs.run import JOURNAL_FILE
from ..runs.stored import StoredRun, read_run
from ..thinning import Series
from .choosing import TIMINGS, matches
from .media import MediaIndex

_POINTS = 1500
_UNASKED_CURVES = 12  # a stream keeps so many of metrics with a goal, and as many of the others
_ASKED_CURVES = 100


@dataclass(slots=True)
class Metric:
    goal: str | None
    series: Series | None
    last: Any = None
    best: float | None = None
    best_at: Tick = 0
    odd: int = 0  # how many of a curve's values are NaN or infinite
    first_odd_at: Tick = 0


@dataclass(slots=True)
class Sheet:
    metrics: dict[str, Metric] = field(default_factory=dict)
    tick: Tick = 0
    curves: dict[bool, int] = field(default_factory=dict)  # how many, with a goal and without


class Digest:
    def __init__(self, run: StoredRun, patterns: Sequence[str]) -> None:
        self.run = run
        self.status = run.status
        self.notes: dict[str, Any] = {}
        self.sheets: dict[Stream, Sheet] = {}
        self.count = 0
        self.media = MediaIndex()
        self._patterns = patterns
        self._source = JournalFile(run.dir / JOURNAL_FILE)
        self._reader: Reader | None = None
        self._superseded: list[tuple[int, int]] = []

    def update(self) -> None:
        """Take in what is new. The status is read first, so a run that is shown as ended is shown whole."""
        with closing(self._source) as source:
            self.status = self.run.status
            self.run = read_run(self.run.dir)
            while not self._read(source):
                self._reader = None

    def _read(self, source: JournalFile) -> bool:
        """False if a rewind has taken back some of what was read."""
        state = source.current_state()
        self.notes = state.notes
        if self._reader is None:
            self._reader, self._superseded, self.sheets, self.count = Reader(source), state.superseded, {}, 0
            self.media = MediaIndex()
        for entry in self._reader.to_end():
            if isinstance(entry, list):
                streams: dict[Stream, list[Record]] = {}
                for record in outside(self._superseded, entry):
                    streams.setdefault((record.phase, record.tick_type), []).append(record)
                for stream, records in streams.items():
                    self._add(self.sheets.setdefault(stream, Sheet()), records)
            elif isinstance(entry, Mark) and entry.rewind and self._is_news(entry.rewind):
                return False
        return True

    def _is_news(self, rewind: Rewind) -> bool:
        return not any(low <= rewind.first and rewind.last <= high for low, high in self._superseded)

    def _add(self, sheet: Sheet, records: list[Record]) -> None:
        self.count += len(records)
        self.media.add(records)
        sheet.tick = next((record.tick for record in reversed(records) if not record.only_media), sheet.tick)
        newest: dict[str, Any] = {}
        for record in records:
            newest.update(record.metrics)
        for name, value in newest.items():
            metric = sheet.metrics.get(name) or sheet.metrics.setdefault(name, self._new_metric(sheet, name, value))
            metric.last = value
            if metric.goal or metric.series:
                _take(metric, name, records)

    def _new_metric(self, sheet: Sheet, name: str, value: Any) -> Metric:
        goal = goal_of(name, self.run.info.get("goals"))
        drawn = sheet.curves.get(bool(goal), 0)
        if self._patterns:
            wanted = drawn < _ASKED_CURVES and matches(name, self._patterns)
        else:
            wanted = drawn < _UNASKED_CURVES and name not in TIMINGS and type(value) not in (str, list, bool)
        sheet.curves[bool(goal)] = drawn + wanted
        return Metric(goal, Series(_POINTS) if wanted else None)


def _take(metric: Metric, name: str, records: list[Record]) -> None:
    values: list[Any] = [record.metrics.get(name) for record in records]
    series = metric.series
    places: Sequence[int] = range(len(values))
    # Where a batch is narrower than the curve's spans, only its extremes and its end can matter.
    narrow = series is None or records[-1].seq - records[0].seq < series.width
    if narrow and set(map(type, values)) == {float} and math.isfinite(sum(values)):
        places = sorted({values.index(min(values)), values.index(max(values)), len(values) - 1})
    for place in places:
        value, record = values[place], records[place]
        if improves(value, metric.best, metric.goal):
            metric.best, metric.best_at = value, record.tick
        if series and (type(value) is float or (type(value) is int and abs(value) < 1e308)):
            series.add(record.seq, record.tick, value)
            if value - value != 0:
                metric.first_odd_at = metric.first_odd_at if metric.odd else record.tick
                metric.odd += 1
