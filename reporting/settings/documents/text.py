"""The limits and messages that every hand-written file shares."""

from ...errors import ReportingError

LARGEST_FILE = 16 * 1024 * 1024
DEEPEST_NESTING = 64
TOO_DEEP = f"this nests more than {DEEPEST_NESTING} deep; flatten it"
NOT_UNICODE = "this is not UTF-8 or UTF-16 text; save the file as UTF-8"


class Untyped(str):
    """Text from a command line, or unquoted in YAML, whose type is up to whoever takes it."""

    __slots__ = ()


def malformed(origin: str, line: int, cause: str) -> ReportingError:
    """The error for a fault on that `line` of the file `origin`."""
    return ReportingError(f"{origin}, line {line}: {cause.rstrip('.')}.")


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
