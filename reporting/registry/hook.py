"""Checks the methods and attributes of `hookspec` that an object defines, and binds them to one calling form."""

import inspect
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from ..errors import ReportingError
from ..hookspec import Hook
from ..records import Record

Method = Callable[..., Any]

_ARGUMENTS = {
    name: tuple(inspect.signature(method).parameters)[1:]
    for name, method in vars(Hook).items()
    if inspect.isfunction(method)
}
"""Each method of the interface, with its arguments. Those of `step` are named as the fields of a Record."""

_SWITCHES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "resume_from": ("one of cursor, start, now", lambda value: value in ("cursor", "start", "now")),
    "wake_every": ("seconds above 0", lambda value: value is None or (isinstance(value, int | float) and value > 0)),
    "own_process": ("True, False or a static method", lambda value: value in (True, False) or callable(value)),
    **dict.fromkeys(
        ("inline", "wait_for_done", "takes_media"), ("True or False", lambda value: value in (True, False))
    ),
    **dict.fromkeys(("requires", "secret_options"), ("a tuple", lambda value: isinstance(value, tuple | list | set))),
}
_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class BoundHook:
    """A built hook. `methods` has the methods that it defines, each taking all the interface's arguments in order.

    `step` is the exception: it takes a Record, and a hook with `steps` has it too.
    """

    def __init__(self, name: str, target: Any, positional_step_arguments: int = 4) -> None:
        self._name = name
        self.shares_records = False  # whether it may share parsed records with other hooks: built-in ones change none
        self.resume_from: str = switch(name, target, "resume_from")
        self.wake_every: float | None = switch(name, target, "wake_every")
        self.wait_for_done: bool = switch(name, target, "wait_for_done")
        self.takes_media: bool = switch(name, target, "takes_media")
        self.methods: dict[str, Method] = {}
        for key, arguments in _ARGUMENTS.items():
            if (method := _own_method(target, key)) is None:
                continue
            if key == "step":
                self.methods[key] = self._bind_step(method, arguments[:positional_step_arguments])
            elif key == "done":
                self.methods[key] = self._bind_done(method)
            else:
                self._check(key, method, arguments)
                self.methods[key] = method
        # A base class's `step` may well do nothing, and a batch that has failed would then count as delivered.
        has_own_step = "step" in self.methods and _depth(target, "step") <= _depth(target, "steps")
        if not has_own_step and (steps := self.methods.get("steps")):
            self.methods["step"] = lambda record: steps([record])

    @classmethod
    def of_function(cls, name: str, function: Method) -> "BoundHook":
        return cls(name, SimpleNamespace(step=function, resume_from="now"), positional_step_arguments=2)

    def _bind_done(self, done: Method) -> Method:
        named = [item.name for item in parameters_of(done) if item.name in _ARGUMENTS["done"]]
        self._check("done", done, (), named)
        return lambda *given: done(**{key: given[_ARGUMENTS["done"].index(key)] for key in named})

    def _bind_step(self, step: Method, usual: Sequence[str]) -> Callable[[Record], Any]:
        """Wrap `step` to take a Record. It gets fields by name where it uses ours, else the `usual` ones in order."""
        fields, parameters = _ARGUMENTS["step"], parameters_of(step)
        positional = [item for item in parameters if item.kind in (item.POSITIONAL_ONLY, item.POSITIONAL_OR_KEYWORD)]
        order: list[str] = []
        for n, item in enumerate(positional[:4]):
            if n and item.name in fields:
                order.append(item.name)
            elif n < len(usual) or item.default is item.empty:
                order.append(fields[n])
            else:
                break
        rest = [item for item in parameters if item not in positional[: len(order)] and item.kind not in _STARRED]
        named = [item.name for item in rest if item.name in fields]
        if any(item.kind is item.VAR_POSITIONAL for item in parameters):
            order += usual[len(order) :]
        self._check("step", step, order, named)
        self.takes_media |= "media" in order + named
        if order == ["metrics", "tick", "phase", "tick_type"] and not named:  # the usual case, and a third of the cost
            return lambda record: step(record.metrics, record.tick, record.phase, record.tick_type)
        return lambda record: step(
            *[getattr(record, field) for field in order], **{field: getattr(record, field) for field in named}
        )

    def _check(self, name: str, method: Method, positional: Sequence[str], named: Sequence[str] = ()) -> None:
        try:
            inspect.signature(method).bind(*positional, **dict.fromkeys(named))
        except ValueError:  # written in C, with no signature to check
            return
        except TypeError as error:
            raise ReportingError(
                f"{name} of the hook '{self._name}' can't be called ({error}). "
                f"Make it {name}({', '.join(_ARGUMENTS[name])}), or rename it if it is for the hook's own use."
            ) from None
        if inspect.iscoroutinefunction(method) or inspect.isgeneratorfunction(method):
            raise ReportingError(
                f"{name} of the hook '{self._name}' is async or yields, so a call would not run it. Make it plain."
            )


def switch(hook: str, target: object, name: str) -> Any:
    """The checked value of the interface's attribute `name` on `target`. A property has its default until built."""
    value, (wanted, is_right) = getattr(target, name, property()), _SWITCHES[name]
    if inspect.isdatadescriptor(value):
        return getattr(Hook, name)
    if not is_right(value):
        raise ReportingError(f"{name} of the hook '{hook}' must be {wanted}, not {value!r}.")
    return value


def has_step(target: object) -> bool:
    return any(_own_method(target, name) for name in ("step", "steps", "sample_system"))


def parameters_of(function: Method) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]


def _own_method(target: object, name: str) -> Method | None:
    """The hook's own method `name`; None for `Hook`'s empty one, or an import like `from sqlite3 import connect`."""
    method = getattr(target, name, None)
    if not callable(method) or isinstance(method, type) or getattr(method, "__func__", method) is vars(Hook)[name]:
        return None
    if inspect.ismodule(target) and inspect.isroutine(method):
        steps = [getattr(target, key, None) for key in ("step", "steps", "sample_system")]
        homes = {target.__name__, *(getattr(step, "__module__", "") or "" for step in steps if step)}
        if (method.__module__ or "").partition(".")[0] not in {home.partition(".")[0] for home in homes}:
            return None
    return method


def _depth(target: object, name: str) -> int:
    """How many classes up the hierarchy an attribute is defined."""
    owners = (target, *type(target).__mro__)
    return next((n for n, owner in enumerate(owners) if name in getattr(owner, "__dict__", ())), 0)
