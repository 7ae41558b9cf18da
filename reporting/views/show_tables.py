"""The tables of `reporting show`: facts, settings, and last and best values."""

import json
import shlex
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from .._text.messages import counted
from .._text.tables import TextColumn, as_text
from ..analysis.summary import MetricSummary
from ..display import format_duration, format_path, format_tick, format_value
from ..records import Stream
from .listing import date_of
from .overview import RunOverview
from .rich_text import new_table, status_text, text_of
from .terminal_charts import HUES

_UNSET = "(not set)"
_LONGEST_NUMBER = 24


def headlines(runs: Sequence[RunOverview]) -> RenderableType:
    lines = []
    for number, row in enumerate(run.row for run in runs):
        parts = [_tag(number)] if len(runs) > 1 else []
        parts += [text_of(row.name, "bold"), status_text(row.status)]
        parts += [Text("" if row.duration is None else format_duration(row.duration))]
        parts += [Text(counted(row.summary.count, "record"))]
        lines += [Text("  ").join(parts), *(text_of(sentence, "red") for sentence in row.damage)]
    return Group(*lines)


def facts(overview: RunOverview) -> RenderableType:
    run, info = overview.row.run, overview.row.run.info
    rows = {
        "folder": format_path(run.location),
        "task": info.get("task"),
        "tags": ", ".join(overview.row.tags),
        "started": date_of(overview.row, "%Y-%m-%d %H:%M:%S"),
        "by": f"{info.get('user')} on {info.get('host')}",
        "command": shlex.join(map(str, info.get("argv", []))),
        "commit": info.get("git_commit"),
        "error": (error := info.get("error")) and f"{error['type']}: {error['message']}",
    }
    table = new_table("", "")
    for name, value in rows.items():
        if value:
            table.add_row(Text(name, "dim"), text_of(value))
    notes = [Text.assemble(text_of(name), " ", text_of(value)) for name, value in overview.notes.items()]
    settings = [text_of(f"{name}={value}") for name, value in _settings(overview).items()]
    for name, cells in (("notes", notes), ("settings", settings)):
        if cells:
            table.add_row(Text(name, "dim"), Text("  ").join(cells))
    return table


def differences(runs: Sequence[RunOverview], room: int) -> RenderableType:
    settings = []
    for run in runs:
        info = run.row.run.info
        about = {
            "(task)": info["task"],
            "(commit)": (info["git_commit"] or "")[:10],
            "(command)": shlex.join(info["argv"]),
        }
        settings.append(_settings(run) | {key: value for key, value in about.items() if value})
    names = dict.fromkeys(name for each in settings for name in each)
    differing = [name for name in names if len({each.get(name) for each in settings}) > 1]
    if not differing:
        return Text("The runs have the same settings.", "dim")
    cells = {name: [format_value(each.get(name, _UNSET)) for each in settings] for name in differing}
    # Long text goes below the table, where it has whole lines.
    short = [name for name in differing if max(map(len, cells[name])) <= _LONGEST_NUMBER]
    columns = [TextColumn("settings that differ", list(map(format_value, short)))]
    columns += [TextColumn(f"#{n + 1}", [cells[name][n] for name in short]) for n in range(len(runs))]
    parts = [Text(as_text(columns, room).rstrip())] if short else []
    for name in differing:
        if max(map(len, cells[name])) > _LONGEST_NUMBER:
            parts += [text_of(name), *(Text.assemble("  ", _tag(n), " ", text) for n, text in enumerate(cells[name]))]
    return Group(*parts)


def values(runs: Sequence[RunOverview]) -> RenderableType:
    several = len(runs) > 1
    streams: dict[Stream, dict[str, dict[int, MetricSummary]]] = {}
    for number, run in enumerate(runs):
        for metric in run.metrics:
            streams.setdefault((metric.phase, metric.tick_type), {}).setdefault(metric.name, {})[number] = metric
    table = new_table("metric", *["run"] * several, "last", "best", "at", right=("last", "best"))
    for stream, metrics in streams.items():
        ticks = {each.tick for run in runs if (each := run.row.summary.streams.get(stream))}
        to = f" to {format_tick(stream[1], *ticks)}" if len(ticks) == 1 else f" by {stream[1].lower()}"
        table.add_row(Text.assemble(text_of(stream[0], "bold"), text_of("" if ticks == {0} else to, "dim")))
        for name, of_runs in metrics.items():
            label = text_of(f"  {name}")
            for number, metric in of_runs.items():
                cells = [label, *[_tag(number)] * several, text_of(metric.marked_last)]
                if metric.best is not None:
                    at = format_tick(stream[1], metric.best_tick) if ticks != {0} else ""
                    cells += [text_of(metric.best, "yellow"), Text(at, "dim")]
                table.add_row(*cells)
                label = Text()
    for column in table.columns[1:]:  # only names and long text give way, so no number is broken
        column.no_wrap = all(isinstance(cell, str) or cell.cell_len <= _LONGEST_NUMBER for cell in column.cells)  # type: ignore[union-attr]
    return table if table.row_count else Text("No values yet.", "dim")


def _tag(number: int) -> Text:
    return Text.assemble((f"#{number + 1}", HUES[number % len(HUES)]))


def _settings(run: RunOverview) -> dict[str, str]:
    """Each in full, as JSON, so that two which differ never look alike."""
    return {key: json.dumps(value, ensure_ascii=False, sort_keys=True) for key, value in run.row.params.items()}
