"""The arguments and flags that several commands share."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from ..._text.messages import plain_text
from ..._values.paths import local_path
from ...errors import ReportingError
from ...records import stream_of
from ..output import format_option

Command = Callable[..., None]

_SHORTEST_PREFIX = 4


def text(value: str) -> str:
    """The argument with undecodable bytes escaped, as the hook stores them."""
    return plain_text(value)


def path(value: str) -> Path:
    return local_path(value, "This option")


def prefix(value: str) -> str:
    """The start of an id or a sha1."""
    if len(value := text(value).strip().lower()) < _SHORTEST_PREFIX:
        raise ReportingError(f"'{value}' is too short for an id or a sha1. Give {_SHORTEST_PREFIX} characters or more.")
    return value


def phase(value: str) -> str:
    name = text(value).removesuffix("_events")
    return "Valid" if name.lower() == "dev" else stream_of(name)[0]


def count(value: str) -> int | None:
    if (number := int(value)) < 1 and number != -1:
        raise click.BadParameter("give a number from 1, or -1 for all")
    return None if number == -1 else number


def choice(*words: str) -> Any:
    return click.Choice(words, case_sensitive=False)


def together(*flags: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda decorated, flag: flag(decorated), reversed(flags), command)


def ranking(pick: str) -> Callable[[Command], Command]:
    """The options for the phase, and for the arguments of a `Ranking` except `sort`."""
    phases = "test (the default), train, valid or dev, or a phase of your own."
    return together(
        click.option("--event_type", "--event-type", "phase", type=phase, default="test", help=phases),
        click.option("--metric", "metrics", multiple=True, help="Show this metric; repeatable. Default: all."),
        click.option("--goal", type=choice("min", "max"), help="Which way is better, where the runs don't tell."),
        click.option(
            "--pick", type=choice("all", "last", "best"), default=pick, help=f"Which events of a run. Default: {pick}."
        ),
    )


task = click.argument("task", type=text)
eid = click.argument("eid", type=prefix)
sort = click.option("--sort", metavar="METRIC", help="Put the best by this metric first.")
cstore = click.option("--cstore", metavar="DIR", help="The checkpoint store or its URL. Default: ~/.xpctl/checkpoints.")
output = together(
    format_option,
    click.option("--output", type=path, help="Write to a file: .json and .md as such, others as the old tool's CSV."),
)
