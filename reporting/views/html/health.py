"""How the jobs of a page went: their alerts, goodput and resumes, and their use of the machine."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...analysis.rows import RunRow
from ...display import format_duration, format_value
from ..health import clock_text, faithfulness_text, goodput_text, resume_text
from ..lines import Line, thinned
from .tables import PageCell, PageColumn, clipped

_MOST_ROWS = 200
_MOST_CHARTS = 24
_MOST_POINTS = 400
_TIME_UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60))


def alert_table(rows: Sequence[RunRow]) -> dict[str, Any]:
    """The `columns` of the latest alerts, and how many `earlier` ones there are."""
    alerts = sorted(((row, alert) for row in rows for alert in row.run.alerts()), key=lambda pair: pair[1].time)
    shown = alerts[-_MOST_ROWS:]
    columns = [
        PageColumn("time", [PageCell(clock_text(alert.time), tone="quiet") for _, alert in shown]),
        *[PageColumn("run", [PageCell(format_value(row.name)) for row, _ in shown])] * (len(rows) > 1),
        PageColumn("level", [PageCell(format_value(alert.level), tone=_level_tone(alert.level)) for _, alert in shown]),
        PageColumn("alert", [PageCell(clipped(format_value(alert.text)), tone="prose") for _, alert in shown]),
    ]
    return {"columns": columns, "earlier": len(alerts) - len(shown)}


def goodput_of(row: RunRow) -> dict[str, Any]:
    """Where the run's time went, as `parts` of a bar; and its latest `resumes`."""
    spent, resumes = row.run.time_spent(), row.run.resumes()
    seconds = {"work that was kept": spent.kept, "redone steps": spent.redone, "waiting": spent.waiting}
    parts = [
        {"name": name, "seconds": each, "text": format_duration(each), "kind": name.split()[0]}
        for name, each in seconds.items()
    ]
    shown = resumes[-_MOST_ROWS:]
    tones = {True: "good", False: "warning", None: "quiet"}
    columns = [
        PageColumn("time", [PageCell(clock_text(each.time), tone="quiet") for each in shown]),
        PageColumn("what happened", [PageCell(resume_text(each)) for each in shown]),
        PageColumn(
            "redone records",
            [PageCell(faithfulness_text(each), tone=f"prose {tones[each.faithful]}") for each in shown],
        ),
    ]
    return {
        "run": format_value(row.name),
        "share": goodput_text(spent).partition(":")[0],
        "parts": parts,
        "resumes": {"columns": columns, "earlier": len(resumes) - len(shown)},
    }


def system_charts(rows: Sequence[RunRow]) -> tuple[list[dict[str, Any]], list[tuple[str, str]]]:
    """A chart for each sampled metric that changed, which all GPUs share; and the value of each that did not."""
    samples = [row.run.system() for row in rows]
    longest = max((each[-1].time - row.started for row, each in zip(rows, samples, strict=True) if each), default=0)
    unit, seconds = next((each for each in _TIME_UNITS if longest >= 3 * each[1]), ("seconds", 1))
    charts: dict[str, list[dict[str, Any]]] = {}
    for row, records in zip(rows, samples, strict=True):
        restarts = [(each.time - row.started) / seconds for each in row.run.resumes() if each.restarted]
        for name in dict.fromkeys(name for record in records for name in record.metrics):
            points = [((r.time - row.started) / seconds, r.metrics[name]) for r in records if name in r.metrics]
            gpu = re.match(r"gpu\d+(?=/)", name)
            label = " ".join([row.name] * (len(rows) > 1) + ([gpu[0]] if gpu else []))
            series = {"label": format_value(label), "line": _broken_at(restarts, np.array(sorted(points), dtype=float))}
            charts.setdefault(f"gpu{name[gpu.end() :]}" if gpu else name, []).append(series)
    constant = {title: value for title, series in charts.items() if (value := _only_value(series)) is not None}
    titles = sorted((title for title in charts if title not in constant), key=lambda title: title[:4] != "gpu/")
    drawn = [{"title": format_value(title), "unit": unit, "series": charts[title]} for title in titles[:_MOST_CHARTS]]
    return drawn, [(format_value(title), format_value(value)) for title, value in constant.items()]


def _only_value(series: list[dict[str, Any]]) -> float | None:
    edges = np.concatenate([edge for each in series for edge in (each["line"].low, each["line"].high)])
    values = np.unique(edges[~np.isnan(edges)])
    return float(values[0]) if len(values) == 1 else None


def _broken_at(restarts: list[float], points: np.ndarray) -> Line:
    """A thinned line, with a gap where no job was there to be sampled."""
    pieces = []
    for piece in np.split(points, np.searchsorted(points[:, 0], sorted(restarts))):
        line = thinned(Line(*piece.T), math.ceil(_MOST_POINTS * len(piece) / len(points)), with_extremes=True)
        edges = [line.values if edge is None else edge for edge in (line.low, line.high)]
        pieces += [np.array([line.ticks, line.values, *edges]), np.full((4, 1), np.nan)]
    return Line(*np.hstack(pieces))


def _level_tone(level: str) -> str:
    return level if level in ("info", "warning", "error") else ""
