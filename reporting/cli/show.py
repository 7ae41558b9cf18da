"""`reporting show`."""

from contextlib import suppress
from pathlib import Path

import click

from ..analysis.collection import rows_of
from ..analysis.finding import find_run
from ..display import format_path, format_value
from ..errors import ReportingError, suggestion
from ..views.charts import charts_of
from ..views.drawn_files import check_drawn_file, is_page
from ..views.overview import RunOverview, is_named
from .output import output_path, remark


@click.command("show")
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--metric", "-m", "patterns", metavar="NAME", multiple=True, help="Only this metric; * matches any text.")
@click.option("--follow", "-f", is_flag=True, help="Follow a live run until it ends.")
@click.option("--output", "-o", type=output_path, metavar="FILE", help="Write a .html, .png or .svg file.")
def command(runs: tuple[str, ...], patterns: tuple[str, ...], follow: bool, output: Path | None) -> None:
    """Show a run's facts, last and best values, and curves.

    RUN is a run's folder, or its name under ./runs. Several runs are overlaid, with the settings that differ.
    """
    # rich and plotext are slow to import, and `reporting --help` loads this module.
    from ..views.rich_text import open_page
    from ..views.show_page import ShowPage

    if output:
        check_drawn_file(output)
    overviews = [RunOverview(row, patterns) for row in rows_of([find_run(word) for word in runs])]
    console = open_page()
    page = ShowPage(console, overviews, patterns)
    if follow:
        with suppress(KeyboardInterrupt):
            page.follow()
    _check_patterns(overviews, patterns)
    console.print(page.whole(with_charts=not output))
    if output:
        _draw(overviews, patterns, output)


def _draw(overviews: list[RunOverview], patterns: tuple[str, ...], path: Path) -> None:
    if is_page(path):
        from ..dashboard.report import save_report

        save_report(path, [each.row for each in overviews], patterns)
        remark(f"The report is in {format_path(path)}.")
    else:
        from ..views.picture import save_picture

        labels = [f"#{number} {format_value(each.row.name)}" for number, each in enumerate(overviews, 1)]
        save_picture(charts_of(overviews, labels, bool(patterns)), path)
        remark(f"The curves are in {format_path(path)}.")


def _check_patterns(overviews: list[RunOverview], patterns: tuple[str, ...]) -> None:
    metrics = [metric for each in overviews for metric in each.row.summary]
    for pattern in patterns:
        named = any(is_named(metric, [pattern]) for metric in metrics)
        if not named and not any(each.media().select([pattern]) for each in overviews):
            hint = suggestion(pattern, {name for each in metrics for name in (each.name, f"{each.phase}/{each.name}")})
            raise ReportingError(f"No metric matches '{pattern}'.{hint} Without --metric, all are listed.")
