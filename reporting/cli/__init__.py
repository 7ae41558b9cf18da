"""The `reporting` command. Each subcommand is a module here, imported when it is needed."""

import click

from .group import LazyGroup


@click.group(
    cls=LazyGroup,
    package=__name__,
    names=[
        "hooks",
        "settings",
        "replay",
        "ui",
        "runs",
        "show",
        "compare",
        "diff",
        "export",
        "note",
        "tag",
        "rm",
        "watch",
        "new",
    ],
)
@click.version_option(package_name="reporting-hooks")
def main() -> None:
    """Look at runs, compare them, send them to hooks, and check a set-up."""
