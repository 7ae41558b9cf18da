"""The media of a page: for each name, some runs side by side, each with as many ticks as there is room for."""

import io
import json
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import PIL.Image

from ...analysis.rows import RunRow
from ...display import format_tick, format_value
from ...errors import ReportingError
from ...media import MediaFile
from ...media.markup import data_uri
from ..media import MediaIndex, MediaSeries, TickedItem
from .tables import clipped

_ROOM = 5_000_000  # bytes of the page
_LARGEST_FILE = 1_500_000
_LARGEST_UNTOUCHED_IMAGE = 100_000
_SHRUNK_PIXELS = (768, 768)
_MOST_NAMES, _MOST_TICKS = 24, 50
_MOST_ROWS, _MOST_COLUMNS = 50, 30


@dataclass(slots=True)
class GalleryPanel:
    """One run's `frames` under a name, in order of their ticks, out of the `count` that the run has."""

    label: str
    run: str
    count: int
    frames: list[dict[str, Any]] = field(default_factory=list)


@dataclass(slots=True)
class Gallery:
    """The `panels` of one name, which share a slider over the `unit`, such as epochs."""

    title: str
    unit: str
    kind: str
    panels: list[GalleryPanel] = field(default_factory=list)


def galleries_of(runs: Sequence[tuple[str, RunRow]], patterns: Sequence[str] = ()) -> tuple[list[Gallery], list[str]]:
    """The galleries of some runs, each given with its label; and a sentence for what has no gallery."""
    by_name: dict[tuple[str, str, str], list[tuple[GalleryPanel, MediaSeries]]] = {}
    for label, row in runs:
        index = MediaIndex()
        index.add(row.run.cache.media())
        for series in index.select(patterns):
            panel = GalleryPanel(label, format_value(row.name), series.count)
            by_name.setdefault((series.phase, series.tick_type, series.name), []).append((panel, series))
    galleries, panels = [], []
    # A watched model has hundreds of histograms, which must not crowd out the rest.
    for key in sorted(by_name, key=lambda key: by_name[key][0][1].latest.item.kind == "histogram")[:_MOST_NAMES]:
        phase, tick_type, name = key
        kind, own = by_name[key][0][1].latest.item.kind, [panel for panel, _ in by_name[key]]
        galleries.append(Gallery(format_value(f"{phase}/{name}"), format_value(tick_type.lower()), kind, own))
        panels += by_name[key]
    _fill(panels)
    cut = f"Of {len(by_name):,} names, the first {_MOST_NAMES} are here; reporting show RUN -m NAME has any other."
    return galleries, [cut] * (len(by_name) > _MOST_NAMES)


def _fill(panels: Sequence[tuple[GalleryPanel, MediaSeries]]) -> None:
    """The panels take turns at the room, so that each gets its latest item before any gets a second."""
    room = _ROOM
    turns = deque((panel, series.tick_type, _by_importance(series.spread(_MOST_TICKS))) for panel, series in panels)
    while turns:
        panel, tick_type, entries = turn = turns.popleft()
        if (entry := next(entries, None)) is None:
            continue
        frame = _frame(entry, tick_type)
        if (size := len(json.dumps(frame))) <= room:
            room -= size
            panel.frames.append(frame)
            turns.append(turn)
    for panel, _ in panels:
        panel.frames.reverse()  # of those at one tick, the latest stays last
        panel.frames.sort(key=lambda frame: frame["tick"])


def _by_importance(entries: list[TickedItem]) -> Iterator[TickedItem]:
    """The last, the first, and then the middle of each gap, so that any number of them is spread evenly."""
    yield entries[-1]
    yield from entries[:-1][:1]
    gaps = deque([(0, len(entries) - 1)])
    while gaps:
        start, end = gaps.popleft()
        if (middle := (start + end) // 2) > start:
            yield entries[middle]
            gaps += [(start, middle), (middle, end)]


def _frame(entry: TickedItem, tick_type: str) -> dict[str, Any]:
    tick, item = entry
    frame = {"tick": tick, "at": format_tick(tick_type, tick), "caption": item.caption, "about": item.summary()}
    try:
        return frame | _content(item)
    except ReportingError:
        return frame | {"problem": f"{item.relative_path} is missing or damaged."}


def _content(item: MediaFile) -> dict[str, Any]:
    if item.kind == "histogram":
        bins = item.read_bins()
        return {"edges": bins.edges, "counts": bins.counts}
    if item.kind == "table":
        return _table(item)
    data, content = item.read_bytes(), {}
    mime_type = item.mime_type
    if item.kind == "image" and len(data) > _LARGEST_UNTOUCHED_IMAGE and len(small := _shrunk(data)) < len(data):
        data, mime_type, content = small, "image/webp", {"cut": "reduced to fit this page"}
    if len(data) > _LARGEST_FILE:
        return {"problem": f"Too large for this page ({len(data) / 1e6:,.1f} MB). It is {item.relative_path}."}
    return content | {"player": mime_type.partition("/")[0], "source": data_uri(mime_type, data)}


def _table(item: MediaFile) -> dict[str, Any]:
    cells = item.read_cells()
    columns, *rows = (
        ["" if value is None else clipped(value if isinstance(value, str) else format_value(value)) for value in row]
        for row in (row[:_MOST_COLUMNS] for row in [cells.columns, *cells.rows[:_MOST_ROWS]])
    )
    whole = len(rows) == len(cells.rows) and len(columns) == len(cells.columns)
    cut = None if whole else f"cut to {len(rows)} rows and {len(columns)} columns"
    return {"columns": columns, "rows": rows, "cut": cut}


def _shrunk(data: bytes) -> bytes:
    """A smaller, lossy copy; or `data` itself, if Pillow can't read it."""
    small = io.BytesIO()
    try:
        image = PIL.Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP"]).convert("RGBA")
        image.thumbnail(_SHRUNK_PIXELS)
        image.save(small, "WEBP", quality=80, method=2)
    except (OSError, ValueError, PIL.Image.DecompressionBombError):
        return data
    return small.getvalue()
