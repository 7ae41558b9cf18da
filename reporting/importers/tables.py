"""Reads a table with a column of steps or epochs, also after a spreadsheet has saved it."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ..errors import ReportingError
from ..naming import COUNTERS
from ..settings.documents.text import NOT_UNICODE, malformed
from .fields import TIMES, plain_name
from .lines import CUT, Entry, text_lines
from .tools import RAY_FACTS, tool_of

_LINES_ABOVE_HEADER = 20
_PLAIN_FORM = "save the file with commas between cells, decimal points and no thousands marks"
_BLANK = ("", "-", "na", "n/a", "#n/a", "null", "none")
_NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity)", re.IGNORECASE)
_NUMBER_WITH_UNIT = r"\W{0,2}\d[\d., ]{0,40}(\W{0,2}[^\W\d_]{1,8}){0,2}\W{0,2}"
_NUMBERS = {
    ".": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+|(?=\.\d))(\.\d*)?([eE][-+]?\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+|(?=,\d))(,\d*)?([eE][-+]?\d+)?", re.ASCII),
}


class Table:
    """The table at `path`. `names` are its header's cells."""

    def __init__(self, path: Path) -> None:
        self._path, self._origin = path, str(path)
        self._about: list[Entry] = []  # Stable-Baselines3 puts a line of JSON above the header
        with path.open("rb") as file:
            for self._header_at, line in islice(text_lines(file, self._origin), _LINES_ABOVE_HEADER):  # noqa: B020
                with suppress(csv.Error, ValueError):
                    if line.startswith("#{"):
                        self._about.append((f"line {self._header_at}", json.loads(line[1:])))
                        continue
                    self._delimiter = csv.Sniffer().sniff(line[:2000].rstrip(), ",;\t|").delimiter
                    self.names = [cell.strip() for cell in next(self._reader([line]))]
                    if tool_of(self.names):
                        break
            else:
                raise ReportingError(f"{path} has no header with a column named step or epoch. Name one so.")
        if any("\ufffd" in name for name in self.names):
            raise malformed(self._origin, self._header_at, NOT_UNICODE)
        if twice := [name for name, count in Counter(filter(None, self.names)).items() if count > 1]:
            raise malformed(self._origin, self._header_at, f"the column '{twice[0]}' is there twice; rename one")
        self.share_read = 0.0

    def entries(self) -> Iterator[Entry]:
        """An entry for each row. The file is read twice, so that all of it is checked before the first is yielded."""
        mark, texts, last = self._survey
        yield from self._about
        for number, cells in self._rows():
            if number > last:  # it has grown
                return
            self.share_read = number / last
            fields = {name: cell if name in texts else _number(cell, mark) for name, cell in (cells or {}).items()}
            yield f"line {number}", CUT if cells is None else fields

    def _reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)

    def _rows(self) -> Iterator[tuple[int, dict[str, str] | None]]:
        """Each row's line, and its cells that are not blank, by column. A last line that may be cut has None."""
        names, cut = self.names, []

        def whole_lines(file: IO[bytes]) -> Iterator[str]:
            for number, line in islice(text_lines(file, self._origin), self._header_at, None):
                if line.endswith("\n") or (line.endswith('"') and line.count('"') % 2 == 0):
                    yield line
                elif re.search(r"\w", line):
                    cut.append((number, None))

        with self._path.open("rb") as file:
            reader, widths, header = self._reader(whole_lines(file)), set(), [name.lower() for name in names]
            try:
                for row in reader:
                    number, cells = self._header_at + reader.line_num, [cell.strip() for cell in row]
                    # Where files are joined end to end, the header comes again.
                    if not any(cells) or _is_comment(cells[0]) or [cell.lower() for cell in cells] == header:
                        continue
                    # Every row may end in a spare comma. Where only some are longer, a decimal comma has split a cell.
                    widths.add(max(len(cells), len(names)) if self._delimiter == "," else 0)
                    if any(cells[len(names) :]) or len(widths) > 1 or any(names[len(cells) :]):
                        cause = f"the rows up to here don't all have the header's {len(names)} cells; fix them"
                        raise malformed(self._origin, number, cause)
                    pairs = zip(names, cells, strict=False)
                    yield number, {name: cell for name, cell in pairs if name and cell.lower() not in _BLANK}
            except csv.Error as error:
                raise malformed(self._origin, self._header_at + reader.line_num, f"{error}; fix the quotes") from None
        yield from cut

    @cached_property
    def _survey(self) -> tuple[str, set[str], int]:
        """The decimal mark that the numbers show, the columns of text, and the last line. `1,234` proves no mark."""
        proof: dict[str, str] = {}
        doubt: ReportingError | None = None
        numeric: set[str] = set()
        texts: dict[str, ReportingError] = {}
        labels = {name for name in self.names if plain_name(name) in (*TIMES, *RAY_FACTS)}  # may only look like numbers
        number = 0
        for number, cells in self._rows():
            for name, cell in (cells or {}).items():
                text, is_tick = _bare(cell), plain_name(name) in COUNTERS
                fits = [mark for mark, pattern in _NUMBERS.items() if len(text) < 400 and pattern.fullmatch(text)]
                if fits or (not is_tick and _NOT_FINITE.fullmatch(text)):
                    numeric.add(name)
                else:
                    cause = f"'{cell[:40]}' under {name} is not a number; fix it, or leave it empty"
                    texts.setdefault(name, malformed(self._origin, number, cause))
                    if is_tick or re.fullmatch(_NUMBER_WITH_UNIT, text):
                        numeric.add(name)
                if name in numeric and name in texts and name not in labels:
                    raise texts[name]
                if len(fits) == 1:
                    proof.setdefault(fits[0], f"{cell} on line {number}")
                    if len(proof) == 2:
                        cause = f"{' and '.join(proof.values())} have different decimal marks; use one"
                        raise malformed(self._origin, number, cause)
                elif fits and not doubt and ("," in text or ("." in text and self._delimiter != ",")):
                    cause = f"'{cell}' under {name} may have a decimal or a thousands mark; {_PLAIN_FORM}"
                    doubt = malformed(self._origin, number, cause)
        if doubt and not proof:
            raise doubt
        return next(iter(proof), "."), set(texts), number


def _is_comment(cell: str) -> bool:
    """A spreadsheet's `#N/A` and `#DIV/0!` are values."""
    return cell.startswith("#") and not re.fullmatch(r"#(?i:n/a)|#[A-Z/0]+[!?]", cell)


def _bare(cell: str) -> str:
    return re.sub(r"(?<=\d)[ '\u00a0\u202f](?=\d{3}(\D|$))", "", cell.replace("\u2212", "-"))


def _number(cell: str, mark: str) -> float | int:
    text = _bare(cell).replace("," if mark == "." else ".", "").replace(",", ".")
    return int(text) if re.fullmatch(r"[-+]?\d+", text) else float(text)
