"""Finds one run's alerts. Each is raised once, and again if its cause comes back after a recovery or a rewind."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from .._text.messages import printable
from .._values.metrics import non_finite_in
from ..analysis.cache import RunLike
from ..display import format_coverage, format_duration, format_tick, format_value
from ..errors import ReportingError
from ..journal.state import covers
from ..naming import importance, metric_matches
from ..non_finite import describe_non_finite
from ..records import Alert, Record, Rewind
from ..runs.run import Attempt, glance_at_journal, latest_attempt
from ..runs.stacks import request_stacks
from .outbox import Message

_VALUES_SHOWN = 5
_PHASES_SHOWN = 3
_LONG_STREAK = 10  # this many bad values in a row raise an alert, however often the metric has come and gone
_ENDINGS = {
    "failed": ("error", "has failed"),
    "crashed": ("error", "has crashed: its process was killed, or its machine is gone"),
    "interrupted": ("warning", "was interrupted"),
    "finished": ("info", "has finished"),
}
_COMPARISONS = {
    "<": (operator.lt, "below"),
    "<=": (operator.le, "at most"),
    ">": (operator.gt, "above"),
    ">=": (operator.ge, "at least"),
    "==": (operator.eq, "equal to"),
    "!=": (operator.ne, "other than"),
}
_RULE = re.compile(r"""([^<>=!'"`;]+)(<=|>=|==|!=|<|>)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)""")


class Rule:
    """A rule parsed from `text`: a metric's name or pattern, a comparison and a number. Raises ReportingError."""

    def __init__(self, text: str) -> None:
        found = _RULE.fullmatch(text.strip())
        if not found or re.search(r"\s(and|or|[-+*/%])\s|__\w+__", found[1]):
            raise ReportingError(
                f"The rule {text!r} can't be read. A rule is a metric, one of {' '.join(_COMPARISONS)}, and a number, "
                "as in 'Valid/acc<0.5'. Quote it in a shell."
            )
        self.pattern, self._limit = found[1].strip(), float(found[3])
        self._compare, self._words = _COMPARISONS[found[2]]
        self.text = f"{self.pattern}{found[2]}{self._limit!r}"

    def holds_for(self, value: Any) -> bool:
        """Whether `value` is a number that meets the rule. NaN meets none."""
        return type(value) in (float, int, bool) and value == value and self._compare(value, self._limit)

    def describe(self, value: float) -> str:
        """Such as `0.4, below 0.5`, with all the digits of a `value` that would look the same as the limit."""
        shown, limit = format_value(value), f"{self._limit:.15g}"
        return f"{value if shown == format_value(self._limit) else shown}, {self._words} {limit}"


@dataclass(slots=True)
class _Trouble:
    """A metric that has had bad values. After each alert, it needs a longer recovery before it raises another."""

    seq: int = 0  # of its last bad value
    good: int = 0  # good values since then
    untold: int = 0  # bad values in a row that have raised no alert
    recovery: int = 0  # the good values that count as a recovery

    def is_news(self, seq: int) -> bool:
        """Count a bad value, and return whether it should raise an alert."""
        has_recovered = self.good >= self.recovery
        self.untold = 1 if self.good else self.untold + bool(self.untold)
        self.seq, self.good = seq, 0
        if is_news := has_recovered or self.untold >= _LONG_STREAK:
            self.untold, self.recovery = 0, 10 * self.recovery or 1
        return is_news


class Detector:
    """Takes what `run` reports, and calls `tell` with each alert, as a Message. `rules` are checked on each record."""

    def __init__(self, run: RunLike, rules: Sequence[Rule], tell: Callable[[Message], None]) -> None:
        self.run = run
        self.seq = 0  # of the last record seen
        self.unmatched = {rule.pattern for rule in rules}
        self.with_epochs: set[str] = set()  # metrics with EPOCHs, which are all that a rule like `Valid/acc` checks
        self._rules = rules
        self._tell = tell
        self._alert_number = 0
        self._alerted: set[str] = set()
        self._troubles: dict[str, dict[str, _Trouble]] = {}  # by phase and tick type, then by what is wrong
        self._kept_until = 0  # up to this seq, a rewind has rewritten records that were already seen
        self._last_loop_seq = 0  # the seq of the training loop's last record
        self._latest: dict[str, Record | str] = {}  # each phase's last record, newest last; text if restored
        self._rules_for = lru_cache(None)(self._find_rules)

    def take_records(self, records: Sequence[Record]) -> None:
        """Look for NaN and infinity in `records`, and check the rules."""
        for record in records:
            self.seq = record.seq
            if record.seq <= self._kept_until:
                continue
            if not record.extra:
                self._last_loop_seq = record.seq
            if not record.metrics:
                continue
            self._latest.pop(record.phase, None)
            self._latest[record.phase] = record
            self._check_finite(record)
            for name in record.metrics if self._rules else ():
                for rule, prefers_epochs in self._rules_for(record.phase, record.tick_type, name):
                    self._check_rule(rule, prefers_epochs, record, name)

    def take_rewind(self, rewind: Rewind) -> None:
        """Forget the problems in the records that `rewind` supersedes, so that they raise an alert if they recur."""
        if self.seq == rewind.last:
            self._kept_until = rewind.last + rewind.kept
        if self.seq <= rewind.last and (rewind.tick is not None or rewind.epoch is not None):
            for stream, troubles in self._troubles.items():
                self._troubles[stream] = {key: each for key, each in troubles.items() if each.seq < rewind.first}

    def take_alert(self, alert: Alert) -> None:
        """Pass on the program's own `alert`, unless that was done before."""
        if alert.number > self._alert_number:
            self._alert_number = alert.number
            self._send(alert.level, alert.text)

    def take_silence(self, seconds: float) -> None:
        """Report a stall of `seconds`, unless the journal holds records that have not been seen."""
        key = f"stall {self.run.info.get('started')} {self._last_loop_seq}"
        if key not in self._alerted:
            with glance_at_journal(self.run.dir) as source:
                state = source.current_state()
            if (state.seq <= self.seq or covers(state.superseded, state.seq)) and self._is_first_time(key):
                request_stacks(self.run.dir)
                self._send("warning", f"The run has stalled: no report for {format_duration(seconds)}.")

    def take_ending(self, status: str, any_ending: bool, attempt: Attempt | None = None) -> None:
        """Report a failure or a crash of `attempt`, by default the latest; with `any_ending`, any `status`."""
        attempt = attempt or Attempt(self.run.dir, latest_attempt(self.run.info))
        level, verb = _ENDINGS.get(status, ("", ""))
        if (level == "error" or (level and any_ending)) and self._is_first_time(f"{status} {attempt.started}"):
            is_the_run = attempt.started == self.run.info["started"] and (attempt.trained or attempt.number == 1)
            error = attempt.error if status == "failed" else None
            cause = f": {error.get('type')}: {error.get('message')}" if error else "."
            self._send(level, f"{'The run' if is_the_run else f'Attempt {attempt.number}'} {verb}{cause}")

    def take_absence(self, status: str, ended: float, seconds: float) -> None:
        """Report that no job has resumed the run in the `seconds` since it `ended`."""
        if self._is_first_time(f"missing {ended}"):
            how = "was interrupted" if status == "interrupted" else "crashed"
            self._send("error", f"The run is missing: it {how} {format_duration(seconds)} ago, and has not come back.")

    def state(self) -> dict[str, Any]:
        """Plain data for `restore`."""
        seen = {"seq": self.seq, "progress": self._last_loop_seq, "alert": self._alert_number}
        troubles = [
            [stream, key, *astuple(trouble)]
            for stream, of_stream in self._troubles.items()
            for key, trouble in of_stream.items()
            if trouble.seq
        ]
        told = {"told": sorted(self._alerted), "troubles": troubles}
        return {**seen, **told, "epochs": sorted(self.with_epochs), "latest": self._last_values()}

    def restore(self, state: Any) -> None:
        """Go on from an earlier `state`. Raises ValueError, TypeError or LookupError for a damaged one."""
        self._alerted, self.with_epochs = set(map(str, state["told"])), set(map(str, state["epochs"]))
        self._latest = {str(phase): printable(str(line)) for phase, line in dict(state["latest"]).items()}
        self.seq, self._alert_number = int(state["seq"]), int(state["alert"])
        self._last_loop_seq = int(state.get("progress", self.seq))
        for stream, key, *counts in state.get("troubles", ()):
            self._troubles.setdefault(str(stream), {})[str(key)] = _Trouble(*map(int, counts))

    def _check_finite(self, record: Record) -> None:
        found = non_finite_in(record.metrics)
        for key, trouble in self._troubles.get(f"{record.phase}/{record.tick_type}", {}).items():
            trouble.good += key in record.metrics and key not in found
        if new := {name: value for name, value in found.items() if self._trouble(record, name).is_news(record.seq)}:
            self._send("error", describe_non_finite(new, record.phase, _place(record)))

    def _check_rule(self, rule: Rule, prefers_epochs: bool, record: Record, name: str) -> None:
        metric, value = f"{record.phase}/{name}", record.metrics[name]
        if record.tick_type == "EPOCH":
            self.with_epochs.add(metric)
        elif prefers_epochs and metric in self.with_epochs:
            return
        trouble = self._trouble(record, f"{rule.text} {name}")
        if not rule.holds_for(value):
            trouble.good += value == value
        elif trouble.is_news(record.seq):
            self._send("warning", f"{metric} is {rule.describe(value)}, at {_place(record)}.")

    def _find_rules(self, phase: str, tick_type: str, name: str) -> list[tuple[Rule, bool]]:
        """Each rule that names the metric, and whether it names the phase but no tick type."""
        found = []
        for rule in self._rules:
            pattern = rule.pattern.lower()
            names_type = f"/{tick_type.lower()}/" in pattern
            if metric_matches(rule.pattern, phase, tick_type, name) and (names_type or tick_type != "BATCH"):
                self.unmatched.discard(rule.pattern)
                found.append((rule, pattern.startswith(f"{phase.lower()}/") and not names_type))
        return found

    def _trouble(self, record: Record, key: str) -> _Trouble:
        troubles = self._troubles.setdefault(f"{record.phase}/{record.tick_type}", {})
        return troubles.get(key) or troubles.setdefault(key, _Trouble())

    def _is_first_time(self, key: str) -> bool:
        is_new = key not in self._alerted
        self._alerted.add(key)
        return is_new

    def _send(self, level: str, text: str) -> None:
        name, host = str(self.run.info.get("name")), self.run.info.get("host") or "an unknown host"
        where = printable(f"Run {name} on {host}, in {getattr(self.run, 'location', self.run.dir)}")
        self._tell(Message(level, name, text, "\n".join([where, *self._last_values().values()])))

    def _last_values(self) -> dict[str, str]:
        newest = list(islice(reversed(self._latest.items()), _PHASES_SHOWN))
        return {phase: it if isinstance(it, str) else self._values_of(it) for phase, it in reversed(newest)}

    def _values_of(self, record: Record) -> str:
        names = sorted(record.metrics, key=lambda name: importance(*record.stream, name, self.run.goal(name)))
        values = [f"{name[:40]} {_short(record.metrics[name])}" for name in names[:_VALUES_SHOWN]]
        return printable(f"{record.phase[:40]} {_place(record)}: {', '.join(values)}")


def _place(record: Record) -> str:
    return format_tick(record.tick_type, record.tick) + format_coverage(record.ranks_covered)


def _short(value: Any) -> str:
    text = format_value(value)
    return text if len(text) <= 32 else "…"
