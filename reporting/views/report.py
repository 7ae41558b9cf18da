"""The page of `reporting show`, once or for as long as a run goes on."""

import time
from collections.abc import Sequence

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from . import tables
from .charts import Chart, charts_of
from .choosing import matches
from .digest import Digest
from .media import media_section
from .terminal_charts import CHART_ROWS, chart_grid, charts_a_row

_UNASKED_CHARTS = 6
_POLL = 0.5
_PIPE_INTERVAL = 30.0


class Report:
    def __init__(self, console: Console, digests: Sequence[Digest], patterns: Sequence[str]) -> None:
        self._console = console
        self._digests = digests
        self._patterns = patterns

    def whole(self, with_charts: bool) -> RenderableType:
        digests = self._digests
        about = [Text(), tables.differences(digests)] if len(digests) > 1 else [tables.facts(digests[0])]
        parts = [tables.headlines(digests), *about]
        media = media_section(self._console, [digest.media for digest in digests], self._patterns)
        names = [name for digest in digests for sheet in digest.sheets.values() for name in sheet.metrics]
        if not media or any(not self._patterns or matches(name, self._patterns) for name in names):
            parts += [Text(), tables.values(digests, self._patterns)]
        charts = self._charts() if with_charts else []
        shown = charts if self._patterns else charts[:_UNASKED_CHARTS]
        if shown:
            parts.append(chart_grid(self._console, shown))
        if len(shown) < len(charts):
            parts.append(Text("\nThere are more curves. Choose among them with --metric.", "dim"))
        return Group(*parts, *media)

    def follow(self) -> None:
        """Return when every run has ended."""
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            with Live(console=self._console, auto_refresh=False, transient=True) as live:
                while self._is_running():
                    live.update(self._screenful(), refresh=True)
                    self._wait()
            return
        due, shown = 0.0, None
        while self._is_running():
            if time.monotonic() >= due and (counts := [digest.count for digest in self._digests]) != shown:
                due, shown = time.monotonic() + _PIPE_INTERVAL, counts
                values = tables.values(self._digests, self._patterns)
                self._console.print(time.strftime("%Y-%m-%d %H:%M:%S"), tables.headlines(self._digests), values, "")
            self._wait()

    def _is_running(self) -> bool:
        return any(digest.status == "running" for digest in self._digests)

    def _wait(self) -> None:
        time.sleep(_POLL)
        for digest in self._digests:
            digest.update()

    def _charts(self) -> list[Chart]:
        labels = [f"#{number}" for number in range(1, len(self._digests) + 1)]
        return charts_of(self._digests, labels, bool(self._patterns))

    def _screenful(self) -> RenderableType:
        """One row of charts, more if the values leave room, and then the values: the screen's end cuts those off."""
        console = self._console
        values = tables.values(self._digests, self._patterns)
        spare = console.height - len(self._digests) - len(console.render_lines(values)) - 2
        charts = self._charts()[: max(1, spare // CHART_ROWS) * charts_a_row(console)]
        return Group(tables.headlines(self._digests), chart_grid(console, charts), Text(), values)
