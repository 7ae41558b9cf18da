"""The model of a table, which is a list of columns, and its forms: terminal text, Markdown, HTML and LaTeX.

No cell is ever broken across lines, and each form escapes its own markup.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape

from .layout import GAP, aligned, text_width, unstyled
from .messages import printable

_LATEX = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[*`"},  # they would be an argument of the line break, or join the next sign
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    '"': r'\texttt{"}',
    "±": r"$\pm$",
    "µ": r"$\mu$",
    "…": r"\ldots{}",
}
_LATEX_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True))
_LATEX_GREEK = re.compile(r"GREEK (SMALL LETTER (?!OMICRON)[A-Z]+|CAPITAL LETTER (GAMMA|DELTA|LAMDA|SIGMA|OMEGA))")
_LONGEST_LATEX = 300  # TeX gives up on a box of some metres


@dataclass
class TextColumn:
    """A `heading`, and `cells` of printable text that may be `styled`. `right` aligns it to the right, for numbers.

    A `joined` column stays beside the one before it. Where room is short, the columns with the highest `spare` are
    dropped first, and those with 0 never are.
    """

    heading: str
    cells: list[str]
    right: bool = False
    joined: bool = False
    spare: int = 0

    @cached_property
    def width(self) -> int:
        return max(map(text_width, {printable(self.heading), *self.cells}))


def table_width(columns: Sequence[TextColumn]) -> int:
    return sum(column.width + len(GAP) for column in columns) - len(GAP)


def fitted(columns: Sequence[TextColumn], room: float) -> tuple[list[TextColumn], list[TextColumn]]:
    """The columns to show, and those that are dropped to fit in `room`."""
    room -= table_width([column for column in columns if not column.spare])
    dropped = []
    for column in sorted((column for column in columns if column.spare), key=lambda column: column.spare):
        if column.width + len(GAP) <= room:
            room -= column.width + len(GAP)
        else:
            dropped.append(column)
    return [column for column in columns if column not in dropped], dropped


def as_text(columns: Sequence[TextColumn], room: float = math.inf, repeated: int = 1) -> str:
    """Terminal text. Columns beyond `room` go on in further blocks, each with the first `repeated` columns again."""
    sets: list[list[TextColumn]] = []
    for column in columns[repeated:]:
        if not (column.joined and sets):
            sets.append([])
        sets[-1].append(column)
    blocks = [list(columns[:repeated])]
    for each in sets:
        if len(blocks[-1]) > repeated and room < math.inf and table_width(blocks[-1] + each) > room:
            blocks.append(list(columns[:repeated]))
        blocks[-1] += each
    texts = []
    for block in blocks:
        lines = aligned(_rows(block), right=[place for place, column in enumerate(block) if column.right])
        texts.append("".join(f"{line.rstrip()}\n" for line in lines))
    return "\n".join(texts)


def as_markdown(columns: Sequence[TextColumn]) -> str:
    special = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
    head, *body = ([special.sub(r"\\\g<0>", unstyled(cell)) for cell in row] for row in _rows(columns))
    rule = ["---:" if column.right else "---" for column in columns]
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *body))


def as_html(headings: Sequence[str], rows: Iterable[Iterable[str]], caption: str) -> str:
    """An HTML table for a notebook. The classes keep Jupyter from reading `$...$` as a formula."""
    head = "".join(f"<th>{escape(printable(heading))}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows)
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(printable(caption))}</caption>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )


def as_latex(columns: Sequence[TextColumn]) -> str:
    """A `tabular` that needs booktabs and no other package."""
    head, *body = (
        f"{line.rstrip()} \\\\" for line in aligned((list(map(_latex, row)) for row in _rows(columns)), " & ")
    )
    sides = "".join("r" if column.right else "l" for column in columns)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _rows(columns: Sequence[TextColumn]) -> Iterator[tuple[str, ...]]:
    """The table's rows, starting with the headings."""
    return zip(*([printable(column.heading), *column.cells] for column in columns), strict=True)


def _latex(cell: str) -> str:
    text = " ".join(unstyled(cell).split())
    text = text if len(text) <= _LONGEST_LATEX else text[:_LONGEST_LATEX] + "…"
    text = "".join(map(_latex_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"(?:^|(?<= )|(?<=\[}))-(?=\d)", "$-$", re.sub("-(?=-)", "-{}", text))


def _latex_character(char: str) -> str:
    """pdflatex stops at a character that its fonts lack, so that one is spelled as its code point."""
    if char in _LATEX or char.isascii():
        return _LATEX.get(char, char)
    parts = unicodedata.normalize("NFD", char)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    if "\u0391" <= char <= "\u03c9" and _LATEX_GREEK.fullmatch(name := unicodedata.name(char, "")):
        word = name.split()[-1].lower().replace("lamda", "lambda")
        return f"$\\{word if char.islower() else word.capitalize()}$"
    return f"(U+{ord(char):04X})"
