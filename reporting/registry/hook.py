"""Binds a plugin's object to the interface in `hookspec`, and checks its signatures."""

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

_FIRST_RELEASE = ("step", "steps", "note", "rewind", "progress", "flush", "heartbeat", "last_seq", "done")
_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_RESUME_CHOICES = ("cursor", "start", "now")


class BoundHook:
    """A built hook. `methods` has those that it defines, each taking all the interface's arguments in order.

    `step` is the exception: it is always there, and takes a Record.
    """

    def __init__(self, name: str, target: Any, positional_step_arguments: int = 4) -> None:
        self._name = name
        self._target = target
        self.methods: dict[str, Method] = {}
        self.buffers_notes = getattr(target, "buffers_notes", False) is True
        self.takes_media = getattr(target, "takes_media", False) is True
        for key, arguments in _ARGUMENTS.items():
            if (method := own_method(target, key)) is None or not _is_meant_for_us(target, key, method):
                continue
            if key == "step":
                self.methods[key] = self._bind_step(method, arguments[:positional_step_arguments])
            elif key == "done":
                self.methods[key] = self._bind_done(method)
            elif not isinstance(method, type):
                self._check(key, method, arguments)
                self.methods[key] = method
        # A base class's `step` may well do nothing, and a batch that has failed would then count as delivered.
        has_own_step = "step" in self.methods and _depth(target, "step") <= _depth(target, "steps")
        if not has_own_step and (steps := self.methods.get("steps")):
            self.methods["step"] = lambda record: steps([record])
        self.resume_from = getattr(target, "resume_from", "cursor")
        if self.resume_from not in _RESUME_CHOICES:
            raise ReportingError(f"resume_from of the hook '{name}' must be one of {', '.join(_RESUME_CHOICES)}.")
        interval = getattr(target, "wake_every", None)
        self.wake_every = float(interval) if isinstance(interval, (int, float)) and interval > 0 else None

    @classmethod
    def of_function(cls, name: str, function: Method) -> "BoundHook":
        return cls(name, SimpleNamespace(step=function, resume_from="now"), positional_step_arguments=2)

    @property
    def wait_for_done(self) -> bool:
        return getattr(self._target, "wait_for_done", False) is True

    def _bind_done(self, done: Method) -> Method:
        named = [item.name for item in parameters_of(done) if item.name in _ARGUMENTS["done"]]
        self._check("done", done, (), named)
        return lambda *given: done(**{key: given[_ARGUMENTS["done"].index(key)] for key in named})

    def _bind_step(self, step: Method, usual: Sequence[str]) -> Callable[[Record], Any]:
        """`step` gets the fields that it accepts: by name where it uses ours, else the `usual` ones by position."""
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
            return lambda record: step(record.marked_metrics(), record.tick, record.phase, record.tick_type)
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
                f"Make it {name}({', '.join(_ARGUMENTS[name])})."
            ) from None
        if inspect.iscoroutinefunction(method):
            raise ReportingError(f"{name} of the hook '{self._name}' is async. Make it plain: it has its own thread.")


def own_method(target: object, name: str) -> Method | None:
    """The method that a hook defines under `name`. The empty ones of `Hook` don't count."""
    method = getattr(target, name, None)
    return method if callable(method) and getattr(method, "__func__", method) is not vars(Hook).get(name) else None


def parameters_of(function: Method) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]


def _depth(target: object, name: str) -> int:
    """How many classes up the hierarchy an attribute is defined."""
    owners = (target, *type(target).__mro__)
    return next((n for n, owner in enumerate(owners) if name in getattr(owner, "__dict__", ())), 0)


def _is_meant_for_us(target: object, name: str, method: Method) -> bool:
    """An older plugin may have a helper that is named as a newer method of the interface.

    So a newer one counts only in a subclass of `Hook`, or where it has parameters and they are named as ours. A hook
    that takes no records can't be an older one.
    """
    takes_records = own_method(target, "step") or own_method(target, "steps")
    if name in _FIRST_RELEASE or isinstance(target, Hook) or not takes_records:
        return True
    return bool(_ARGUMENTS[name]) and tuple(item.name for item in parameters_of(method)) == _ARGUMENTS[name]
