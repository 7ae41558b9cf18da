"""The interface of a hook, as one class."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from .records import Alert, Progress, Record, Rewind, Tick

if TYPE_CHECKING:
    from .media import MediaFile


def _arguments_optional(method: Callable[..., None]) -> Callable[..., None]:
    """Tells a type checker that a hook's own version may leave arguments out."""
    return method


class Hook:
    """Everything that a hook can define. It needs `step`, `steps` or `sample_system`; the rest is optional.

    Any object with such methods is a hook. What it defines is used, and `Reporter()` checks it before training.
    Deriving from this class only lets a type checker and an editor help.

    The parameters of `__init__`, or of a method `init`, are the hook's options. It also gets `run`, `config_file`,
    `task` and `base_dir` where it names them. Calls come one at a time, in the order of the journal. After an
    outage a call is made again, and so is `step` for the records since the last `flush`. `meaning_of` tells which
    exceptions are outages.
    """

    resume_from: Literal["cursor", "start", "now"] = "cursor"
    """What a resumed run sends: the records that the hook lacks, the whole run, or only new records."""

    inline: bool = False
    """Run on the training loop's thread by default, right after each record. `timeout` can't interrupt it."""

    own_process: bool | Callable[[], bool] = False
    """Run in the run's companion process by default. A static method decides that in the job, at `Reporter()`.

    The companion has the job's environment, working directory and `sys.path` of that moment, and nothing else of it.
    """

    wake_every: float | None = None
    """Seconds between deliveries. By default 0.8, and sooner after each megabyte of records."""

    requires: Sequence[str] = ()
    """Modules to look for before training, without importing them."""

    wait_for_done: bool = False
    """If True, the reporter's `timeout` doesn't cut off a call of `done` that has begun."""

    secret_options: Sequence[str] = ()
    """The options whose values are masked wherever they are stored or shown, whatever their name and form."""

    takes_media: bool = False
    """`steps` gets the records that hold only media too. A hook whose `step` names `media` need not say so."""

    def connect(self) -> None:
        """Reach the destination: before the first record, and again after an outage or a rewind that `last_seq` undoes.

        Unlike `__init__`, it never holds up `Reporter()`, and it is not called if another hook fails to start.
        """

    @_arguments_optional
    def step(
        self, metrics: dict[str, Any], tick: Tick, phase: str, tick_type: str, media: dict[str, "MediaFile"]
    ) -> None:
        """Take one record's `metrics`, its `tick`, its `phase` such as "Train", and its `tick_type` such as "STEP".

        Only a `step` that names `media` gets that, and the records that hold nothing else.
        """

    def steps(self, records: list[Record]) -> None:
        """Take a batch of `records`, in place of `step`. A batch that raises is tried again record by record."""

    def note(self, facts: dict[str, Any]) -> None:
        """Take the `facts` of one call of `Reporter.note`."""

    def update_params(self, params: dict[str, Any]) -> None:
        """Take the `params` that `Reporter.update_params` has added or changed, with their secrets masked.

        `run.hyperparameters()` and `config_file` have them by now, and have them from the start in a resume or a
        replay. `last_seq` is asked again afterwards.
        """

    def alert(self, alert: Alert) -> None:
        """Take the `alert` of one call of `Reporter.alert`."""

    def system(self, sample: Record) -> None:
        """Take one `sample` of what the job and its machine use, as `read_run(path).system()` gives it.

        No rewind supersedes a sample, but after one it may come again. Detect that by its `tick`, which only grows.
        """

    def sample_system(self) -> dict[str, float]:
        """Return numbers to keep as a system sample, or none for now. Called at each delivery, but not in a replay."""
        return {}

    def rewind(self, rewind: Rewind) -> None:
        """Drop the records with `seq` from `rewind.first` to `rewind.last`, which are superseded."""

    def progress(self, progress: Progress) -> None:
        """Take a meter's `progress`. It is not in the journal, so a replay has none."""

    def flush(self) -> None:
        """Make the records so far durable. Called after each delivery, and each second during a backlog."""

    def heartbeat(self) -> None:
        """Called before the first record, about every 2 seconds after that, and before each retry."""

    def last_seq(self) -> int | None:
        """The `seq` of the last record that the destination holds, from which delivery goes on; None if unknown."""

    @_arguments_optional
    def done(self, status: str, complete: bool) -> None:
        """Called once at the end, with the run's `status`, and `complete` if the hook has had every record."""
