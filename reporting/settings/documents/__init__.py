"""Reads configs, settings and cred files, in JSON or YAML, as people write them."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._text.messages import warn
from ..._values.holders import declared_fields
from ..._values.paths import local_path
from ...errors import ReportingError
from .text import LARGEST_FILE, NOT_UNICODE, Untyped, inferred, malformed

__all__ = ["Document", "Untyped", "inferred", "origin_of", "parse", "read_document", "read_text"]

Document = Mapping[str, Any] | str | os.PathLike[str]


def read_document(document: Document, what: str, *, untyped: bool = False) -> dict[str, Any]:
    """The mapping in `document`: a mapping, a file, or `$VAR`, a variable that holds JSON or a file's path.

    `what` names it in messages. With `untyped`, YAML's unquoted values stay `Untyped` text, for a signature to type.
    So do `yes`, `no`, `on` and `off` among a config's hook options.
    """
    if isinstance(document, Mapping):
        return dict(declared_fields(document) or {})
    if not isinstance(document, (str, os.PathLike)):
        raise ReportingError(f"The {what} must be a mapping or a file's path, not a {type(document).__name__}.")
    origin = source = os.fspath(document)
    if source.startswith("$") and source[1:].isidentifier():
        source = os.environ.get(source[1:], "")
        if not source.strip():
            raise ReportingError(f"The {what} should be in {origin}, which is not set. Set it, or give a file's path.")
    if source != origin and source.lstrip().startswith("{"):
        text = source
    else:
        origin = str(local_path(os.path.expandvars(source), f"The {what}"))
        text = read_text(Path(origin), what)
    if not text.strip():
        warn(f"the {what} {origin} is empty.")
    content = parse(text, origin, untyped)
    if not isinstance(content, dict | None):
        raise malformed(origin, 1, f"a {what} file holds keys and values, and this one holds a single value or a list")
    return {key: item if untyped or key == "reporting" else inferred(item) for key, item in (content or {}).items()}


def origin_of(document: Document, argument: str) -> str:
    """The name of `document` in messages: its path, or else the `argument` that held it."""
    return argument if isinstance(document, Mapping) else os.fspath(document)


def read_text(path: Path, what: str, largest: int = LARGEST_FILE) -> str:
    """The text of the file at `path`, of `largest` bytes at most. `what` names it in messages."""
    try:
        with path.open("rb") as file:
            data = file.read(largest + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ReportingError(f"Cannot read the {what} {path}: {cause}. Check the path.") from None
    if len(data) > largest:
        raise ReportingError(f"{path} is over {largest >> 20} MB, too large for the {what}. Check the path.")
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read().rstrip("\x1a")
    except UnicodeDecodeError as error:
        raise malformed(str(path), data.count(b"\n", 0, error.start) + 1, NOT_UNICODE) from None


def parse(text: str, origin: str, untyped: bool = False) -> Any:
    """The value in `text`: JSON or YAML, by the suffix of `origin` or the text's start. See `read_document`."""
    suffix = Path(origin).suffix.lower()
    if suffix in (".json", ".jsonc") or (suffix not in (".yml", ".yaml") and text.lstrip().startswith(("{", "/"))):
        from .json_format import parse_json

        return parse_json(text, origin)
    from .yaml_format import parse_yaml

    return parse_yaml(text, origin, untyped)
