"""The rules that tell by their names which of a log's fields is the tick, the phase or the time."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from .._values.metrics import plain_tick
from ..naming import by_phase
from ..records import Tick, stream_of
from .rows import NOTE, PARAMS, Row

# In each, an earlier name wins.
STEPS = ("global_step", "trainer/global_step", "step", "training_iteration", "iteration", "iter", "num_updates")
TICKS = (*STEPS, "epoch")
TIMES = ("timestamp", "wall_time", "time", "datetime", "date", "created_at", "ts")
_PHASE_FIELDS = ("phase", "split", "mode", "stage")
_PHASES = {
    **dict.fromkeys(("train", "training"), "Train"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "evaluation", "dev"), "Valid"),
    **dict.fromkeys(("test", "testing"), "Test"),
}
_SUFFIX = re.compile(rf"(.+)([-/_])({'|'.join(_PHASES)})", re.IGNORECASE)
_COCO_RESULTS = ("bbox/", "segm/", "keypoints/", "sem_seg/", "panoptic_seg/")
# Ray repeats these in every row. They describe the trial, and measure nothing.
_RAY_FACTS = frozenset(
    "done date hostname node_ip pid trial_id experiment_id experiment_tag checkpoint_dir_name should_checkpoint".split()  # noqa: SIM905
)
_RAY_COUNTERS = ("time_since_restore", "iterations_since_restore", "timesteps_since_restore")
_UNITS_OF_TIME = (1, 1e3, 1e6, 1e9)


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """The form in which `name` is looked up: `Wall time` is `wall_time`, and wandb's `_step` is `step`."""
    return re.sub(r"[-_\s]+|(?<=[a-z])(?=[A-Z])", "_", name).strip("_").lower()


def phase_named(word: object) -> str | None:
    """The phase that a `word` such as `val` means."""
    return _PHASES.get(word.strip().lower()) if isinstance(word, str) else None


def is_label(name: str, names: Iterable[str]) -> bool:
    """Whether the column `name`, among `names`, holds times or identifiers, which may only look like numbers."""
    return plain_name(name) in TIMES or (plain_name(name) in _RAY_FACTS and _is_rays(names))


def tick_of(value: Any) -> Tick:
    """`value` as a tick. Raises ValueError if it is none."""
    tick = plain_tick(float(value) if isinstance(value, str) and re.fullmatch(r"\d{1,15}", value) else value)
    if tick is None:
        raise ValueError(f"its tick, {value!r:.40}, is not a number")
    return tick


def rows_of(fields: dict[str, Any]) -> list[Row]:
    """The records in one line's flat `fields`: STEPs if it has a step, else EPOCHs. Raises ValueError for a bad one."""
    fields = dict(fields)
    names = {plain_name(name): name for name in reversed(fields) if fields[name] is not None}
    time = _take_time(fields, names)
    phase = _take_phase(fields, names)
    about_the_run = list(_take_ray_fields(fields)) if _is_rays(fields) else []
    counter = next((name for name in TICKS if name in names), None)
    tick = tick_of(fields.pop(names[counter])) if counter else None
    tick_type = None if counter is None else "EPOCH" if counter == "epoch" else "STEP"
    for name in ("metric", "name", "tag", "key"):  # a row for each metric
        if name in names and "value" in names and isinstance(fields[names[name]], str) and len(fields) == 2:
            fields = {fields[names[name]]: fields[names["value"]]}
            break
    return [*about_the_run, *phase_rows(phases_of(fields, phase or "Train"), tick, tick_type, time)]


def phases_of(metrics: Mapping[str, Any], default: str) -> dict[str, dict[str, Any]]:
    """`by_phase`, where the phase may also end a name, as in `Loss/train`. The rest of `metrics` go to `default`."""
    prefixed: dict[str, Any] = {}
    for name, value in metrics.items():
        renamed = _with_phase_first(name, metrics)
        prefixed[name if renamed in metrics or renamed in prefixed else renamed] = value
    return by_phase(prefixed, default)


def phase_rows(
    phases: dict[str, dict[str, Any]], tick: Tick | None, tick_type: str | None = "STEP", time: float | None = None
) -> Iterator[Row]:
    """A row for each of `phases`, at one `tick`, `tick_type` and `time`. An `epoch` alone makes no record."""
    for phase, metrics in phases.items():
        if len(phases) == 1 or metrics.keys() != {"epoch"}:
            yield Row(metrics, tick, *stream_of(phase, tick_type), time)


def _with_phase_first(name: str, others: Mapping[str, Any]) -> str:
    if found := _SUFFIX.fullmatch(name):
        stem, mark, word = found.groups()
        # `max_val` is a value, unless there is a `max_train` too.
        if mark != "_" or word.lower() not in ("val", "dev", "eval") or f"{stem}_train" in others:
            return f"{_PHASES[word.lower()]}/{stem}"
    if name.lower().startswith("metrics/") and any(other.lower().startswith("val/") for other in others):  # ultralytics
        return f"Valid/{name.partition('/')[2]}"
    return f"Valid/{name}" if name.startswith(_COCO_RESULTS) else name


def _take_phase(fields: dict[str, Any], names: dict[str, str]) -> str | None:
    for name in _PHASE_FIELDS:
        value = fields[names[name]] if name in names else None
        if phase := phase_named(value) or (name == "phase" and isinstance(value, str) and value.strip()):
            del fields[names[name]]
            return phase
    return None


def _take_time(fields: dict[str, Any], names: dict[str, str]) -> float | None:
    for name in TIMES:
        if name in names and (time := _moment(fields[names[name]])) is not None:
            del fields[names[name]]
            return time
    return None


def _moment(value: Any) -> float | None:
    """Seconds since 1970. A small number is a duration, and stays a metric."""
    if isinstance(value, (int, float)):
        return next((value / unit for unit in _UNITS_OF_TIME if 1e9 * unit <= value < 4e9 * unit), None)
    if isinstance(value, str) and re.match(r"\d{4}[-/]\d\d[-/]\d\d.\d\d:", value):
        # Python 3.10 reads neither a Z nor a fraction of any length.
        text = re.sub(r"[.,](\d+)", lambda found: f".{found[1]:0<6.6}", re.sub("Z$| UTC$", "+00:00", value))
        with suppress(ValueError, OverflowError, OSError):
            return datetime.fromisoformat(text.replace("/", "-")).timestamp()
    return None


def _is_rays(names: Iterable[str]) -> bool:
    return "training_iteration" in map(plain_name, names)


def _take_ray_fields(fields: dict[str, Any]) -> Iterator[Row]:
    facts = {plain_name(name): fields.pop(name) for name in list(fields) if plain_name(name) in _RAY_FACTS}
    params = {name.removeprefix("config/"): fields.pop(name) for name in list(fields) if name.startswith("config/")}
    for name in _RAY_COUNTERS:
        fields.pop(name, None)
    if facts := {name: value for name, value in facts.items() if name not in ("date", "done") and value is not None}:
        yield Row(facts, None, "Run", NOTE)
    if params:
        yield Row(params, None, "Run", PARAMS)
