"""One run: its attempts, with why each ended and what it cost; what it printed; and its config, notes and values."""

import math
import os
import re
import shlex
from contextlib import suppress

from .._os.files import open_inside
from .._text.masking import mask, mask_argv, mask_text
from .._text.messages import counted
from ..analysis.restarts.goodput import TimeSpent, training_clock
from ..analysis.restarts.timeline import Resume
from ..analysis.rows import RunRow, telling_metrics
from ..analysis.stored import StoredRun
from ..display import format_duration, format_tick, format_value
from ..errors import ReportingError
from ..records import Alert
from ..runs.run import OUTPUT_FILE, Attempt, attempt_file
from ..runs.stacks import read_stacks
from ..views.cells import clock_text, param_text
from ..views.health import ending_text, faithfulness_text, goodput_text, resume_text
from .catalog import Catalog, Entry
from .cells import Json, facts, finite, last_cell, table, value_cell
from .curves import contents

_HEADLINES = 4
_MOST_ALERTS = 1000
_OUTPUT_STEP = 100_000  # bytes. The page has the last one or two steps, so that its text mostly just grows.
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")


def details(catalog: Catalog, run: int, with_code_and_output: bool = True) -> Json:
    entry = catalog[run]
    row, attempts, timeline = entry.row, entry.row.run.attempts(), entry.row.timeline
    clock = training_clock(row.run, row.status, timeline)
    costs = clock.by_attempt([attempt.started for attempt in attempts])
    ends = [*(attempt.started for attempt in attempts[1:]), math.inf]
    told = [
        _attempt(row, attempt, spent, [it for it in timeline.resumes if attempt.started <= it.time < end], clock.end)
        | {"printed": with_code_and_output and printed_size(row.run, attempt.number) > 0}
        for attempt, spent, end in zip(attempts, costs, ends, strict=True)
    ]
    spans = [(clock.begun, clock.end, "kept"), *clock.lost]
    stacks = read_stacks(row.run.dir)
    trained = next((attempt for attempt in reversed(attempts) if attempt.trained), attempts[-1])
    return {
        "facts": _about(row, trained),
        "damage": row.damage,
        "attempts": told,
        "spans": [{"from": finite(start), "to": finite(stop), "kind": kind} for start, stop, kind in spans],
        "goodput": f"Goodput {goodput_text(clock.spent())}",
        "stacks": stacks and {"time": stacks[0], "text": stacks[1], "isCurrent": is_stalled(row)},
        "alerts": list(map(alert_facts, entry.alerts[-_MOST_ALERTS:])),
        "notes": _notes(row),
        "config": [(key, it if isinstance(it, str) else param_text(it)) for key, it in mask(row.params).items()],
        "values": _values(row),
        "headlines": _headlines(entry),
        "contents": contents(catalog, [run]),
        "patch": mask_text(trained.git_diff or "") if with_code_and_output else "",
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
    """By default, of the latest attempt."""
    number = attempt or (run.info.get("attempt") or {}).get("number", 1)
    try:
        return os.lstat(run.dir / attempt_file(number, OUTPUT_FILE)).st_size
    except OSError:
        return 0


def is_stalled(row: RunRow) -> bool:
    """Whether the run has stalled, and has not gone on since."""
    stacks = None if row.status == "finished" else read_stacks(row.run.dir)
    return stacks is not None and stacks[0] >= max(row.summary.time, row.run.info["started"])


def alert_facts(alert: Alert) -> Json:
    return {"text": mask_text(alert.text), "level": alert.level, "time": finite(alert.time)}


def _attempt(row: RunRow, attempt: Attempt, spent: TimeSpent, resumes: list[Resume], now: float) -> Json:
    lost = {
        "of its work was redone": spent.redone,
        "went to waiting": spent.waiting - spent.hung,
        "it hung": spent.hung,
    }
    work = "trained ticks " + " to ".join(map(format_value, attempt.ticks)) if attempt.ticks else "no training"
    return {
        "status": attempt.status,
        "started": finite(attempt.started),
        "ended": finite(attempt.ended or now),
        "why": mask_text(ending_text(attempt)),
        "traceback": mask_text(str((attempt.error or {}).get("traceback") or "")),
        "cost": [
            *(f"{resume_text(it)}; {faithfulness_text(it)}" for it in resumes),
            "; ".join([work, *(f"{format_duration(seconds)} {what}" for what, seconds in lost.items() if seconds)]),
        ],
        "facts": _origin(attempt),
    }


def _origin(attempt: Attempt) -> list[tuple[str, str]]:
    command = shlex.join(mask_argv(list(map(str, attempt.argv))))
    commit = attempt.git_commit and attempt.git_commit + ", with uncommitted changes" * bool(attempt.git_diff)
    return facts({"by": " on ".join(filter(None, [attempt.user, attempt.host])), "command": command, "commit": commit})


def _about(row: RunRow, trained: Attempt) -> list[tuple[str, str]]:
    took = row.duration and format_duration(row.duration)
    own = {"task": row.task, "started": clock_text(row.started, "%Y-%m-%d %H:%M:%S %Z"), "took": took}
    return facts(own | {"reported": counted(row.summary.count, "record"), "folder": mask(row.run.location)}) + _origin(
        trained
    )


def _notes(row: RunRow) -> list[tuple[str, str]]:
    with suppress(ReportingError):
        return [(name, it if isinstance(it, str) else format_value(it)) for name, it in mask(row.run.notes).items()]
    return []


def _values(row: RunRow) -> Json:
    def tick(tick_type: str, tick: float) -> Json:
        return {"text": format_tick(tick_type, tick), "number": finite(tick), "tone": "quiet"}

    rows = [
        [{"text": name}, last_cell(it), tick(it.tick_type, it.last_tick), value_cell(it.best), best_at]
        for name, it in row.metrics.items()
        for best_at in [{"text": ""} if it.best is None else tick(it.tick_type, it.best_tick)]
    ]
    return table(["metric", "last", "at", "best", "best at"], rows)


def _headlines(entry: Entry) -> list[Json]:
    return [
        {"name": name, "last": last_cell(it)["text"]}
        | {"best": f"best {format_value(it.best)} at {format_tick(it.tick_type, it.best_tick)}" * (it.best is not None)}
        for name, it in list(telling_metrics([entry.row]).items())[:_HEADLINES]
    ]
