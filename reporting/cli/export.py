"""`reporting export`."""

import io
import sys
from pathlib import Path

import click

from ..errors import ReportingError
from ..runs.run import INFO_FILE, JOURNAL_FILE
from ..views.exporting import write_csv, write_jsonl
from ..views.finding import find_run

_WRITERS = {"csv": write_csv, "jsonl": write_jsonl}


@click.command("export")
@click.argument("word", metavar="RUN")
@click.option("--format", "form", type=click.Choice(list(_WRITERS)), help="By default csv, or what --output ends in.")
@click.option("--output", "-o", type=click.Path(path_type=Path), help="Write to this file, not to standard output.")
def command(word: str, form: str | None, output: Path | None) -> None:
    """Write a run's records as CSV or JSON lines, with every column.

    RUN is a run's folder, or its name under ./runs.
    """
    run = find_run(word)
    write = _WRITERS[form or ("jsonl" if output and output.suffix.lower() in (".jsonl", ".json") else "csv")]
    if output is None or str(output) == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write(run, sys.stdout)
        sys.stdout.flush()  # here, click makes a closed pipe a quiet end
        return
    target = output.resolve()
    if target.name in (INFO_FILE, JOURNAL_FILE) and target.with_name(INFO_FILE).exists():
        raise ReportingError(f"{output} is a run's own file, and would be lost. Choose another --output.")
    try:
        with output.open("w", encoding="utf-8", newline="") as file:
            write(run, file)
    except OSError as error:
        raise ReportingError(f"Cannot write {output}: {error.strerror}. Choose another --output.") from None
