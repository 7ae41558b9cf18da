"""Reads a table with a column of steps or epochs, also after a spreadsheet has saved it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

from ..errors import ReportingError
from ..settings.documents.text import NOT_UNICODE, malformed
from .naming import TICKS, is_label, plain_name, rows_of
from .rows import Row, text_lines

_DELIMITERS = (",", ";", "\t", "|")
_LINES_ABOVE_HEADER = 20
_PLAIN_FORM = "save the file with commas between cells, decimal points and no thousands marks"
_BLANK = ("", "-", "na", "n/a", "#n/a", "null", "none")
_NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity)", re.IGNORECASE)
_NUMBER_WITH_UNIT = r"\W{0,2}\d[\d., ]{0,40}(\W{0,2}[^\W\d_]{1,8}){0,2}\W{0,2}"
_NUMBERS = {
    ".": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+|(?=\.\d))(\.\d*)?([eE][-+]?\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+|(?=,\d))(,\d*)?([eE][-+]?\d+)?", re.ASCII),
}


@dataclass
class _TableRow:
    """A row's cells that are not blank, by column."""

    number: int
    cells: dict[str, str]
    delimiter: str


def read_table(stream: IO[bytes], origin: str) -> Iterator[Row]:
    """The rows of `stream`, the file `origin`. It is read twice, so that all is checked before anything is given."""
    with open(stream.fileno(), "rb", closefd=False) as first_pass:
        mark, texts = _survey(_lines(first_pass, origin), origin)
    with open(stream.fileno(), "rb", closefd=False) as second_pass:
        second_pass.seek(0)
        for line in _lines(second_pass, origin):
            metrics = {name: cell if name in texts else _number(cell, mark) for name, cell in line.cells.items()}
            try:
                yield from rows_of(metrics)
            except ValueError as error:
                raise malformed(origin, line.number, f"{error}; fix it") from None


def _lines(stream: io.BufferedReader, origin: str) -> Iterator[_TableRow]:
    lines = text_lines(stream, origin)
    header_at, header, delimiter = _find_header(lines, origin)
    reader = csv.reader(
        chain([header], (line for _, line in lines)), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        names = _names(next(reader), origin, header_at)
        counters = _counters(names)
        if not counters:
            raise malformed(origin, header_at, "no column is named step or epoch; fix the quotes")
        widths = set()
        for row in reader:
            number, cells = header_at + reader.line_num - 1, [cell.strip().strip("\x1a") for cell in row]
            if not any(cells) or _is_comment(cells[0]):
                continue
            if [cell.lower() for cell in cells] == [name.lower() for name in names]:  # files joined end to end
                continue
            # Every row may end in a spare comma. Where only some are longer, a decimal comma has split a cell.
            widths.add(max(len(cells), len(names)) if delimiter == "," else 0)
            if any(cells[len(names) :]) or len(widths) > 1 or len(cells) < len(list(filter(None, names))):
                cause = f"the rows up to here don't all have the header's {len(names)} cells; fix them"
                raise malformed(origin, number, cause)
            named = {
                name: cell for name, cell in zip(names, cells, strict=False) if name and cell.lower() not in _BLANK
            }
            if not any(name in named for name in counters):
                raise malformed(origin, number, f"this row has no {counters[0]}; fill it in, or remove the row")
            yield _TableRow(number, named, delimiter)
    except csv.Error as error:
        raise malformed(origin, header_at + reader.line_num - 1, f"{error}; fix the quotes") from None


def _is_comment(cell: str) -> bool:
    """A spreadsheet's `#N/A` and `#DIV/0!` are values."""
    return cell.startswith("#") and not re.fullmatch(r"#(?i:n/a)|#[A-Z/0]+[!?]", cell)


def _find_header(lines: Iterator[tuple[int, str]], origin: str) -> tuple[int, str, str]:
    for number, line in islice(lines, _LINES_ABOVE_HEADER):
        for delimiter in _DELIMITERS:
            if delimiter in line and _counters([cell.strip().strip("\"'") for cell in line.split(delimiter)]):
                return number, line, delimiter
    raise ReportingError(f"{origin} has no header with a column named step or epoch. Name one so.")


def _counters(names: list[str]) -> list[str]:
    """The columns of steps if there are any, else that of epochs."""
    ticks = [name for name in names if plain_name(name) in TICKS]
    return [name for name in ticks if plain_name(name) != "epoch"] or ticks


def _names(cells: list[str], origin: str, number: int) -> list[str]:
    names = [cell.strip() for cell in cells]
    names = [name.lower() if name.lower() in ("step", "epoch") else name for name in names]
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise malformed(origin, number, f"the column '{name}' is there twice; rename one")
        if re.search("[\udc80-\udcff]", name):
            raise malformed(origin, number, NOT_UNICODE)
        seen.add(name)
    return names


def _survey(lines: Iterator[_TableRow], origin: str) -> tuple[str, set[str]]:
    """The decimal mark that the file's numbers show, and the columns of text. `1,234` proves neither mark."""
    proof: dict[str, str] = {}
    doubt: ReportingError | None = None
    numeric: set[str] = set()
    labels: set[str] = set()
    texts: dict[str, ReportingError] = {}
    for line in lines:
        for name, cell in line.cells.items():
            text = _bare(cell)
            fits = [mark for mark, pattern in _NUMBERS.items() if len(text) < 400 and pattern.fullmatch(text)]
            is_tick = plain_name(name) in TICKS
            if not fits and is_label(name, line.cells):
                labels.add(name)
                continue
            if fits or (not is_tick and _NOT_FINITE.fullmatch(text)):
                numeric.add(name)
            else:
                cause = f"'{cell[:40]}' under {name} is not a number; fix it, or leave it empty"
                texts.setdefault(name, malformed(origin, line.number, cause))
                if is_tick or re.fullmatch(_NUMBER_WITH_UNIT, text):
                    numeric.add(name)
            if name in numeric and name in texts:
                raise texts[name]
            if len(fits) == 1:
                proof.setdefault(fits[0], f"{cell} on line {line.number}")
                if len(proof) == 2:
                    cause = f"{' and '.join(proof.values())} have different decimal marks; use one"
                    raise malformed(origin, line.number, cause)
            elif fits and not doubt and ("," in text or ("." in text and line.delimiter != ",")):
                cause = f"'{cell}' under {name} may have a decimal or a thousands mark; {_PLAIN_FORM}"
                doubt = malformed(origin, line.number, cause)
    if doubt and not proof:
        raise doubt
    return next(iter(proof), "."), {*texts, *labels}


def _bare(cell: str) -> str:
    return re.sub(r"(?<=\d)[ '\u00a0\u202f](?=\d{3}(\D|$))", "", cell.replace("\u2212", "-"))


def _number(cell: str, mark: str) -> float | int:
    text = _bare(cell).replace("," if mark == "." else ".", "").replace(",", ".")
    return int(text) if re.fullmatch(r"[-+]?\d+", text) else float(text)
