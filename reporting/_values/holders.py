"""Finds the named values in whatever holds hyperparameters. It imports none of those libraries."""

import dataclasses
import functools
import sys
import types
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

# absl's flags, ml_collections, wandb's config and named tuples, in that order.
_EXPORTS = ("flag_values_dict", "to_dict", "as_dict", "_asdict")


def declared_fields(holder: Any) -> Mapping[Any, Any] | None:
    """The values of a mapping, a dataclass, a Namespace, absl's flags or a ConfigDict. None for any other `holder`."""
    kinds = [kind.__name__ for kind in type(holder).__mro__]
    if "DictConfig" in kinds and isinstance(holder, Mapping):
        return {key: omegaconf_item(holder, key) for key in holder}
    if isinstance(holder, Mapping):
        return holder
    if dataclasses.is_dataclass(holder) and not isinstance(holder, type):
        return {field.name: getattr(holder, field.name, None) for field in dataclasses.fields(holder)}
    if "FlagValues" in kinds or "ConfigDict" in kinds:
        return _exported(holder)
    return vars(holder) if kinds[0].endswith("Namespace") else None


def omegaconf_item(config: Any, key: Any) -> Any:
    """`config[key]`, or the text as written where that is `???` or can't be resolved."""
    try:
        return config[key]
    except Exception:
        return sys.modules["omegaconf"].OmegaConf.to_container(config, resolve=False)[key]


def is_attrs_or_pydantic(holder: Any) -> bool:
    return any(hasattr(type(holder), mark) for mark in ("__attrs_attrs__", "__pydantic_fields__", "__fields_set__"))


def attributes(holder: Any) -> dict[str, Any]:
    """The public attributes of an object or a class, else what it exports, else its private attributes."""
    if isinstance(holder, type):
        return _class_attributes(holder)
    own = dict(getattr(holder, "__dict__", {}))
    for kind in type(holder).__mro__:
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():  # a type in C may show addresses
            if isinstance(slot, types.MemberDescriptorType) and hasattr(holder, name):
                own[name] = getattr(holder, name)
    own.update(own.get("__pydantic_extra__") or {})
    public = {name: value for name, value in own.items() if not name.startswith("_")}
    # The class attributes of a library's holder are that library's internals.
    if not is_attrs_or_pydantic(holder) and not any(hasattr(type(holder), name) for name in _EXPORTS):
        public = {**_class_attributes(type(holder)), **public}
    private = {name.lstrip("_"): value for name, value in own.items() if not name.endswith("__")}
    return public or _exported(holder) or private


def callable_parts(function: Any) -> dict[str, Any] | None:
    """The values that distinguish a partial, method, lambda or closure from its namesakes. None for a non-function."""
    if isinstance(function, functools.partial):
        return {"function": function.func, **({"args": function.args} if function.args else {}), **function.keywords}
    if isinstance(function, types.MethodType):
        return {} if isinstance(function.__self__, type) else {"self": function.__self__}
    if not isinstance(function, types.FunctionType):
        return None
    if "<" not in function.__qualname__:
        return {}
    code = function.__code__
    parts: dict[str, Any] = {}
    if function.__name__ == "<lambda>":
        used = {name: function.__globals__.get(name) for name in code.co_names}
        parts = {name: value for name, value in used.items() if isinstance(value, (int, float, str))}
        parts["code"] = f"{zlib.crc32(_instructions(code).encode()):08x}"
    if function.__defaults__ or function.__kwdefaults__:
        parts["defaults"] = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            parts[name] = cell.cell_contents
    return parts


def _instructions(code: Any) -> str:
    if isinstance(code, types.CodeType):
        return repr([code.co_code, code.co_names, *map(_instructions, code.co_consts)])
    return repr(sorted(map(repr, code)) if isinstance(code, frozenset) else code)


def _class_attributes(kind: type) -> dict[str, Any]:
    found = {name: value for base in reversed(kind.__mro__) for name, value in vars(base).items()}
    # Methods and properties have `__get__`.
    return {name: value for name, value in found.items() if name[0] != "_" and not hasattr(type(value), "__get__")}


def _exported(holder: Any) -> dict[str, Any] | None:
    for name in _EXPORTS:
        with suppress(Exception):  # no such method, or one that means something else
            return dict(getattr(type(holder), name)(holder))
    return None
