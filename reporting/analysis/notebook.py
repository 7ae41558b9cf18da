"""How runs show themselves in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import Any

from ..display import format_value


def html_table(caption: str, headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """The classes keep Jupyter from reading a formula between two dollar signs."""
    head = "".join(f"<th>{_text(heading)}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>" for row in rows)
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{_text(caption)}</caption>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )


def _text(value: Any) -> str:
    return "" if value is None else escape(format_value(value))
