"""A window for each media name of each run, with the latest item, or after a rewind the one before."""

import base64
import html
from pathlib import Path
from typing import Any, NamedTuple

from reporting import MediaFile, Record, Refused, ReportingError, Run
from reporting.media import Bins

from .server import Server

_MOST_EARLIER = 32
_SHOWN_ROWS = 200
_SMALLEST_SIDE = 300  # pixels; a smaller image is enlarged
_NARROWEST, _CAPTION_ROOM = 420, 100  # for the title above it, and the caption that is laid over its lower edge


class ShownItem(NamedTuple):
    """An item, with its record's seq and its place in words, such as "STEP 120"."""

    seq: int
    label: str
    item: MediaFile


class LatestMedia:
    """Of earlier items it keeps only a few seqs. After a rewind, the journal is read again from one of those."""

    def __init__(self) -> None:
        self.latest: dict[str, ShownItem | None] = {}  # by the window's title; None if a rewind has emptied it
        self._seqs: dict[str, list[int]] = {}

    def add(self, prefix: str, record: Record) -> None:
        for key, item in record.media.items():
            seqs = self._seqs.setdefault(prefix + key, [])
            if not seqs or record.seq > seqs[-1]:
                self.latest[prefix + key] = ShownItem(record.seq, f"{record.tick_type} {record.tick}", item)
                seqs.append(record.seq)
                if len(seqs) > _MOST_EARLIER:
                    del seqs[1 : _MOST_EARLIER // 2 : 2]

    def drop_from(self, first: int) -> int:
        """Forget the items from seq `first` on, and return the seq from which records must come again."""
        again = first
        for title, seqs in self._seqs.items():
            shown = self.latest[title]
            if shown is None or shown.seq >= first:
                self.latest[title] = None
                seqs[:] = [seq for seq in seqs if seq < first]
                if seqs:
                    again = min(again, seqs.pop())
        return again

    def to_dict(self) -> dict[str, Any]:
        return {
            title: {"seqs": self._seqs[title], "latest": shown and [shown.seq, shown.label, shown.item.to_dict()]}
            for title, shown in self.latest.items()
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any], run_dir: Path) -> "LatestMedia":
        media = cls()
        for title, window in saved.items():
            media._seqs[title], media.latest[title] = [int(seq) for seq in window["seqs"]], None
            if window["latest"]:
                seq, label, item = window["latest"]
                media.latest[title] = ShownItem(int(seq), str(label), MediaFile.from_dict(item, run_dir))
        return media


class MediaWindows:
    """An item is large, so it goes out only if the server may lack it."""

    def __init__(self, server: Server, run: Run) -> None:
        self._server = server
        self._run = run
        self._sent: dict[str, ShownItem | None] = {}  # by title; absent if what the server has is not known
        self._last_key: str | None = None
        self._connections = 0

    def notice_restart(self) -> None:
        if self._last_key and not self._server.has_window(self._last_key):
            self._sent.clear()
            self._last_key = None

    def update(self, media: LatestMedia) -> None:
        if self._connections != self._server.connections:  # a new server may have loaded an older environment
            self._sent.clear()
        for title, shown in media.latest.items():
            if title not in self._sent or self._sent[title] != shown:
                self._sent.pop(title, None)  # a request that fails may have landed all the same
                self._send(title, shown)
                self._sent[title] = shown
        self._connections = self._server.connections

    def _send(self, title: str, shown: ShownItem | None) -> None:
        key = f"{self._run.id}\n{title}"
        if shown:
            try:
                item = shown.item.within(self._run.dir)
                content = _pane(item, shown.label, item.kind == "table" and self._server.has_tables())
                self._server.show(key, f"{title}, {shown.label}, {self._run.name}", content)
            except (ReportingError, Refused) as error:
                self._run.warn(f"visdom lacks an item of '{title}': {error}.")
            else:
                self._last_key = key
                return
        self._server.remove(key)
        self._last_key = None if key == self._last_key else self._last_key


def _pane(item: MediaFile, label: str, has_tables: bool) -> dict[str, Any]:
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
