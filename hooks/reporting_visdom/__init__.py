"""visdom: a window for each metric, and in it a trace for each run."""

import time

from reporting import Hook, Record, ReportingError, Rewind, Run

from .curves import Curves
from .media import MediaWindows
from .server import Server

_REDRAW_EVERY = 60.0  # behind a proxy a restart can go unseen, so whole traces are sent again now and then


class VisdomHook(Hook):
    """Draws each metric in a visdom window, where runs compare, and shows the latest media."""

    takes_media = True
    wake_every = 1.0  # a request for each metric is dear, so no backlog may hurry it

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
        self._server = Server(server, base_url, name, username, password, timeout)
        self._server.owner = run.id
        self._run = run
        self._traces: dict[str, str] = {}  # by the window's title
        self._curves = Curves(run, max_points)
        self._media = MediaWindows(self._server, run)
        self._shown: dict[str, int] = {}  # how many of a curve's points the server has; absent if that is not known
        self._redrawn_at = time.monotonic()
        self._connections = 0
        self._begun = False
        self._server.try_login()

    def steps(self, records: list[Record]) -> None:
        for title in self._curves.add(records):
            self._shown.pop(title, None)

    def system(self, sample: Record) -> None:
        for title in self._curves.add_sample(sample):
            self._shown.pop(title, None)

    def last_seq(self) -> int:
        return self._curves.seq

    def rewind(self, rewind: Rewind) -> None:
        self._curves.drop_from(rewind.first)
        self._shown.clear()

    def connect(self) -> None:
        self._begun = True

    def heartbeat(self) -> None:
        if time.monotonic() > self._redrawn_at + _REDRAW_EVERY:
            self._shown.clear()
        drawn = next((title for title, count in self._shown.items() if count), None)
        if not self._server.has_window(drawn or "") and drawn:
            self._shown.clear()
        self._media.notice_restart()
        self.flush()

    def flush(self) -> None:
        self._curves.save_if_due()
        server = self._server
        if not self._shown or server.connections != self._connections:  # a new connection may be to a new server
            self._shown.clear()
            self._connections, self._redrawn_at = server.connections, time.monotonic()
        for title, series in self._curves.series.items():
            count = self._shown.pop(title, None)  # a request that fails may have landed all the same
            if count != len(series.points):
                if count and server.has_window(title):
                    server.append(title, self._trace_in(title), series.points[count:])
                else:
                    server.replace(title, self._trace_in(title), series.points)
            self._shown[title] = len(series.points)
        self._media.update(self._curves.media)

    def done(self, complete: bool) -> None:
        try:
            if self._begun:
                self._curves.save()
            if complete:
                self._shown.clear()
                self._media.notice_restart()
                self.flush()
                self._server.save()
        finally:
            self._server.close()

    def _trace_in(self, title: str) -> str:
        """A trace has its run's name; or, where another run's trace has that, the end of its id too."""
        if title not in self._traces:
            run, owners = self._run, self._server.trace_owners(title)
            distinct, owner = f"{run.name} ({run.id[-4:]})", owners.get(run.name, run.id)
            # A trace that names no owner is from the first release, and may be this run's own.
            is_own = owner == run.id or (owner is None and run.resumed and not run.info.get("copy_of"))
            if not is_own and distinct not in owners:
                run.warn(f"visdom has another run called '{run.name}', so this one's curves are called '{distinct}'.")
            self._traces[title] = run.name if is_own and distinct not in owners else distinct
        return self._traces[title]
