"""`reporting export`."""

import io
import sys
from pathlib import Path

import click

from ..analysis.finding import names_one_run
from ..errors import ReportingError
from ..views.exporting import write_csv, write_jsonl, write_parquet
from ..views.formats import writing
from . import choosing
from .output import output_path

_WRITERS = {"csv": write_csv, "jsonl": write_jsonl}
_FORMATS_BY_SUFFIX = {".jsonl": "jsonl", ".json": "jsonl", ".parquet": "parquet", ".pq": "parquet"}


@click.command("export")
@click.argument("words", metavar="RUN...", nargs=-1, required=True)
@choosing.where
@click.option(
    "--format", "form", type=click.Choice([*_WRITERS, "parquet"]), help="By default csv, or what --output ends in."
)
@click.option("--output", "-o", type=output_path, metavar="FILE", help="Write here, not to standard output.")
def command(words: tuple[str, ...], conditions: tuple[str, ...], form: str | None, output: Path | None) -> None:
    """Write runs' records as CSV, JSON lines or Parquet.

    RUN is a run's folder, or its name under ./runs. With several, or a folder of runs, each row has its run's name.
    """
    output = None if str(output) == "-" else output
    form = form or _FORMATS_BY_SUFFIX.get(output.suffix.lower() if output else "", "csv")
    if output is None and form == "parquet":
        raise ReportingError("Parquet is a binary format, so it needs a file. Add --output runs.parquet.")
    rows = choosing.chosen_rows(words, conditions)
    several = len(words) > 1 or not names_one_run(words[0])
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        _WRITERS[form](rows, several, sys.stdout)
        sys.stdout.flush()  # here, click makes a closed pipe a quiet end
        return
    with writing(output):
        if form == "parquet":
            write_parquet(rows, several, output)
        else:
            with output.open("w", encoding="utf-8", newline="") as file:
                _WRITERS[form](rows, several, file)
