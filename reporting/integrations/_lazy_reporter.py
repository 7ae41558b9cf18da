"""An adapter's way to its reporter: the one that it was handed, or one that it builds when training starts."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._text.messages import warn
from .._values.config import overlay, plain_data, plain_params
from ..errors import ReportingError, suggestion
from ..reporter import Reporter
from ..runs.info import new_info
from ..settings.documents import read_document


class LazyReporter:
    """Building is put off, because a trainer tells its hyperparameters and rank late, and may spawn workers first."""

    def __init__(
        self, adapter: str, reporter: Reporter | None, arguments: Mapping[str, Any], shared: bool = False
    ) -> None:
        """With `shared`, copies in other processes are workers of one run. Else each is a trial with its own."""
        _check(adapter, reporter, arguments)
        self.owns = reporter is None
        self.reporter = reporter
        self.arguments = dict(arguments)
        self.params: dict[str, Any] = {}  # the trainer's own, which those in `arguments` are laid over
        self._adapter = adapter
        self._shared = shared
        self._has_built = False
        self._pid = os.getpid()
        self._has_trained = False
        self._was_free = False  # whether the run's folder did not exist when it was chosen
        self._was_sent = False
        if reporter is not None:
            self.config, self.dir = reporter.config, reporter.run.dir
            return
        given = arguments.get("config")
        self.config = self.arguments["config"] = {} if given is None else read_document(given, "config")
        self._choose_folder()

    def __getstate__(self) -> dict[str, Any]:
        self._was_sent = True
        return self.__dict__

    def open(self, *, resuming: bool = False, rank: int | None = None) -> Reporter:
        """The reporter. With `resuming`, a run of the given name is gone on with even without `resume=True`."""
        if self.reporter is None:
            if not self._shared and not self._has_built:
                self._choose_folder()
            given = self.arguments.get("params")
            # A run that has appeared in a folder that was free is then one that a worker of this job has begun.
            has_workers = self._was_sent or self._pid != os.getpid() or self.arguments.get("name") is None
            is_ours = self._has_built or (self._shared and self._was_free and has_workers)
            chosen = {
                "name": self.dir.name,
                "base_dir": self.dir.parents[1],
                "params": overlay(plain_data(self.params), {} if given is None else plain_params(given)),
                "resume": bool(self.arguments.get("resume") or resuming or is_ours),
            }
            self.reporter, self._pid = Reporter(**{"rank": rank, **self.arguments, **chosen}), os.getpid()
            self._has_built = True
        elif self._pid != os.getpid():
            self._pid = os.getpid()
            if not rank:
                warn(
                    f"{self._adapter} has a Reporter from another process, so nothing is reported. With spawned "
                    "workers, give it the reporter's arguments instead, and leave its .reporter alone until they run."
                )
        return self.reporter

    def begin_training(self, updates: int, *, rank: int | None = None) -> Reporter:
        """The reporter, for training that starts after that many updates: from a checkpoint, unless they are 0."""
        if self.owns and self._has_trained and not updates and self.arguments.get("name") is None:
            self.end(None)  # a second training from scratch, such as a trial of a search, is a run of its own
            self._choose_folder()
        reporter = self.open(resuming=updates > 0, rank=rank)
        if updates or (reporter.run.resumed and not self._has_trained):
            reporter.rewind(updates)
        reporter.updates, self._has_trained = updates, True
        return reporter

    def end(self, error: BaseException | None) -> None:
        """End a run that was built here. The next `open` goes on with it."""
        if self.owns and self.reporter is not None:
            reporter, self.reporter = self.reporter, None
            if self.arguments.get("name") is not None:  # so that another try from scratch takes this one's place
                self._has_trained = False
            reporter.done(error=error)

    def flush(self) -> None:
        if self.reporter is not None:
            self.reporter.flush()

    def _choose_folder(self) -> None:
        """A shared one is chosen early, so that a trainer can ask for it and all of its workers agree on it."""
        arguments = self.arguments
        if arguments.get("resume") and arguments.get("name") is None:
            raise ReportingError("resume=True needs a name, to know which run to go on with. Pass name=... too.")
        base = arguments.get("base_dir") or self.config.get("basedir") or "."
        if not isinstance(base, (str, os.PathLike)):
            raise ReportingError(f"base_dir, or the config's basedir, must be a folder's path, not {base!r}.")
        name = new_info(arguments.get("name"), "", {}, {})["name"]
        self.dir = Path(os.path.abspath(os.path.expanduser(base)), "runs", name)
        self._was_free = not os.path.exists(self.dir)


def _check(adapter: str, reporter: object, arguments: Mapping[str, Any]) -> None:
    if reporter is not None and not isinstance(reporter, Reporter):
        raise ReportingError(
            f"The first argument of {adapter} is a Reporter, not a {type(reporter).__name__}. "
            "Name hooks as hooks=[...]."
        )
    if reporter is not None and arguments:
        raise ReportingError(
            f"{adapter} was given both a Reporter and arguments for one ({', '.join(arguments)}). "
            "Give one or the other."
        )
    known = inspect.signature(Reporter).parameters
    for key in arguments:
        if key not in known:
            raise ReportingError(
                f"{adapter} has no argument '{key}'.{suggestion(key, known)} It takes a Reporter's: {', '.join(known)}."
            )
