"""Puts what the console has to say on its output, each line under the heading that it belongs to."""

import time
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from reporting import Alert, MetricSummary, Progress, Record, Rewind, Run, Summary, metric_matches
from reporting.display import format_duration, format_path, format_tick, is_timing, prominence, text_width, wrapped

from .activity import Pass, Result, StepSeries
from .outputs import LineOutput
from .progress import ProgressLines, count_of
from .style import GAP
from .tables import SummaryTable, closing_table

_SUMMARY_LINES = 12  # on a screen, unless the user has chosen the metrics
_MOST_LINES = 200
_CLOSING_LINES = 20
_MEDIA_NAMED = 2
_DETAIL = 3  # what `prominence` gives a detail, such as one layer's gradient norm
_ALERT_STYLES = {"info": "cyan", "warning": "yellow", "error": "red"}
_STATUS_STYLES = {"finished": "green", "running": "cyan", "interrupted": "yellow"}


class MetricChoice:
    """Chooses the metrics to show: those that match `patterns`, in their order, or all, the most important first."""

    def __init__(self, run: Run, patterns: list[str]) -> None:
        self.patterns = patterns
        self.unmatched = dict.fromkeys(patterns)
        self._run = run
        self._rank, self._sorted = cache(self._rank_of), lru_cache(16)(self._sort)

    def of(self, phase: str, tick_type: str, names: Iterable[str]) -> list[str]:
        return self._sorted(phase, tick_type, tuple(names))

    def among(self, metrics: Iterable[MetricSummary]) -> list[MetricSummary]:
        """The `metrics` to show in a table, in order. A timing gets a row only if it is asked for by name."""
        metrics = [it for it in metrics if it.name in self.patterns or not is_timing(it.name)]
        ranked = [(rank, it) for it in metrics if (rank := self._rank(it.phase, it.tick_type, it.name))]
        return [metric for _, metric in sorted(ranked, key=lambda pair: pair[0])]

    def _sort(self, phase: str, tick_type: str, names: tuple[str, ...]) -> list[str]:
        ranks = {name: rank for name in names if (rank := self._rank(phase, tick_type, name))}
        return sorted(ranks, key=ranks.__getitem__)

    def _rank_of(self, phase: str, tick_type: str, name: str) -> tuple[int, int] | None:
        """The metric's sort key, or None if it is not shown."""
        matching = [pattern for pattern in self.patterns if metric_matches(pattern, phase, tick_type, name)]
        for pattern in matching:
            self.unmatched.pop(pattern, None)
        if name == "ranks_covered":  # it qualifies the other numbers, so it is never left out
            return -1, 0
        if self.patterns and not matching:
            return None
        return self.patterns.index(matching[0]) if matching else 0, prominence(name, self._run.goal(name))


