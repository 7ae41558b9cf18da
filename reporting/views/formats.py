"""The formats of an answer: JSON and CSV, and the file that a command's `--output` names."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._text.messages import printable
from .._values.json_safe import spellable, strict
from ..display import format_cell
from ..errors import ReportingError, check_installed
from ..runs.run import INFO_FILE, JOURNAL_FILE

FORMATS = ("table", "csv", "json", "markdown")

_DRAWINGS = {".html": "report", ".htm": "report", ".png": "plot", ".svg": "plot", ".pdf": "plot"}
_LIBRARIES = {"report": ("numpy", "PIL"), "plot": ("matplotlib",)}


def json_text(value: Any, indent: int = 2) -> str:
    """Strict JSON, in ASCII, with NaN and the infinities as text."""
    return json.dumps(strict(spellable(value)), indent=indent) + "\n"


def dicts_as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    cells = [[spellable(row.get(heading)) for heading in headings] for row in rows]
    return csv_text([headings, *([json.dumps(x) if isinstance(x, dict) else x for x in row] for row in cells)])


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(printable_cell, row) for row in rows)
    return text.getvalue()


def printable_cell(value: Any) -> Any:
    """A CSV cell. Numbers keep all their digits. Text can't be read as a formula, and has no control character."""
    cell = format_cell(value)
    return printable(cell) if isinstance(cell, str) else cell


def drawing_kind(path: Path | None) -> str | None:
    """By the suffix, "report", "plot" or None. A missing folder or library raises here, before a long read."""
    if path is None or (extra := _DRAWINGS.get(path.suffix.lower())) is None:
        return None
    if not path.parent.is_dir():
        raise ReportingError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    check_installed("--output", extra, *_LIBRARIES[extra])
    return extra


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """For the block that writes `path`. Raises ReportingError if that fails, or would destroy a run."""
    target = path.resolve()
    if target.name in (INFO_FILE, JOURNAL_FILE) and target.with_name(INFO_FILE).exists():
        raise ReportingError(f"{path} is a run's own file, and would be lost. Choose another --output.")
    try:
        yield
    except OSError as error:
        raise ReportingError(f"Cannot write {path}: {error.strerror}. Choose another --output.") from None
