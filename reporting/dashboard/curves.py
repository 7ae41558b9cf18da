"""The points of some runs' curves. The arithmetic is that of the commands, in `analysis.curves`."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._text.masking import mask_text
from .._text.messages import counted
from ..analysis.columns import Column
from ..analysis.curves import TICK, Curve, RunCurve, mean_curve, read_curve
from ..analysis.rows import RunRow
from ..analysis.summary import MetricSummary
from ..display import format_value
from ..errors import ReportingError
from ..views.health import resume_text
from .catalog import Catalog
from .cells import Json, finite
from .contents import SAMPLES

_MOST_MARKS = 200


def _thinned(curve: Curve, window: Sequence[float] | None, points: int) -> Json:
    """The curve's part in the `window` of its axis, thinned to so many `points`. With 0 points, it is not thinned."""
    curve = Curve(np.asarray(curve.xs), np.asarray(curve.ys), curve.low, curve.high)
    curve = curve.between(*window) if window else curve
    curve = curve.thinned(points) if points else curve
    return {"x": curve.xs, "y": curve.ys} | ({"low": curve.low, "high": curve.high} if len(curve.low) else {})


def curves(
    catalog: Catalog,
    series: str,
    x: str,
    smoothing: float,
    runs: Sequence[int],
    points: int,
    window: Sequence[float] | None = None,
    superseded: bool = False,
) -> list[Json]:
    """The curve of each of the `runs` that has the metric `series`. An unreadable one has a remark that says why."""
    found = []
    for entry in catalog.among(runs):
        try:
            if curve := _read_series(entry.row, series, x):
                smooth = smoothing and _thinned(curve.smoothed(smoothing), window, points // 2)
                drawn = _thinned(curve, window, points)
                marks = _marks(entry.row, curve, drawn)
                besides = _off_curve(entry.row, series, window, points, superseded) if x == TICK else {}
                found.append({"run": entry.number, **drawn, "smooth": smooth or None, "marks": marks, **besides})
                if not len(curve.xs) and x != TICK:
                    found[-1]["remark"] = f"{entry.row.name} has no {x}."
        except ReportingError as error:
            found.append({"run": entry.number, "x": [], "y": [], "marks": [], "remark": str(error).removeprefix("--")})
    return found


def means(
    catalog: Catalog,
    series: str,
    x: str,
    smoothing: float,
    groups: Sequence[Sequence[int]],
    points: int,
    window: Sequence[float] | None = None,
) -> list[Json]:
    """The mean and band of each of the `groups` in which several runs have the metric `series`."""
    found = []
    for place, numbers in enumerate(groups):
        members = []
        for entry in catalog.among(numbers) if len(numbers) > 1 else ():
            with suppress(ReportingError):  # the run's own curve says why
                if (curve := _read_series(entry.row, series, x)) and len(curve.xs):
                    members.append(curve.smoothed(smoothing))
        if len(members) > 1 and (mean := mean_curve(members)):
            differ = x == TICK and len({curve.xs[-1] for curve in members}) > 1
            remark = "Runs differ in length, and a mean ends with its shortest." if differ else ""
            found.append({"group": place, **_thinned(mean, window, points), "remark": remark})
    return found


def _metric(row: RunRow, series: str) -> MetricSummary | None:
    for (phase, tick_type), stream in row.summary.streams.items():
        if series.startswith(start := f"{phase}/{tick_type}/") and series[len(start) :] in stream.metrics:
            return stream.metrics[series[len(start) :]]
    return None


def _read_series(row: RunRow, series: str, x: str) -> RunCurve | None:
    if metric := _metric(row, series):
        return read_curve(row, metric, x)
    whole, _, item = series.rpartition("/")
    if item.isdecimal() and (metric := _metric(row, whole)):
        return read_curve(row, metric, x, int(item))
    name = series.removeprefix("/".join([*SAMPLES, ""]))
    return _system_curve(row, row.system[name]) if name != series and name in row.system else None


def _system_curve(row: RunRow, samples: Column) -> RunCurve:
    """A system metric's curve over the time since the start, with a gap at each restart."""
    restarts = [resume.time for resume in row.resumes if resume.restarted]
    gaps = np.searchsorted(samples.times, sorted(restarts))
    gaps = gaps[(gaps > 0) & (gaps < len(samples.times))]
    times, seqs = (np.insert(np.asarray(it), gaps, np.asarray(it)[gaps]) for it in (samples.times, samples.seqs))
    return RunCurve(times - row.started, np.insert(np.asarray(samples.floats()), gaps, np.nan), seqs=seqs)


def _marks(row: RunRow, curve: RunCurve, drawn: Json) -> list[Json]:
    """A curve's marks for NaNs, restarts and alerts. The last two lie at the last kept point before them."""
    is_sampled, marks = not len(curve.ticks), []
    if not is_sampled and not (is_finite := np.isfinite(drawn["y"])).all():
        for at, value in zip(drawn["x"][~is_finite].tolist(), drawn["y"][~is_finite].tolist(), strict=True):
            marks.append({"x": finite(at), "kind": "nan", "text": f"{format_value(value)} at {format_value(at)}"})
    events = [(it.seq, it.time, it.level, mask_text(it.text)) for it in row.alerts[-_MOST_MARKS:]]
    events += [(it.seq, it.time, "restart", resume_text(it)) for it in row.resumes[-_MOST_MARKS:]]
    if not events or not len(curve.xs):
        return marks
    least_from = np.minimum.accumulate(np.asarray(curve.seqs)[::-1])[::-1]  # the axis may have put seqs out of order
    for seq, moment, kind, text in events:
        at = moment - row.started if is_sampled else curve.xs[max(0, bisect_right(least_from, seq) - 1)]
        marks.append({"x": finite(at), "kind": kind, "text": text})
    return marks


def _off_curve(row: RunRow, series: str, window: Sequence[float] | None, points: int, with_superseded: bool) -> Json:
    """The points that are in no curve: those that leave ranks out, and those that a rewind has superseded."""
    if (metric := _metric(row, series)) is None:
        return {}
    cache, place, found = row.run.cache, (metric.phase, metric.tick_type, metric.name), Json()
    if metric.partial:
        column = cache.column(*place)
        is_partial = np.asarray(column.ranks_covered) > 0
        partial = Curve(np.asarray(column.ticks)[is_partial], np.asarray(column.floats())[is_partial])
        found["partial"] = _thinned(partial, window, points)
        found["remark"] = f"Ranks are missing in {counted(metric.partial, 'value')} of {row.name}, drawn as rings."
    if with_superseded and cache.superseded() and (column := cache.column(*place, superseded=True)).seqs:
        ticks, values = np.asarray(column.ticks, float), np.asarray(column.floats())
        ranges = np.searchsorted([first for first, _ in cache.superseded()], column.seqs, "right")
        starts = np.flatnonzero((np.diff(ticks) <= 0) | (np.diff(ranges) != 0)) + 1
        stretches = list(map(Curve, np.split(ticks, starts), np.split(values, starts)))
        found["superseded"] = [_thinned(stretch, window, math.ceil(points / len(stretches))) for stretch in stretches]
    return found
