"""Finds what to tell of one run, each thing once."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import islice
from typing import Any

from .._text.messages import printable
from .._values.metrics import non_finite_in
from ..analysis.cache import RunLike
from ..display import format_coverage, format_duration, format_tick, format_value
from ..journal.reader import JournalFile
from ..journal.state import covers
from ..naming import TIMINGS, metric_matches
from ..records import Alert, Record
from ..runs.non_finite import describe_non_finite
from ..runs.run import JOURNAL_FILE
from ..runs.stacks import request_stacks
from .messages import Message
from .rules import Rule

_VALUES_SHOWN = 5
_PHASES_SHOWN = 3


class Detector:
    """Is given what `run` reports, and calls `tell` with each Message. `rules` are checked on each record."""

    def __init__(self, run: RunLike, rules: Sequence[Rule], tell: Callable[[Message], None]) -> None:
        self.run = run
        self.seq = 0  # of the last record seen
        self.unmatched = {rule.pattern for rule in rules}
        self.with_epochs: set[str] = set()  # such as `Valid/acc`, where a rule that names the phase means the EPOCHs
        self._rules = rules
        self._tell = tell
        self._alert_number = 0
        self._told: set[str] = set()
        self._latest: dict[str, Record | str] = {}  # by phase, the newest last; in words once it has been saved
        self._rules_for = lru_cache(None)(self._find_rules)

    def take_records(self, records: Sequence[Record]) -> None:
        """Look for NaN and infinity in `records`, and check the rules."""
        for record in records:
            self.seq = record.seq
            if not record.metrics:
                continue
            self._latest.pop(record.phase, None)
            self._latest[record.phase] = record
            self._check_finite(record)
            for name in record.metrics if self._rules else ():
                for rule, prefers_epochs in self._rules_for(record.phase, record.tick_type, name):
                    self._check_rule(rule, prefers_epochs, record, name)

    def take_alert(self, alert: Alert) -> None:
        """Pass on the program's own `alert`, unless that was done before."""
        if alert.number > self._alert_number:
            self._alert_number = alert.number
            self._say(alert.level, alert.text)

    def take_silence(self, seconds: float) -> None:
        """Report a stall of `seconds`, unless the journal holds records that have not been seen."""
        key = f"stall {self.run.info.get('started')} {self.seq}"
        if key not in self._told:
            with closing(JournalFile(self.run.dir / JOURNAL_FILE)) as source:
                state = source.current_state()
            if (state.seq <= self.seq or covers(state.superseded, state.seq)) and self._is_new(key):
                request_stacks(self.run.dir)
                self._say("warning", f"The run has stalled: no report for {format_duration(seconds)}.")

    def take_ending(self, status: str, any_ending: bool) -> None:
        """Report a `status` of failed or crashed; with `any_ending`, also finished and interrupted."""
        error = self.run.info.get("error")
        cause = f": {error.get('type')}: {error.get('message')}" if isinstance(error, dict) else "."
        text = {
            "failed": f"The run has failed{cause}",
            "crashed": "The run has crashed: its process was killed, or its machine is gone.",
            **({"finished": "The run has finished.", "interrupted": "The run was interrupted."} if any_ending else {}),
        }.get(status)
        if text and self._is_new(f"{status} {self.run.info.get('started')}"):
            self._say({"finished": "info", "interrupted": "warning"}.get(status, "error"), text)

    def state(self) -> dict[str, Any]:
        """Plain data for `restore`."""
        seen = {"seq": self.seq, "alert": self._alert_number, "epochs": sorted(self.with_epochs)}
        return {**seen, "told": sorted(self._told), "latest": self._last_values()}

    def restore(self, state: Any) -> None:
        """Go on from an earlier `state`. Raises ValueError, TypeError or LookupError for a damaged one."""
        self._told, self.with_epochs = set(map(str, state["told"])), set(map(str, state["epochs"]))
        self._latest = {str(phase): printable(str(line)) for phase, line in dict(state["latest"]).items()}
        self.seq, self._alert_number = int(state["seq"]), int(state["alert"])

    def _check_finite(self, record: Record) -> None:
        found = non_finite_in(record.metrics)
        if new := {name: value for name, value in found.items() if self._is_new(f"non-finite {record.phase}/{name}")}:
            self._say("error", describe_non_finite(new, record.phase, _place(record)))

    def _check_rule(self, rule: Rule, prefers_epochs: bool, record: Record, name: str) -> None:
        metric, value = f"{record.phase}/{name}", record.metrics[name]
        if record.tick_type == "EPOCH":
            self.with_epochs.add(metric)
        elif prefers_epochs and metric in self.with_epochs:
            return
        if rule.holds_for(value) and self._is_new(f"rule {rule.text} {metric}"):
            self._say("warning", f"{metric} is {rule.describe(value)}, at {_place(record)}.")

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

    def _is_new(self, key: str) -> bool:
        is_new = key not in self._told
        self._told.add(key)
        return is_new

    def _say(self, level: str, text: str) -> None:
        name, host = str(self.run.info.get("name")), self.run.info.get("host") or "an unknown host"
        where = printable(f"Run {name} on {host}, in {getattr(self.run, 'location', self.run.dir)}")
        self._tell(Message(level, name, text, "\n".join([where, *self._last_values().values()])))

    def _last_values(self) -> dict[str, str]:
        newest = list(islice(reversed(self._latest.items()), _PHASES_SHOWN))
        return {phase: it if isinstance(it, str) else self._values_of(it) for phase, it in reversed(newest)}

    def _values_of(self, record: Record) -> str:
        names = sorted(record.metrics, key=lambda name: (not self.run.goal(name), name in TIMINGS, "/" in name))
        values = [f"{name[:40]} {_short(record.metrics[name])}" for name in names[:_VALUES_SHOWN]]
        return printable(f"{record.phase[:40]} {_place(record)}: {', '.join(values)}")


def _place(record: Record) -> str:
    return format_tick(record.tick_type, record.tick) + format_coverage(record.ranks_covered)


def _short(value: Any) -> str:
    text = format_value(value)
    return text if len(text) <= 32 else "…"
