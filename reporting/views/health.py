"""What `show` says of how a job went: its attempts, goodput, resumes, alerts, use of the machine, and ending."""

import math
import textwrap
import time
from collections.abc import Sequence

from .._text.layout import aligned, styled, wrapped
from .._text.messages import counted
from ..analysis.restarts.faithfulness import Difference
from ..analysis.restarts.goodput import TimeSpent, last_sign_of_life, time_spent
from ..analysis.restarts.timeline import Resume, Timeline
from ..analysis.rows import RunRow
from ..display import format_duration, format_path, format_tick, format_value
from ..runs.run import Attempt
from ..runs.stacks import STACKS_FILE, read_stacks
from .cells import clock_text, status_text, value_text

_LAST_ATTEMPTS, _LAST_RESUMES = 10, 5
_LEVEL_STYLES = {"warning": "yellow", "error": "red"}
_ENDINGS = {"crashed": "died without a word: killed, or out of memory", "interrupted": "was told to stop"}


def attempt_lines(row: RunRow, width: int, whole: bool) -> list[str]:
    """A line for each, with why it ended; unless `whole`, for the latest only."""
    attempts = row.run.attempts()
    shown = attempts if whole else attempts[-_LAST_ATTEMPTS:]
    lines = _earlier(len(attempts) - len(shown))
    for line, attempt in zip(aligned(map(_attempt_cells, shown)), shown, strict=True):
        ending = (
            ending_text(attempt) if whole else textwrap.shorten(ending_text(attempt), width - 2, placeholder=" ...")
        )
        lines += wrapped([line, ending], width)
    return [line for line in lines if line]


def health_facts(row: RunRow, whole: bool) -> dict[str, list[list[str]]]:
    """Lines by their label, each in parts. Unless `whole`, only what restarts cost, and the last one to go wrong."""
    timeline, status = row.timeline, row.run.status
    if not whole:
        goodput = [[goodput_text(time_spent(row.run, status, timeline))]] if timeline.resumes else []
        return {"goodput": goodput, "resumes": _resume_lines([it for it in timeline.resumes if it.difference][-1:])}
    has_records = timeline.last_record_time is not None
    alerts = [
        [styled(clock_text(it.time), "dim"), value_text(it.level, _LEVEL_STYLES.get(it.level, "")), value_text(it.text)]
        for it in timeline.last_alerts
    ]
    return {
        "last seen": _last_seen(row, timeline) if status == "crashed" else [],
        "goodput": [[goodput_text(time_spent(row.run, status, timeline))]] if has_records else [],
        "resumes": _resume_lines(timeline.resumes),
        "alerts": [_earlier(timeline.alert_count - len(alerts)), *alerts],
    }


def health_sections(row: RunRow, whole: bool, with_system: bool) -> list[list[str]]:
    """What ends the page, where the eye falls first. Unless `whole`, only where the job is stuck."""
    timeline, sections = row.timeline, []
    if whole and with_system and timeline.system:
        count = max(metric.count for metric in timeline.system.values())
        table = [[styled(word, "dim") for word in (f"system, {counted(count, 'sample')}", "last", "mean", "peak")]]
        for name, it in timeline.system.items():
            table.append([f"  {format_value(name)}", *(f"{x:,.1f}" for x in (it.last, it.total / it.count, it.peak))])
        sections.append(aligned(table, right=(1, 2, 3)))
    if stacks := read_stacks(row.run.dir):
        taken, main_thread = stacks
        file = format_path(row.run.dir / STACKS_FILE)
        heading = f"The run stalled at {clock_text(taken)}. All threads' stacks are in {file}."
        # The place tells nothing of a job that went on from there.
        went_on = taken < (timeline.last_record_time or 0) or row.status == "finished"
        sections.append(
            [styled(heading, "dim")] * whole if went_on else _quoted(f"{heading} The main one:", main_thread)
        )
    if whole and (traceback := (row.run.info.get("error") or {}).get("traceback")):
        sections.append(_quoted("The run failed with:", str(traceback)))
    return sections


def goodput_text(spent: TimeSpent) -> str:
    """Such as `72% of 1h 00m: 10m 00s to redone steps, 6m 48s to waiting`. A run that lost any time has under 100%."""
    lost = {"redone steps": spent.redone, "waiting": spent.waiting}
    parts = [f"{format_duration(seconds)} to {name}" for name, seconds in lost.items() if seconds]
    percent = min(100 * spent.goodput, 99.9) if parts else 100.0
    return f"{round(percent, 1):g}% of {format_duration(spent.total)}{': ' * bool(parts)}{', '.join(parts)}"


