"""How a job went: its origin, attempts, goodput, resumes, alerts, use of the machine, and ending."""

import math
import shlex
import textwrap
import time
from collections.abc import Sequence
from statistics import fmean

from .._text.layout import aligned, styled, wrapped
from .._text.masking import mask, mask_argv, mask_text
from .._text.messages import counted
from ..analysis.restarts.faithfulness import Difference
from ..analysis.restarts.goodput import TimeSpent
from ..analysis.restarts.timeline import Resume
from ..analysis.rows import RunRow
from ..display import format_duration, format_path, format_tick, format_value
from ..runs.run import Attempt
from ..runs.stacks import STACKS_FILE, read_stacks
from .cells import clock_text, status_text, told_apart, value_text

_LAST_ATTEMPTS, _LAST_RESUMES, _LAST_ALERTS = 10, 5, 10
_LEVEL_STYLES = {"warning": "yellow", "error": "red"}
_ENDINGS = {"crashed": "died without a word: killed, or out of memory", "interrupted": "was told to stop"}


def about(row: RunRow) -> dict[str, str]:
    """Where the run is, and where it came from."""
    facts = {"folder": format_path(mask(row.run.location)), "task": row.task, "tags": ", ".join(row.tags)}
    facts["started"] = clock_text(row.started, "%Y-%m-%d %H:%M:%S %Z")
    return {label: text for label, text in facts.items() if text} | origin(row.trained)


def origin(attempt: Attempt) -> dict[str, str]:
    """Who ran the attempt, its command and its commit. Masked again: an earlier release may have missed a secret."""
    facts = {
        "by": " on ".join(filter(None, [attempt.user, attempt.host])),
        "command": shlex.join(mask_argv(list(map(str, attempt.argv)))),
        "commit": f"{attempt.git_commit}, with uncommitted changes" if attempt.git_diff else attempt.git_commit,
    }
    return {label: text for label, text in facts.items() if text}


def attempt_lines(row: RunRow, width: int, whole: bool) -> list[str]:
    """A line for each attempt, with why it ended; unless `whole`, for the last few only."""
    shown = row.attempts if whole else row.attempts[-_LAST_ATTEMPTS:]
    lines = _omitted_line(len(row.attempts) - len(shown))
    for line, ending in zip(aligned(map(_attempt_cells, shown)), map(ending_text, shown), strict=True):
        lines += wrapped([line, ending if whole else textwrap.shorten(ending, width - 2, placeholder=" ...")], width)
    return [line for line in lines if line]


def health_facts(row: RunRow, whole: bool) -> dict[str, list[list[str]]]:
    """Lines by their label, each in parts. Unless `whole`, only the goodput and the last resume that differed."""
    resumes, goodput = row.timeline.resumes, [[goodput_text(row.timeline.spent())]]
    if not whole:
        unfaithful = [resume for resume in resumes if resume.difference]
        return {"goodput": goodput if resumes else [], "resumes": _resume_lines(unfaithful[-1:])}
    alerts = [
        [styled(clock_text(it.time), "dim"), value_text(it.level, _LEVEL_STYLES.get(it.level, "")), value_text(it.text)]
        for it in row.alerts[-_LAST_ALERTS:]
    ]
    return {
        "last seen": _last_seen(row) if row.run.status == "crashed" else [],
        "goodput": goodput if row.summary.count else [],
        "resumes": _resume_lines(resumes),
        "alerts": [_omitted_line(len(row.alerts) - len(alerts)), *alerts],
    }


def health_sections(row: RunRow, whole: bool, with_system: bool) -> list[list[str]]:
    """The page's last sections: system metrics, stalls and the traceback. Unless `whole`, only a current stall."""
    sections = []
    if whole and with_system and row.system:
        count = max(len(samples.seqs) for samples in row.system.values())
        table = [[styled(word, "dim") for word in (f"system, {counted(count, 'sample')}", "last", "mean", "peak")]]
        for name, (*_, values, _) in row.system.items():
            table.append([f"  {format_value(name)}", *(f"{x:,.1f}" for x in (values[-1], fmean(values), max(values)))])
        sections.append(aligned(table, right=(1, 2, 3)))
    if stacks := read_stacks(row.run.dir):
        taken, main_thread = stacks
        file = format_path(row.run.dir / STACKS_FILE)
        heading = f"The run stalled at {clock_text(taken)}. All threads' stacks are in {file}."
        if is_stalled(row):
            sections.append(_quoted(f"{heading} The main one:", main_thread))
        elif whole:
            sections.append([styled(heading, "dim")])
    if whole and (traceback := (row.run.info.get("error") or {}).get("traceback")):
        sections.append(_quoted("The run failed with:", str(traceback)))
    return sections


