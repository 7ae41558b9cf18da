"""Gives an option's value the type that the hook's signature asks for."""

import os
import re
import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin

from .._values.paths import is_url
from .documents.text import SWITCHES, Untyped, inferred

_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


def typed(value: Any, kind: Any) -> Any:
    """`value` as a `kind`, an annotation. Raises ValueError, with what was expected, if it can't be one."""
    choices = _choices(kind)
    if type(None) in choices:
        if value is None or (isinstance(value, Untyped) and value.lower() in ("none", "null") and str not in choices):
            return None
        choices.remove(type(None))
    if len(choices) > 1:
        if type(guess := inferred(value)) in choices:
            return guess
        choices.sort(key=lambda choice: choice is str)  # text takes anything, so it is tried last
    for choice in choices:
        try:
            return _convert(value, choice)
        except (ValueError, TypeError, KeyError, OverflowError):
            continue
    is_remote = Path in choices and isinstance(value, (str, os.PathLike)) and is_url(value)
    raise ValueError(expected(kind) + (" on this machine, not a URL" if is_remote else ""))


def expected(kind: Any) -> str:
    """An annotation in words."""
    nouns = []
    for choice in _choices(kind):
        if get_origin(choice) is Literal:
            nouns += [repr(word) for word in get_args(choice)]
        elif choice is not type(None):
            nouns.append(
                "a list" if _is_list(choice) else "a mapping" if _is_mapping(choice) else _NOUNS.get(choice, "")
            )
    return " or ".join(dict.fromkeys(filter(None, nouns)))


def takes_list(kind: Any) -> bool:
    return any(_is_list(choice) for choice in _choices(kind))


def takes_bare_flag(kind: Any) -> bool:
    return bool in _choices(kind) or not expected(kind)


def _convert(value: Any, kind: Any) -> Any:
    text = value.strip() if isinstance(value, str) else None
    if kind is bool:
        return {**SWITCHES, "1": True, "0": False}[str(value).strip().lower()]
    if kind in (int, float):
        number = value if text is None else int(text) if re.fullmatch(r"[-+]?\d+", text) else float(text)
        if isinstance(number, bool) or (kind is int and number != int(number)):
            raise ValueError
        return kind(number)
    if kind is str:
        if isinstance(value, bool) or not isinstance(value, (str, int, float, os.PathLike)):
            raise ValueError
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if kind is Path:
        if text == "" or "\0" in os.fspath(value) or is_url(value):
            raise ValueError
        return Path(os.path.abspath(os.path.expanduser(value)))
    if get_origin(kind) is Literal:
        return {str(word).lower(): word for word in get_args(kind)}[str(value).lower()]
    if _is_list(kind):
        return _convert_list(value, kind)
    if _is_mapping(kind):
        mapping = inferred(Untyped(value)) if isinstance(value, str) else value
        if not isinstance(mapping, Mapping):
            raise ValueError
        is_of_text = get_args(kind)[1:] == (str,)
        return {key: str(x) if is_of_text and isinstance(x, Untyped) else inferred(x) for key, x in mapping.items()}
    return inferred(value)


def _convert_list(value: Any, kind: Any) -> Any:
    if isinstance(value, str):
        spelled = inferred(Untyped(value))
        value = spelled if isinstance(spelled, list) else [Untyped(item.strip()) for item in value.split(",") if item]
    items = value if isinstance(value, (list, tuple, set)) else [value]
    item_kinds = [item for item in get_args(kind) if item is not ...]
    converted = [typed(item, item_kinds[0] if len(set(item_kinds)) == 1 else Any) for item in items]
    container = get_origin(kind) or kind
    return container(converted) if container in (tuple, set) else converted


def _choices(kind: Any) -> list[Any]:
    return list(get_args(kind)) if get_origin(kind) in (Union, types.UnionType) else [kind]


def _is_list(kind: Any) -> bool:
    return (get_origin(kind) or kind) in (list, tuple, set, Sequence)


def _is_mapping(kind: Any) -> bool:
    return (get_origin(kind) or kind) in (dict, Mapping)
