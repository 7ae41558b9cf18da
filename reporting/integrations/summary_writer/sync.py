"""Gives one run what every SummaryWriter of this process logs, as wandb's `sync_tensorboard` does."""

import functools
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...errors import describe
from ...naming import phase_named
from ...reporter import Reporter
from ...tfevents.files import is_purge
from ...tfevents.hparams import hparams_in
from ...tfevents.summaries import contents, event_of
from ...tfevents.tags import curve_name, free_metric

syncs: "list[Sync]" = []
"""The syncs that have not been stopped. Only the last is in effect."""


class Sync:
    """Reports the events of torch's and tensorboardX's writers to `reporter`, which our own writers share."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._metrics: dict[tuple[str, str], tuple[str, str]] = {}  # a phase and a name, by folder and tag
        self._plugins: dict[str, str] = {}
        self._lent_to: dict[str | None, Path] = {}  # by the phase that the folder's name suggests
        _listen_to_writers()
        syncs.append(self)

    def stop(self) -> None:
        syncs[:] = [other for other in syncs if other is not self]

    def reporter_for(self, folder: Path) -> Reporter | None:
        """The reporter, for each phase's first folder. A second gets None and its own run, or their tags would mix."""
        return self._reporter if self._lent_to.setdefault(phase_named(folder.name), folder) == folder else None

    def take(self, folder: str, event: Any) -> None:
        if is_purge(event) and self._reporter.run.resumed:
            self._reporter.rewind(event.step - 1)
        own = event_of(event.summary)
        for params in filter(None, map(hparams_in, own.summary.value)):
            self._reporter.update_params(params)
        for tag, content in contents(own, self._plugins, self._unreadable):
            phase, name = self._metrics.get((folder, tag)) or self._new_metric(folder, tag)
            self._reporter.step({name: content}, event.step, phase, "STEP")

    def _new_metric(self, folder: str, tag: str) -> tuple[str, str]:
        """Choose a phase and a name for `tag`. If another folder has that tag, this folder's name goes in front."""
        path = Path(folder)
        phase, tags = phase_named(path.name), [known for _, known in self._metrics]
        curve = next(filter(None, (curve_name(tag, path, above) for above in path.parents)), None)
        own = f"{tag}/{curve}" if curve else f"{path.name}/{tag}" if tag in tags and not phase else tag
        metric = self._metrics[folder, tag] = free_metric(own, phase or "Train", tags, self._metrics.values())
        return metric

    def _unreadable(self, tag: str, error: Exception | None) -> None:
        self._reporter.run.warn(f"only TensorBoard gets '{tag}'" + (f" ({describe(error)})." if error else "."))


@functools.cache
def _listen_to_writers() -> None:
    """Patch `FileWriter.add_event` in torch and tensorboardX, where every call of their writers ends."""
    for package, module in (("torch", "torch.utils.tensorboard.writer"), ("tensorboardX", "tensorboardX.writer")):
        if find_spec(package):
            kind = import_module(module).FileWriter

            def add_event(self: Any, event: Any, *arguments: Any, _own: Any = kind.add_event, **named: Any) -> None:
                _own(self, event, *arguments, **named)
                if syncs:
                    syncs[-1].take(str(self.get_logdir()), event)

            kind.add_event = add_event