def is_stalled(row: RunRow) -> bool:
    """Whether the run has stalled, and has not gone on since."""
    stacks = None if row.status == "finished" else read_stacks(row.run.dir)
    return stacks is not None and stacks[0] >= max(row.summary.time, row.run.info["started"])


def goodput_text(spent: TimeSpent) -> str:
    """Such as `72% of 1h 00m: 10m 00s to redone steps, 6m 48s to waiting`. A run that lost any time has under 100%."""
    lost = {"redone steps": spent.redone, "waiting": spent.waiting}
    parts = [f"{format_duration(seconds)} to {name}" for name, seconds in lost.items() if seconds]
    percent = min(100 * spent.goodput, 99.9) if parts else 100.0
    return f"{round(percent, 1):g}% of {format_duration(spent.total)}{': ' if parts else ''}{', '.join(parts)}"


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
    before, after = told_apart(found.before, found.after)
    percent = 100 * found.relative
    size = "" if math.isinf(percent) else f" by {percent:,.0f}%" if percent >= 10 else f" by {percent:.2g}%"
    return f"differs from {place}{size} ({format_value(f'{found.phase}/{found.metric}')} {after}, was {before})"


def _attempt_cells(attempt: Attempt) -> list[str]:
    seconds = attempt.started and (attempt.ended or time.time()) - attempt.started
    ticks = ticks_text(attempt) + styled(", uncommitted changes" if attempt.git_diff else "", "dim")
    started, took = clock_text(attempt.started, "%Y-%m-%d %H:%M"), format_duration(seconds) if seconds else ""
    return [f"attempt {attempt.number}", status_text(attempt.status), styled(started, "dim"), took, ticks]


def ticks_text(attempt: Attempt) -> str:
    return "ticks " + " to ".join(map(format_value, attempt.ticks)) if attempt.ticks else "no training"


def ending_text(attempt: Attempt) -> str:
    """Why the attempt ended, where its status does not say all."""
    if not (error := attempt.error):
        return _ENDINGS.get(attempt.status, "")
    rank = f"rank {error['rank']}: " if error.get("rank") else ""
    told = filter(None, [str(error["type"]), str(error["message"]).partition("\n")[0]])
    return format_value(mask_text(rank + ": ".join(told)))


def _last_seen(row: RunRow) -> list[list[str]]:
    lines, system = [[f"{clock_text(row.last_seen)}, {format_duration(time.time() - row.last_seen)} ago"]], row.system
    if (rss := system.get("rss_mb")) and rss.times[-1] >= row.run.info["started"]:  # else it is an earlier process's
        memory = f"memory at {clock_text(rss.times[-1], '%H:%M:%S')}: the job had {rss.values[-1]:,.0f} MB"
        if (used := system.get("memory_used_mb")) and (limit := system.get("memory_limit_mb")):
            memory += f"; {used.values[-1]:,.0f} of {limit.values[-1]:,.0f} MB were in use"
        lines.append([memory])
    return lines


def _resume_lines(found: Sequence[Resume]) -> list[list[str]]:
    hidden = found[:-_LAST_RESUMES]
    differing = sum(resume.faithful is False for resume in hidden)
    lines = [_omitted_line(len(hidden), f", of which {differing:,} not faithful" if differing else "")]
    for it in found[-_LAST_RESUMES:]:
        style = {True: "green", False: "yellow", None: "dim"}[it.faithful]
        lines += [[styled(clock_text(it.time), "dim"), resume_text(it)], [styled(f"  {faithfulness_text(it)}", style)]]
    return lines


def _quoted(heading: str, traceback: str) -> list[str]:
    return [
        styled(heading, "bold red"),
        *(f"  {format_value(it.expandtabs())}" for it in traceback.rstrip().split("\n")),
    ]


def _omitted_line(count: int, remark: str = "") -> list[str]:
    return [styled(f"{count:,} earlier{remark}, and then:", "dim")] if count > 0 else []
