"""What `show` knows of a run, in bounded memory: its facts, its summary, and thinned curves."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..analysis.rows import RunRow
from ..analysis.summary import MetricSummary
from ..naming import TIMINGS, metric_matches
from ..thinning import kept_places
from .media import MediaIndex

Point = tuple[int, float, float]

_UNASKED_CURVES = 12  # a stream has so many of metrics with a goal, and as many of the others
_ASKED_CURVES = 100
_CURVES_A_CHART = 12


class RunOverview:
    """The run of `row`, as of the last `update`. `metrics` are those that `patterns` name, or all."""

    def __init__(self, row: RunRow, patterns: Sequence[str] = ()) -> None:
        self._patterns = patterns
        self.row = row
        self.update()

    def update(self) -> None:
        """The status is read first, so a run that is shown as ended is shown whole."""
        self.running = self.row.run.status == "running"
        self.row = RunRow(self.row.run.reopened(), self.row.name)
        self.metrics = [metric for metric in self.row.summary if is_named(metric, self._patterns)]
        self.notes: dict[str, Any] = self.row.run.notes

    def media(self) -> MediaIndex:
        index = MediaIndex()
        index.add(self.row.run.cache.media())
        return index

    def curves(self) -> list[tuple[MetricSummary, list[Point]]]:
        of_stream: Counter[tuple[str, str, bool]] = Counter()
        of_chart: Counter[tuple[str, str]] = Counter()
        drawn = []
        for metric in self.metrics:
            stream, chart = (metric.phase, metric.tick_type, bool(metric.goal)), (metric.name, metric.tick_type)
            if self._patterns:
                wanted = of_stream[stream] < _ASKED_CURVES
            else:
                plain = metric.name not in TIMINGS and type(metric.last) not in (str, list, bool)
                wanted = plain and of_stream[stream] < _UNASKED_CURVES
            if wanted and of_chart[chart] < _CURVES_A_CHART:
                of_stream[stream] += 1
                of_chart[chart] += 1
                drawn.append(metric)
        return [(metric, self._thinned(metric)) for metric in drawn]

    def _thinned(self, metric: MetricSummary) -> list[Point]:
        column = self.row.run.cache.column(metric.phase, metric.tick_type, metric.name)
        values = column.floats()
        places = [place for place in kept_places(values, 1500) if type(column.values[place]) in (int, float)]
        return [(column.seqs[place], column.ticks[place], values[place]) for place in places]


def is_named(metric: MetricSummary, patterns: Sequence[str]) -> bool:
    return not patterns or any(metric_matches(each, metric.phase, metric.tick_type, metric.name) for each in patterns)