class Printer:
    """Shows the metrics that `patterns` name, if any. With `every_report`, each record gets a line."""

    def __init__(self, run: Run, output: LineOutput, patterns: list[str], every_report: bool) -> None:
        self.output = output
        self.every_report = every_report
        self.first_heading: str | None = "Run"  # until something has been printed
        self._run = run
        self._style = output.style
        self._choice = MetricChoice(run, patterns)
        self._epoch: float | None = None  # the epoch in the last heading
        self._epochs: int | None = None
        self._frames: dict[str, ProgressLines] = {}
        self._media: set[str] = set()
        self._notes: dict[str, str] = {}
        self._params = run.hyperparameters()

    def begin_pass(self, progress: Progress) -> None:
        self._epochs = progress.epochs or self._epochs
        self._frames.pop(progress.phase, None)
        self._print_due_headings(None if progress.phase == "Test" else progress.epoch)

    def reports(self, records: list[Record]) -> None:
        self._print_due_headings(None, records[0].time)
        for record in records if self.every_report else ():
            names = self._choice.of(record.phase, record.tick_type, metrics := record.marked_metrics())
            title = self._title(record.phase, format_tick(record.tick_type, record.tick))
            self.line([title], {name: metrics[name] for name in names}, record.time)

    def summary(self, results: list[Result]) -> None:
        last, output = results[-1].record, self.output
        epoch = next((result.epoch for result in results if result.epoch is not None), None)
        self._print_due_headings(epoch, last.time)
        metrics = self._choice.among(metric for result in results for metric in result.metrics.values())
        step = format_tick("STEP", last.tick) if last.tick_type == "STEP" else ""
        place = self._epoch_label(epoch) or step or self._style.name(last.phase.lower(), "", 30)
        margin, corner = (place + GAP, "") if output.is_log else (GAP, step)  # a log may be read through grep
        height = _MOST_LINES if output.is_log or self._choice.patterns else _SUMMARY_LINES
        table = SummaryTable(self._style, corner, output.size()[0] - len(margin), height)
        if lines := [margin + line for line in table.lines(results, metrics)]:
            output.print(lines if epoch is not None else ["", *lines], last.time)

    def stopped(self, unfinished: Pass) -> None:
        now = unfinished.now
        extent = f"{count_of(now.count, now.total)} stopped after {format_duration(now.elapsed)}"
        values = {**_marked_latest(now), **now.means}
        names = self._choice.of(now.phase, "STEP", values)[:_SUMMARY_LINES]
        facts = {f"mean {name}" if name in now.means else name: values[name] for name in names}
        self.line([self._pass_title(now), self._style.text(extent)], facts)

    def media(self, records: list[Record]) -> None:
        """Print the names of media that appear for the first time."""
        new = {name: file.kind for record in records for name, file in record.media.items() if name not in self._media}
        self._media.update(new)
        names = [f"{name} ({kind})" for name, kind in islice(new.items(), _MEDIA_NAMED)]
        more = f" and {len(new) - len(names):,} more" if len(new) > len(names) else ""
        if new:
            self.line([self._style.text("Media", "cyan"), self._style.name(", ".join(names) + more, "", 70)], {})

    def note(self, facts: dict[str, Any]) -> None:
        if changed := {name: value for name, value in facts.items() if self._notes.get(name) != repr(value)}:
            self._notes.update((name, repr(value)) for name, value in changed.items())
            self.line([self._style.text("Note", "cyan")], changed)

    def params(self) -> None:
        """Print the hyperparameters whose values have changed. The console never lists them all."""
        was, self._params = self._params, self._run.hyperparameters()
        if changed := {name: value for name, value in self._params.items() if str(was.get(name, value)) != str(value)}:
            self.line([self._style.text("Changed", "cyan")], changed)

    def alert(self, alert: Alert) -> None:
        label = self._style.text(alert.level.capitalize(), _ALERT_STYLES[alert.level])
        self.line([label + GAP + self._style.value(alert.text)], {}, alert.time)

    def rewind(self, rewind: Rewind) -> None:
        place = format_tick("STEP", rewind.tick) if rewind.tick is not None else format_tick("EPOCH", rewind.epoch or 0)
        self.line([self._style.text("Rewound", "cyan") + self._style.text(f" to {place}")], {})
        self._epoch = None

    def line(self, head: list[str], facts: dict[str, Any], when: float | None = None) -> None:
        self._print_due_headings(None, when)
        style = self._style
        body = [f"{style.name(name)} {style.value(value, 'bold')}" for name, value in facts.items()]
        self.output.print(wrapped(head + body, self.output.size()[0]), when)

    def progress(self, waiting: dict[str, dict[str, Any]], passes: list[Pass], series: dict[str, StepSeries]) -> bool:
        """Show the results `waiting` for their table, and the running passes. Returns whether there were any."""
        output, series = self.output, dict(series)
        width, height = output.size()
        lines: list[str] = []
        for phase, values in waiting.items():
            head = [self._title(phase, "ended")]
            lines += self._frame(phase).lines(head, self._choice.of(phase, "EPOCH", values), values, {}, width)
        for current in passes:
            now, frame, steps = current.now, self._frame(current.now.phase), series.pop(current.now.phase, None)
            latest = {**(steps.latest if steps else {}), **_marked_latest(now)}
            head = frame.head_of_pass(self._pass_title(now), current, latest | now.means, width)
            names = self._choice.of(now.phase, "STEP", {**latest, **now.means})
            lines += frame.lines(head, names, latest, now.means, width)
        for steps in list(series.values())[: min(height, _CLOSING_LINES)]:
            lines += self._series_lines(steps, self._frame(steps.last.phase))
        if output.live:
            output.draw(lines[-max(1, height - 2) :])
        elif lines:
            output.print(lines, None if passes or not series else max(it.last.time for it in series.values()))
        return bool(lines)

    def end(self, status: str, series: dict[str, StepSeries], summaries: list[Summary]) -> None:
        if self.first_heading:
            return
        for steps in [] if self.every_report else list(series.values())[:_CLOSING_LINES]:
            self.output.print(self._series_lines(steps, ProgressLines(self._style, live=False)), steps.last.time)
        attempt = self._run.attempt  # an attempt that only evaluated may end with another status than its run
        status = status if status == "running" or attempt.trained or attempt.status == "running" else attempt.status
        text, started = status.capitalize(), attempt.started
        ended = time.time() if status == "running" else attempt.ended
        if ended and started and ended >= started:
            text += f" {'in' if status == 'finished' else 'after'} {format_duration(ended - started)}"
        self._heading(text, ended, _STATUS_STYLES.get(status, "red"))
        self.output.print(self._closing_lines(summaries), ended)
        if self._choice.unmatched:
            self._run.warn(f"--console:metrics matched no metric with: {', '.join(self._choice.unmatched)}.")

    def _closing_lines(self, summaries: list[Summary]) -> list[str]:
        """A row for each metric of a phase: from its epochs if they have it, else from its other records or passes."""
        rows: dict[tuple[str, str], MetricSummary] = {}
        for summary in summaries:
            for name, metric in summary.named().items():
                if name == f"{metric.phase}/{metric.name}" and metric.name != "epoch":
                    rows.setdefault((metric.phase, metric.name), metric)
        chosen = self._choice.among(rows.values())
        most = _MOST_LINES if self._choice.patterns else _CLOSING_LINES
        kept = (len(chosen) > most and [it for it in chosen if prominence(it.name, it.goal) != _DETAIL]) or chosen
        phases = {phase: n for n, phase in enumerate(dict.fromkeys(phase for phase, _ in rows))}
        kept = sorted(kept[:most], key=lambda metric: phases[metric.phase])
        lines = closing_table(self._style, kept, self.output.size()[0] - len(GAP)) if kept else []
        lines += self._style.more(len(chosen) - len(kept), "; see `reporting show`")
        return lines if self.output.is_log else [GAP + line for line in lines]

    def _series_lines(self, steps: StepSeries, frame: ProgressLines) -> list[str]:
        names = self._choice.of(steps.last.phase, steps.last.tick_type, steps.latest)
        head = frame.head_of_series(self._title(steps.last.phase), steps)
        return frame.lines(head, names, steps.latest, steps.means(), self.output.size()[0])

    def _frame(self, phase: str) -> ProgressLines:
        return self._frames.get(phase) or self._frames.setdefault(phase, ProgressLines(self._style, self.output.live))

    def _title(self, phase: str, place: str | None = None) -> str:
        return self._style.name(phase, "bold", 30) + self._style.text(f" {place}" if place else "")

    def _pass_title(self, now: Progress) -> str:
        return self._title(now.phase, None if now.phase == "Test" else self._epoch_label(now.epoch))

    def _epoch_label(self, epoch: float | None) -> str | None:
        return f"epoch {count_of(epoch, self._epochs)}" if self.output.is_log and epoch is not None else None

    def _print_due_headings(self, epoch: float | None, when: float | None = None) -> None:
        is_new = epoch is not None and epoch != self._epoch
        if self.first_heading and (not is_new or self.first_heading != "Run"):
            self._heading(self.first_heading, when)
        if is_new and epoch is not None:
            self._epoch = epoch
            self._heading(f"Epoch {count_of(epoch, self._epochs)}", when)

    def _heading(self, text: str, when: float | None, look: str = "bold") -> None:
        style, folder = self._style, format_path(self._run.dir)
        if self.output.is_log:
            line = style.text(f"{text}  {folder}")
        else:
            line = style.text("── ", "cyan") + style.text(text, look)
            room = self.output.size()[0] - text_width(line)
            path = style.name(folder, "dim", max(8, room - 5))
            line += style.text(f" {'─' * max(1, room - text_width(path) - 2)} ", "cyan") + path
        self.output.print([line] if self.first_heading else ["", line], when)
        self.first_heading = None


def _marked_latest(now: Progress) -> dict[str, Any]:
    return {**now.latest, "ranks_covered": now.ranks_covered} if now.ranks_covered else now.latest
