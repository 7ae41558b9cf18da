"""Sends a run's alerts to Slack, mail, a webhook or any other service of apprise's."""

import os
import re
from time import monotonic

from reporting import Alert, Hook, HookUnavailable, Progress, Record, ReportingError, Rewind, Run, StateFile
from reporting.alerts import Detector, Outbox, Rule

_LONGEST_RETRY_WAIT = 300.0


class AlertsHook(Hook):
    """Sends the program's own alerts, NaN and infinity, a failure and a crash.

    `to` has apprise's URLs, by default those in $REPORTING_ALERTS_TO. It also alerts when one of the rules in `when`
    holds, after `stalled` seconds with no report, and with `end` when the run finishes or is interrupted.
    """

    requires = ("apprise",)
    own_process = True
    takes_media = True
    secret_options = ("to",)

    def __init__(
        self,
        run: Run,
        to: list[str] | None = None,
        when: list[str] | None = None,
        stalled: float | None = None,
        end: bool = False,
    ) -> None:
        # A flag's value is split at commas, which a URL may hold too.
        urls = re.split(r"[,\s]+(?=\w+://)", ",".join(to or [os.environ.get("REPORTING_ALERTS_TO", "")]).strip())
        if not any(urls):
            raise ReportingError("it has nowhere to send to. Give --alerts:to URL, or set REPORTING_ALERTS_TO.")
        if stalled is not None and not stalled > 0:
            raise ReportingError(f"stalled must be a number of seconds above 0, not {stalled}.")
        self._run, self._stalled, self._alert_on_end = run, stalled, end
        rules = [Rule(text) for text in when or ()]
        self._outbox = Outbox(urls)
        self._detector = Detector(run, rules, self._outbox.put)
        self._reported_at: float | None = None  # None until training begins
        self._retry_at = self._retry_wait = 0.0
        self._state_file = StateFile(run, "alerts.json")
        with self._state_file.restoring() as state:
            self._detector.restore(state["run"])
            self._outbox.restore(state["outbox"])

    def connect(self) -> None:
        self._reported_at = self._reported_at or monotonic()

    def steps(self, records: list[Record]) -> None:
        if not all(record.extra for record in records):
            self._reported_at = monotonic()
        self._detector.take_records(records)

    def rewind(self, rewind: Rewind) -> None:
        self._detector.take_rewind(rewind)

    def progress(self, progress: Progress) -> None:
        self._reported_at = monotonic()

    def alert(self, alert: Alert) -> None:
        self._detector.take_alert(alert)

    def heartbeat(self) -> None:
        if self._stalled and self._reported_at and (quiet := monotonic() - self._reported_at) >= self._stalled:
            self._detector.take_silence(quiet)
        self.flush()

    def flush(self) -> None:
        self._save()  # save queued messages before the cursor moves past the records that raised them
        if not self._outbox.is_empty() and monotonic() >= self._retry_at:
            failed = self._outbox.send()
            self._save()
            self._retry_wait = min(2 * self._retry_wait + 1, _LONGEST_RETRY_WAIT) if failed else 0.0
            self._retry_at = monotonic() + self._retry_wait
            if failed:
                self._run.warn(f"an alert could not be sent to {', '.join(failed)}; it is kept and tried again.")

    def done(self, status: str) -> None:
        if self._reported_at is None:  # another hook could not start, and the program has had that error
            return
        attempt = self._run.attempt  # the attempt's status may differ from the run's, and after a kill it has none
        self._detector.take_ending(status if attempt.status == "running" else attempt.status, self._alert_on_end)
        self._save()
        failed = self._outbox.send(last_chance=True)
        self._save()
        if self._detector.unmatched and status == "finished" and not self._run.resumed:
            self._run.warn(f"an alert rule has matched no metric: {', '.join(sorted(self._detector.unmatched))}.")
        if failed:
            raise HookUnavailable(f"alerts could not be sent to {', '.join(failed)}")

    def _save(self) -> None:
        self._state_file.save({"run": self._detector.state(), "outbox": self._outbox.state()})
