"""mead's base classes and decorator, so that its plugins need only their import line changed."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, overload

from ..records import stream_of

_Class = TypeVar("_Class", bound=type)

REGISTERED: dict[str, type] = {}


def registries() -> list[dict[str, type]]:
    """The registries of hook classes by name: that of our `register_reporting`, and that of mead's."""
    return [REGISTERED, getattr(sys.modules.get("baseline.reporting"), "BASELINE_REPORTING", {})]


@overload
def register_reporting(cls: _Class, name: str | None = None) -> _Class: ...
@overload
def register_reporting(cls: None = None, name: str | None = None) -> Callable[[_Class], _Class]: ...
def register_reporting(cls: Any = None, name: str | None = None) -> Any:
    """Make the class `cls` the hook called `name`, by default its own name. A decorator, bare or with `name=`."""
    if isinstance(cls, str):
        cls, name = None, cls
    if cls is None:
        return lambda decorated: register_reporting(decorated, name)
    REGISTERED[name or cls.__name__] = cls
    return cls


class ReportingHook:
    """mead's base class for hooks, which ignores any `kwargs`. It is optional: any object with `step` is a hook."""

    def __init__(self, **kwargs: Any) -> None:
        pass

    def step(self, metrics: dict[str, Any], tick: Any, phase: str, tick_type: str | None = None, **kwargs: Any) -> None:
        """Take one record's `metrics`, `tick`, `phase` and `tick_type`. No `kwargs` are given."""

    def done(self) -> None:
        """Called once, when the run ends in any way but a kill."""

    @staticmethod
    def _infer_tick_type(phase: str, tick_type: str | None) -> str:
        return stream_of(phase)[1] if tick_type is None else tick_type


class _FilteringHook(ReportingHook):
    """Hands the records of one tick type to `_step`."""

    _tick_type: str

    def step(self, metrics: dict[str, Any], tick: Any, phase: str, tick_type: str | None = None, **kwargs: Any) -> None:
        tick_type = self._infer_tick_type(phase, tick_type)
        if tick_type == self._tick_type:
            self._step(metrics, tick, phase, tick_type, **kwargs)

    def _step(self, metrics: dict[str, Any], tick: Any, phase: str, tick_type: str, **kwargs: Any) -> None:
        """Take one record of the class's tick type."""


class EpochReportingHook(_FilteringHook):
    """mead's base class that hands EPOCH records to `_step`, and ignores any `kwargs`."""

    _tick_type = "EPOCH"


class StepReportingHook(_FilteringHook):
    """mead's base class that hands STEP records to `_step`, and ignores any `kwargs`."""

    _tick_type = "STEP"
