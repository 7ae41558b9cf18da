"""`xpctl config2json`: a stored config."""

from pathlib import Path

import click

from ..._text.masking import mask
from ...views.formats import json_text
from ..output import answer
from . import flags
from .database import NamedDatabase


@click.command()
@flags.task
@flags.text_argument("sha1")
@click.argument("file", required=False, type=flags.path)
@click.option("--indent", type=click.IntRange(0, 16), default=2, help="Spaces for each level. Default: 2.")
@click.pass_obj
def command(database: NamedDatabase, task: str, sha1: str, file: Path | None, indent: int) -> None:
    """Print a config, or write it to FILE.

    A FILE named .yml or .yaml is written as YAML.
    """
    config = mask(database.whole(database.of_config(task, sha1)[0]).config)
    if file and file.suffix.lower() in (".yml", ".yaml"):
        import yaml

        answer(yaml.safe_dump(config, indent=indent, sort_keys=False), file)
    else:
        answer(json_text(config, indent), file)
