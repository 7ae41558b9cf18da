"""The list of runs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from rich.text import Text

from ..display import format_tick
from ..records import TRAIN_EPOCH, TRAIN_STEP
from ..runs.goals import goal_of
from ..runs.stored import StoredRun
from .choosing import TIMINGS, matches
from .latest import latest_of
from .page import date_of, duration_of, status_text, text_of

_HEADINGS = ("run", "status", "started", "duration", "reached")
_VALUES_A_PHASE = 2
_GAP = Text("  ")


def listing(runs: Sequence[StoredRun], patterns: Sequence[str], width: int | None) -> list[Text]:
    """A line a run if that fits in `width`. Else the values go below it, and then the start is left out."""
    rows = [([Text(heading, "dim") for heading in _HEADINGS], [[Text("last values", "dim")]])]
    rows += [_row(run, patterns) for run in runs]
    widths = [max(facts[n].cell_len for facts, _ in rows) for n in range(len(_HEADINGS))]
    narrow = width is not None and sum(widths) + _GAP.cell_len * (len(widths) - 1) > width
    for facts, _ in rows:
        for cell, size in zip(facts, widths, strict=True):
            cell.pad_right(size - cell.cell_len)
        if narrow:
            del facts[_HEADINGS.index("started")]
    lines = [_GAP.join([*facts, *chain(*phases)]) for facts, phases in rows]
    if width is not None and max(line.cell_len for line in lines) > width:
        lines = list(_wrapped(rows[0][0], width, Text()))
        for facts, phases in rows[1:]:
            # A phase's values stay together if a line can hold them.
            whole = [[_GAP.join(cells)] if _GAP.join([Text(), *cells]).cell_len <= width else cells for cells in phases]
            lines += [*_wrapped(facts, width, Text()), *_wrapped(chain(*whole), width, _GAP)]
    for line in lines:
        line.rstrip()
    return lines


def _row(run: StoredRun, patterns: Sequence[str]) -> tuple[list[Text], list[list[Text]]]:
    status = run.status
    ticks, phases = latest_of(run)
    stream = next((stream for stream in (TRAIN_EPOCH, TRAIN_STEP, *ticks) if stream in ticks), None)
    reached = format_tick(stream[1], ticks[stream]) if stream else ""
    facts = [text_of(run.dir.name, "bold"), status_text("damaged" if run.damage else status), Text(date_of(run))]
    values = []
    for phase, metrics in phases.items():
        if names := _chosen(metrics, patterns, run.info.get("goals")):
            cells = [Text.assemble(text_of(name), " ", text_of(metrics[name])) for name in names]
            values.append([Text.assemble(text_of(phase, "dim"), " ", cells[0]), *cells[1:]])
    return [*facts, Text(duration_of(run, status)), Text(reached)], values


def _chosen(metrics: dict[str, Any], patterns: Sequence[str], goals: dict[str, str] | None) -> list[str]:
    if patterns:
        return [name for name in metrics if matches(name, patterns)]
    numbers = [name for name, value in metrics.items() if type(value) in (int, float) and name not in TIMINGS]
    return ([name for name in numbers if goal_of(name, goals)] or numbers)[:_VALUES_A_PHASE]


def _wrapped(cells: Iterable[Text], width: int, indent: Text) -> Iterator[Text]:
    line = Text()
    for cell in cells:
        if line and line.cell_len + _GAP.cell_len + len(cell.plain.rstrip()) > width:
            yield line
            line, indent = Text(), _GAP
        line = Text.assemble(line, _GAP if line else indent, cell)
    if line:
        yield line
