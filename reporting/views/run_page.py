"""The page of `reporting show`: short by default, whole on request, and live for as long as a run goes on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from .._text.layout import aligned, shortened, styled, text_width, wrapped
from .._text.messages import counted
from .._text.tables import as_text
from ..analysis.differences import differing
from ..analysis.hyperparameters import settings_of
from ..analysis.rows import RunRow, telling_metrics
from ..analysis.summary import MetricSummary
from ..display import format_duration, format_tick, format_value
from ..records import Stream
from .cells import json_cell, labelled, status_text, value_text
from .charts import is_named, remarks_on, run_charts
from .differences import side_by_side
from .health import about, attempt_lines, health_facts, health_sections
from .media import media_section
from .terminal_charts import CHART_ROWS, Screen, chart_grid, hued

_DEFAULT_METRIC_COUNT = 8
_DEFAULT_CHART_COUNT = 6
_LONGEST_NUMBER = 24


@dataclass
class RunPage:
    """The runs of `rows` on a `screen`, with the metrics that `patterns` name, and curves over `x`."""

    screen: Screen
    rows: list[RunRow]
    patterns: Sequence[str]
    x: str
    smooth: float

    def lines(self, whole: bool, with_charts: bool) -> list[str]:
        """The page. Unless `whole`, only the state, the attempts, and the named or most important metrics."""
        rows, width = self.rows, self.screen.width
        parts = [self.headlines()]
        if len(rows) > 1:
            parts.append(_differences(rows, width))
        else:
            parts.append(attempt_lines(rows[0], width, whole))
            parts.append(labelled((_facts(rows[0]) if whole else {}) | health_facts(rows[0], whole), width))
        media = media_section(self.screen, rows, self.patterns) if whole or self.patterns else []
        parts.append(self.values(whole) or ([] if media else [styled("No values yet.", "dim")]))
        parts += [self._charts(None if self.patterns else _DEFAULT_CHART_COUNT) if with_charts else [], media]
        if len(rows) == 1:
            parts += health_sections(rows[0], whole, with_system=not self.patterns)
        if not whole and not self.patterns:
            hint = "--metric NAME draws a curve. --all shows every metric, the settings, media, alerts and errors."
            parts.append([styled(line.strip(), "dim") for line in wrapped(hint.split(), width, gap=" ")])
        return [line for part in parts if part for line in ("", *part)][1:]

    def screenful(self, height: int) -> list[str]:
        """The live page: a row of charts, or more if there is room, and last the values, which may be cut off."""
        head, values = self.headlines(), self.values(whole=False)
        charts = max(1, (height - len(head) - len(values) - 2) // CHART_ROWS) * self.screen.charts_a_row
        return [*head, "", *self._charts(charts, mention_more=False), "", *values]

    def refresh(self) -> None:
        self.rows = [type(row)(row.run.reopened(), row.name) for row in self.rows]

    def headlines(self) -> list[str]:
        lines = []
        for number, row in enumerate(self.rows):
            parts = [
                *([_run_number(number)] if len(self.rows) > 1 else []),
                value_text(row.name, "bold"),
                status_text(row.status),
            ]
            parts += [] if row.duration is None else [format_duration(row.duration)]
            parts.append(counted(row.summary.count, "record"))
            if row.status == "running" and row.idle is not None:
                parts.append(f"last progress {format_duration(row.idle)} ago")
            lines += wrapped(parts, self.screen.width) + [value_text(sentence, "red") for sentence in row.damage]
        return lines

    def values(self, whole: bool) -> list[str]:
        """Last and best values, under a heading for each phase and tick type."""
        several = len(self.rows) > 1
        table, asides = (
            [[styled(word, "dim") for word in ("metric", "run" if several else "", "last", "best", "at")]],
            [""],
        )
        for stream, metrics in self._streams(whole).items():
            ticks = {each.tick for row in self.rows if (each := row.summary.streams.get(stream))}
            to = f" to {format_tick(stream[1], *ticks)}" if len(ticks) == 1 else f" by {stream[1].lower()}"
            table.append([value_text(stream[0], "bold") + value_text("" if ticks == {0} else to, "dim")])
            asides.append("")
            for name, of_runs in metrics.items():
                label = "  " + shortened(format_value(name), max(16, self.screen.width - 44))
                for number, metric in of_runs.items():
                    is_long = text_width(last := value_text(metric.marked_last)) > _LONGEST_NUMBER
                    table.append([label, _run_number(number) if several else "", "" if is_long else last])
                    if metric.best is not None:
                        at = "" if ticks == {0} else format_tick(stream[1], metric.best_tick)
                        table[-1] += [value_text(metric.best, "yellow"), styled(at, "dim")]
                    asides.append(last if is_long else styled("; ".join(remarks_on(metric)), "red"))
                    label = ""
        lines = zip(aligned(table, right=(2, 3)), asides, strict=True)
        parts = [[line.rstrip(), aside] if aside else [line] for line, aside in lines] if len(table) > 1 else []
        return [line for each in parts for line in wrapped(each, self.screen.width)]

    def _streams(self, whole: bool) -> dict[Stream, dict[str, dict[int, MetricSummary]]]:
        """The metrics to show, by stream, name and run. The default ones include up to two that have gone NaN."""
        telling = telling_metrics(self.rows)
        names = [*telling][:_DEFAULT_METRIC_COUNT] + [name for name, it in telling.items() if it.non_finite][:2]
        streams: dict[Stream, dict[str, dict[int, MetricSummary]]] = {}
        for number, row in enumerate(self.rows):
            for name, metric in row.metrics.items():
                if is_named(metric, self.patterns) if self.patterns else whole or name in names or not names:
                    stream = streams.setdefault((metric.phase, metric.tick_type), {})
                    stream.setdefault(metric.name, {})[number] = metric
        return streams

    def _charts(self, most: int | None, mention_more: bool = True) -> list[str]:
        labels = [f"#{number}" for number in range(1, len(self.rows) + 1)]
        charts = run_charts(self.rows, labels, self.patterns, self.x, self.smooth)
        lines = chart_grid(self.screen, list(islice(charts, most)))
        if mention_more and next(charts, None):
            lines += ["", styled("There are more curves. Choose among them with --metric.", "dim")]
        return lines


def _facts(row: RunRow) -> dict[str, list[list[str]]]:
    return {label: [[format_value(text)]] for label, text in about(row).items()} | {
        "notes": [[f"{format_value(name)} {value_text(value)}" for name, value in row.notes.items()]],
        "settings": [[f"{format_value(name)}={json_cell(value)}" for name, value in row.params.items()]],
    }


def _differences(rows: Sequence[RunRow], room: int) -> list[str]:
    """The settings that differ, as a table. The task, commit and command go below it, where they have whole lines."""
    names = {name: name for name in (f"#{number}" for number in range(1, len(rows) + 1))}
    pairs = differing(settings_of(rows), list(names))
    table = as_text(side_by_side(pairs, names, "settings that differ"), room).splitlines()
    facts = differing([about(row) for row in rows], list(names))
    texts = {
        label: [[name, format_value(text)] for name, text in facts.get(label, {}).items()]
        for label in ("task", "commit", "command")
    }
    return (table if pairs else [styled("The runs have the same settings.", "dim")]) + labelled(texts, room)


def _run_number(number: int) -> str:
    return hued(f"#{number + 1}", number)