def resume_text(resume: Resume) -> str:
    """Such as `resumed from tick 1200 after 6m 48s`."""
    text = "resumed" if resume.restarted else "rewound"
    if resume.tick is not None or resume.epoch is not None:
        place = f"epoch {resume.epoch}" if resume.tick is None else f"tick {resume.tick}"
        text += f" {'from' if resume.restarted else 'to'} {place}"
    return f"{text} after {format_duration(resume.waited)}" if resume.restarted else text


def faithfulness_text(resume: Resume) -> str:
    """How the redone records compare with the superseded ones."""
    if resume.difference:
        return _difference_text(resume.difference)
    if resume.compared:
        rest = f", of {resume.superseded:,} superseded" if resume.superseded > resume.compared else ""
        return f"the same in {counted(resume.compared, 'redone record')}{rest}"
    return f"{resume.superseded:,} superseded, none to compare" if resume.superseded else "nothing redone"


def _difference_text(found: Difference) -> str:
    place = f"tick {found.tick}" if found.tick_type == "STEP" else format_tick(found.tick_type, found.tick)
    before, after = format_value(found.before), format_value(found.after)
    if before == after:
        before, after = f"{found.before:.8g}", f"{found.after:.8g}"
    percent = 100 * found.relative
    size = "" if math.isinf(percent) else f" by {percent:,.0f}%" if percent >= 10 else f" by {percent:.2g}%"
    return f"differs from {place}{size} ({format_value(f'{found.phase}/{found.metric}')} {after}, was {before})"


def _attempt_cells(attempt: Attempt) -> list[str]:
    seconds = attempt.started and (attempt.ended or time.time()) - attempt.started
    ticks = "ticks " + " to ".join(map(format_value, attempt.ticks)) if attempt.ticks else "no training"
    ticks += styled(", uncommitted changes", "dim") if attempt.git_diff else ""
    started, took = clock_text(attempt.started, "%Y-%m-%d %H:%M"), format_duration(seconds) if seconds else ""
    return [f"attempt {attempt.number}", status_text(attempt.status), styled(started, "dim"), took, ticks]


def ending_text(attempt: Attempt) -> str:
    """Why it ended, where its status does not say all."""
    if not (error := attempt.error):
        return _ENDINGS.get(attempt.status, "")
    rank = f"rank {error['rank']}: " if error.get("rank") else ""
    return format_value(rank + ": ".join(filter(None, [str(error["type"]), str(error["message"]).partition("\n")[0]])))


def _last_seen(row: RunRow, timeline: Timeline) -> list[list[str]]:
    seen, system = last_sign_of_life(row.run, timeline), timeline.system
    lines = [[f"{clock_text(seen)}, {format_duration(time.time() - seen)} ago"]] if seen else []
    if (rss := system.get("rss_mb")) and rss.time >= row.run.info["started"]:  # else it is an earlier process's
        memory = f"memory at {clock_text(rss.time, '%H:%M:%S')}: the job had {rss.last:,.0f} MB"
        if (used := system.get("memory_used_mb")) and (limit := system.get("memory_limit_mb")):
            memory += f"; {used.last:,.0f} of {limit.last:,.0f} MB were in use"
        lines.append([memory])
    return lines


def _resume_lines(found: Sequence[Resume]) -> list[list[str]]:
    hidden = found[:-_LAST_RESUMES]
    differing = sum(resume.faithful is False for resume in hidden)
    lines = [_earlier(len(hidden), f", of which {differing:,} not faithful" if differing else "")]
    for it in found[-_LAST_RESUMES:]:
        style = {True: "green", False: "yellow", None: "dim"}[it.faithful]
        lines += [[styled(clock_text(it.time), "dim"), resume_text(it)], [styled(f"  {faithfulness_text(it)}", style)]]
    return lines


def _quoted(heading: str, traceback: str) -> list[str]:
    return [
        styled(heading, "bold red"),
        *(f"  {format_value(it.expandtabs())}" for it in traceback.rstrip().split("\n")),
    ]


def _earlier(count: int, remark: str = "") -> list[str]:
    return [styled(f"{count:,} earlier{remark}, and then:", "dim")] if count > 0 else []
