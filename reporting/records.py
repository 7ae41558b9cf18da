"""What hooks are given: records, and notice of rewinds and of a meter's progress."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .media import MediaFile

Tick = int | float
Stream = tuple[str, str]
"""A phase and a tick type. Each stream has its own ticks."""

TRAIN_STEP: Stream = ("Train", "STEP")
TRAIN_EPOCH: Stream = ("Train", "EPOCH")

LATEST_TIME = 1e11  # a later timestamp is damaged, or not in seconds
ALERT_LEVELS = ("info", "warning", "error")

COVERED = "ranks_covered"
"""The key of `Record.ranks_covered` in a flat mapping: in what `step` is given, in the journal, and in files."""

_DEFAULT_TICK_TYPES = {"Train": "STEP", "Valid": "EPOCH", "Test": "EPOCH", "Export": "EXPORT"}


@dataclass(slots=True, init=False)
class Record:
    """What one call of `step` reported.

    Attributes:
        metrics: The numbers, text and lists, by name.
        tick: The step or epoch.
        phase: Such as "Train" or "Valid".
        tick_type: What `tick` counts, such as "STEP" or "EPOCH".
        time: When it was reported, as Unix time.
        seq: Its number in the run, from 1. Superseded records count too.
        updates: The run's count of optimizer updates at the time, if a meter or an adapter kept one.
        media: Images, histograms, audio, video and tables, by name.
        ranks_covered: How many ranks its numbers cover, if they leave some out. Such a number is never a best.
        extra: Whether it was reported outside the training loop: by `extra_step`, a worker or `attach`.
    """

    metrics: dict[str, Any]
    tick: Tick
    phase: str
    tick_type: str
    time: float
    seq: int
    updates: int | None
    media: dict[str, "MediaFile"]
    ranks_covered: int | None
    extra: bool

    def __init__(
        self,
        metrics: dict[str, Any],
        tick: Tick,
        phase: str,
        tick_type: str,
        time: float,
        seq: int,
        updates: int | None = None,
        media: dict[str, "MediaFile"] | None = None,
        ranks_covered: int | None = None,
        extra: bool = False,
    ) -> None:
        self.metrics, self.tick, self.phase = metrics, tick, phase
        self.tick_type, self.time, self.seq = tick_type, time, seq
        self.updates, self.media = updates, {} if media is None else media
        self.ranks_covered, self.extra = ranks_covered, extra

    @property
    def stream(self) -> Stream:
        """Its phase and its tick type."""
        return self.phase, self.tick_type

    @property
    def only_media(self) -> bool:
        """Whether it has media and no metrics, so that whatever shows only metrics should skip it."""
        return not self.metrics and bool(self.media)

    def marked_metrics(self) -> dict[str, Any]:
        """`metrics`, plus `ranks_covered` if it is set, for a file or a table that has no other place for that."""
        return {**self.metrics, COVERED: self.ranks_covered} if self.ranks_covered else self.metrics

    def marked_numbers(self) -> dict[str, float]:
        """`numbers` for a dashboard. Where they leave ranks out, `acc` is `acc_some_ranks`, a curve of its own."""
        numbers = self.numbers()
        if self.ranks_covered is None:
            return numbers
        return {**{f"{key}_some_ranks": value for key, value in numbers.items()}, COVERED: float(self.ranks_covered)}

    def numbers(self) -> dict[str, float]:
        """The metrics that can be plotted, as floats. A list gives `name/0`, `name/1` and so on."""
        numbers = {}
        for key, value in self.metrics.items():
            if type(value) is float:
                numbers[key] = value
            elif isinstance(value, int):
                numbers[key] = to_float(value)
            elif isinstance(value, list):
                items = ((f"{key}/{n}", item) for n, item in enumerate(value) if isinstance(item, (int, float)))
                numbers.update((name, to_float(item)) for name, item in items if name not in self.metrics)
        return numbers


@dataclass(slots=True)
class Rewind:
    """Tells a hook that training went back to a checkpoint.

    Attributes:
        first: The `seq` of the first record that is superseded.
        last: The `seq` of the last one.
        tick: The step that training went back to, if that is known.
        epoch: The epoch that it went back to. With neither, a record was reported again, and replaces the old one.
        kept: How many of these records still hold, such as a late score for an earlier checkpoint. They come again as
            the next records, with new seqs.
    """

    first: int
    last: int
    tick: Tick | None = None
    epoch: Tick | None = None
    kept: int = 0


@dataclass(slots=True)
class Alert:
    """What one call of `Reporter.alert` reported.

    Attributes:
        text: The message, with secrets masked.
        level: "info", "warning" or "error".
        time: When it was reported, as Unix time.
        seq: The `seq` of the record before it.
        number: Its number among the run's notes and alerts, from 1.
    """

    text: str
    level: str
    time: float
    seq: int
    number: int


@dataclass(slots=True)
class Progress:
    """How far a meter's loop has come. Values that are tensors appear only once a report has read them.

    Attributes:
        stage: "start", "running" or "end".
        phase: The meter's phase.
        epoch: The epoch's number, if it has one.
        epochs: How many epochs there will be, if that was given.
        count: The calls of `update` so far.
        total: How many there will be, if that was given.
        started: When the loop began, as Unix time.
        elapsed: The seconds since then, without evaluations.
        latest: Each metric's newest value.
        means: The mean so far of each metric that is averaged.
        rates: The throughput so far.
        completed: At the end, whether the block was left without an exception.
        ranks_covered: How many ranks its numbers cover, if they leave some out.
    """

    stage: str
    phase: str
    epoch: Tick | None
    epochs: int | None
    count: int
    total: int | None
    started: float
    elapsed: float
    latest: dict[str, Any]
    means: dict[str, Any]
    rates: dict[str, float]
    completed: bool = False
    ranks_covered: int | None = None


def stream_of(phase: str, tick_type: str | None = None) -> Stream:
    """The stream that a caller means: mead's phases and tick types in any letter case, other names as they are."""
    if phase.capitalize() in _DEFAULT_TICK_TYPES:
        phase = phase.capitalize()
    if tick_type is None:
        tick_type = _DEFAULT_TICK_TYPES.get(phase, "STEP")
    elif tick_type.upper() in _DEFAULT_TICK_TYPES.values():
        tick_type = tick_type.upper()
    stream = (phase, tick_type)
    return TRAIN_STEP if stream == TRAIN_STEP else stream  # the journal compares it with `is`


def ranks_covered(metrics: dict[str, Any]) -> int | None:
    count: Any = metrics.get(COVERED)
    return int(count) if type(count) in (int, float) and 1 <= count < math.inf else None


def to_float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf
