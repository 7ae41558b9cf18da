"""A logger for Lightning's Trainer and for Fabric."""

import atexit
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from reporting import Reporter
from reporting.adapters import LazyReporter, by_phase

from ._lightning_loops import CSVLogger, Logger, LoopFollower

__all__ = ["ReportingLogger"]


class ReportingLogger(Logger):  # type: ignore[misc]
    """Reports what a Trainer or a Fabric logs, to `reporter` or to one built from the other arguments.

    Those are a Reporter's. `hooks`, `config`, `settings`, `options`, `task`, `base_dir`, `name`, `resume`, `goals` and
    `tags` are spelled out for LightningCLI, whose `dict_kwargs` gives further `reporter_arguments`.
    """

    def __init__(
        self,
        reporter: Reporter | None = None,
        *,
        hooks: Any = None,
        config: Any = None,
        settings: Any = None,
        options: Mapping[str, Any] | None = None,
        task: str | None = None,
        base_dir: Any = None,
        name: str | None = None,
        resume: bool | None = None,
        goals: Mapping[str, str] | None = None,
        tags: Any = None,
        **reporter_arguments: Any,
    ) -> None:
        super().__init__()
        spelled_out = {
            "hooks": hooks, "config": config, "settings": settings, "options": options, "task": task,
            "base_dir": base_dir, "name": name, "resume": resume, "goals": goals, "tags": tags,
        }  # fmt: skip
        reporter_arguments.update((key, value) for key, value in spelled_out.items() if value is not None)
        self._lazy = LazyReporter("ReportingLogger", reporter, reporter_arguments, shared=True)
        self._held_params: list[Any] = []
        self._loops = LoopFollower(self._lazy)

    @property
    def reporter(self) -> Reporter:
        """The Reporter. One built here stays open for `validate` and `test`, until its `done` or the program's end."""
        self._add_held_params()
        return self._lazy.current()

    # A Trainer keeps its checkpoints in <save_dir>/<name>/<version>/checkpoints, which is thus in the run's folder.
    @property
    def save_dir(self) -> str:
        return str(self._lazy.dir.parents[1])

    @property
    def name(self) -> str:
        return self._lazy.dir.parent.name

    @property
    def version(self) -> str:
        return self._lazy.dir.name

    @property
    def root_dir(self) -> str:
        return str(self._lazy.dir.parent)

    @property
    def log_dir(self) -> str:
        return str(self._lazy.dir)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """Add `params` to the config of a run that is built here. With the user's Reporter they become notes."""
        if self._lazy.has_trained:  # they may be the next run's; `log_graph` is about to decide
            self._held_params.append(params)
            atexit.register(self._add_held_params)
        else:
            self._add_params(params)

    def log_graph(self, model: Any, input_array: Any = None) -> None:
        """Attach to the Trainer's loops. A Trainer calls this as it starts, and a logger has no other way to them."""
        try:
            trainer = model.trainer
        except (AttributeError, RuntimeError):
            return
        if isinstance(getattr(trainer, "callbacks", None), list):  # under Fabric, `trainer` is a stand-in
            self._loops.folder = self.log_dir
            if trainer.state.fn == "fit" and trainer.ckpt_path is None and not trainer.global_step:
                self._lazy.next_run()
            if trainer.ckpt_path is not None and self._lazy.arguments.get("name"):
                self._lazy.arguments["resume"] = True  # also if no epoch is left, so that training never starts
            if trainer.state.fn == "fit" and trainer.is_global_zero:
                for folder in filter(None, (getattr(each, "dirpath", None) for each in trainer.checkpoint_callbacks)):
                    self._lazy.warn_if_temporary(folder, "Give the Trainer a ModelCheckpoint(dirpath=URL).")
            self._add_tuned_params(model, trainer.datamodule)
            self._loops.attach(trainer)

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        self._add_held_params()
        if self._loops.trainer is not None:
            return self._loops.report(metrics, step)
        reporter = self._lazy.open()
        with suppress(TypeError, ValueError, OverflowError):  # `step` warns of a bad tick
            if step is not None:
                reporter.updates = max(reporter.updates, int(step))
        for phase, named in by_phase(metrics, "Train").items():
            reporter.step(named, step, phase, None if step is None else "STEP")
        return None

    def finalize(self, status: str) -> None:
        self._add_held_params()
        if status == "failed":
            self._loops.abandon()
            self._lazy.end(sys.exc_info()[1] or RuntimeError(status))
        else:
            self._lazy.flush()

    def _add_held_params(self) -> None:
        while self._held_params:
            atexit.unregister(self._add_held_params)
            self._add_params(self._held_params.pop(0))

    def _add_params(self, params: Any) -> None:
        lazy, before = self._lazy, self._lazy.params
        lazy.add_params(params)
        if not lazy.owns and lazy.params != before:
            lazy.open().note(hparams=lazy.params)

    def _add_tuned_params(self, *holders: Any) -> None:
        """A Trainer logs the values that a module was made with, and a Tuner may have changed them since."""
        now = {key: value for holder in holders for key, value in (getattr(holder, "hparams", None) or {}).items()}
        self._held_params = [
            {key: now.get(key, value) for key, value in held.items()} if isinstance(held, Mapping) else held
            for held in self._held_params or [self._lazy.params]
        ]
        self._add_held_params()


# A Trainer's `log_dir`, where LightningCLI saves its config, is the logger's only for a CSVLogger or TensorBoardLogger.
CSVLogger.register(ReportingLogger)
