"""Keeps the server's media windows in step with the latest media."""

from reporting import ReportingError, Run

from .latest_media import LatestMedia, ShownItem
from .panes import pane
from .server import Server


class MediaWindows:
    """A window for each name of each run. An item is large, so it goes out only if the server may lack it."""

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
        key, content = f"{self._run.id}\n{title}", None
        if shown:
            try:
                item = shown.item.within(self._run.dir)
                content = pane(item, shown.label, item.kind == "table" and self._server.has_tables())
            except ReportingError as error:
                self._run.warn(f"visdom lacks an item of '{title}': {error}.")
        if shown and content:
            self._server.show(key, f"{title}, {shown.label}, {self._run.name}", content)
            self._last_key = key
        else:
            self._server.remove(key)
            self._last_key = None if key == self._last_key else self._last_key
