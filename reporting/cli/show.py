"""`reporting show`."""

from contextlib import suppress
from pathlib import Path

import click

from ..display import format_path, format_value
from ..errors import ReportingError, suggestion
from ..views.charts import charts_of
from ..views.choosing import matches
from ..views.digest import Digest
from ..views.finding import find_run
from ..views.page import open_page
from ..views.picture import check_picture, save_picture


@click.command("show")
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--metric", "-m", "patterns", metavar="NAME", multiple=True, help="Only this metric; * matches any text.")
@click.option("--follow", "-f", is_flag=True, help="Keep up with a live run until it ends.")
@click.option("--output", "-o", type=click.Path(path_type=Path), help="Draw the curves into this .png or .svg file.")
def command(runs: tuple[str, ...], patterns: tuple[str, ...], follow: bool, output: Path | None) -> None:
    """Show a run's facts, last and best values, and curves.

    RUN is a run's folder, or its name under ./runs. Several runs are overlaid, with the settings that differ.
    """
    from ..views.report import Report  # plotext is slow to import, and `reporting --help` loads this module

    if output:
        check_picture(output)
    digests = [Digest(find_run(word), patterns) for word in runs]
    for digest in digests:
        digest.update()
    console = open_page()
    report = Report(console, digests, patterns)
    if follow:
        with suppress(KeyboardInterrupt):
            report.follow()
    _check_patterns(digests, patterns)
    console.print(report.whole(with_charts=not output))
    if output:
        names = [digest.run.dir.name for digest in digests]
        labels = [f"#{number} {format_value(name)}" for number, name in enumerate(names, 1)]
        save_picture(charts_of(digests, labels, bool(patterns)), output)
        click.echo(f"The curves are in {format_path(output)}.", err=True)


def _check_patterns(digests: list[Digest], patterns: tuple[str, ...]) -> None:
    names = {name for digest in digests for sheet in digest.sheets.values() for name in sheet.metrics}
    for pattern in patterns:
        has_media = any(digest.media.select([pattern]) for digest in digests)
        if not has_media and not any(matches(name, [pattern]) for name in names):
            hint = suggestion(pattern, names)
            raise ReportingError(f"No metric matches '{pattern}'.{hint} Without --metric, all are listed.")
