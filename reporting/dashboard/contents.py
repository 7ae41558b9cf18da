"""What some runs have to show: their metrics and media, in sections, and what can be an axis."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..analysis.columns import MEDIA, SYSTEM
from ..analysis.summary import MetricSummary
from ..errors import ReportingError
from ..naming import importance, is_timing
from .catalog import Catalog, Entry
from .cells import Json, finite

SAMPLES = ("System", "SAMPLE")
_PHASES = {"Train": 0, "Valid": 1, "Test": 3}
_MOST_AXES_TRIED = 40
_MOST_LIST_ITEMS = 64


def contents(catalog: Catalog, runs: Sequence[int]) -> Json:
    """The metrics and media of the `runs`, the metrics that can be an axis, and those that can be a table's column."""
    entries = catalog.among(runs)
    holders = {(it.phase, it.tick_type, it.name): (entry, it) for entry in entries for it in entry.row.summary}
    keys = dict.fromkeys(key for entry in entries for key in entry.row.keys if key[0] in (MEDIA, SYSTEM))
    in_order = sorted((metric for _, metric in holders.values()), key=_order)
    named = {name: metric for entry in entries for name, metric in entry.row.metrics.items()}
    files = [key[1:] for key in keys if key[0] == MEDIA]
    texts = [(it.phase, it.tick_type, it.name) for it in in_order if isinstance(it.last, str)]
    return {
        "metrics": [series_of(it.phase, it.tick_type, name) for it in in_order for name in _drawn_names(it)]
        + [series_of(*SAMPLES, key[3]) for key in keys if key[0] == SYSTEM],
        "media": [series_of(*place) for place in dict.fromkeys([*files, *texts])],
        "axes": _axes(holders.values()),
        "columns": [*named, *(f"best.{name}" for name, metric in named.items() if metric.goal)],
    }


def series_of(phase: str, tick_type: str, name: str) -> Json:
    folder = name.partition("/")[0] if "/" in name else "speed" if is_timing(name) else ""
    section = f"{phase} / {folder}" if folder and (phase, tick_type) != SAMPLES else phase
    return {
        "id": f"{phase}/{tick_type}/{name}",
        "title": f"{phase}/{name}",
        "section": section,
        "unit": tick_type.lower(),
    }


def _order(metric: MetricSummary) -> tuple[Any, ...]:
    rank = importance(metric.phase, metric.tick_type, metric.name, metric.goal)
    return is_timing(metric.name), _PHASES.get(metric.phase, 2), rank


def _drawn_names(metric: MetricSummary) -> list[str]:
    """The names of the metric's curves: one for a number, one for each item of a list, and none for text."""
    if isinstance(metric.last, list):
        items = enumerate(metric.last[:_MOST_LIST_ITEMS])
        return [f"{metric.name}/{n}" for n, item in items if isinstance(item, (int, float))]
    return [metric.name] if isinstance(metric.last, (int, float)) or metric.best is not None else []


def _axes(holders: Iterable[tuple[Entry, MetricSummary]]) -> list[str]:
    """The names of the metrics that can be an axis: those that rise, in the one run that is checked for each."""
    likely = [
        (entry, it)
        for entry, it in holders
        if not (it.goal or is_timing(it.name)) and (finite(it.last) or 0) >= (finite(it.previous) or math.inf)
    ]
    names = []
    for entry, metric in likely[:_MOST_AXES_TRIED]:
        with suppress(ReportingError):
            values = np.asarray(entry.row.run.cache.column(metric.phase, metric.tick_type, metric.name).floats())
            if len(values) > 2 and values[0] < values[-1] and (values[:-1] <= values[1:]).all():
                names.append(f"{metric.phase}/{metric.name}")
    return list(dict.fromkeys(names))
