"""Words the lines that stay: headings, reports, and the summary of an epoch or evaluation."""

from typing import Any

from reporting import Record
from reporting.display import format_tick, format_value, improves

from .frame import count_of, speed, title
from .look import UNBOUNDED, Cell, Look
from .passes import Pass, split_rates
from .scores import Scores, Stream


def heading(look: Look, words: tuple[str, str], folder: str, width: int) -> list[str]:
    if width == UNBOUNDED:
        return [f"{words[0]}  {look.text(folder)}"]
    room = min(width, 100) - len(words[0]) - 8
    folder_cell = look.cell((look.shorten(look.text(folder), max(8, room)), "faint"))
    rule = look.rule * max(1, room + 3 - folder_cell[1])
    left = look.cell((look.rule * 2 + " ", "accent"), words, (f" {rule} ", "accent"))
    return ["", left[0] + folder_cell[0]]


def facts(look: Look, values: dict[str, Any]) -> list[Cell]:
    return [look.cell((look.text(name) + " ", ""), look.value(value, "strong")) for name, value in values.items()]


def report(look: Look, record: Record) -> tuple[list[Cell], list[Cell]]:
    metrics, rates = split_rates(record.metrics)
    head = [title(look, record.phase, None, place_of(look, record.tick_type, record.tick))]
    return head, facts(look, metrics) + speed(look, None, rates)


def pass_head(look: Look, ended: Pass, place: str | None) -> list[Cell]:
    now, steps = ended.now, ended.now.count - ended.first_count
    verb = " in " if now.completed else " stopped after "
    extent = look.cell((count_of(now.count, now.total), ""), (verb, "faint"), (look.duration(now.elapsed), ""))
    per_step = now.elapsed / steps if steps > 0 else None
    return [title(look, now.phase, now.started, place), extent, *speed(look, per_step, ended.rates())]


def judged(look: Look, scores: Scores, stream: Stream, metrics: dict[str, Any]) -> list[Cell]:
    """Each value with its change and the best so far. The scores must not hold these values yet."""
    sheet, cells = scores.sheet(stream), []
    for name, value in metrics.items():
        goal, last = scores.goal(name), sheet.last.get(name)
        best, best_at = sheet.best.get(name, (None, 0))
        parts = [(look.text(name) + " ", ""), look.value(value, "strong")]
        if _is_finite(value) and last is not None and _is_finite(last):
            style = "better" if improves(value, last, goal) else "worse" if improves(last, value, goal) else ""
            change = f"{'+' if value > last else '-'}{format_value(abs(value - last))}" if value != last else "same"
            parts += [(" ", ""), (f"({change})", style)]
        if scores.whole and improves(value, best, goal):
            parts += [(" ", ""), (f"{look.star} best", "best")]
        elif scores.whole and best is not None:
            parts += [(" ", ""), (f"[best {format_value(best)} at {place_of(look, stream[1], best_at)}]", "faint")]
        cells.append(look.cell(*parts))
    return cells


def place_of(look: Look, tick_type: str, tick: float) -> str:
    return look.text(format_tick(tick_type or "pass", tick))


def _is_finite(value: Any) -> bool:
    return type(value) in (float, int) and abs(value) < 1e308
