"""Reads what other tools have logged, so that it can be reported again."""

import sys
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

from ..errors import ReportingError
from .lines import Row, text_lines
from .mead_log import read_mead_log
from .metrics_csv import read_metrics_csv
from .trainer_state import read_trainer_state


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
            yield from _reader(path)(stream, str(path))
    except OSError as error:
        raise ReportingError(f"Cannot read {path}: {error.strerror}. Give a run's folder, a log file, or -.") from None


def _reader(path: Path) -> Callable[[IO[bytes], str], Iterator[Row]]:
    if path.suffix.lower() in (".csv", ".tsv"):
        return read_metrics_csv
    if path.suffix.lower() == ".json" and path.is_file():  # which some people call their logs
        with path.open("rb") as stream:
            if any('"log_history"' in line for _, line in islice(text_lines(stream, str(path)), 100)):
                return read_trainer_state
    return read_mead_log
