"""The page of `reporting show`, once or for as long as a run goes on."""

import time
from collections.abc import Sequence

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from . import show_tables as tables
from .charts import Chart, charts_of
from .health import RunHealth
from .media import media_section
from .overview import RunOverview
from .terminal_charts import CHART_ROWS, chart_grid, charts_a_row

_UNASKED_CHARTS = 6
_POLL = 0.5
_PIPE_INTERVAL = 30.0


class ShowPage:
    """The `runs` on a `console`, with the metrics that `patterns` name."""

    def __init__(self, console: Console, runs: Sequence[RunOverview], patterns: Sequence[str]) -> None:
        self._console = console
        self._runs = runs
        self._patterns = patterns

    def whole(self, with_charts: bool) -> RenderableType:
        runs = self._runs
        about = [Text(), tables.differences(runs, self._console.width)] if len(runs) > 1 else [tables.facts(runs[0])]
        health = RunHealth(runs[0].row) if len(runs) == 1 else None
        parts = [tables.headlines(runs), *about, *(health.facts() if health else ())]
        media = media_section(self._console, [run.media() for run in runs], self._patterns)
        if not media or any(run.metrics for run in runs):
            parts += [Text(), tables.values(runs)]
        charts = self._charts() if with_charts else []
        shown = charts if self._patterns else charts[:_UNASKED_CHARTS]
        if shown:
            parts.append(chart_grid(self._console, shown))
        if len(shown) < len(charts):
            parts.append(Text("\nThere are more curves. Choose among them with --metric.", "dim"))
        return Group(*parts, *media, *(health.sections(with_system=not self._patterns) if health else ()))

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
            if time.monotonic() >= due and (counts := [run.row.summary.count for run in self._runs]) != shown:
                due, shown = time.monotonic() + _PIPE_INTERVAL, counts
                values = tables.values(self._runs)
                self._console.print(time.strftime("%Y-%m-%d %H:%M:%S"), tables.headlines(self._runs), values, "")
            self._wait()

    def _is_running(self) -> bool:
        return any(run.running for run in self._runs)

    def _wait(self) -> None:
        time.sleep(_POLL)
        for run in self._runs:
            run.update()

    def _charts(self) -> list[Chart]:
        labels = [f"#{number}" for number in range(1, len(self._runs) + 1)]
        return charts_of(self._runs, labels, bool(self._patterns))

    def _screenful(self) -> RenderableType:
        """One row of charts, more if the values leave room, and then the values: the screen's end cuts those off."""
        console = self._console
        values = tables.values(self._runs)
        spare = console.height - len(self._runs) - len(console.render_lines(values)) - 2
        charts = self._charts()[: max(1, spare // CHART_ROWS) * charts_a_row(console)]
        return Group(tables.headlines(self._runs), chart_grid(console, charts), Text(), values)
