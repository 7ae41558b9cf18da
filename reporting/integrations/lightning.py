"""A logger for Lightning's Trainer and for Fabric."""

import sys
from collections.abc import Mapping
from typing import Any

from lightning.pytorch.loggers import Logger

from .._text.messages import warn
from .._values.config import overlay, plain_params
from .._values.metrics import plain_tick
from .._values.phases import by_phase
from ..errors import ReportingError
from ..reporter import Reporter
from ._lazy_reporter import LazyReporter
from ._lightning_loops import Loops

__all__ = ["ReportingLogger"]


class ReportingLogger(Logger):  # type: ignore[misc]
    """Reports what a Trainer or a Fabric logs, to `reporter` or to one built from the arguments."""

    def __init__(self, reporter: Reporter | None = None, **reporter_arguments: Any) -> None:
        super().__init__()
        self._link = LazyReporter("ReportingLogger", reporter, reporter_arguments, shared=True)
        self._loops = Loops(self._link)

    @property
    def reporter(self) -> Reporter:
        """One that is built here stays open for `validate` and `test`, until its `done` or the program's end."""
        return self._link.open()

    # A Trainer keeps its checkpoints in <save_dir>/<name>/<version>/checkpoints, which is thus in the run's folder.
    @property
    def save_dir(self) -> str:
        return str(self._link.dir.parents[1])

    @property
    def name(self) -> str:
        return self._link.dir.parent.name

    @property
    def version(self) -> str:
        return self._link.dir.name

    @property
    def root_dir(self) -> str:
        return str(self._link.dir.parent)

    @property
    def log_dir(self) -> str:
        return str(self._link.dir)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """They join the run's config, or become notes once the run has begun."""
        try:
            plain = plain_params(params)
        except ReportingError as error:
            return warn(f"the hyperparameters are left out. {error}")
        link = self._link
        merged = overlay(link.params, plain)
        if link.reporter is not None and merged != link.params:
            link.reporter.note(hparams=plain)
        link.params = merged
        return None

    def log_graph(self, model: Any, input_array: Any = None) -> None:
        """A Trainer calls this as it starts, and it is a logger's one way to the Trainer's loops."""
        try:
            trainer = model.trainer
        except (AttributeError, RuntimeError):
            return
        if isinstance(getattr(trainer, "callbacks", None), list):  # under Fabric, `trainer` is a stand-in
            self._loops.attach(trainer)

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if self._loops.trainer is not None:
            return self._loops.report(metrics, step)
        reporter, tick = self._link.open(), plain_tick(step)
        if tick is not None:
            reporter.updates = max(reporter.updates, int(tick))
        for phase, named in by_phase(metrics, "Train").items():
            reporter.step(named, step, phase, None if step is None else "STEP")
        return None

    def finalize(self, status: str) -> None:
        if status == "failed":
            self._loops.abandon()
            self._link.end(sys.exc_info()[1] or RuntimeError(status))
        else:
            self._link.flush()
