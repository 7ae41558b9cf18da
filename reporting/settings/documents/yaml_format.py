"""YAML as data. PyYAML reads it, with the types of version 1.2, since those of 1.1 make text of `1e-3`."""

import re
from typing import Any

import yaml

from ..._text.messages import warn
from .text import DEEPEST_NESTING, TOO_DEEP, Untyped, line_at, malformed

_MOST_VALUES = 1_000_000  # with aliases expanded
_UNTAGGED = "!"
# `python/tuple` is what yaml.dump makes of `betas=(0.9, 0.999)`.
_PLAIN_TAGS = {_UNTAGGED, "!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq", "!!python/tuple"}
_NULLS = ("", "~", "null", "Null", "NULL")
_INT = r"[-+]?(0|[1-9][0-9_]{0,999}|0x[0-9a-fA-F]{1,999}|0o[0-7]{1,999})"
_FLOAT = r"[-+]?(\.[0-9]+|[0-9][0-9_]*\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?"
_AMBIGUOUS = r"(?i:yes|no|on|off)|[-+]?0[0-9]+"


def parse_yaml(text: str, origin: str, untyped: bool) -> Any:
    """The value in `text`, which `origin` names in messages. With `untyped`, unquoted values stay `Untyped`."""
    # Pasted from a page, it looks like a space and is none to YAML.
    if pasted := re.search(r"^(?: *|[ \w-]+:)\u00a0", text, re.MULTILINE):
        raise malformed(origin, line_at(text, pasted.end()), "there is a no-break space; type a plain one")
    try:
        return _DataLoader(text, origin, untyped).only_document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = " ".join(filter(None, [error.problem, error.context]))
        if error.context_mark and error.context_mark.line + 1 != line:
            cause += f" from line {error.context_mark.line + 1}"
        mend = "indent with spaces, not tabs" if "\t" in "".join(text.split("\n")[line - 1 : line]) else "fix the YAML"
        raise malformed(origin, line, f"{cause}; {mend}") from None
    except (yaml.YAMLError, UnicodeError):
        position = next((n for n, char in enumerate(text) if not char.isprintable() and not char.isspace()), 0)
        raise malformed(origin, line_at(text, position), "there is a control character; remove it") from None


class _DataLoader(yaml.SafeLoader):
    """Keys are text and unique, a tag is kept as text, and a file is refused as soon as it passes a limit."""

    def __init__(self, text: str, origin: str, untyped: bool) -> None:
        super().__init__("")
        # Only the parser is the one in C. Its composer can't be given limits, and overflows the stack.
        parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)
        vars(self).update(check_event=parser.check_event, get_event=parser.get_event, peek_event=parser.peek_event)
        self._parser, self._origin, self._untyped = parser, origin, untyped
        self._depth = self._values = 0
        self._sizes: dict[str, int] = {}  # the values under each anchor

    def only_document(self) -> Any:
        content = None
        while self.check_node():
            node: Any = self.get_node()
            if (value := self.construct_object(node)) is not None:
                self._refuse(content is not None, node, "a second document starts here; keep one")
                content = value
        return content

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """The tag of a value that has none. Only unquoted ones are typed, and by `_typed`."""
        return "!!str" if kind is yaml.ScalarNode and implicit[1] else _UNTAGGED

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, values_before = self._parser.peek_event(), self._values
        self._depth += 1
        self._refuse(self._depth > DEEPEST_NESTING, event, TOO_DEEP)
        name = event.anchor
        if isinstance(event, yaml.AliasEvent):
            cause = f"*{name} refers to itself or to nothing above it; define it first"
            self._refuse(name not in self.anchors, event, cause)
            node = super().compose_node(parent, index)
            self._values += self._sizes[name]
        else:
            event.anchor = None  # PyYAML would refuse a name that is used again
            node = super().compose_node(parent, index)
            is_key = index is None and parent is not None
            self._values += not is_key
            if name and not is_key:
                self.anchors[name], self._sizes[name] = node, self._values - values_before
        cause = f"with its aliases expanded, the file passes {_MOST_VALUES:,} values; use fewer"
        self._refuse(self._values > _MOST_VALUES, event, cause)
        self._depth -= 1
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        """No constructor is looked up by tag, so nothing is imported or run. Each alias gets a copy."""
        tag = node.tag.replace("tag:yaml.org,2002:", "!!")
        if isinstance(node, yaml.ScalarNode):
            if tag in ("!!str", "!!timestamp"):
                return node.value
            return self._typed(node, tag) if tag in _PLAIN_TAGS else f"{tag} {node.value}".rstrip()
        self._depth += 1
        self._refuse(self._depth > DEEPEST_NESTING, node, TOO_DEEP)
        value = self.construct_sequence(node) if isinstance(node, yaml.SequenceNode) else self._mapping(node)
        self._depth -= 1
        if tag in _PLAIN_TAGS:
            return value
        return {"_tag_": tag, **(value if isinstance(value, dict) else {"_items_": value})}

    def _mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        """PyYAML's own merge differs between its versions, and a config's hash must not."""
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key, item in node.value:
            self._refuse(not isinstance(key.value, str), key, "a key must be a single value; quote it if it is text")
            value = self.construct_object(item)
            if key.value == "<<" and not key.style:
                for base in value if isinstance(value, list) else [value]:
                    self._refuse(not isinstance(base, dict), key, "<< merges mappings only; point it at one")
                    merged = {**base, **merged}
            else:
                cause = f"the key '{key.value}' is also on line {lines.get(key.value)}; keep one"
                self._refuse(key.value in own, key, cause)
                own[key.value], lines[key.value] = value, key.start_mark.line + 1
        return {**merged, **own}

    def _typed(self, node: yaml.ScalarNode, tag: str) -> Any:
        text: str = node.value
        if text in _NULLS:
            return None
        if self._untyped:
            return Untyped(text)
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        if text.lower() in (".nan", ".inf", "+.inf", "-.inf"):
            return float(text.replace(".", ""))
        if re.fullmatch(_INT, text):
            return float(text) if tag == "!!float" and text.isdigit() else int(text.replace("_", ""), 0)
        if re.fullmatch(_FLOAT, text):
            return float(text.replace("_", ""))
        if re.fullmatch(_AMBIGUOUS, text):
            other = "true or false" if text.isalpha() else "the number without its leading zero"
            line = node.start_mark.line + 1
            warn(f"{self._origin}, line {line}: {text} is read as text. Quote it to say so, or write {other}.")
        return text

    def _refuse(self, faulty: bool, place: Any, cause: str) -> None:
        if faulty:
            raise malformed(self._origin, place.start_mark.line + 1, cause)
