"""A media item as the content of a window."""

import base64
import html
from typing import Any

from reporting import MediaFile
from reporting.media import Bins

_SHOWN_ROWS = 200
_SMALLEST_SIDE = 300  # pixels; a smaller image is enlarged
_NARROWEST, _CAPTION_ROOM = 420, 100  # for the title above it, and the caption that is laid over its lower edge


def pane_of(item: MediaFile, label: str, has_tables: bool) -> dict[str, Any]:
    """The `data`, `layout` and `opts` for `/events`. Raises ReportingError for a lost file."""
    caption = f"{label}: {item.caption}" if item.caption else label
    if item.kind == "histogram":
        return _bars(item.read_bins(), f"{label}: {item.summary()}")
    if item.kind == "table" and has_tables:
        cells = item.read_cells()
        rows = [["" if cell is None else str(cell) for cell in row] for row in cells.rows[:_SHOWN_ROWS]]
        if len(cells.rows) > len(rows):
            rows.append([f"and {len(cells.rows) - len(rows):,} more rows", *[""] * (len(cells.columns) - 1)])
        content: Any = {"headers": cells.columns, "rows": rows}
        return {"data": [{"type": "table", "content": content}], "opts": {"editable": False}}
    if item.mime_type.startswith("image"):
        source = f"data:{item.mime_type};base64,{base64.b64encode(item.read_bytes()).decode()}"
        return {"data": [{"type": "image", "content": {"src": source, "caption": caption}}], "opts": _size(item)}
    return {"data": [{"type": "text", "content": f"{item.to_html()}<div>{html.escape(label)}</div>"}]}


def _bars(bins: Bins, about: str) -> dict[str, Any]:
    spans = list(zip(bins.edges, bins.edges[1:], strict=False))
    bars = {"type": "bar", "x": [low / 2 + high / 2 for low, high in spans], "y": bins.counts}
    if bins.min != bins.max:
        bars["width"] = [high - low for low, high in spans]
    title = {"text": html.escape(about, quote=False).replace(", mean", "<br>mean"), "font": {"size": 11}}
    return {"data": [bars], "layout": {"title": title, "margin": {"l": 50, "r": 20, "t": 50, "b": 40}}}


def _size(item: MediaFile) -> dict[str, int]:
    width, height = item.details.get("width", 0), item.details.get("height", 0)
    if width <= 0 or height <= 0:
        return {}
    scale = min(max(width, height, _SMALLEST_SIDE), 2 * _SMALLEST_SIDE) / max(width, height)
    return {"width": max(_NARROWEST, round(width * scale)), "height": round(height * scale) + _CAPTION_ROOM}
