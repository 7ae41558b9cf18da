"""YAML, typed as version 1.2 has it. PyYAML parses; the values are built here, where its 1.1 rules would misread."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from ..._text.messages import warn
from ...errors import ReportingError
from .text import DEEPEST_NESTING, MOST_VALUES, Untyped, malformed

_TAG = "tag:yaml.org,2002:"
_KNOWN_TAGS = {None, "!", *(_TAG + name for name in ("str", "int", "float", "bool", "null", "map", "seq"))}
_KNOWN_TAGS.add(_TAG + "python/tuple")  # what yaml.dump makes of `betas=(0.9, 0.999)`
_NULLS = ("", "~", "null", "Null", "NULL")
_WORDS = {"true": True, "false": False, ".inf": float("inf"), "+.inf": float("inf"), "-.inf": float("-inf")}
_INT = re.compile(r"[-+]?(0|[1-9][0-9_]{0,999}|0x[0-9a-fA-F]{1,999}|0o[0-7]{1,999})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9][0-9_]*\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")
_AMBIGUOUS = re.compile(r"(?i:yes|no|on|off)|[-+]?0[0-9]+")


def parse_yaml(text: str, origin: str, untyped: bool) -> Any:
    # Pasted from a page, it looks like a space and is none to YAML.
    if pasted := re.search(r"^(?: *|[ \w-]+:)\u00a0", text, re.MULTILINE):
        raise malformed(origin, text.count("\n", 0, pasted.end()) + 1, "there is a no-break space; type a plain one")
    try:
        events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return _Builder(events, origin, untyped).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = " ".join(filter(None, [error.problem, error.context]))
        if error.context_mark and error.context_mark.line + 1 != line:
            cause += f" from line {error.context_mark.line + 1}"
        tabs = "\t" in "".join(text.split("\n")[line - 1 : line])
        raise malformed(
            origin, line, f"{cause}; {'indent with spaces, not tabs' if tabs else 'mend the YAML'}"
        ) from None
    except (yaml.YAMLError, UnicodeError):
        position = next((n for n, char in enumerate(text) if not char.isprintable() and not char.isspace()), 0)
        raise malformed(origin, text.count("\n", 0, position) + 1, "there is a control character; remove it") from None


@dataclass
class _Anchored:
    value: Any
    values: int
    depth: int


class _Builder:
    """Builds values from the parser's events, and so can refuse a file as soon as it passes a limit."""

    def __init__(self, events: Iterator[Any], origin: str, untyped: bool) -> None:
        self._events = events
        self._origin = origin
        self._untyped = untyped
        self._anchors: dict[str, _Anchored] = {}
        self._values = 0
        self._deepest = 0

    def document(self) -> Any:
        content = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._node(event, 1)
                if content is not None and value is not None:
                    raise self._error(event, "a second document starts here; keep one")
                content = content if value is None else value
        return content

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"*{event.anchor} refers to itself or to nothing above it; define it first")
            anchored = self._anchors[event.anchor]
            self._count(event, anchored.values, depth + anchored.depth)
            return _copy(anchored.value)
        if event.tag not in _KNOWN_TAGS:
            raise self._error(event, f"the tag {event.tag} is not supported; write a plain value")
        values_before, deepest_before, self._deepest = self._values, self._deepest, 0
        self._count(event, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._node(item, depth + 1) for item in self._until_end()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, self._values - values_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key in self._until_end():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error(key, "a key must be a single value; quote it if it is text")
            value = self._node(next(self._events), depth)
            if key.value == "<<" and not key.style:
                for base in value if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        raise self._error(key, "<< merges mappings only; point it at one")
                    merged = {**base, **merged}
            elif key.value in own:
                raise self._error(key, f"the key '{key.value}' is also on line {lines[key.value]}; keep one")
            else:
                own[key.value], lines[key.value] = value, _line(key)
        return {**merged, **own}

    def _scalar(self, event: Any) -> Any:
        text: str = event.value
        if event.tag == _TAG + "str" or (event.style and event.tag is None):
            return text
        if text in _NULLS:
            return None
        if self._untyped:
            return Untyped(text)
        if text.lower() == ".nan":
            return float("nan")
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if _INT.fullmatch(text):
            number = int(text.replace("_", ""), 0)
            return float(text) if event.tag == _TAG + "float" and text.isdigit() else number
        if _FLOAT.fullmatch(text):
            return float(text.replace("_", ""))
        if _AMBIGUOUS.fullmatch(text):
            other = "true or false" if text.isalpha() else "the number without its leading zero"
            warn(f"{self._origin}, line {_line(event)}: {text} is read as text. Quote it to say so, or write {other}.")
        return text

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, event: Any, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > DEEPEST_NESTING:
            raise self._error(event, f"this nests more than {DEEPEST_NESTING} deep; flatten it")
        if self._values > MOST_VALUES:
            raise self._error(event, f"with its aliases expanded, the file passes {MOST_VALUES:,} values; use fewer")

    def _error(self, event: Any, cause: str) -> ReportingError:
        return malformed(self._origin, _line(event), cause)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value
