"""The arguments and flags that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..._text.messages import plain_text
from ..._values.paths import local_path
from ...records import stream_of

Command = Callable[..., None]


def _text(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    return value and plain_text(value)


def _phase(context: click.Context, parameter: click.Parameter, value: str) -> str:
    name = plain_text(value).removesuffix("_events")
    return "Valid" if name.lower() == "dev" else stream_of(name)[0]


def _limit(context: click.Context, parameter: click.Parameter, value: int | None) -> int | None:
    if value is not None and value < 1 and value != -1:
        raise click.BadParameter("give a number from 1, or -1 for all")
    return None if value == -1 else value


def path(value: str) -> Path:
    return local_path(value, "This option")


def text_argument(name: str) -> Callable[[Command], Command]:
    """Undecodable bytes are written out, as the hook writes them."""
    return click.argument(name, callback=_text)


def text_option(name: str, help: str) -> Callable[[Command], Command]:
    return click.option(name, callback=_text, help=help)


def limit_option(name: str, help: str) -> Callable[[Command], Command]:
    return click.option(name, type=int, callback=_limit, help=help)


def pick(default: str) -> Callable[[Command], Command]:
    choices = click.Choice(["all", "last", "best"], case_sensitive=False)
    return click.option("--pick", type=choices, default=default, help=f"Which events of a run. Default: {default}.")


task = text_argument("task")
metric = click.option("--metric", "metrics", multiple=True, help="Show this metric; repeatable. Default: all.")
sort = click.option("--sort", metavar="METRIC", help="Put the best by this metric first.")
goal = click.option(
    "--goal",
    type=click.Choice(["min", "max"], case_sensitive=False),
    help="Which way that metric is better, where its name and the runs' goals don't tell.",
)
event_type = click.option(
    "--event_type",
    "--event-type",
    "phase",
    default="test",
    callback=_phase,
    help="test (the default), train, valid or dev, or a phase of your own.",
)
output = click.option(
    "--output",
    type=path,
    metavar="FILE",
    help="Write to a file; by default .json and .md as such, others as the old tool's CSV.",
)
cstore = click.option(
    "--cstore", metavar="DIR", help="The checkpoint store, or its URL. Default: ~/.xpctl/checkpoints."
)
