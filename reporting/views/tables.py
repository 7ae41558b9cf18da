"""The tables of `reporting show`: facts, settings, and last and best values."""

import json
import shlex
from collections.abc import Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from .._values.config import dotted
from ..display import format_path, format_tick
from .choosing import matches
from .digest import Digest
from .page import date_of, duration_of, new_table, status_text, text_of
from .terminal_charts import HUES

_UNSET = "(not set)"


def headlines(digests: Sequence[Digest]) -> RenderableType:
    lines = []
    for number, digest in enumerate(digests):
        parts = [_tag(number)] if len(digests) > 1 else []
        parts += [text_of(digest.run.dir.name, "bold"), status_text(digest.status)]
        parts += [
            Text(duration_of(digest.run, digest.status)),
            Text(f"{digest.count:,} record{'s' * (digest.count != 1)}"),
        ]
        lines.append(Text("  ").join(parts))
    return Group(*lines)


def facts(digest: Digest) -> RenderableType:
    run, info = digest.run, digest.run.info
    rows = {
        "folder": format_path(run.dir),
        "task": info.get("task"),
        "started": date_of(run, "%Y-%m-%d %H:%M:%S"),
        "by": f"{info.get('user')} on {info.get('host')}",
        "command": shlex.join(map(str, info.get("argv", []))),
        "commit": info.get("git_commit"),
    }
    table = new_table("", "")
    for name, value in rows.items():
        if value:
            table.add_row(Text(name, "dim"), text_of(value))
    notes = [Text.assemble(text_of(name), " ", text_of(value)) for name, value in digest.notes.items()]
    settings = [text_of(f"{name}={value}") for name, value in _settings(info).items()]
    for name, cells in (("notes", notes), ("settings", settings)):
        if cells:
            table.add_row(Text(name, "dim"), Text("  ").join(cells))
    return table


def differences(digests: Sequence[Digest]) -> RenderableType:
    columns = []
    for digest in digests:
        info = digest.run.info
        about = {"(task)": info.get("task"), "(commit)": (info.get("git_commit") or "")[:10] or None}
        about["(command)"] = shlex.join(map(str, info.get("argv", [])))
        columns.append(_settings(info) | {key: value for key, value in about.items() if value})
    table = new_table("settings that differ", *(f"#{number}" for number in range(1, len(digests) + 1)))
    for name in dict.fromkeys(name for column in columns for name in column):
        values = [column.get(name, _UNSET) for column in columns]
        if len(set(values)) > 1:
            table.add_row(text_of(name), *(text_of(value, "dim" if value is _UNSET else "") for value in values))
    return table if table.row_count else Text("The runs have the same settings.", "dim")


def values(digests: Sequence[Digest], patterns: Sequence[str]) -> RenderableType:
    several = len(digests) > 1
    table = new_table("metric", *["run"] * several, "last", "best", "at", right=("last", "best"))
    for stream in dict.fromkeys(stream for digest in digests for stream in digest.sheets):
        sheets = {number: digest.sheets[stream] for number, digest in enumerate(digests) if stream in digest.sheets}
        names = dict.fromkeys(name for sheet in sheets.values() for name in sheet.metrics)
        wanted = [name for name in names if not patterns or matches(name, patterns)]
        ticks = {sheet.tick for sheet in sheets.values()}
        if wanted:
            to = f" to {format_tick(stream[1], *ticks)}" if len(ticks) == 1 else f" by {stream[1].lower()}"
            table.add_row(Text.assemble(text_of(stream[0], "bold"), text_of("" if ticks == {0} else to, "dim")))
        for name in wanted:
            label = text_of(f"  {name}")
            for number, sheet in sheets.items():
                if metric := sheet.metrics.get(name):
                    cells = [label, *[_tag(number)] * several, text_of(metric.last)]
                    if metric.best is not None:
                        at = format_tick(stream[1], metric.best_at) if ticks != {0} else ""
                        cells += [text_of(metric.best, "yellow"), Text(at, "dim")]
                    table.add_row(*cells)
                    label = Text()
    return table if table.row_count else Text("No values yet.", "dim")


def _tag(number: int) -> Text:
    return Text.assemble((f"#{number + 1}", HUES[number % len(HUES)]))


def _settings(info: dict[str, Any]) -> dict[str, str]:
    """Each in full, as JSON, so that two which differ never look alike."""
    flat = dotted(info.get("config", {}))
    return {key: json.dumps(value, ensure_ascii=False, sort_keys=True) for key, value in flat.items()}
