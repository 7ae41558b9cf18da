"""The lines of a log or a table, streamed, in whatever encoding it was saved."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from ..records import Tick
from ..settings.documents.text import malformed

LONGEST_LINE = 16 * 1024 * 1024
NOTE = "NOTE"


@dataclass(slots=True)
class Row:
    """One record of another tool, or, with the tick type NOTE, facts about its run."""

    metrics: dict[str, Any]
    tick: Tick | None
    phase: str
    tick_type: str | None


def text_lines(stream: IO[bytes], origin: str) -> Iterator[tuple[int, str]]:
    """Each line with its number, as soon as it is there. A byte that is no text becomes a lone surrogate."""
    buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
    text = io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)), "surrogateescape")
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE and not line.endswith("\n"):
            raise malformed(
                origin, number, f"this line is over {LONGEST_LINE >> 20} MB long. Check that it is the right file"
            )
        yield number, line


def phase_rows(phases: dict[str, dict[str, Any]], step: Tick | None) -> Iterator[Row]:
    """A STEP for each phase. Trainers add `epoch` to every entry, which alone makes no record of training."""
    for phase, metrics in phases.items():
        if len(phases) == 1 or metrics.keys() != {"epoch"}:
            yield Row(metrics, step, phase, "STEP")
