"""What every importer gives, and the lines that those of text read."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from ..records import Tick
from ..settings.documents.text import malformed

LONGEST_LINE = 16 * 1024 * 1024
NOTE = "NOTE"
PARAMS = "\0params"  # this and the next are no tick type that a log could hold
REWIND = "\0rewind"


@dataclass(slots=True)
class Row:
    """One record of another tool, with its `time` in seconds since 1970 if the file has it.

    The tick type NOTE makes `metrics` facts about the run, and PARAMS its hyperparameters. REWIND goes back to `tick`.
    """

    metrics: dict[str, Any]
    tick: Tick | None
    phase: str
    tick_type: str | None
    time: float | None = None


def text_lines(stream: IO[bytes], origin: str) -> Iterator[tuple[int, str]]:
    """Each line of the file `origin` with its number, as soon as `stream` has it. A bad byte becomes a surrogate."""
    buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
    encoding = json.detect_encoding(buffered.peek(4))
    text = io.TextIOWrapper(buffered, encoding, "surrogateescape" if "8" in encoding else "replace")
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE and not line.endswith("\n"):
            raise malformed(
                origin, number, f"this line is over {LONGEST_LINE >> 20} MB long. Check that it is the right file"
            )
        yield number, line
