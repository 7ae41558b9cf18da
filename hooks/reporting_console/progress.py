"""Formats the progress of a pass or of a series of steps: as the live frame, or as one line for a log."""

import math
import time
from typing import Any

from reporting.display import aligned, is_non_finite, is_timing, text_width, wrapped

from .activity import Pass, StepSeries, timings_in
from .style import GAP, TextStyle, padded, timing_text

_METRIC_LINES = 4
_MOST_IN_A_LINE = 30
_MOST_SIDE_BY_SIDE = 6
_NARROWEST_COLUMN = 26

Values = dict[str, Any]


class ProgressLines:
    """One phase's progress. On a live screen each part keeps its greatest width so far, so the numbers hold still."""

    def __init__(self, style: TextStyle, live: bool) -> None:
        self._style = style
        self._live = live
        self._width = self._columns = 0
        self._widths: dict[object, int] = {}

    def head_of_pass(self, title: str, current: Pass, values: Values, width: int) -> list[str]:
        text, now, per_step = self._style.text, current.now, current.step_time.seconds()
        if now.total and now.count <= now.total and per_step:
            clock = text("ETA ", "dim") + self._rough_duration(per_step * (now.total - now.count))
        else:
            clock = text("for ", "dim") + self._rough_duration(now.elapsed // 1)
        bar = [self._bar(now.count, now.total, now.elapsed, max(5, min(40, width // 5)))] if self._live else []
        count = text(count_of(now.count, now.total))
        return [title, *bar, count, clock, *self._speed(per_step, current.timings(timings_in(values)), now.started)]

    def head_of_series(self, title: str, series: StepSeries) -> list[str]:
        per_step = series.step_time.seconds()
        rates = {name: value for name, value in timings_in(series.latest).items() if name != "updates_per_sec"}
        step = self._style.text("step ", "dim") + self._style.value(series.last.tick)
        return [title, step, *self._speed(per_step, rates, series.started)]

    def lines(self, head: list[str], names: list[str], latest: Values, means: Values, width: int) -> list[str]:
        names = [name for name in names if not is_timing(name)]  # they are in the head
        if len(names) > _METRIC_LINES and is_non_finite([*latest.values(), *means.values()]):  # never hide a NaN
            names = sorted(names, key=lambda name: not is_non_finite([latest.get(name), means.get(name)]))
        if not self._live:
            body = [" ".join(self._metric(name, latest, means, width)) for name in names[:_MOST_IN_A_LINE]]
            return wrapped(head + body + self._style.more(len(names) - len(body)), width)
        if width != self._width:
            self._width, self._widths, self._columns = width, {}, 0
        head = [self._held_width(n, part) for n, part in enumerate(head) if text_width(part) <= width - len(GAP)]
        lines = wrapped(head, width)
        if len(lines) > 1 and len(without_start := wrapped(head[:-1], width)) < len(lines):
            lines = without_start
        # A cell that can't fit is left out whole, since part of a number is a wrong number.
        cells = [
            cell for cell in self._cells(names, latest, means, width - len(GAP)) if text_width(cell) <= width - len(GAP)
        ]
        return lines + wrapped(cells, width, GAP) + [GAP + line for line in self._style.more(len(names) - len(cells))]

    def _cells(self, names: list[str], latest: Values, means: Values, room: int) -> list[str]:
        """A cell per metric: side by side while a few fit, and from then on in columns that never grow in number."""
        if not self._columns and len(names) <= _MOST_SIDE_BY_SIDE:
            cells = [self._held_width(name, " ".join(self._metric(name, latest, means, room))) for name in names]
            if len(wrapped(cells, room)) <= _METRIC_LINES:
                return cells
        self._columns = self._columns or max(1, room // _NARROWEST_COLUMN)
        rows = [self._metric(name, latest, means, room) for name in names[: _METRIC_LINES * self._columns]]
        while True:
            cells = [self._held_width(-1, cell) for cell in aligned(rows[: _METRIC_LINES * self._columns], " ")]
            if self._columns == 1 or text_width(GAP.join(cells[: self._columns])) <= room:
                return cells
            self._columns, self._widths[-1] = self._columns - 1, 0

    def _metric(self, name: str, latest: Values, means: Values, room: int) -> list[str]:
        style, parts = self._style, []
        if name in latest:
            parts.append(style.value(latest[name], "bold", room // 2))
        if name in means:
            parts.append(style.text("(mean ", "dim") + style.value(means[name], "", room // 2) + style.text(")", "dim"))
        return [style.name(name, "", max(8, room // 2 - 4)), *parts]

    def _held_width(self, key: object, text: str) -> str:
        self._widths[key] = max(self._widths.get(key, 0), text_width(text))
        return padded(text, self._widths[key])

    def _speed(self, per_step: float | None, rates: dict[str, Any], started: float) -> list[str]:
        style = self._style
        parts = [style.duration(per_step) + style.text("/step", "dim")] if per_step else []
        parts += [style.name(timing_text(name, value)) for name, value in rates.items()]
        return [*parts, style.text(time.strftime("since %H:%M:%S", time.localtime(started)), "dim")]

    def _bar(self, count: int, total: int | None, elapsed: float, width: int) -> str:
        if total:
            before, filled = 0, min(width, int(width * count / total))
        else:  # a block that goes to and fro
            filled = max(1, width // 5)
            before = width - filled - abs(int(elapsed * 10) % (2 * (width - filled)) - (width - filled))
        text = self._style.text
        return text("─" * before, "dim") + text("━" * filled, "cyan") + text("─" * (width - before - filled), "dim")

    def _rough_duration(self, seconds: float) -> str:
        return self._style.text(f"{math.ceil(seconds)} s") if seconds <= 59 else self._style.duration(seconds)


def count_of(count: float, total: int | None) -> str:
    return f"{count:,}" if total is None else f"{count:,}/{total:,}"
