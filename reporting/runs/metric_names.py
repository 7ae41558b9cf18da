"""How a metric is named: in a pattern that chooses it, and as a column beside a record's own fields."""

from collections.abc import Container
from fnmatch import fnmatchcase

from ..records import stream_of

TIMINGS = frozenset(
    {"samples_per_sec", "tokens_per_sec", "updates_per_sec", "epoch_time", "resumed_at", "slowest_rank_lag"}
)
"""The metrics that a meter adds to a record."""

RECORD_FIELDS = ("seq", "time", "phase", "tick_type", "tick")
"""The columns before the metrics in an exported run."""

_PREFIX = "metric/"


def metric_matches(pattern: str, phase: str, tick_type: str, name: str) -> bool:
    """Whether `pattern` names the metric `name` in the records of `phase` and `tick_type`.

    A pattern is `acc`, `Valid/acc` or `Valid/STEP/acc`, where `*` matches any text. Train, Valid and Test, and their
    tick types, may be in any letter case.
    """
    first, _, rest = pattern.partition("/")
    second, _, last = rest.partition("/")
    return (
        _fits(name, pattern)
        or _fits(f"{phase}/{name}", pattern)
        or _fits(f"{phase}/{name}", f"{stream_of(first)[0]}/{rest}")
        or (pattern.count("/") > 1 and _fits(f"{phase}/{tick_type}/{name}", pattern))
        or (stream_of(first, second) == (phase, tick_type) and _fits(name, last))
    )


def metric_column(name: str, fields: Container[str], others: Container[str] | None = None) -> str:
    """The heading for the metric `name` in a row that also has `fields`, such as `tick`: `metric/tick`.

    `others` are the row's metrics. Where they are given, only a name among `fields` changes, and it avoids them.
    Without them, a name that begins with `metric/` gets that again, so that no later metric can take its heading.
    """
    if others is None:
        return _PREFIX + name if name in fields or name.startswith(_PREFIX) else name
    if name in fields:
        while name in fields or name in others:
            name = _PREFIX + name
    return name


def by_preference(tick_type: str) -> int:
    """Sorts the tick types that `Valid/acc` may mean: EPOCH, then STEP, then any other."""
    return {"EPOCH": 0, "STEP": 1}.get(tick_type, 2)


def _fits(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)
