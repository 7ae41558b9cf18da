"""`reporting note`."""

import json
from contextlib import suppress
from typing import Any

import click

from .._text.messages import Warnings
from .._values.metrics import plain_metrics
from ..analysis.finding import add_to, find_run
from ..journal.lines import note_line
from .output import say


@click.command("note")
@click.argument("word", metavar="RUN")
@click.argument("pairs", metavar="KEY=VALUE...", nargs=-1, required=True)
def command(word: str, pairs: tuple[str, ...]) -> None:
    """Add notes to a run, live or ended. Its status stays as it is.

    RUN is a run's folder or URL, or its name under ./runs. A VALUE that is JSON, such as 31.5 or true, is kept as
    that, and any other as text.
    """
    facts, warnings = {}, Warnings()
    for pair in pairs:
        key, is_pair, value = pair.partition("=")
        if not (is_pair and key.strip()):
            raise click.UsageError(f"{pair!r} is not KEY=VALUE. Write a note as in bleu=31.5 or 'why=a bad shard'.")
        facts[key.strip()] = _parse_value(value)
    run = find_run(word)
    plain = plain_metrics(facts, warnings) or {}
    run = add_to(run, note_line(plain, warnings))
    say(f"{run.info['name']}: noted {', '.join(plain)}")


def _parse_value(value: str) -> Any:
    """`value` parsed as JSON, or else as it is. A commit such as 1234e56 stays text, though JSON reads a number."""
    with suppress(ValueError, RecursionError):
        typed = json.loads(value)
        if not isinstance(typed, float) or not value.isalnum() or value in ("NaN", "Infinity"):
            return typed
    return value
