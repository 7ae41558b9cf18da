"""visdom: a window for each metric, and in it a trace for each run."""

import time

from reporting import Hook, Record, Refused, ReportingError, Rewind, Run

from .media import pane_of
from .server import Points, Server
from .windows import Windows

_REDRAW_EVERY = 60.0  # behind a proxy a restart can go unseen, so whole traces are sent again now and then


class VisdomHook(Hook):
    """Draws each metric in a visdom window, where runs compare, and shows the latest media."""

    takes_media = True
    wake_every = 1.0  # each metric costs a request, so a backlog must not wake the hook sooner

    def __init__(
        self,
        run: Run,
        name: str = "main",
        server: str = "http://localhost:8097",
        base_url: str = "",
        username: str | None = None,
        password: str | None = None,
        max_points: int = 2000,
        timeout: float = 10.0,
    ) -> None:
        if not name.strip() or timeout <= 0:
            raise ReportingError("name must not be empty, and timeout must be above 0.")
        self._run = run
        self._server = Server(server, base_url, name, username, password, timeout, owner=run.id)
        self._windows = Windows(run, max_points)
        self._traces: dict[str, str] = {}  # by the window's title
        # What the server is known to show: each curve's number of points, and each media window's seq, or 0.
        self._points_shown: dict[str, int] = {}
        self._items_shown: dict[str, int] = {}
        self._probe_window = ""  # a window that is gone if the server has restarted
        self._redrawn_at = time.monotonic()
        self._connections = 0
        self._begun = False
        self._server.try_login()

    def connect(self) -> None:
        self._begun = True

    def steps(self, records: list[Record]) -> None:
        for title in self._windows.add(records):
            self._points_shown.pop(title, None)

    def system(self, sample: Record) -> None:
        for title in self._windows.add_sample(sample):
            self._points_shown.pop(title, None)

    def last_seq(self) -> int:
        return self._windows.seq

    def rewind(self, rewind: Rewind) -> None:
        self._windows.drop_from(rewind.first)
        self._points_shown.clear()

    def heartbeat(self) -> None:
        if time.monotonic() > self._redrawn_at + _REDRAW_EVERY:
            self._points_shown, self._redrawn_at = {}, time.monotonic()
        has_restarted = not self._server.has_window(self._probe_window) and self._probe_window
        if has_restarted or self._server.connections != self._connections:  # a new one may be to a new server
            self._points_shown, self._items_shown, self._probe_window = {}, {}, ""
            self._connections = self._server.connections
        self.flush()

    def flush(self) -> None:
        """Update the windows. Each counts as unknown during its request, since one that fails may still have landed."""
        self._windows.save(only_if_due=True)
        for title, series in self._windows.curves.items():
            if (count := self._points_shown.pop(title, None)) != len(series.points):
                self._draw(title, series.points, count)
            self._points_shown[title] = len(series.points)
        for title, seqs in self._windows.media.items():
            if self._items_shown.pop(title, None) != (seq := seqs[-1] if seqs else 0):
                self._show(title, seq)
            self._items_shown[title] = seq

    def done(self, complete: bool) -> None:
        try:
            if self._begun:
                self._windows.save()
            if complete:
                self._points_shown.clear()
                self.heartbeat()
                self._server.save()
        finally:
            self._server.close()

    def _show(self, title: str, seq: int) -> None:
        server, key = self._server, f"{self._run.id}\n{title}"
        try:
            if seq:
                label, item = self._windows.item(title, seq)
                pane = pane_of(item, label, item.kind == "table" and server.has_tables())
                server.show(key, f"{title}, {label}, {self._run.name}", pane)
                self._probe_window = key  # the best choice, since no other run makes this window
                return
        except (ReportingError, Refused) as error:
            self._run.warn(f"visdom lacks an item of '{title}': {error}.")
        server.remove(key)
        self._probe_window = "" if self._probe_window == key else self._probe_window

    def _draw(self, title: str, points: Points, shown: int | None) -> None:
        try:
            if shown and self._server.has_window(title):
                self._server.append(title, self._trace_in(title), points[shown:])
            else:
                self._server.replace(title, self._trace_in(title), points)
            self._probe_window = self._probe_window or (title if points else "")
        except Refused as error:
            self._run.warn(f"visdom lacks points of '{title}': {error}.")

    def _trace_in(self, title: str) -> str:
        """This run's trace name in a window: the run's name, plus the end of its id if another run has that name."""
        if title not in self._traces:
            run, owners = self._run, self._server.trace_owners(title)
            distinct, owner = f"{run.name} ({run.id[-4:]})", owners.get(run.name, run.id)
            # A trace that names no owner is from the first release, and may be this run's own.
            is_own = owner == run.id or (owner is None and run.resumed and not run.info.get("copy_of"))
            if not is_own and distinct not in owners:
                run.warn(f"visdom has another run called '{run.name}', so this one's curves are called '{distinct}'.")
            self._traces[title] = run.name if is_own and distinct not in owners else distinct
        return self._traces[title]
