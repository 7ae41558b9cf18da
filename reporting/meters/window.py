"""The batches since a meter last reported."""

from collections.abc import Mapping
from typing import Any

from .._text.messages import Warnings
from .._values.metrics import Unreportable, flat_metrics, media_in, warn_left_out
from .tensors import Held, plain_or_held, read_all
from .totals import Totals

MOST_HELD = 50_000  # tensors; a pass with no report, such as a long evaluation, is read in parts of this size
_NUMBERS = (float, int, bool)
_LARGEST_COUNT = 2**63


def are_plain_counts(samples: Any, tokens: Any, weight: Any) -> bool:
    return (
        type(samples) is int
        and 0 <= samples < _LARGEST_COUNT
        and type(weight) in _NUMBERS
        and 0 <= weight < _LARGEST_COUNT
        and (tokens is None or (type(tokens) is int and 0 <= tokens < _LARGEST_COUNT))
    )


class Window:
    """Adds plain numbers at once. A batch with a tensor in it waits, in order, for `settle`."""

    def __init__(self, warnings: Warnings) -> None:
        self.totals = Totals()
        self.latest: dict[str, Any] = {}
        self.fixed: dict[str, Any] = {}  # what is not averaged
        self._warnings = warnings
        self._waiting: list[tuple[dict[str, Any], Any, Any, Any] | dict[str, Any]] = []
        self._held: list[Held] = []
        self._renames = False  # whether flattening has changed a name, which takes a whole batch to do right

    def add(self, metrics: Mapping[str, Any], samples: Any, tokens: Any, weight: Any) -> None:
        # The common case, floats under known names with plain counts, is written out here: every call is a share of it.
        share = samples if weight is None else weight
        if type(metrics) is dict and not self._held and not self._renames and are_plain_counts(samples, tokens, share):
            totals, rest = self.totals, None
            sums = totals.sums
            for key, value in metrics.items():
                known = sums.get(key)
                if type(value) is int and -_LARGEST_COUNT < value < _LARGEST_COUNT:
                    value = float(value)
                if known is not None and type(value) is float and type(known.total) is float:
                    known.total += value * share
                    known.weight += share
                    if known.only != value:
                        known.only = None
                    self.latest[key] = value
                elif rest is None:
                    rest = {key: value}
                else:
                    rest[key] = value
            if rest is None:
                totals.samples += samples
                if tokens is not None:
                    totals.tokens = (totals.tokens or 0) + tokens
                return
            metrics = rest
        values = self._values(metrics)
        counts = self._count("samples", samples), self._count("tokens", tokens), self._count("weight", weight)
        if self._held:
            self._waiting.append((values, *counts))
            if len(self._held) >= MOST_HELD or len(self._waiting) >= MOST_HELD:
                self.settle()
        else:
            self._add(values, *counts)

    def fix(self, metrics: Mapping[str, Any], media: dict[str, Any]) -> None:
        """Hold the values that are not averaged. Those that are media go into `media`."""
        values = self._values(metrics, media)
        if self._held:
            self._waiting.append(values)
        else:
            self.fixed.update(values)

    @property
    def has_unread(self) -> bool:
        return bool(self._held)

    def settle(self) -> None:
        """Read the tensors, in one transfer for each device."""
        if not self._held:
            return
        held, waiting, self._held, self._waiting = self._held, self._waiting, [], []
        read_all(held)
        for batch in waiting:
            if isinstance(batch, dict):
                self.fixed.update(self._read(batch))
            else:
                self._add(self._read(batch[0]), *(count.value if type(count) is Held else count for count in batch[1:]))

    def take(self) -> Totals:
        self.settle()
        totals, self.totals = self.totals, Totals()
        return totals

    def warn_unfit(self, key: str) -> None:
        self._warnings.once(f"'{key}' changes its length from batch to batch, so its mean leaves some batches out.")

    def _values(self, metrics: Mapping[str, Any], media: dict[str, Any] | None = None) -> dict[str, Any]:
        values = flat_metrics(metrics, self._warnings) or {}
        self._renames = self._renames or (type(metrics) is dict and values.keys() != metrics.keys())
        for key, value in list(values.items()):
            if type(value) is not float:
                try:
                    values[key] = self._hold(value)
                except Exception as error:
                    del values[key]
                    if media is not None and (found := media_in(key, value)):
                        media.update(found)
                    else:
                        warn_left_out(key, error, self._warnings, value)
        return values

    def _hold(self, value: Any) -> Any:
        value = plain_or_held(value)
        if type(value) is Held:
            self._held.append(value)
        return value

    def _count(self, name: str, value: Any) -> Any:
        if value is None or type(value) is int:
            return value
        try:
            return self._hold(value)
        except Exception:
            return name  # anything that is no number is refused in `_add`

    def _read(self, values: dict[str, Any]) -> dict[str, Any]:
        read = {}
        for key, value in values.items():
            if type(value) is Held and isinstance(value.value, Exception):
                warn_left_out(key, value.value, self._warnings)
            else:
                read[key] = value.value if type(value) is Held else value
        return read

    def _add(self, values: dict[str, Any], samples: Any, tokens: Any, weight: Any) -> None:
        samples = 1 if samples is None else samples
        weight = samples if weight is None else weight
        for count in (samples, weight, 0 if tokens is None else tokens):
            if type(count) not in _NUMBERS or not 0 <= count < _LARGEST_COUNT:
                self._warnings.once(
                    "samples, tokens and weight must be numbers from 0; a batch with others is left out."
                )
                return
        totals = self.totals
        totals.count(samples, tokens)
        for key, value in values.items():
            try:
                if type(value) in _NUMBERS:
                    value = float(value)
                    totals.add(key, value * weight, weight, value)
                elif type(value) is list and all(type(item) in _NUMBERS for item in value):
                    totals.add(key, [item * weight for item in value], weight, value)
                else:
                    if value is not None:
                        self.fixed[key] = value  # text has no mean
                    continue
            except (ValueError, TypeError):
                self.warn_unfit(key)
            except OverflowError:
                warn_left_out(key, Unreportable("too large to average"), self._warnings)
                continue
            self.latest[key] = value
