"""Checks stored runs for alerts from outside their jobs, for `reporting watch`."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..analysis.cache import journal_stamp, open_journal
from ..analysis.stored import StoredRun
from ..errors import MALFORMED
from ..journal.lines import Mark
from ..journal.reader import Reader
from ..journal.state import outside
from ..naming import metric_matches
from ..records import Alert
from .detector import Detector, Rule
from .outbox import Message


@dataclass
class RunWatcher:
    """Calls `tell` with each new alert at each `look`. `seen` is plain data: what is known of each run so far."""

    rules: Sequence[Rule]
    stalled: float | None
    missing: float | None
    any_ending: bool
    tell: Callable[[Message], None]
    seen: dict[str, Any] = field(default_factory=dict)

    def unmatched(self, runs: Sequence[StoredRun]) -> list[str]:
        """The rules' patterns that match no metric of `runs`, if those have any. Call it before the first `look`."""
        texts = [rule.text for rule in self.rules]
        if not texts or any(isinstance(seen, dict) and seen.get("rules") == texts for seen in self.seen.values()):
            return []  # an earlier start has warned of them
        streams = {(x.phase, x.tick_type, x.name) for run in runs for x in run.summary()}
        patterns = [rule.pattern for rule in self.rules] if streams else []
        return [pattern for pattern in patterns if not any(metric_matches(pattern, *each) for each in streams)]

    def look(self, run: StoredRun) -> float:
        """Check `run` for new alerts. Returns the seconds before it can raise another, unless it is resumed."""
        key, rules = f"{run.dir.name} {run.info['id']}", [rule.text for rule in self.rules]
        detector, read_up_to, reported_at = Detector(run, self.rules, self.tell), None, 0.0
        known = None
        with suppress(*MALFORMED):
            before = self.seen[key]
            detector.restore(before["run"])
            known = before.get("attempt")
            if before["rules"] == rules:
                read_up_to, reported_at = before["journal"], float(before["reported_at"])
            else:
                detector.seq = 0  # a new rule is checked over the whole run
        run.cache.drain_inbox()
        status = run.status  # first, so that an ending comes after its records
        stamp = list(journal_stamp(run.dir))
        if stamp != read_up_to:
            if self.rules and not detector.seq:
                detector.with_epochs.update(f"{x.phase}/{x.name}" for x in run.summary() if x.tick_type == "EPOCH")
            reported_at = max(_read_unseen(run, detector), reported_at)
        quiet = time.time() - max(reported_at, run.info.get("started") or 0)
        if status == "running" and self.stalled and quiet >= self.stalled:
            detector.take_silence(quiet)
        if not isinstance(known, list) or known[:2] != [run.info["started"], status]:
            *earlier, latest = run.attempts()
            for attempt in [*earlier, latest]:
                detector.take_ending(attempt.status, self.any_ending, attempt)
            ended = next((each.ended for each in [latest, *earlier[::-1]] if each.trained), latest.ended)
            known = [latest.started, latest.status if latest.status == "running" else status, ended]
        gone = time.time() - known[-1] if isinstance(known[-1], int | float) else 0
        missing_in = self.missing - gone if self.missing and status in ("crashed", "interrupted") else math.inf
        if missing_in <= 0:
            detector.take_absence(status, known[-1], gone)
        self.seen[key] = {
            "run": detector.state(), "rules": rules, "journal": stamp, "reported_at": reported_at, "attempt": known,
        }  # fmt: skip
        return 0 if status == "running" else missing_in if missing_in > 0 else math.inf


def _read_unseen(run: StoredRun, detector: Detector) -> float:
    """Give `detector` what it has not seen. Returns the time of the loop's last record, or 0 if none was read."""
    reported_at = 0.0
    with open_journal(run.dir) as source:
        superseded = source.current_state().superseded
        for entry in Reader(source, source.offset_before(detector.seq)).to_end():
            if isinstance(entry, list):
                reported_at = max([reported_at, *(record.time for record in entry if not record.extra)])
                detector.take_records([record for record in outside(superseded, entry) if record.seq > detector.seq])
            elif isinstance(entry, Mark) and entry.rewind:
                detector.take_rewind(entry.rewind)
            elif isinstance(entry, Alert):
                detector.take_alert(entry)
    return reported_at
