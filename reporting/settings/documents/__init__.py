"""Reads configs, settings and cred files, in JSON or YAML, as people write them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._text.messages import warn
from ...errors import ReportingError
from .text import LARGEST_FILE, Untyped, decode_text, malformed

__all__ = ["Document", "Untyped", "origin_of", "read_document"]

Document = Mapping[str, Any] | str | os.PathLike[str]


def read_document(document: Document, what: str, *, untyped: bool = False) -> dict[str, Any]:
    """A mapping, from a mapping, a file, or `$VAR`, a variable that holds JSON or a file's path.

    `what` names it in messages. With `untyped`, YAML's unquoted values stay `Untyped` text, for a signature to type.
    """
    if isinstance(document, Mapping):
        return dict(document)
    if not isinstance(document, (str, os.PathLike)):
        raise ReportingError(f"The {what} must be a mapping or a file's path, not a {type(document).__name__}.")
    origin = source = os.fspath(document)
    if source.startswith("$") and source[1:].isidentifier():
        source = os.environ.get(source[1:], "")
        if not source.strip():
            raise ReportingError(f"The {what} should be in {origin}, which is not set. Set it, or give a file's path.")
        if source.lstrip().startswith("{"):
            return _parse(source, origin, what, ".json", untyped)
    path = Path(os.path.expanduser(os.path.expandvars(source)))
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ReportingError(f"Cannot read the {what} {path}: {cause}. Check the path.") from None
    if len(data) > LARGEST_FILE:
        raise ReportingError(f"{path} is over {LARGEST_FILE >> 20} MB, too large for a {what} file. Check the path.")
    return _parse(decode_text(data, str(path)), str(path), what, path.suffix.lower(), untyped)


def origin_of(document: Document, argument: str) -> str:
    """How to speak of a document: by its path, or else by the argument that held it."""
    return argument if isinstance(document, Mapping) else os.fspath(document)


def _parse(text: str, origin: str, what: str, suffix: str, untyped: bool) -> dict[str, Any]:
    if suffix in (".json", ".jsonc") or (suffix not in (".yml", ".yaml") and text.lstrip().startswith(("{", "/"))):
        from .json_format import parse_json

        content = parse_json(text, origin)
    else:
        from .yaml_format import parse_yaml

        content = parse_yaml(text, origin, untyped)
    if content is None:
        if not text.strip():
            warn(f"the {what} {origin} is empty.")
        return {}
    if not isinstance(content, dict):
        raise malformed(origin, 1, f"a {what} file holds keys and values, and this one holds a single value or a list")
    return content
