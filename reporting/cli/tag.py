"""`reporting tag`."""

import click

from ..analysis.finding import add_to, find_run
from ..errors import ReportingError
from ..runs.tags import checked_tags
from .output import say


@click.command("tag")
@click.argument("word", metavar="RUN")
@click.argument("tags", metavar="[TAG]...", nargs=-1)
@click.option("--remove", "-d", is_flag=True, help="Remove these tags.")
def command(word: str, tags: tuple[str, ...], remove: bool) -> None:
    """Tag a run, live or ended, and print its tags.

    RUN is a run's folder or URL, or its name under ./runs.
    """
    run = find_run(word)
    if remove and (absent := [tag for tag in tags if tag not in run.tags]):
        raise ReportingError(f"{run.info['name']} has no tag '{absent[0]}'. It has: {_listed(run.tags)}.")
    if tags:
        changes = dict.fromkeys(tags if remove else checked_tags(tags), not remove)
        run = add_to(run, {"kind": "tags", "changes": changes})
    say(f"{run.info['name']}: {_listed(run.tags)}")


def _listed(tags: list[str]) -> str:
    return ", ".join(tags) or "no tags"
