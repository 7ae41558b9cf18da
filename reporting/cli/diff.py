"""`reporting diff`."""

import click

from .._text.tables import as_text
from ..analysis.collection import rows_of
from ..analysis.differences import between_attempts, between_runs
from ..analysis.finding import find_run
from ..display import styled
from ..errors import ReportingError
from ..views.differences import Section, as_object, sections
from ..views.formats import json_text
from .output import answer, remark, terminal_width

_PATCH_COLOURS = {"+": "green", "-": "red"}


@click.command("diff")
@click.argument("a")
@click.argument("b", required=False)
@click.option("--format", "form", type=click.Choice(["table", "json"], case_sensitive=False), help="Default: table.")
def command(a: str, b: str | None, form: str | None) -> None:
    """Show why two runs differ: settings, code, packages, command, and where their curves part.

    A and B are each a run's folder or URL, or its name under ./runs. With one run, its attempts are compared.
    """
    if b is None:
        if not (found := between_attempts(*rows_of([find_run(a)]))):
            remark(f"{a} has one attempt, so there is nothing to compare. Name a second run.")
    elif (runs := [find_run(a), find_run(b)])[0].location == runs[1].location:
        raise ReportingError(f"{a} and {b} are one run. Name it once to compare its attempts.")
    else:
        found = [between_runs(*rows_of(runs))]
    if form == "json":
        answer(json_text(as_object(found[0]) if b else list(map(as_object, found))))
        return
    pages = ["\n".join(map(_text, sections(each))) for each in found]
    if b is None:
        pages = [
            f"{styled(f'From {it.a} to {it.b}', 'reverse')}\n\n{page}" for it, page in zip(found, pages, strict=True)
        ]
    answer("\n".join(pages))


def _text(section: Section) -> str:
    title = styled(section.title, "bold")
    if section.text:
        return f"{title}: {section.text}\n"
    if section.table:
        return f"{title}\n{as_text(section.table, terminal_width())}"
    lines = (styled(line, _PATCH_COLOURS.get(line[:1], "")) for line in section.patch.splitlines())
    return "".join(f"{line}\n" for line in (title, *lines))
