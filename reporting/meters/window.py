"""The batches since a meter last reported."""

from collections.abc import Mapping
from typing import Any

from .._foreign import Unreportable
from .._text.messages import Warnings
from .._values.means import BatchTotals
from .._values.metrics import flat_metrics, warn_left_out
from .tensors import UnreadTensor, as_floats, plain_or_unread, read_all

MOST_UNREAD = 50_000  # tensors; a pass with no report, such as a long evaluation, is read in parts of this size
_NUMBERS = frozenset({float, int, bool})
_LARGEST_COUNT = 2**63


class Window:
    """Checks batches and adds them up. Once one holds a tensor, batches queue in order until `read_tensors`.

    The metrics named in `per_token` are weighted by a batch's tokens, unless it is given a weight.
    """

    def __init__(self, warnings: Warnings, per_token: tuple[str, ...]) -> None:
        self._per_token = per_token
        self.totals = BatchTotals()
        self.latest: dict[str, Any] = {}
        self.set_values: dict[str, Any] = {}  # what is not averaged
        self.unread: list[UnreadTensor] = []
        self._warnings = warnings
        self._waiting: list[tuple[dict[str, Any], list[Any] | None]] = []  # values with counts; None for `set`

    def add(self, metrics: Mapping[str, Any], samples: Any, tokens: Any, weight: Any, reports_now: bool) -> None:
        samples = 1 if samples is None else samples
        if not self.unread and _are_counts(samples, tokens, weight) and (floats := as_floats(metrics, reports_now)):
            self._add_floats(floats, samples, tokens, weight)
        else:
            self._queue(self._values(metrics), [self._count(count) for count in (samples, tokens, weight)])

    def set(self, metrics: Mapping[str, Any], media: dict[str, Any]) -> None:
        """Hold the values that are not averaged. Those that are media go into `media`."""
        self._queue(self._values(metrics, media), None)

    def read_tensors(self) -> None:
        """Read the held tensors in one transfer for each device, and add the batches that were queued behind them."""
        unread, waiting, self.unread, self._waiting = self.unread, self._waiting, [], []
        if unread:
            read_all(unread)
        for values, counts in waiting:
            if counts is None:
                self.set_values.update(self._as_read(values))
            else:
                self._add(self._as_read(values), *(n.value if type(n) is UnreadTensor else n for n in counts))

    def take(self) -> BatchTotals:
        if self.unread:
            self.read_tensors()
        totals, self.totals = self.totals, BatchTotals()
        return totals

    def _queue(self, values: dict[str, Any], counts: list[Any] | None) -> None:
        self._waiting.append((values, counts))
        if not self.unread or max(len(self.unread), len(self._waiting)) >= MOST_UNREAD:
            self.read_tensors()

    def _values(self, metrics: Mapping[str, Any], media: dict[str, Any] | None = None) -> dict[str, Any]:
        return flat_metrics(metrics, self._warnings, media, self._hold) or {}

    def _hold(self, value: Any) -> Any:
        value = plain_or_unread(value)
        if type(value) is UnreadTensor:
            self.unread.append(value)
        return value

    def _count(self, value: Any) -> Any:
        try:
            return self._hold(value)
        except Exception as error:
            return error  # anything that is no number is refused in `_add`

    def _as_read(self, values: dict[str, Any]) -> dict[str, Any]:
        read = {key: value.value if type(value) is UnreadTensor else value for key, value in values.items()}
        for key in [key for key, value in read.items() if isinstance(value, Exception)]:
            warn_left_out(key, read.pop(key), self._warnings)
        return read

    def _add(self, values: dict[str, Any], samples: Any, tokens: Any, weight: Any) -> None:
        if not _are_counts(samples, tokens, weight):
            self._warnings.once("samples, tokens and weight must be numbers from 0; a batch with others is left out.")
            return
        floats: dict[str, Any] = {}
        for key, value in values.items():
            try:
                if type(value) in _NUMBERS:
                    floats[key] = float(value)
                elif type(value) is list and all(type(item) in _NUMBERS for item in value):
                    floats[key] = [float(item) for item in value]
                elif value is not None:
                    self.set_values[key] = value  # text has no mean
            except OverflowError:
                warn_left_out(key, Unreportable("too large to average"), self._warnings)
        self._add_floats(floats, samples, tokens, weight)

    def _add_floats(self, floats: dict[str, Any], samples: float, tokens: float | None, weight: float | None) -> None:
        if weight is None:
            weight = samples
            for name in self._per_token if tokens is not None else ():
                if name in floats:
                    self._add_floats({name: floats.pop(name)}, 0, None, tokens)
        self.totals.add(floats, samples, tokens, weight)
        if weight:
            self.latest.update(floats)


def _are_counts(samples: Any, tokens: Any, weight: Any) -> bool:
    return _is_count(samples) and (weight is None or _is_count(weight)) and (tokens is None or _is_count(tokens))


def _is_count(count: Any) -> bool:
    return type(count) in _NUMBERS and 0 <= count < _LARGEST_COUNT
