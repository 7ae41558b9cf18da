"""Lets argparse and click programs accept the reporting flags and show them in `--help`."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import ReportingError
from .arguments import FLAGS, split

if TYPE_CHECKING:
    import argparse

    import click

_Parser = TypeVar("_Parser", bound="argparse.ArgumentParser")
_Command = TypeVar("_Command", bound="click.Command")

_CLICK_KEY = "reporting.argv"
_HELP = {
    "--config": ("FILE", "The training config, in JSON or YAML."),
    "--settings": ("FILE", "Hook options, in JSON or YAML."),
    "--reporting": ("HOOK [HOOK ...]", "Where to report; `reporting hooks` lists them."),
    "--HOOK:OPTION": ("VALUE", "An option of one hook, as in --visdom:name main."),
}


def add_argparse_flags(parser: _Parser) -> _Parser:
    """Make `parser` accept the reporting flags, which `Reporter.from_args` reads, and list them in its help.

    Call it after adding the program's own arguments: a `--config` among them is still parsed for the program.
    """
    import argparse

    own = {flag for action in parser._actions for flag in action.option_strings}
    flags = [flag for flag in FLAGS if flag not in own]
    group = parser.add_argument_group("reporting")
    for flag, (value, text) in _HELP.items():
        if flag not in own:
            group.add_argument(flag, metavar=value, help=text, default=argparse.SUPPRESS)
    parse = parser.parse_known_args

    def parse_known_args(args: Sequence[str] | None = None, namespace: Any = None) -> Any:
        parsed, unknown = parse(split(sys.argv[1:] if args is None else args, flags)[1], namespace)
        for flag in flags:  # argparse takes a prefix such as --report for the flag, and from_args does not
            if hasattr(parsed, flag[2:]) and parser.get_default(flag[2:]) == argparse.SUPPRESS and namespace is None:
                parser.error(f"write {flag} in full")
        return parsed, unknown

    parser.parse_known_args = parse_known_args  # type: ignore[method-assign, assignment]
    return parser


def add_click_flags(command: _Command) -> _Command:
    """Make the click `command` accept the reporting flags, and list them in its help. Returns that command.

    As a decorator it goes above `@click.command()`.
    """
    import click

    if not isinstance(command, click.Command):
        raise ReportingError("add_click_flags takes a click command. Put the decorator above @click.command().")
    own = {flag for parameter in command.params for flag in parameter.opts}
    flags = [flag for flag in FLAGS if flag not in own]
    parse, format_options = command.parse_args, command.format_options

    def parse_args(ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_CLICK_KEY] = list(args)
        return parse(ctx, split(args, flags)[1])

    def format_all_options(ctx: click.Context, formatter: click.HelpFormatter) -> None:
        format_options(ctx, formatter)
        with formatter.section("Reporting"):
            formatter.write_dl([(f"{flag} {value}", text) for flag, (value, text) in _HELP.items() if flag not in own])

    command.parse_args = parse_args  # type: ignore[method-assign]
    command.format_options = format_all_options  # type: ignore[method-assign]
    return command


def current_argv() -> list[str]:
    """The arguments of the running click command, if it has the reporting flags; else this program's."""
    click = sys.modules.get("click")
    context = click.get_current_context(silent=True) if click else None
    return list(context.meta[_CLICK_KEY]) if context and _CLICK_KEY in context.meta else sys.argv[1:]
