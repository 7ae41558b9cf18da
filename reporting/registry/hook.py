"""A built hook behind one interface: each method is there or None, and takes all its arguments."""

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ..errors import ReportingError

_STEP_ARGUMENTS = ("metrics", "tick", "phase", "tick_type")
_RESUME_CHOICES = ("cursor", "start", "now")

Method = Callable[..., Any]


class Hook:
    def __init__(self, name: str, target: Any, step_arguments: int = 4) -> None:
        self._name = name
        self._target = target
        self.step = self._step(step_arguments)
        self.steps = self._method("steps", "records")
        self.rewind = self._method("rewind", "rewind")
        self.note = self._method("note", "facts")
        self.progress = self._method("progress", "progress")
        self.flush = self._method("flush")
        self.heartbeat = self._method("heartbeat")
        self.last_seq = self._method("last_seq")
        self.resume_from = getattr(target, "resume_from", "cursor")
        interval = getattr(target, "wake_every", None)
        self.wake_every = float(interval) if isinstance(interval, (int, float)) and interval > 0 else None
        if self.resume_from not in _RESUME_CHOICES:
            raise ReportingError(f"resume_from of the hook '{name}' must be one of {', '.join(_RESUME_CHOICES)}.")

    @classmethod
    def of_function(cls, name: str, function: Method) -> "Hook":
        return cls(name, SimpleNamespace(step=function, resume_from="now"), step_arguments=2)

    @property
    def wait_for_done(self) -> bool:
        return getattr(self._target, "wait_for_done", False) is True

    def done(self, status: str, complete: bool) -> None:
        if callable(done := getattr(self._target, "done", None)):
            offered = {"status": status, "complete": complete}
            done(**{item.name: offered[item.name] for item in parameters_of(done) if item.name in offered})

    def _method(self, name: str, *arguments: str) -> Method | None:
        method = getattr(self._target, name, None)
        if not callable(method) or isinstance(method, type):
            return None
        self._check(name, method, arguments, {}, arguments)
        return method  # type: ignore[no-any-return]

    def _step(self, most: int) -> Method | None:
        """`step`, given the arguments that it accepts: by name where it uses ours, else by position."""
        step = getattr(self._target, "step", None)
        if not callable(step):
            return None
        parameters = parameters_of(step)
        positional = [item for item in parameters if item.kind in (item.POSITIONAL_ONLY, item.POSITIONAL_OR_KEYWORD)]
        order = []
        for n, item in enumerate(positional[:4]):
            if n and item.name in _STEP_ARGUMENTS:
                order.append(_STEP_ARGUMENTS.index(item.name))
            elif n < most or item.default is item.empty:
                order.append(n)
            else:
                break
        if any(item.kind is item.VAR_POSITIONAL for item in parameters):
            order += range(len(order), most)
        named = {
            item.name: _STEP_ARGUMENTS.index(item.name)
            for item in parameters
            if item.name in _STEP_ARGUMENTS and item not in positional[: len(order)]
        }
        self._check("step", step, order, named, _STEP_ARGUMENTS)
        if order == [0, 1, 2, 3] and not named:
            return step  # type: ignore[no-any-return]
        return lambda *given: step(*[given[n] for n in order], **{key: given[n] for key, n in named.items()})

    def _check(self, name: str, method: Method, given: Any, named: dict[str, int], wanted: tuple[str, ...]) -> None:
        try:
            inspect.signature(method).bind(*given, **named)
        except ValueError:  # written in C, with no signature to check
            return
        except TypeError as error:
            raise ReportingError(
                f"{name} of the hook '{self._name}' can't be called ({error}). Make it {name}({', '.join(wanted)})."
            ) from None
        if inspect.iscoroutinefunction(method):
            raise ReportingError(f"{name} of the hook '{self._name}' is async. Make it plain: it has its own thread.")


def parameters_of(function: Method) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]
