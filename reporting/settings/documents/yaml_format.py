"""YAML as mead and Hydra read it, with PyYAML. Nothing is imported or run, and a file past a limit is refused."""

import re
from typing import Any, ClassVar

import yaml

from ..._text.messages import warn
from .text import DEEPEST_NESTING, TOO_DEEP, Untyped, line_at, malformed

_MOST_VALUES = 1_000_000  # with aliases expanded
_STANDARD = "tag:yaml.org,2002:"
_UNQUOTED = "!unquoted"
_EXPONENT = r"[-+]?(\.[0-9]+|[0-9][0-9_]*\.?[0-9]*)[eE][-+]?[0-9]+|[-+]\.[0-9]+"  # floats that PyYAML takes for text


def parse_yaml(text: str, origin: str, untyped: bool) -> Any:
    """The value in `text`, which `origin` names in messages.

    `yes`, `no`, `on` and `off` may be text, so they come as `Untyped`. With `untyped`, all unquoted values do.
    """
    # A no-break space, as pasted from a web page, looks like a space but isn't one to YAML.
    if pasted := re.search(r"^(?: *|[ \w-]+:)\u00a0", text, re.MULTILINE):
        raise malformed(origin, line_at(text, pasted.end()), "there is a no-break space; type a plain one")
    try:
        _check_size(text, origin)
        loader, content = _Loader(text), None
        loader.origin, loader.untyped = origin, untyped
        while loader.check_node():
            if (value := loader.construct_document(node := loader.get_node())) is not None:
                _refuse(content is not None, origin, node, "a second document starts here; keep one")
                content = value
        return content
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
    except (ValueError, KeyError) as error:
        raise malformed(origin, 1, f"a value does not fit its type ({error}); quote it if it is text") from None


def _check_size(text: str, origin: str) -> None:
    """Refuse a file that is too deep or too large. PyYAML has no limits, and a deep file overflows its stack."""
    values, sizes, around = 0, dict[str, int](), list[tuple[str, int]]()
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            cause = f"*{event.anchor} refers to itself or to nothing above it; define it first"
            _refuse(event.anchor not in sizes, origin, event, cause)
            values += sizes[str(event.anchor)]
        elif isinstance(event, yaml.NodeEvent):
            around.append((event.anchor or "", values))
            values += 1
        if isinstance(event, (yaml.ScalarEvent, yaml.CollectionEndEvent)):
            anchor, before = around.pop()
            sizes[anchor] = values - before
        _refuse(len(around) > DEEPEST_NESTING, origin, event, TOO_DEEP)
        _refuse(values > _MOST_VALUES, origin, event, f"with its aliases, it passes {_MOST_VALUES:,} values; use fewer")


class _Loader(yaml.CSafeLoader):
    """A safe loader in which keys are text and unique, and a tag that names no plain type is kept as text."""

    origin: str
    untyped: bool
    yaml_constructors: ClassVar[dict[Any, Any]] = {}

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        is_unquoted = kind is yaml.ScalarNode and implicit[0]
        return _UNQUOTED if is_unquoted else super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        lines: dict[str, int] = {}
        for key, _ in () if hasattr(node, "is_checked") else node.value:  # a merge passes through here again
            _refuse(not isinstance(key.value, str), self.origin, key, "a key must be a single value; quote it")
            key.tag = _STANDARD + ("merge" if (key.value, key.tag) == ("<<", _UNQUOTED) else "str")
            cause = f"the key '{key.value}' is also on line {lines.get(key.value)}; keep one"
            _refuse(key.value in lines and key.value != "<<", self.origin, key, cause)
            lines[key.value] = key.start_mark.line + 1
        vars(node)["is_checked"] = True
        super().flatten_mapping(node)

    def unquoted(self, node: yaml.ScalarNode) -> Any:
        text = node.value
        tag = super().resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
        if tag != _STANDARD + "null" and (self.untyped or text.lower() in ("yes", "no", "on", "off")):
            return Untyped(text)
        if re.fullmatch(r"[-+]?0[0-9]+", text):
            place = f"{self.origin}, line {node.start_mark.line + 1}"
            warn(f"{place}: {text} is read as text. Quote it to say so, or write the number without its leading zero.")
            return text
        construct = self.yaml_constructors.get(_STANDARD + "float" if re.fullmatch(_EXPONENT, text) else tag)
        return construct(self, node) if construct and ":" not in text else text  # 1:30 would be 90

    def tagged(self, node: Any) -> Any:
        tag = node.tag.replace(_STANDARD, "!!")
        if isinstance(node, yaml.ScalarNode):
            return node.value if tag == "!!timestamp" else f"{tag} {node.value}".rstrip()
        if isinstance(node, yaml.MappingNode):
            return {"_tag_": tag, **self.construct_mapping(node, deep=True)}
        items = self.construct_sequence(node, deep=True)
        return items if tag == "!!python/tuple" else {"_tag_": tag, "_items_": items}


for _tag in (_STANDARD + name for name in ("null", "bool", "int", "float", "str", "seq", "map")):
    _Loader.add_constructor(_tag, yaml.SafeLoader.yaml_constructors[_tag])
_Loader.yaml_constructors.update({_UNQUOTED: _Loader.unquoted, None: _Loader.tagged})


def _refuse(faulty: bool, origin: str, place: Any, cause: str) -> None:
    if faulty:
        raise malformed(origin, place.start_mark.line + 1, cause)
