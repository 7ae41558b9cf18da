"""What `show` says of how a job went: its goodput, resumes, alerts, use of the machine, and ending."""

import math
import time
from collections.abc import Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from .._text.messages import counted
from ..analysis.restarts.faithfulness import Difference
from ..analysis.restarts.goodput import TimeSpent, last_sign_of_life, time_spent
from ..analysis.restarts.timeline import Resume, SampledMetric, Timeline, read_timeline
from ..analysis.rows import RunRow
from ..display import format_duration, format_path, format_tick, format_value
from ..errors import ReportingError
from ..runs.stacks import STACKS_FILE, read_stacks
from .rich_text import new_table, text_of

_LAST_RESUMES = 5
_LEVEL_STYLES = {"warning": "yellow", "error": "red"}


class RunHealth:
    """The parts of the page for the run of `row`. A journal that can't be read gives none, as the headline says why."""

    def __init__(self, row: RunRow) -> None:
        self._run, self._status = row.run, row.run.status
        try:
            self._timeline = read_timeline(row.run.cache)
        except ReportingError:
            self._timeline = Timeline()

    def facts(self) -> list[RenderableType]:
        timeline = self._timeline
        has_records = timeline.last_record_time is not None
        rows = {
            "last seen": self._last_seen() if self._status == "crashed" else [],
            "goodput": [Text(goodput_text(time_spent(self._run, self._status, timeline)))] if has_records else [],
            "resumes": _resume_lines(timeline.resumes),
            "alerts": self._alerts(),
        }
        table = new_table("", "")
        for label, lines in rows.items():
            if lines:
                table.add_row(Text(label, "dim"), Text("\n").join(lines))
        return [Text(), table] if table.row_count else []

    def sections(self, with_system: bool) -> list[RenderableType]:
        """What ends the page, where the eye falls first."""
        parts: list[RenderableType] = []
        if with_system and self._timeline.system:
            parts += [Text(), _system_table(self._timeline.system)]
        if stacks := read_stacks(self._run.dir):
            taken, main_thread = stacks
            file = format_path(self._run.dir / STACKS_FILE)
            heading = f"The run stalled at {clock_text(taken)}. All threads' stacks are in {file}."
            # The place tells nothing of a job that went on from there.
            went_on = taken < (self._timeline.last_record_time or 0) or self._status == "finished"
            parts += [Text(), Text(heading, "dim")] if went_on else _quoted(f"{heading} The main one:", main_thread)
        if traceback := (self._run.info.get("error") or {}).get("traceback"):
            parts += _quoted("The run failed with:", str(traceback))
        return parts

    def _last_seen(self) -> list[Text]:
        seen, system = last_sign_of_life(self._run, self._timeline), self._timeline.system
        lines = [Text(f"{clock_text(seen)}, {format_duration(time.time() - seen)} ago")] if seen else []
        if (rss := system.get("rss_mb")) and rss.time >= self._run.info["started"]:  # else it is an earlier process's
            memory = f"memory at {clock_text(rss.time, '%H:%M:%S')}: the job had {rss.last:,.0f} MB"
            if (used := system.get("memory_used_mb")) and (limit := system.get("memory_limit_mb")):
                memory += f"; {used.last:,.0f} of {limit.last:,.0f} MB were in use"
            lines.append(Text(memory))
        return lines

    def _alerts(self) -> list[Text]:
        alerts = self._timeline.last_alerts
        lines = _earlier(self._timeline.alert_count - len(alerts))
        for alert in alerts:
            level = text_of(alert.level, _LEVEL_STYLES.get(alert.level, ""))
            lines.append(Text("  ").join([Text(clock_text(alert.time), "dim"), level, text_of(alert.text)]))
        return lines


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


def _resume_lines(found: Sequence[Resume]) -> list[Text]:
    hidden = found[:-_LAST_RESUMES]
    differing = sum(resume.faithful is False for resume in hidden)
    lines = _earlier(len(hidden), f", of which {differing:,} not faithful" if differing else "")
    for resume in found[-_LAST_RESUMES:]:
        style = {True: "green", False: "yellow", None: "dim"}[resume.faithful]
        lines.append(Text.assemble((clock_text(resume.time), "dim"), "  ", resume_text(resume)))
        lines.append(Text.assemble("  ", (faithfulness_text(resume), style)))
    return lines


def _system_table(metrics: dict[str, SampledMetric]) -> RenderableType:
    count = max(metric.count for metric in metrics.values())
    columns = ("last", "mean", "peak")
    table = new_table(f"system, {counted(count, 'sample')}", *columns, right=columns)
    for name, metric in metrics.items():
        values = (metric.last, metric.total / max(1, metric.count), metric.peak)
        table.add_row(text_of(f"  {name}"), *(Text(f"{value:,.1f}") for value in values))
    return table


def _quoted(heading: str, traceback: str) -> list[RenderableType]:
    lines = Text("\n").join(text_of(line.expandtabs()) for line in traceback.rstrip().split("\n"))
    return [Text(), Text(heading, "bold red"), Padding(lines, (0, 0, 0, 2), expand=False)]


def _earlier(count: int, remark: str = "") -> list[Text]:
    return [Text(f"{count:,} earlier{remark}, and then:", "dim")] if count > 0 else []


def clock_text(moment: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    try:
        return time.strftime(form, time.localtime(moment))
    except (OverflowError, ValueError, OSError):  # a damaged line's time
        return "?"
