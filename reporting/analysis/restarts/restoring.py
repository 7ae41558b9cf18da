"""Dataclasses back from JSON, with each value's type checked, since a run's files may be anyone's."""

from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin


def restored(kind: Any, value: Any) -> Any:
    """The reverse of `dataclasses.asdict`. Raises TypeError, LookupError or AttributeError if `value` is no `kind`."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is list:
        return [restored(inner[0], item) for item in value]
    if origin is dict:
        return {key: restored(inner[1], item) for key, item in value.items()}
    choices: Any = inner if origin is UnionType else (kind,)
    if is_dataclass(first := choices[0]) and not (value is None and NoneType in choices):
        return first(**{field.name: restored(field.type, value[field.name]) for field in fields(first)})  # type: ignore[operator]
    if type(value) not in choices and not (type(value) is int and float in choices):
        raise TypeError
    return value
