"""What `show` knows of a run, in bounded memory: its facts, its summary, and thinned curves."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..analysis.cache.columns import ColumnCache
from ..analysis.cache.curves import Point, media_records, thinned_curves
from ..analysis.cache.summaries import SummaryCache
from ..analysis.rows import RunRow
from ..analysis.summary import MetricSummary, Summary
from ..naming import TIMINGS, metric_matches
from ..records import Record
from .media import MediaIndex

_UNASKED_CURVES = 12  # a stream has so many of metrics with a goal, and as many of the others
_ASKED_CURVES = 100
_CURVES_A_CHART = 12


class RunOverview:
    """The run of `row`, as of the last `update`. `metrics` are those that `patterns` name, or all."""

    def __init__(self, row: RunRow, patterns: Sequence[str] = ()) -> None:
        self._patterns = patterns
        self._summaries, self._columns = SummaryCache(row.run), ColumnCache(row.run)
        self.row = row
        self.update()

    def update(self) -> None:
        """The status is read first, so a run that is shown as ended is shown whole."""
        self.running = self.row.run.status == "running"
        self.row = RunRow(self.row.run.reopened(), self.row.name, self._summaries)
        if self.row.quick_summary is None:
            self._read_for_both_caches()
        self.metrics = [metric for metric in self.row.summary if is_named(metric, self._patterns)]
        self.notes: dict[str, Any] = self.row.run.notes

    def _read_for_both_caches(self) -> None:
        """The columns are needed anyway, so a long run's first reading leaves snapshots of its summary on the way."""
        summary = Summary(self.row.run.goal)

        def take(records: list[Record]) -> None:
            summary.add(records)
            self._summaries.offer(summary)

        for _ in self._columns.segments(take):
            pass

    def media(self) -> MediaIndex:
        index = MediaIndex()
        index.add(media_records(self._columns, self.row.run))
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
        return list(zip(drawn, thinned_curves(self._columns, drawn), strict=True))


def is_named(metric: MetricSummary, patterns: Sequence[str]) -> bool:
    return not patterns or any(metric_matches(each, metric.phase, metric.tick_type, metric.name) for each in patterns)
