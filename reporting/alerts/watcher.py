"""Looks at stored runs from outside their jobs."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from ..analysis.cache import journal_stamp, open_journal
from ..analysis.stored import StoredRun
from ..journal.reader import Reader
from ..journal.state import outside
from ..naming import metric_matches
from ..records import Alert
from .detector import Detector
from .messages import Message
from .rules import Rule


class RunWatcher:
    """Calls `tell` for what is new at each `look`. `seen` is plain data: what is known of each run so far."""

    def __init__(
        self, rules: Sequence[Rule], stalled: float | None, any_ending: bool, tell: Callable[[Message], None]
    ) -> None:
        self.seen: dict[str, Any] = {}
        self._rules, self._stalled, self._any_ending, self._tell = rules, stalled, any_ending, tell

    def unmatched(self, runs: Sequence[StoredRun]) -> list[str]:
        """The rules that name no metric of any of `runs`, which have some. Ask before the first `look` at them."""
        texts = [rule.text for rule in self._rules]
        if not texts or any(isinstance(seen, dict) and seen.get("rules") == texts for seen in self.seen.values()):
            return []  # an earlier start has said so
        streams = {(x.phase, x.tick_type, x.name) for run in runs for x in run.summary()}
        patterns = [rule.pattern for rule in self._rules] if streams else []
        return [pattern for pattern in patterns if not any(metric_matches(pattern, *each) for each in streams)]

    def look(self, run: StoredRun) -> None:
        key, rules = f"{run.dir.name} {run.info['id']}", [rule.text for rule in self._rules]
        detector, read_up_to, reported_at = Detector(run, self._rules, self._tell), None, 0.0
        with suppress(ValueError, TypeError, LookupError, OverflowError):
            before = self.seen[key]
            detector.restore(before["run"])
            if before["rules"] == rules:
                read_up_to, reported_at = before["journal"], float(before["reported_at"])
            else:
                detector.seq = 0  # a new rule is checked over the whole run
        status, stamp = run.status, list(journal_stamp(run.dir))  # first, so that an ending comes after its records
        if stamp != read_up_to:
            if self._rules and not detector.seq:
                detector.with_epochs.update(f"{x.phase}/{x.name}" for x in run.summary() if x.tick_type == "EPOCH")
            reported_at = _read_on(run, detector) or reported_at
        quiet = time.time() - max(reported_at, run.info.get("started") or 0)
        if status == "running" and self._stalled and quiet >= self._stalled:
            detector.take_silence(quiet)
        detector.take_ending(status, self._any_ending)
        self.seen[key] = {"run": detector.state(), "rules": rules, "journal": stamp, "reported_at": reported_at}


def _read_on(run: StoredRun, detector: Detector) -> float | None:
    """Give `detector` what it has not seen. Returns the time of the last record, if any was read."""
    reported_at = None
    with open_journal(run.dir) as source:
        superseded = source.current_state().superseded
        for entry in Reader(source, source.offset_before(detector.seq)).to_end():
            if isinstance(entry, list):
                reported_at = entry[-1].time
                detector.take_records([record for record in outside(superseded, entry) if record.seq > detector.seq])
            elif isinstance(entry, Alert):
                detector.take_alert(entry)
    return reported_at
