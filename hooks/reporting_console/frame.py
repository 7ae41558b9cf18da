"""Words what is under way: the live frame, or the same as a line for a log."""

import math
import time
from typing import Any

from reporting.display import format_value

from .look import GAP, UNBOUNDED, Cell, Look, flow, lines_of
from .passes import RATES, Pass, Tally, split_rates

_METRIC_ROWS = 4
_NARROWEST_CELL = 10


class Frame:
    """Made for each pass. It pads each cell to the widest that it has been, so that the numbers hold still."""

    def __init__(self, look: Look, live: bool) -> None:
        self._look = look
        self._live = live
        self._widths: dict[object, int] = {}
        self._forms: dict[str, Cell] = {}
        self._crowded = False

    def of_pass(self, current: Pass, place: str | None, tally: Tally | None, width: int) -> list[str]:
        look, now = self._look, current.now
        per_step = current.pace.per_step()
        head = [title(look, now.phase, now.started, place)]
        if self._live:
            head.append(self._bar(now.count, now.total, now.elapsed, max(5, min(36, width // 4))))
        head.append(look.cell((count_of(now.count, now.total), "")))
        if now.total and now.count <= now.total and per_step:
            head.append(look.cell(("ETA ", "faint"), (self._rough(per_step * (now.total - now.count)), "")))
        else:
            head.append(look.cell(("for ", "faint"), (self._rough(now.elapsed // 1), "")))
        latest = {**split_rates(tally.latest)[0], **now.latest} if tally else now.latest
        return self._lines(head + speed(look, per_step, current.rates()), latest, now.means, width)

    def of_tally(self, phase: str, tally: Tally, width: int) -> list[str]:
        look, per_step = self._look, tally.pace.per_step()
        latest, rates = split_rates(tally.latest)
        rates.pop("updates_per_sec", None)
        head = [title(look, phase, tally.started), look.cell(("step ", "faint"), (format_value(tally.last.tick), ""))]
        head += speed(look, per_step, rates or ({"steps/s": 1 / per_step} if per_step else {}))
        return self._lines(head, latest, {k: v for k, v in tally.means().items() if k in latest}, width)

    def _lines(self, head: list[Cell], latest: dict[str, Any], means: dict[str, Any], width: int) -> list[str]:
        names = list({**latest, **means})
        if not self._live:
            return lines_of(head, [self._metric(name, latest, means, UNBOUNDED) for name in names], width)
        most = _METRIC_ROWS * max(1, width // _NARROWEST_CELL)
        if len(names) > most or self._crowded:  # a NaN must not be among those left out
            names.sort(key=lambda name: not _is_odd(means.get(name)) and not _is_odd(latest.get(name)))
        room = width - len(GAP)
        cells = [(name, self._metric(name, latest, means, room)) for name in names[:most]]
        rows = flow(self._steady(cells, room), width, GAP)
        if len(rows) > _METRIC_ROWS:
            self._crowded = True
            del rows[_METRIC_ROWS:]
        if left_out := len(names) - sum(map(len, rows)):
            rows += flow(self._steady([(-1, self._look.cell((f"and {left_out:,} more", "faint")))], room), width, GAP)
        return [GAP.join(row) for row in flow(self._steady(list(enumerate(head)), room), width) + rows]

    def _steady(self, cells: list[tuple[Any, Cell]], room: int) -> list[Cell]:
        """A cell that can't fit is left out whole, since part of a number is a wrong number."""
        steady, widths = [], self._widths
        for key, (text, size) in cells:
            if size <= room:
                widest = widths.get(key, 0)
                if not size <= widest <= room:
                    widest = widths[key] = size
                steady.append((text + " " * (widest - size), widest))
        return steady

    def _metric(self, name: str, latest: dict[str, Any], means: dict[str, Any], room: int) -> Cell:
        look = self._look
        value, average = latest.get(name), means.get(name)
        if type(value) is float and type(average) is float and math.isfinite(value + average):  # the usual, in short
            form, size = self._forms.get(name) or self._new_form(name)
            texts = format_value(value), format_value(average)
            size += len(texts[0]) + len(texts[1])
            if size <= room:
                return form % texts, size
        now = [(" ", ""), look.value(latest[name], "strong")] if name in latest else []
        mean = [(" (mean ", "faint"), look.value(means[name]), (")", "faint")] if name in means else []
        cell = look.cell((look.text(name), ""), *now, *mean)
        for parts in (now + mean, now or mean):
            if cell[1] > room:
                short = look.shorten(look.text(name), max(_NARROWEST_CELL, room - look.cell(*parts)[1]))
                cell = look.cell((short, ""), *parts)
        return cell

    def _new_form(self, name: str) -> Cell:
        look = self._look
        label = look.text(name)
        form, size = look.cell((" ", ""), ("%s", "strong"), (" (mean ", "faint"), ("%s", ""), (")", "faint"))
        self._forms[name] = label.replace("%", "%%") + form, look.cell((label, ""))[1] + size - 2 * len("%s")
        return self._forms[name]

    def _bar(self, count: int, total: int | None, elapsed: float, width: int) -> Cell:
        look = self._look
        if total:
            before, filled = 0, min(width, int(width * count / total))
        else:  # a block that goes to and fro
            filled = max(1, width // 5)
            before = width - filled - abs(int(elapsed * 10) % (2 * (width - filled)) - (width - filled))
        after = width - before - filled
        parts = (look.empty * before, "faint"), (look.filled * filled, "accent"), (look.empty * after, "faint")
        return look.cell(*parts)

    def _rough(self, seconds: float) -> str:
        return f"{math.ceil(seconds)} s" if seconds <= 59 else self._look.duration(seconds)


def title(look: Look, phase: str, started: float | None, place: str | None = None) -> Cell:
    parts = [(look.text(phase), "strong")]
    if place:
        parts.append((f" {place}", ""))
    if started is not None:
        parts.append((time.strftime(" from %H:%M:%S", time.localtime(started)), "faint"))
    return look.cell(*parts)


def count_of(count: float, total: int | None) -> str:
    return f"{count:,}" if total is None else f"{count:,}/{total:,}"


def speed(look: Look, per_step: float | None, rates: dict[str, float]) -> list[Cell]:
    cells = [look.cell((look.duration(per_step), ""), ("/step", "faint"))] if per_step else []
    return cells + [look.cell(look.value(x), (f" {look.text(RATES.get(k, k))}", "faint")) for k, x in rates.items()]


def _is_odd(value: Any) -> bool:
    return type(value) is float and value - value != 0
