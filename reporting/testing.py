"""For testing hooks, and programs that report."""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .errors import ReportingError, describe
from .media import Audio, Histogram, Image, MediaValue, Table, Video
from .records import Record, Rewind
from .reporter import Reporter
from .runs.run import CURSORS_DIR, Run
from .settings.active import object_name

__all__ = ["RecordingHook", "check_hook"]

_Read = Callable[[Run], Iterable[tuple[float, float]]]
_ReadMedia = Callable[[Run], Iterable[float]]

_ODD_VALUES = {
    "nan": math.nan, "inf": math.inf, "minus_inf": -math.inf, "tiny": 1e-300, "vast": 1e300, "huge_int": 2**70,
    "flag": True, "nothing": None, "text": 'a "b"\n<i>,=c', "list": [1, 2.5, math.nan], "empty_list": [],
}  # fmt: skip
_ODD_NAMES = (
    "tick", "phase", "tick_type", "time", "step", "", " ", "a b", "a.b", "a/b", "../up", "$set", "_id", "=1+1",
    "<b>x</b>", "[red]x", "größe 精度", "line\nbreak", "\x1b[31m", "it's; --", "%s {0}", "x" * 300,
)  # fmt: skip


class RecordingHook:
    """A hook that keeps what it is given in lists. Read them after `flush` or `done`."""

    takes_media = True

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.notes: list[dict[str, Any]] = []
        self.rewinds: list[Rewind] = []
        self.statuses: list[str] = []  # one for each call of `done`

    def steps(self, records: list[Record]) -> None:
        """Add to `records`."""
        self.records += records

    def note(self, facts: dict[str, Any]) -> None:
        """Add the `facts` to `notes`."""
        self.notes.append(facts)

    def rewind(self, rewind: Rewind) -> None:
        """Add the `rewind` to `rewinds`."""
        self.rewinds.append(rewind)

    def done(self, status: str) -> None:
        """Add the `status` to `statuses`."""
        self.statuses.append(status)


