"""The calls of a training loop. The work behind them is in `recording/`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from time import monotonic
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal

from ._values.config import overlay
from .journal.writer import NotPlain
from .recording.recorder import Recorder
from .recording.session import Session
from .recording.setup import read_flags, set_up
from .records import TRAIN_STEP, Progress
from .runs.run import Run
from .settings.arguments import Arguments
from .settings.documents import Document

if TYPE_CHECKING:
    from .meters.meter import Meter

_LARGEST_TICK = 2**63 - 1


class Reporter:
    """Reports a run to its hooks. A mistake in the set-up raises ReportingError here; after that, nothing raises.

    Args:
        hooks: Names such as "console", hook objects or classes, or functions `fn(metrics, tick)`. `log` is on too.
        config: The experiment's config, as a mapping or a JSON or YAML file. Its key `reporting` names more hooks.
        settings: This machine's options for hooks, as a mapping or a file. It turns no hook on.
        options: Options by hook, such as `{"visdom": {"name": "main"}}`. They win over the config and the settings.
        params: Hyperparameters, as a mapping, dataclass, Namespace or the like. They are merged into the config.
        task: What kind of experiment this is. By default the config's `task`, else "default".
        base_dir: The run's folder is `<base_dir>/runs/<name>`. By default the config's `basedir`, else ".". A URL such
            as "s3://bucket/folder" stands for a local folder that is mirrored there.
        name: The run's name. By default it is unique, and sorts by the UTC time.
        resume: Continue the run `name`, or start it if it isn't there. Without this, a name in use is an error.
        goals: Which way a metric is better, where its name doesn't tell: `{"wer": "min"}`.
        rank: This process's rank, by default the launcher's. Only rank 0 writes a run.
        reduce: Combine the meters of all ranks, through torch.distributed.
        strict: Raise a hook's exception once the next call has done its work. An outage still only warns.
        on_nan: At a NaN or infinite metric: "warn" once, "raise" ReportingError once it is stored, or "ignore".
        timeout: The seconds that `flush` and `done` wait for the hooks, in all.
        tags: Words to find the run by, as in `reporting runs --tag baseline`. On a resume they replace earlier ones.

    Attributes:
        run: The run's `id`, `name`, `dir`, and whether it was `resumed`.
        config: The config as read, with the hyperparameters merged in.
    """

    _flags: Arguments | None = None  # set by `from_args`
    _folder: Path | None = None  # set by a SummaryWriter, whose run may be in any folder

    def __init__(
        self,
        hooks: Iterable[Any] | str = (),
        *,
        config: Document | None = None,
        settings: Document | None = None,
        options: Mapping[str, Mapping[str, Any]] | None = None,
        params: Any = None,
        task: str | None = None,
        base_dir: str | os.PathLike[str] | None = None,
        name: str | None = None,
        resume: bool = False,
        goals: Mapping[str, str] | None = None,
        rank: int | None = None,
        reduce: bool = False,
        strict: bool = False,
        timeout: float = 30.0,
        on_nan: Literal["warn", "raise", "ignore"] = "warn",
        tags: Iterable[str] | str | None = None,
    ) -> None:
        setup = set_up(
            hooks, self._flags, config=config, settings=settings, options=options, params=params, task=task,
            base_dir=base_dir, name=name, resume=resume, goals=goals, rank=rank, reduce=reduce, strict=strict,
            timeout=timeout, on_nan=on_nan, tags=tags,
        )  # fmt: skip
        setup.directory = self._folder or setup.directory
        self._recorder = Recorder(Run(setup.directory, setup.info))
        self._recorder.start(setup)
        self.run, self.config = self._recorder.run, setup.config

    @classmethod
    def from_args(cls, argv: Sequence[str] | None = None, **same: Any) -> "Reporter":
        """A reporter that is also set up by the flags `--config`, `--settings`, `--reporting` and `--hook:option`.

        Args:
            argv: The command line's words, by default this program's. Other flags are ignored.
            **same: The arguments of `Reporter`. With `config`, the flag `--config` is left to the program.
        """
        reporter = cls.__new__(cls)
        reporter._flags, arguments = read_flags(argv, same)
        reporter.__init__(**arguments)  # type: ignore[misc]
        return reporter

    def step(
        self, metrics: Mapping[str, Any], tick: Any = None, phase: str = "Train", tick_type: str | None = None
    ) -> None:
        """Report one record, from any thread. It is in the journal when this returns.

        Args:
            metrics: Numbers, tensors, text, lists or media, by name. The mapping is neither changed nor kept.
            tick: The record's step or epoch. By default one more than the last of this phase and tick type.
            phase: "Train", "Valid", "Test", or a name of your own.
            tick_type: What `tick` counts. By default "EPOCH" for Valid and Test, "EXPORT" for Export, else "STEP".
        """
        session = self._recorder.session
        # The common case, with nothing to convert, is written out here: every call and check is a share of the cost.
        if (
            session is not None
            and phase == "Train"
            and (tick_type is None or tick_type == "STEP")
            and (tick is None or (type(tick) is int and 0 <= tick < _LARGEST_TICK))
        ):
            try:
                session.journal.append(metrics, tick, TRAIN_STEP)
            except NotPlain:
                pass
            else:
                if monotonic() >= session.after_append_at:
                    session.after_append(TRAIN_STEP)
                return
        self._recorder.step(metrics, tick, phase, tick_type)

    def __call__(self, metrics: Mapping[str, Any], global_step: Any = None) -> None:
        """Report `metrics` as a Train STEP at the tick `global_step`, for a trainer that wants a plain function."""
        self.step(metrics, global_step)

    def extra_step(self, metrics: Mapping[str, Any], tick: Any = None) -> None:
        """Report `metrics` as a Train STEP beside the loop's own, whose default tick stays what it was.

        It is for a callback that watches a loop. `tick` is by default that of the latest Train STEP.
        """
        self._recorder.extra_step(metrics, tick)

    def meter(
        self, phase: str = "Train", *, total: int | None = None, every: int = 1, perplexity: bool | str = False
    ) -> "Meter":
        """A context manager that averages and times a loop, and moves the console's bar.

        Args:
            phase: In "Train" the meter reports STEPs. In any other, read its `metrics` and report them yourself.
            total: How many calls of `update` the loop will make, for the bar.
            every: The number of updates between Train STEPs.
            perplexity: True adds `perplexity`, the exp of the mean of `loss`. A name picks another metric.
        """
        return self._recorder.meter(phase, total, every, perplexity)

    def epoch(
        self,
        n: int,
        phase: str = "Train",
        *,
        total: int | None = None,
        epochs: int | None = None,
        every: int = 1,
        perplexity: bool | str = False,
    ) -> "Meter":
        """A `meter` that also reports its means as an EPOCH, unless an exception leaves its block.

        Args:
            n: The epoch's number, which is the record's tick.
            epochs: How many epochs there will be, for the console's heading.
            phase: The phase of its records.
            total: How many calls of `update` the epoch will have, for the bar.
            every: The number of updates between Train STEPs.
            perplexity: True adds `perplexity`, the exp of the mean of `loss`. A name picks another metric.
        """
        return self._recorder.epoch(n, phase, total, epochs, every, perplexity)

    def note(self, /, **facts: Any) -> None:
        """Record `facts` about the run, such as `trainable_parameters=1_200_000`. A fact given again is replaced."""
        self._recorder.note(facts)

    def update_params(self, params: Any) -> None:
        """Add or change hyperparameters that are known only now, such as the learning rate that a search has found.

        The run's config and sha1 change for every hook and reader, and a resume keeps the change. Report a value that
        keeps changing as a metric instead.

        Args:
            params: A mapping, dataclass, Namespace or the like. It is merged into the config, section by section.
        """
        plain = self._recorder.update_params(params)
        self.config = overlay(self.config, plain)

    def alert(self, text: str, level: Literal["info", "warning", "error"] = "warning") -> None:
        """Keep `text` with the run, at that `level`. The console shows it, and the `alerts` hook sends it."""
        self._recorder.alert(text, level)

    def rewind(self, tick: Any = None, *, epoch: Any = None) -> None:
        """Call this after loading a checkpoint. Records made after it are superseded: hooks and readers drop them.

        Args:
            tick: The Train STEP at which the checkpoint was saved.
            epoch: Or the epoch at whose end it was saved.
        """
        self._recorder.rewind(tick, epoch)

    @property
    def is_writing(self) -> bool:
        """Whether what is reported is kept. It is False on ranks other than 0, in a forked worker, and after `done`."""
        return self._recorder.session is not None

    @property
    def rewind_count(self) -> int:
        """How often this reporter was rewound, so that a callback that counts updates knows when to start again."""
        return self._recorder.rewind_count

    @property
    def updates(self) -> int:
        """The run's count of optimizer updates. Meters keep it; an adapter for a trainer sets it."""
        return self._recorder.meters.count_updates()

    @updates.setter
    def updates(self, count: int) -> None:
        self._recorder.meters.set_updates(count)

    @property
    def is_cut_short(self) -> bool:
        """While this is set, a run that ends with no error and no given status is "interrupted", not "finished".

        An adapter sets it for the length of training, if its trainer doesn't pass exceptions on.
        """
        return self._recorder.is_cut_short

    @is_cut_short.setter
    def is_cut_short(self, value: bool) -> None:
        self._recorder.is_cut_short = value

    def show_progress(self, progress: Progress) -> None:
        """Tell the hooks of `progress` in a loop that no meter times. `reporting.adapters.PassTimer` calls this."""
        self._recorder.show(progress)

    def flush(self, *, hooks: bool = True) -> bool:
        """Wait for the hooks, `timeout` seconds at most, and return whether everything has arrived.

        With `hooks=False`, wait only until the reports that `reduce` holds back are in the journal, and return True.
        """
        return self._recorder.flush(hooks)

    def done(self, status: str | None = None, *, error: BaseException | None = None) -> bool:
        """End the run, wait for the hooks as `flush` does, and return whether everything has arrived.

        This also happens on leaving `with`, and at exit. A second call does nothing, and later reports warn once.

        Args:
            status: "finished" (the default), "failed" or "interrupted".
            error: The exception that ended training. Without `status` it decides that, as on leaving `with`. A failed
                run keeps it in `info["error"]`, or by default the exception that is being handled.
        """
        return self._recorder.done(status, error)

    def __enter__(self) -> "Reporter":
        self._recorder.in_with_block = True
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            self.done()
        else:
            self._recorder.end_after(error)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process, such as a spawned DataLoader worker, is inert, and says so if it is used."""
        return _inert, (self.run, self.config)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Reporter":
        return self

    def __copy__(self) -> "Reporter":
        return self

    @property
    def _session(self) -> Session | None:
        return self._recorder.session


def _inert(run: Run, config: dict[str, Any]) -> Reporter:
    reporter = Reporter.__new__(Reporter)
    reporter.run, reporter.config, reporter._recorder = run, config, Recorder(run, is_copy=True)
    return reporter
