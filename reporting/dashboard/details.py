"""One run: its attempts, with why each ended and what it cost; what it printed; and its config, notes and values."""

import math
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from .._os.files import open_inside
from .._text.masking import mask, mask_text
from .._text.messages import counted
from ..analysis.rows import RunRow, telling_metrics
from ..analysis.stored import StoredRun
from ..analysis.summary import MetricSummary
from ..display import format_duration, format_tick, format_value
from ..records import Alert
from ..runs.run import OUTPUT_FILE, Attempt, attempt_file
from ..runs.stacks import read_stacks
from ..views import health
from ..views.cells import param_text
from .catalog import Catalog
from .cells import Json, finite, last_cell, table, value_cell
from .contents import contents

_HEADLINES = 4
_MOST_ALERTS = 1000
_OUTPUT_STEP = 100_000  # bytes. The page has the last one or two steps, so that its text mostly just grows.
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")


def details(catalog: Catalog, run: int, with_code_and_output: bool = True) -> Json:
    row, stacks = catalog[run].row, read_stacks(catalog[run].row.run.dir)
    timeline, ends = row.timeline, [*(attempt.started for attempt in row.attempts[1:]), math.inf]
    spans = [(timeline.begun, timeline.end, "kept"), *timeline.lost]
    size = {"took": format_duration(row.duration or 0), "reported": counted(row.summary.count, "record")}
    return {
        "facts": list((health.about(row) | size).items()),
        "damage": row.damage,
        "attempts": [
            _attempt(row, attempt, end)
            | {"printed": with_code_and_output and printed_size(row.run, attempt.number) > 0}
            for attempt, end in zip(row.attempts, ends, strict=True)
        ],
        "spans": [{"from": finite(start), "to": finite(stop), "kind": kind} for start, stop, kind in spans],
        "goodput": f"Goodput {health.goodput_text(timeline.spent())}",
        "stacks": stacks and {"time": stacks[0], "text": stacks[1], "isCurrent": health.is_stalled(row)},
        "alerts": list(map(alert_facts, row.alerts[-_MOST_ALERTS:])),
        "notes": _facts(mask(row.notes), format_value),
        "config": _facts(mask(row.params), param_text),
        "values": table(["metric", "last", "at", "best", "best at"], map(_values, row.metrics, row.metrics.values())),
        "headlines": [_headline(*each) for each in list(telling_metrics([row]).items())[:_HEADLINES]],
        "contents": contents(catalog, [run]),
        "patch": mask_text(row.trained.git_diff or "") if with_code_and_output else "",
    }


def output(catalog: Catalog, run: int, attempt: int) -> str:
    """The end of what an attempt has printed, as plain text."""
    name = attempt_file(int(attempt), OUTPUT_FILE)
    with suppress(OSError), open_inside(catalog[run].row.run.dir, name) as file:
        if start := max(0, os.fstat(file.fileno()).st_size // _OUTPUT_STEP - 1) * _OUTPUT_STEP:
            file.seek(start)
            file.readline(_OUTPUT_STEP // 2)
        text = _ESCAPES.sub("", file.read(2 * _OUTPUT_STEP).decode(errors="replace"))
        return f"(What came before is in {name}.)\n{text}" if start else text
    return ""


def printed_size(run: StoredRun, attempt: int | None = None) -> int:
    """How many bytes an attempt has printed; by default, the latest attempt."""
    number = attempt or (run.info.get("attempt") or {}).get("number", 1)
    try:
        return os.lstat(run.dir / attempt_file(number, OUTPUT_FILE)).st_size
    except OSError:
        return 0


def alert_facts(alert: Alert) -> Json:
    return {"text": mask_text(alert.text), "level": alert.level, "time": finite(alert.time)}


def _attempt(row: RunRow, attempt: Attempt, until: float) -> Json:
    """What the page shows of an attempt. Its cost is the time lost `until` the next one began."""
    spent = row.timeline.spent(attempt.started, until)
    lost = {
        "of its work was redone": spent.redone,
        "went to waiting": spent.waiting - spent.hung,
        "it hung": spent.hung,
    }
    costs = [f"{format_duration(seconds)} {what}" for what, seconds in lost.items() if seconds]
    resumes = [each for each in row.timeline.resumes if attempt.started <= each.time < until]
    return {
        "status": attempt.status,
        "started": finite(attempt.started),
        "ended": finite(attempt.ended or row.timeline.end),
        "why": health.ending_text(attempt),
        "traceback": mask_text(str((attempt.error or {}).get("traceback") or "")),
        "cost": [
            *(f"{health.resume_text(each)}; {health.faithfulness_text(each)}" for each in resumes),
            "; ".join([health.ticks_text(attempt), *costs]),
        ],
        "facts": list(health.origin(attempt).items()),
    }


def _facts(named: Mapping[str, Any], as_text: Callable[[Any], str]) -> list[tuple[str, str]]:
    """Pairs of a name and its value as text. A string stays as it is, with its line breaks."""
    return [(name, it if it and isinstance(it, str) else as_text(it)) for name, it in named.items()]


def _values(name: str, metric: MetricSummary) -> list[Json]:
    def at(tick: float) -> Json:
        return {"text": format_tick(metric.tick_type, tick), "number": finite(tick), "tone": "quiet"}

    best_at = {"text": ""} if metric.best is None else at(metric.best_tick)
    return [{"text": name}, last_cell(metric), at(metric.last_tick), value_cell(metric.best), best_at]


def _headline(name: str, metric: MetricSummary) -> Json:
    best = f"best {format_value(metric.best)} at {format_tick(metric.tick_type, metric.best_tick)}"
    return {"name": name, "last": last_cell(metric)["text"], "best": "" if metric.best is None else best}
