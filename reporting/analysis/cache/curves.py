"""A metric's values over a run, all of them or thinned for drawing; and the run's media."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...records import COVERED, Record, Tick, ranks_covered
from ...thinning import Series
from ..summary import MetricSummary
from .columns import ColumnCache, Segment
from .files import RunWithMedia
from .segments import OUTLINE_SPANS, extremes

if TYPE_CHECKING:
    from ...media import MediaFile

Point = tuple[int, Tick, Any]
"""A record's seq and tick, and the metric's value in it."""


def points_of(cache: ColumnCache, metric: MetricSummary) -> list[Point]:
    """Every value of a metric of the run's summary."""
    return [point for columns in columns_by_segment(cache, metric) for point in zip(*columns, strict=False)]


def columns_by_segment(cache: ColumnCache, metric: MetricSummary) -> Iterator[list[Sequence[Any]]]:
    """The seqs, ticks and values of each segment that has the metric."""
    for segment in cache.segments():
        if (metric.phase, metric.tick_type, "values", metric.name) in segment.layout:
            yield _columns(cache, segment, metric)


def whole_points_of(cache: ColumnCache, metric: MetricSummary) -> list[Point]:
    """`points_of`, without the values that leave ranks out."""
    marks = points_of(cache, replace(metric, name=COVERED)) if metric.partial else []
    partial = {seq for seq, _, count in marks if ranks_covered({COVERED: count})}
    return [point for point in points_of(cache, metric) if point[0] not in partial]


def thinned_curves(cache: ColumnCache, metrics: Sequence[MetricSummary], limit: int = 1500) -> list[list[Point]]:
    """For each metric, at most `limit` of its numbers, among them its spikes, NaNs and ends."""
    curves = [Series(limit) for _ in metrics]
    for segment in cache.segments() if metrics else ():
        for metric, curve in zip(metrics, curves, strict=True):
            if layout := segment.layout.get((metric.phase, metric.tick_type, "values", metric.name)):
                spans = max(1, math.ceil(limit / 3 * layout[1] / max(1, metric.count)))
                outline = (metric.phase, metric.tick_type, "outline", metric.name)
                if spans <= OUTLINE_SPANS and outline in segment.layout:
                    flat = cache.columns(segment, [outline])[0].values()
                    seqs, values = [int(seq) for seq in flat[::3]], flat[2::3]
                    ticks = [int(tick) if tick.is_integer() else tick for tick in flat[1::3]]
                else:
                    seqs, ticks, values = _columns(cache, segment, metric)  # type: ignore[assignment]
                for place in extremes(values, spans):
                    curve.add(seqs[place], ticks[place], values[place])
    return [curve.points for curve in curves]


def media_records(cache: ColumnCache, run: RunWithMedia) -> Iterator[Record]:
    """A record without metrics for each item of media; those of one name and stream are in order."""
    for segment in cache.segments():
        for phase, tick_type, _, name in [key for key in segment.layout if key[2] == "media"]:
            parts = [("field", "seq"), ("field", "time"), ("field", "tick"), ("media rows", name), ("media", name)]
            columns = cache.columns(segment, [(phase, tick_type, *part) for part in parts])
            seqs, times, ticks, rows, texts = (column.values() for column in columns)
            for row, item in zip(rows, media_items(texts, run), strict=False):
                if item:
                    yield Record({}, ticks[row], phase, tick_type, times[row], seqs[row], media={name: item})


def media_items(texts: Iterable[str], run: RunWithMedia) -> Iterator["MediaFile | None"]:
    """None for an item whose file is not inside the run."""
    from ...media import MediaFile

    for text in texts:
        try:
            yield MediaFile.from_dict(json.loads(text), run.fetch_media())
        except (ValueError, TypeError):
            yield None


def _columns(cache: ColumnCache, segment: Segment, metric: MetricSummary) -> list[Sequence[Any]]:
    """The seqs, ticks and values."""
    stream = (metric.phase, metric.tick_type)
    keys = [(*stream, "field", "seq"), (*stream, "field", "tick"), (*stream, "values", metric.name)]
    keys += [key for key in [(*stream, "rows", metric.name)] if key in segment.layout]
    seqs, ticks, values, *some = (column.values() for column in cache.columns(segment, keys))
    for rows in some:
        seqs, ticks = [seqs[row] for row in rows], [ticks[row] for row in rows]
    return [seqs, ticks, values]
