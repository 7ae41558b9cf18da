"""`reporting tag`."""

import click

from .._text.messages import printable
from ..runs.finding import find_run
from ..runs.tags import change_tags, checked_tags, tags_of


@click.command("tag")
@click.argument("word", metavar="RUN")
@click.argument("tags", metavar="[TAG]...", nargs=-1)
@click.option("--remove", "-d", is_flag=True, help="Take these tags off.")
def command(word: str, tags: tuple[str, ...], remove: bool) -> None:
    """Tag a run, live or ended, and print its tags.

    RUN is a run's folder, or its name under ./runs.
    """
    run = find_run(word)
    if remove and (absent := [tag for tag in tags if tag not in tags_of(run)]):
        raise click.ClickException(
            printable(f"{run.dir.name} has no tag '{absent[0]}'. It has: {_listed(tags_of(run))}.")
        )
    if tags:
        change_tags(run, tags if remove else checked_tags(tags), keep=not remove)
    click.echo(printable(f"{run.dir.name}: {_listed(tags_of(run))}"))


def _listed(tags: list[str]) -> str:
    return ", ".join(tags) or "no tags"
