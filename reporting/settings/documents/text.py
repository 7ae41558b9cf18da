"""From a file's bytes to its text, and the limits that every hand-written file shares."""

import codecs

from ...errors import ReportingError

LARGEST_FILE = 16 * 1024 * 1024
DEEPEST_NESTING = 64
MOST_VALUES = 1_000_000  # with YAML's aliases expanded


class Untyped(str):
    """Text from a command line, or unquoted in YAML, whose type is up to whoever takes it."""

    __slots__ = ()


def malformed(origin: str, line: int, cause: str) -> ReportingError:
    return ReportingError(f"{origin}, line {line}: {cause.rstrip('.')}.")


def encoding_of(head: bytes) -> str:
    """A file's encoding, by its first four bytes: a byte order mark, or the zeros that ASCII has in UTF-16."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if len(head) >= 2 and (head[0] == 0) != (head[1] == 0):
        return "utf-16-be" if head[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def decode_text(data: bytes, origin: str) -> str:
    """Text with Unix line ends. Bytes in another encoding are refused, since no guess is safe."""
    encoding = encoding_of(data[:4])
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise malformed(origin, line, "this is not UTF-8 or UTF-16 text. Save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
