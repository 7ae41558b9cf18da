"""Media in a few words, and as HTML that needs no other file and no script."""

import base64
import html
import json
import re
from collections.abc import Mapping

from .._text.tables import as_html
from .content import MIME_TYPES, Bins, Cells

_SHOWN_ROWS = 200
_CHART_WIDTH, _CHART_HEIGHT = 384, 96


def summary(kind: str, details: Mapping[str, float]) -> str:
    """Such as "64x64" or "10 rows, 3 columns". Empty where the details tell nothing."""
    figures = {
        "image": ["{width:.0f}x{height:.0f}"],
        "video": ["{width:.0f}x{height:.0f}", "{frames:,.0f} frames"],
        "audio": ["{seconds:.3g} s", "{sample_rate:.0f} Hz"],
        "table": ["{rows:,.0f} rows", "{columns:,.0f} columns"],
        "histogram": ["{count:,.0f} values", "{min:.3g} to {max:.3g}", "mean {mean:.3g}", "std {std:.3g}"],
    }[kind]
    figures += [text for key, text in (("nan", "{nan:,.0f} NaN"), ("inf", "{inf:,.0f} inf")) if details.get(key)]
    return ", ".join(text.format_map(details) for text in figures if details.keys() >= {*re.findall(r"{(\w+)", text)})


def data_uri(mime_type: str, data: bytes) -> str:
    return f"data:{mime_type};base64,{base64.b64encode(data).decode()}"


def to_html(kind: str, suffix: str, data: bytes, caption: str | None) -> str:
    mime_type = MIME_TYPES[kind][suffix]
    if kind == "histogram":
        body = _bars(Bins(**json.loads(data)))
    elif kind == "table":
        body = _table(Cells(**json.loads(data)))
    elif mime_type.startswith("image"):
        style = "min-width:128px;max-width:100%;image-rendering:pixelated"
        body = f'<img style="{style}" alt="{kind}" src="{data_uri(mime_type, data)}">'
    else:
        body = f'<{kind} controls style="max-width:100%" src="{data_uri(mime_type, data)}"></{kind}>'
    below = f"<figcaption>{html.escape(caption)}</figcaption>" if caption else ""
    # The classes keep a notebook from reading the text between two dollar signs as a formula.
    return f'<figure class="tex2jax_ignore mathjax_ignore" style="margin:0">{body}{below}</figure>'


def _bars(bins: Bins) -> str:
    about = f"<div>{summary('histogram', bins._content().details)}</div>"
    if not bins.counts:
        return about
    bars, tallest = [], max(bins.counts)
    for count, (left, right) in zip(bins.counts, bins.spans(), strict=True):
        if count:
            height = max(1, _CHART_HEIGHT * count / tallest)
            size = f'width="{max(1, _CHART_WIDTH * (right - left)):.1f}" height="{height:.1f}"'
            bars.append(f'<rect x="{_CHART_WIDTH * left:.1f}" y="{_CHART_HEIGHT - height:.1f}" {size}/>')
    return f'<svg width="{_CHART_WIDTH}" height="{_CHART_HEIGHT}" fill="#4c78a8">{"".join(bars)}</svg>{about}'


def _table(cells: Cells) -> str:
    rows = (["" if value is None else str(value) for value in row] for row in cells.rows[:_SHOWN_ROWS])
    cut = f"The first {_SHOWN_ROWS} of {len(cells.rows):,} rows" if len(cells.rows) > _SHOWN_ROWS else ""
    return as_html(cells.columns, rows, cut)
