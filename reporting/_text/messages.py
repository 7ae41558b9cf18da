"""Warnings during training, and helpers for their text. They go to the `reporting` logger, and never raise."""

from collections.abc import Collection
from contextlib import suppress
from itertools import islice

from .masking import mask_text

_MOST_WARNINGS = 200


def printable(text: str) -> str:
    """`text` with control characters written out, so that it stays text in a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def plain_text(text: object) -> str:
    """Text that UTF-8 can hold: a lone surrogate, as in an undecodable file name, is written out."""
    return (text if isinstance(text, str) else str(text)).encode("utf-8", "backslashreplace").decode()


def counted(number: int, noun: str) -> str:
    """Such as `1 run` or `1,200 runs`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some_of(things: Collection[object], most: int = 5) -> str:
    """Such as `a, b and 3 more`."""
    more = f" and {len(things) - most:,} more" if len(things) > most else ""
    return ", ".join(map(str, islice(things, most))) + more


def warn(message: str) -> None:
    """Log a one-line warning. Unless the program has set up logging, it goes to standard error."""
    with suppress(Exception):
        import logging

        logging.getLogger("reporting").warning("reporting: %s", printable(mask_text(message)))


class Warnings:
    """Logs each kind of warning once, and stops after `_MOST_WARNINGS` kinds."""

    def __init__(self) -> None:
        self._said: set[object] = set()

    def once(self, message: str, kind: object = None) -> None:
        kind = message if kind is None else kind
        if kind in self._said or len(self._said) > _MOST_WARNINGS:
            return
        self._said.add(kind)
        warn(message if len(self._said) <= _MOST_WARNINGS else "further warnings are left out.")