def check_hook(
    hook: str | type,
    options: Mapping[str, Any] | None = None,
    read: _Read | None = None,
    *,
    rewinds: bool = True,
    read_media: _ReadMedia | None = None,
) -> None:
    """Run a hook through real runs, and raise AssertionError where it fails.

    Args:
        hook: Its name or its class.
        options: Its options.
        read: Returns the `(tick, value)` pairs that the hook has stored for a run's Train STEP metric `loss`.
        rewinds: False for a hook that has a `rewind` method and yet can't drop what is superseded.
        read_media: Returns the tick of each item that the hook has stored for a run's Train STEP table `sample`.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        trial = _Trial(hook, options or {}, read, folder)

        with trial.run("order", expected=range(1, 41)) as reporter:
            _steps(reporter, range(1, 41))
            reporter.step({"acc": 0.5}, 1, "Valid")
            reporter.step({"acc": 0.25}, 0, "Test")

        with trial.run("odd-values-and-names", expected=[1, 2]) as reporter:
            _steps(reporter, [1])
            for tick_type in ("STEP", "EPOCH"):
                reporter.step(_ODD_VALUES, 1, "Valid", tick_type)
                reporter.step(dict.fromkeys(_ODD_NAMES, 1.5), 2, "Valid", tick_type)
            reporter.step({}, 3, "Valid")
            reporter.step({"model": "model.zip"}, 0, "Export")
            reporter.step({"acc": 0.5}, 2**40, "Fine-tune/2")
            reporter.note(parameters=12, **{"odd name": "<b>"})
            _steps(reporter, [2])

        with trial.run("repeats") as reporter:
            _steps(reporter, range(1, 6))
        _forget_cursors(reporter.run)
        with trial.run("repeats", expected=range(1, 9)) as reporter:
            _steps(reporter, range(6, 9))

        with trial.run("rewind") as reporter:
            _steps(reporter, range(1, 5))
            reporter.step({"loss": 99.0}, 5)
            reporter.flush()
            reporter.rewind(4)
            _steps(reporter, range(5, 8))
        if rewinds and trial.rewinds:
            trial.compare("rewind", reporter.run, range(1, 8))

        with trial.run("done-after-a-failure", expected=[1, 2], status="failed") as reporter:
            _steps(reporter, [1, 2])

        _check_media(trial, read_media, rewinds)


def _check_media(trial: "_Trial", read_media: _ReadMedia | None, rewinds: bool) -> None:
    """Check media across a resume and a rewind. A hook that takes no media must still hold the same numbers."""

    def report(reporter: Reporter, ticks: Iterable[int]) -> None:
        for tick in ticks:
            reporter.step({"loss": tick / 4, "sample": Table([[tick]])}, tick)

    def compare(run: Run, wanted: list[int]) -> None:
        trial.compare("media", run, wanted)
        if read_media and (stored := list(read_media(run))) != wanted:
            raise AssertionError(f"media: the hook should hold tables at the ticks {wanted}, and it has {stored}")

    with trial.run("media") as reporter:
        report(reporter, [1, 2])
        kinds = _each_kind_of_media()
        reporter.step(kinds, 1, "Valid")
        reporter.step(dict.fromkeys(_ODD_NAMES, kinds.get("image", kinds["table"])), 2, "Valid")
    _forget_cursors(reporter.run)
    with trial.run("media") as reporter:
        report(reporter, [3])
        if rewinds and trial.rewinds:
            report(reporter, [4, 5])
            reporter.flush()
            reporter.rewind(3)
        report(reporter, [4])
    compare(reporter.run, [1, 2, 3, 4])


def _each_kind_of_media() -> dict[str, MediaValue]:
    """A sample of each kind of media. Without numpy and Pillow, only the table."""
    text, pixels = '<b>"a" | *b*\n\x1b[31m精度', [[0.0, 0.5], [1.0, 0.25]]
    values = {
        "image": Image(pixels, caption=text),
        "histogram": Histogram([1.0, 2.0, 2.5, math.nan]),
        "constant": Histogram([1.0, 1.0]),
        "no_finite_value": Histogram([math.inf]),
        "audio": Audio([0.0, 0.5, -0.5], sample_rate=8000, caption=text),
        "video": Video([pixels, pixels[::-1]], layout="THW", caption=text),
        "table": Table([[1, text], [math.nan, None], ["mixed", True]], columns=["a", text]),
    }
    return {name: value for name, value in values.items() if not value.problem}


def _forget_cursors(run: Run) -> None:
    """Delete the hooks' cursors, as if the job was killed before it saved any."""
    for cursor in (run.dir / CURSORS_DIR).glob("*.json"):
        cursor.unlink()


class _Trial:
    """Makes runs with the hook under test, and compares what it has stored."""

    def __init__(self, hook: str | type, options: Mapping[str, Any], read: _Read | None, folder: str) -> None:
        self._hook = hook
        self._options = {hook if isinstance(hook, str) else object_name(hook, ()): options}
        self._read = read
        self._folder = folder
        self.rewinds = False

    @contextmanager
    def run(self, name: str, expected: Iterable[int] | None = None, status: str = "finished") -> Iterator[Reporter]:
        try:
            reporter = Reporter(
                [self._hook],
                config={"dataset": "contract", "train": {"eta": 0.1, "schedule": None}},
                settings={},
                options=self._options,
                base_dir=self._folder,
                name=name,
                resume=True,
                rank=0,
                strict=True,
                timeout=120,
            )
            with reporter:
                self.rewinds = "rewind" in list(reporter._hooks.states().values())[-1].methods
                yield reporter
                arrived = reporter.done(status)
        except ReportingError:
            raise
        except Exception as error:
            raise AssertionError(f"{name}: the hook raised {describe(error)}") from error
        if not arrived:
            raise AssertionError(f"{name}: the hook did not take every record")
        if expected is not None:
            self.compare(name, reporter.run, expected)

    def compare(self, name: str, run: Run, ticks: Iterable[int]) -> None:
        wanted = [(tick, tick / 4) for tick in ticks]
        if self._read and (stored := [(tick, value) for tick, value in self._read(run)]) != wanted:
            raise AssertionError(f"{name}: the hook should hold {wanted}, and it holds {stored}")


def _steps(reporter: Reporter, ticks: Iterable[int]) -> None:
    for tick in ticks:
        reporter.step({"loss": tick / 4}, tick)  # exact in a 32-bit float too
