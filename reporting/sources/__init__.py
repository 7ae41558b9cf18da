"""Reads what other tools have logged, so that it can be reported again."""

import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from ..errors import ReportingError
from .lines import Row
from .mead_log import read_mead_log


def read_source(path: Path | None) -> Iterator[Row]:
    """The rows of a file, by its kind, or of standard input. A file that can't be read at all raises at once."""
    if path is None:
        return read_mead_log(sys.stdin.buffer, "standard input")
    rows = _rows(path)
    first = list(islice(rows, 1))
    if not first:
        raise ReportingError(f"{path} holds no records. Check that it is the right file.")
    return chain(first, rows)


def _rows(path: Path) -> Iterator[Row]:
    try:
        with path.open("rb") as stream:
            yield from read_mead_log(stream, str(path))
    except OSError as error:
        raise ReportingError(f"Cannot read {path}: {error.strerror}. Give a run's folder, a log file, or -.") from None
