"""The page of `reporting show`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...analysis.rows import RunRow, phase_order
from ...display import format_duration, format_tick, format_value
from ..line_charts import COLOURS, curve_keys, run_charts
from ..listing import date_of
from ..overview import is_named
from . import health, tables
from .document import save_page
from .galleries import galleries_of

_MOST_CURVES = 36
_MOST_VALUES = 1000
_MOST_HEADLINES = 4
_TRACEBACK_END = 8000  # characters


def save_run_page(rows: Sequence[RunRow], patterns: Sequence[str], path: Path) -> None:
    """Several runs are overlaid. `patterns` choose among the metrics and the media."""
    several = len(rows) > 1
    values = [(row, name, m) for row in rows for name, m in row.metrics.items() if is_named(m, patterns)]
    keys = curve_keys(metric for _, _, metric in values)
    charts, labels = run_charts(rows, keys[:_MOST_CURVES])
    galleries, media_remarks = galleries_of([(format_value(row.name) * several, row) for row in rows], patterns)
    system, constant_system = health.system_charts(rows)
    script_data = {
        "groups": [{"label": label} for label in labels],
        "coloured": min(len(labels), len(COLOURS)),
        "charts": charts,
        "galleries": galleries,
        "system": system,
    }
    save_page(
        path,
        "run.html",
        script_data,
        runs=[_about(row) for row in rows],
        headlines=[] if several else _headlines(rows[0], patterns),
        constant_system=constant_system,
        alerts=health.alert_table(rows),
        goodputs=[health.goodput_of(row) for row in rows if row.summary.count],
        omitted_charts=len(keys[_MOST_CURVES:]),
        value_columns=tables.value_columns(values[:_MOST_VALUES], several),
        omitted_values=len(values[_MOST_VALUES:]),
        media_remarks=media_remarks,
        differences=tables.config_differences(rows, {}),
        shared=tables.shared_config(rows),
    )


def _about(row: RunRow) -> dict[str, Any]:
    info = row.run.info
    facts = {
        "task": row.task,
        "tags": ", ".join(row.tags),
        "started": date_of(row, "%Y-%m-%d %H:%M:%S %Z"),
        "took": row.duration and format_duration(row.duration),
        "records": f"{row.summary.count:,}",
        "by": f"{info.get('user')} on {info.get('host')}",
        "command": shlex.join(map(str, info.get("argv", []))),
        "commit": info.get("git_commit"),
    }
    error = info.get("error")
    return {
        "name": format_value(row.name),
        "status": row.status,
        "tone": tables.status_tone(row.status),
        "damage": row.damage,
        "facts": _texts({name: value for name, value in facts.items() if value}),
        "notes": _texts(row.run.notes),
        "error": error and tables.clipped(format_value(f"{error['type']}: {error['message']}")),
        "traceback": error and (error.get("traceback") or "")[-_TRACEBACK_END:],
    }


def _headlines(row: RunRow, patterns: Sequence[str]) -> list[dict[str, str]]:
    """The last value of the metrics that have a goal, with the best beside it."""
    named = [(name, m) for name, m in row.metrics.items() if m.best is not None and is_named(m, patterns)]
    named.sort(key=lambda pair: (phase_order(pair[1]), pair[1].goal != "max"))
    return [
        {
            "name": format_value(name),
            "last": format_value(m.marked_last),
            "best": f"best {format_value(m.best)} at {format_tick(m.tick_type, m.best_tick)}" * (m.count > 1),
        }
        for name, m in named[:_MOST_HEADLINES]
    ]


def _texts(facts: dict[str, Any]) -> list[tuple[str, str]]:
    return [(format_value(name), tables.clipped(format_value(value))) for name, value in facts.items()]
