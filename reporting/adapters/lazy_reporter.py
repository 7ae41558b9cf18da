"""An adapter's way to its reporter: the one that it was handed, or one that it builds when training starts."""

import copy
import gc
import inspect
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._text.messages import warn
from .._values.config import overlay, plain_data, plain_params
from ..errors import ReportingError, suggestion
from ..records import TRAIN_EPOCH, Tick
from ..reporter import Reporter
from ..runs.info import new_info
from ..runs.params import changes
from ..runs.reruns import latest_rerun
from ..settings.documents import inferred, read_document
from ..settings.run_setup import base_url, check_resume, runs_folder

_built: list[tuple[list[Reporter], int]] = []  # each reporter in a list, with its refcount when nobody else held it


class LazyReporter:
    """Puts off building a Reporter, since a trainer gives its hyperparameters and rank late, and may spawn workers.

    Args:
        adapter: The adapter's name, for messages.
        reporter: A reporter that the user has built, and will end. Or None, to build one from `arguments`.
        arguments: The arguments for `Reporter`. A wrong name raises ReportingError here.
        shared: Whether pickled copies of the adapter are workers of one run. Any other copy has a run of its own.

    Attributes:
        reporter: The reporter, or None until `open` and after `end`.
        owns: Whether the reporter is built here, and not by the user.
        params: What `add_params` has been given.
        has_trained: Whether this process has begun training in the run.
    """

    def __init__(
        self, adapter: str, reporter: Reporter | None, arguments: Mapping[str, Any], shared: bool = False
    ) -> None:
        _check(adapter, reporter, arguments)
        self.owns = reporter is None
        self.reporter = reporter
        self.arguments = dict(arguments)
        self.params: dict[str, Any] = {}
        self._shared = shared
        self._has_built = False
        self._ended: Reporter | None = None
        self._pid = os.getpid()
        self.has_trained = False
        self._was_free = False  # whether the run's folder did not exist when it was chosen
        self._was_pickled = self._is_trial = False
        if reporter is not None:
            return
        given = arguments.get("config")
        self._config = self.arguments["config"] = {} if given is None else read_document(given, "config")
        self._choose_folder()

    def __getstate__(self) -> dict[str, Any]:
        self._was_pickled = True
        return self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if self.owns and not self._shared:
            self._forget_run()
            self._is_trial = True

    def __deepcopy__(self, memo: dict[int, Any]) -> "LazyReporter":
        twin = memo[id(self)] = LazyReporter.__new__(LazyReporter)
        twin.__setstate__(copy.deepcopy(self.__dict__, memo))
        if self.owns:
            twin._forget_run()
            twin._choose_folder()
        return twin

    def warn_if_temporary(self, checkpoints: str | os.PathLike[str], mend: str) -> None:
        """Warn, with the advice `mend`, if the folder `checkpoints` is in the local stand-in for a URL `base_dir`."""
        from ..mirror.local_folders import stands_in_for_url

        if stands_in_for_url(checkpoints):
            warn(f"checkpoints go to {checkpoints}, which is not mirrored, and is lost with this machine. {mend}")

    @property
    def dir(self) -> Path:
        """The run's folder, which is known before the run begins."""
        if reporter := self.reporter or self._ended:
            return reporter.run.dir
        return latest_rerun(self._folder, self._folder.parent)

    @property
    def last_epoch(self) -> Tick:
        """The last epoch that the open run has trained, in any process. An evaluation of its model belongs there."""
        return self.reporter._last_tick(TRAIN_EPOCH) if self.reporter else 0

    def add_params(self, params: Any) -> None:
        """Add the trainer's hyperparameters, `params`, to a run that is built here. The user's own win over them."""
        before = self._all_params()
        try:
            self.params = overlay(self.params, plain_params(params))
        except ReportingError as error:
            warn(f"the hyperparameters are left out. {error}")
        if self.owns and self.reporter is not None and self.reporter.is_writing:
            self.reporter.update_params(changes(before, self._all_params()))

    def current(self) -> Reporter:
        """The reporter for the adapter's user. Unlike `open`, this doesn't resume a run that has ended."""
        return self._ended or self.open()

    def open(self, *, resuming: bool = False, rank: int | None = None) -> Reporter:
        """The reporter, built if need be. `resuming` resumes a named run; `rank` is this process's in the trainer."""
        if self.reporter is None:
            if not self._shared and not self._has_built:
                self._choose_folder()
            # If the folder was free and holds a run by now, a worker of this job has begun that run.
            has_workers = self._was_pickled or self._pid != os.getpid() or self.arguments.get("name") is None
            is_ours = self._has_built or (self._shared and self._was_free and has_workers)
            chosen = {
                "name": self._folder.name,
                "base_dir": base_url(self.arguments.get("base_dir"), self._config) or self._folder.parents[1],
                "params": self._all_params(),
                "resume": bool(self.arguments.get("resume") or resuming or is_ours),
            }
            self.reporter = _build({"rank": rank, **self.arguments, **chosen})
            if self._ended and self._ended.run.info["status"] != "finished" and not self.reporter.updates:
                self.reporter.is_cut_short = True  # or an evaluation would finish a training that left no record
            self._has_built, self._ended = True, None
        return self.reporter

    def begin_training(self, updates: int, *, rank: int | None = None) -> Reporter:
        """`open` with `rank`, for training that starts after that many `updates`. A resumed run is rewound to there."""
        reporter = self.open(resuming=updates > 0, rank=rank)
        if updates or (reporter.run.resumed and not self.has_trained):  # from scratch, a finished run gets a rerun
            reporter.rewind(updates)
        reporter.updates, self.has_trained = updates, True
        reporter.is_cut_short = False
        return reporter

    def next_run(self) -> bool:
        """Before training from scratch: end a run that has been trained in, and return whether there was one.

        A second training, such as a fold or a trial of a search, is then a run of its own. In a named run, another
        try at a training that was cut short takes its place.
        """
        if not self.has_trained:
            return False
        if self.owns and self.arguments.get("name") is None:
            self.end()
            self._forget_run()
            self._choose_folder()
        elif self.reporter is None or self.reporter.is_cut_short:
            return False
        else:
            self.params, self.has_trained = {}, False
            if self.owns:
                self.reporter.config = overlay(plain_data(inferred(self._config)), self._all_params())
            self.reporter._rerun()
            if self.reporter._ended:  # `begin_training` will find the run finished
                self.end()
        return True

    def end(self, error: BaseException | None = None) -> None:
        """End a run that was built here, with the status that `error` implies. The next `open` resumes it."""
        if self.owns and self.reporter is not None:
            self._ended, self.reporter = self.reporter, None
            if self.arguments.get("name") is not None:  # so that another try from scratch takes this one's place
                self.has_trained = False
            self._ended.done(error=error)

    def flush(self) -> None:
        """Call after a training or an evaluation. A pickled copy ends its run, since nobody will call its `done`."""
        if self._is_trial:
            self.end()
        elif self.reporter is not None:
            self.reporter.flush()

    def _forget_run(self) -> None:
        self.params = {} if self.has_trained else self.params
        self.reporter = self._ended = None
        self._has_built = self._was_pickled = self.has_trained = False

    def _all_params(self) -> dict[str, Any]:
        given = self.arguments.get("params")
        return overlay(self.params, {} if given is None else plain_params(given))

    def _choose_folder(self) -> None:
        """Choose the run's folder. A shared one is chosen early, so a trainer can ask for it and its workers agree."""
        name = self.arguments.get("name")
        check_resume(self.arguments.get("resume"), name)
        self._folder = runs_folder(self.arguments.get("base_dir"), self._config) / new_info(name, "", {}, {})["name"]
        self._was_free = not os.path.exists(self._folder)


def _build(arguments: dict[str, Any]) -> Reporter:
    """A new reporter. Earlier ones that the program has let go of, as a search does with each trial's, are ended.

    Left open, they would use up the process's files, and fail with a later trial.
    """
    if any(box[0].is_writing for box, _ in _built):
        gc.collect()  # a trainer and its callbacks refer to each other
    for box, unheld in _built:
        if sys.getrefcount(box[0]) == unheld:  # an open reporter refers to itself, so a weak reference can't tell
            box[0]._end(None, None)
    box = [Reporter(**arguments)]
    unheld = sys.getrefcount(box[0])
    _built[:] = [*(entry for entry in _built if entry[0][0].is_writing), (box, unheld)]
    return box[0]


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
