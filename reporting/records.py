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

ALERT_LEVELS = ("info", "warning", "error")

COVERED = "ranks_covered"
"""The metric that marks a record whose numbers leave some ranks out. It counts those that are in them."""

_DEFAULT_TICK_TYPES = {"Train": "STEP", "Valid": "EPOCH", "Test": "EPOCH", "Export": "EXPORT"}


class _WithMedia:
    """Keeps `media` out of a Record's dataclass fields, which a plugin may write out with `asdict` or orjson."""

    __slots__ = ("media",)
    media: dict[str, "MediaFile"]


@dataclass(slots=True, init=False)
class Record(_WithMedia):
    """One call of `step`, with its `metrics`, `tick`, `phase` and `tick_type`.

    `seq` numbers a run's records from 1, and `time` is in seconds since 1970.
    `updates` is the run's count of updates when the record was made, where a meter or a trainer's adapter knew it.
    `media` maps names to images, histograms, audio, video and tables, which `metrics` never holds. It is no dataclass
    field: `asdict`, `replace` and `==` leave it out.
    """

    metrics: dict[str, Any]
    tick: Tick
    phase: str
    tick_type: str
    time: float
    seq: int
    updates: int | None = None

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
    ) -> None:
        self.metrics = metrics
        self.tick = tick
        self.phase = phase
        self.tick_type = tick_type
        self.time = time
        self.seq = seq
        self.updates = updates
        self.media = {} if media is None else media  # type: ignore[misc]  # the slot is inherited

    @property
    def only_media(self) -> bool:
        """Whether it has media and no metrics, so that whatever shows only metrics should pass over it."""
        return not self.metrics and bool(self.media)

    @property
    def ranks_covered(self) -> int | None:
        """How many ranks its numbers cover, if they leave some out. Such a number is never a best."""
        return ranks_covered(self.metrics)

    def marked_numbers(self) -> dict[str, float]:
        """`numbers` for a dashboard. Where they leave ranks out, `acc` is `acc_some_ranks`, a curve of its own."""
        numbers = self.numbers()
        if self.ranks_covered is None:
            return numbers
        return {key if key == COVERED else f"{key}_some_ranks": value for key, value in numbers.items()}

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
    """Notice that the records from seq `first` to seq `last` are superseded, and the tick or epoch gone back to."""

    first: int
    last: int
    tick: Tick | None = None
    epoch: Tick | None = None


@dataclass(slots=True)
class Alert:
    """One call of `Reporter.alert`: its `text`, its `level`, and its `time` in seconds since 1970.

    `seq` is that of the record before it, and `number` counts the run's notes and alerts from 1.
    """

    text: str
    level: str
    time: float
    seq: int
    number: int


@dataclass(slots=True)
class Progress:
    """Where a meter stands: on entering (`stage` is "start"), now and then ("running"), on leaving ("end").

    `count` is the calls of `update` so far, out of `total`. `started` is in seconds since 1970, and `elapsed` leaves
    evaluation out. `latest` holds each metric's newest value, `means` its mean over the pass (for metrics that are
    averaged), and `rates` the pass's throughput. A tensor counts in them once a report has read it.
    `phase` is the meter's, `epoch` its number if it has one, and `epochs` how many there will be, if that is known.
    `completed` tells that the block was left without an exception.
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


def stream_of(phase: str, tick_type: str | None = None) -> Stream:
    """The stream that a caller means: mead's phases and tick types in any letter case, other names as they are."""
    if phase.capitalize() in _DEFAULT_TICK_TYPES:
        phase = phase.capitalize()
    if tick_type is None:
        tick_type = _DEFAULT_TICK_TYPES.get(phase, "STEP")
    elif tick_type.upper() in _DEFAULT_TICK_TYPES.values():
        tick_type = tick_type.upper()
    stream = (phase, tick_type)
    return TRAIN_STEP if stream == TRAIN_STEP else stream  # the journal tells this one by identity


def ranks_covered(metrics: dict[str, Any]) -> int | None:
    count: Any = metrics.get(COVERED)
    return int(count) if type(count) in (int, float) and 1 <= count < math.inf else None


def to_float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf
