"""`reporting show`."""

import shutil
import sys
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import click

from ..analysis.collection import rows_of
from ..analysis.curves import TICK, check_axis
from ..analysis.finding import find_run
from ..analysis.rows import RunRow
from ..display import format_path
from ..errors import ReportingError, suggestion
from ..views.cells import clock_text
from ..views.charts import is_named, run_charts
from ..views.formats import drawing_kind
from ..views.media import media_series
from ..views.run_page import RunPage
from ..views.terminal_charts import Screen
from . import choosing
from .output import answer, can_print, has_colour, is_live, output_path, remark

_NARROWEST, _PIPE_WIDTH = 40, 120
_POLL, _PIPE_INTERVAL = 0.5, 30.0


@click.command("show")
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--metric", "-m", "patterns", metavar="NAME", multiple=True, help="Draw this metric; * matches any text.")
@click.option(
    "--all", "-a", "whole", is_flag=True, help="Add every metric, curves, settings, media, alerts and errors."
)
@choosing.axis
@choosing.smooth
@click.option("--follow", "-f", is_flag=True, help="Follow a live run until it ends.")
@click.option("--output", "-o", type=output_path, metavar="FILE", help="Write a .html, .png, .svg or .pdf file.")
@choosing.with_code_and_output
def command(
    runs: tuple[str, ...],
    patterns: tuple[str, ...],
    whole: bool,
    x: str | None,
    smooth: float,
    follow: bool,
    output: Path | None,
    with_code_and_output: bool,
) -> None:
    """Show a run's state, its attempts, and the metrics that matter.

    RUN is a run's folder, or its name under ./runs. Several runs are overlaid, with the settings that differ.
    """
    drawing = drawing_kind(output)
    if output and not drawing:
        raise ReportingError(f"End --output's name in .html, .png, .svg or .pdf; got {output}.")
    width = max(_NARROWEST, shutil.get_terminal_size().columns) if sys.stdout.isatty() else _PIPE_WIDTH
    rows = rows_of([find_run(word) for word in runs])
    page = RunPage(Screen(width, has_colour(), can_print("┤⣿█")), rows, patterns, x or TICK, smooth)
    if follow:
        with suppress(KeyboardInterrupt):
            (_follow_on_screen if is_live() else _follow_in_lines)(page)
        page.refresh()
    _check_patterns(page.rows, patterns)
    check_axis(page.rows, page.x)
    wants_charts = whole or patterns or x or smooth or follow or len(rows) > 1
    _print(page.lines(whole, with_charts=bool(wants_charts and not output)))
    if output and drawing == "report":
        from ..dashboard.report import save_report

        save_report(output, page.rows, patterns, x=page.x, smooth=smooth, with_code_and_output=with_code_and_output)
        remark(f"The report is in {format_path(output)}.")
    elif output:
        _save_figure(page, output)


def _follow_on_screen(page: RunPage) -> None:
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False, transient=True) as live:
        while _is_running(page):
            lines = page.screenful(live.console.height)
            live.update(Text.from_ansi("\n".join(lines), no_wrap=True), refresh=True)
            time.sleep(_POLL)


def _follow_in_lines(page: RunPage) -> None:
    due, shown = 0.0, None
    while _is_running(page):
        if time.monotonic() >= due and (counts := [row.summary.count for row in page.rows]) != shown:
            due, shown = time.monotonic() + _PIPE_INTERVAL, counts
            _print([clock_text(time.time()), *page.headlines(), *page.values(whole=False), ""])
        time.sleep(_POLL)


def _is_running(page: RunPage) -> bool:
    page.refresh()
    return any(row.run.status == "running" for row in page.rows)


def _print(lines: list[str]) -> None:
    answer("".join(f"{line}\n" for line in lines))


def _save_figure(page: RunPage, path: Path) -> None:
    from ..views.figure import MOST_PANELS, save_figure

    drawable = run_charts(page.rows, [row.name for row in page.rows], page.patterns, page.x, page.smooth)
    charts = list(islice(drawable, MOST_PANELS))
    notes = [f"{chart.title}, {note}" for chart in charts for note in chart.remarks]
    save_figure(charts, path, notes, page.smooth)
    if next(drawable, None):
        remark(f"Only the first {MOST_PANELS} charts are drawn. Choose among them with --metric.")
    remark(f"The curves are in {format_path(path)}.")


def _check_patterns(rows: list[RunRow], patterns: tuple[str, ...]) -> None:
    metrics = [metric for row in rows for metric in row.summary]
    for pattern in patterns:
        if not any(is_named(it, [pattern]) for it in metrics) and not any(media_series(row, [pattern]) for row in rows):
            hint = suggestion(pattern, {name for each in metrics for name in (each.name, f"{each.phase}/{each.name}")})
            raise ReportingError(f"No metric matches '{pattern}'.{hint} --all lists them.")
