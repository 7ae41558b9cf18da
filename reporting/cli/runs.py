"""`reporting runs`."""

from pathlib import Path

import click

from .._text.messages import printable
from ..display import format_path
from ..errors import ReportingError
from ..runs.stored import read_run
from ..views.finding import run_folders
from ..views.listing import listing
from ..views.page import open_page


@click.command("runs")
@click.argument("folder", type=click.Path(path_type=Path), default=".")
@click.option("--metric", "-m", "patterns", metavar="NAME", multiple=True, help="Show this metric; * matches any text.")
def command(folder: Path, patterns: tuple[str, ...]) -> None:
    """List runs, with their status, duration and last values.

    FOLDER is a base_dir or its runs folder; by default, the working directory. The newest run comes last.
    """
    runs = []
    for path in run_folders(folder.expanduser()):
        try:
            runs.append(read_run(path))
        except ReportingError as error:  # one damaged run must not hide the others
            click.echo(printable(str(error)), err=True)
    if not runs:
        click.echo(f"There are no runs in {format_path(folder)}. Give the base_dir that the job used.", err=True)
        return
    runs.sort(key=lambda run: (run.info.get("created", 0), run.dir.name))
    console = open_page()
    for line in listing(runs, patterns, console.width if console.is_terminal else None):
        console.print(line, soft_wrap=True)
