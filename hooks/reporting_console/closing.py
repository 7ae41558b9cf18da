"""The table of last and best values that ends a run."""

import io
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from .look import STYLES, Look
from .passes import RATES
from .scores import Scores, Stream
from .summaries import place_of

_MOST_ROWS = 20
_NO_RESULTS = frozenset({*RATES, "epoch", "epoch_time", "runtime", "samples_per_second", "steps_per_second"})


def closing_table(look: Look, scores: Scores, width: int) -> list[str]:
    rows = _rows(scores)
    # Where some must go, those that have a best value stay.
    kept = set(sorted(rows, key=lambda row: row[1] not in scores.sheets[row[0]].best)[:_MOST_ROWS])
    if not kept:
        return []
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("phase", overflow="fold")
    table.add_column("metric", overflow="fold")
    table.add_column("last", justify="right", overflow="fold", max_width=60)
    with_best = any(name in scores.sheets[stream].best for stream, name in kept)
    if with_best:
        table.add_column("best", justify="right", no_wrap=True)
        table.add_column("at", no_wrap=True)
    for stream, name in (row for row in rows if row in kept):
        sheet = scores.sheets[stream]
        phase = stream[0]
        if stream[1] == "BATCH" or (stream[1] == "STEP" and (phase, "EPOCH") in scores.sheets):
            phase += " batches" if stream[1] == "BATCH" else " steps"
        cells = [(look.text(phase), "strong"), (look.text(name), ""), look.value(sheet.last[name])]
        if name in sheet.best:
            best, tick = sheet.best[name]
            place = "" if (stream[0], tick) == ("Test", 0) else place_of(look, stream[1], tick)
            cells += [look.value(best, "best"), (place, "faint")]
        table.add_row(*(Text.assemble((text, STYLES.get(style, ""))) for text, style in cells))
    page = io.StringIO()
    colours: Any = "standard" if look.colour else None
    Console(file=page, width=max(width, 40), height=25, color_system=colours, force_jupyter=False).print(table)
    lines = [line.rstrip() for line in page.getvalue().splitlines()]
    if len(rows) > len(kept):
        lines.append(look.cell((f"and {len(rows) - len(kept):,} more, which `reporting show` lists", "faint"))[0])
    return lines


def _rows(scores: Scores) -> list[tuple[Stream, str]]:
    """One row for each metric of a phase: from its epochs if they have it, else from its other records or passes."""
    chosen: dict[tuple[str, str], Stream] = {}
    for stream in sorted(scores.sheets, key=lambda stream: (stream[1] != "EPOCH", stream[1] == "BATCH", not stream[1])):
        for name in scores.sheets[stream].last:
            if name.rpartition("/")[2] not in _NO_RESULTS:
                chosen.setdefault((stream[0], name), stream)
    phases = list(dict.fromkeys(phase for phase, _ in scores.sheets))
    return sorted(((stream, name) for (_, name), stream in chosen.items()), key=lambda row: phases.index(row[0][0]))
