"""One process's turn at writing a run: its folder, its journal and its hooks, from set-up to the end."""

import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._text.messages import warn
from .._values.config import overlay
from ..delivery.cursor import furthest_seq
from ..delivery.dispatcher import Dispatcher
from ..delivery.pacing import GilYielder
from ..delivery.signatures import sign_hooks
from ..records import TRAIN_STEP, Stream
from ..registry.discovery import PluginSource
from ..runs.folder import RunFolder
from ..runs.params import changes, updates_in, with_params
from ..settings.plans import HookPlan

_LONGEST_SAMPLE = 5.0  # seconds


class Session:
    """Claims the folder, opens the journal and starts the hooks; `close` ends them all."""

    def __init__(
        self,
        directory: Path,
        info: dict[str, Any],
        plans: Sequence[HookPlan],
        context: Mapping[str, Any],
        *,
        resume: bool,
        strict: bool,
        timeout: float,
    ) -> None:
        named = [plan for plan in plans if plan.plugin.origin.source != PluginSource.OBJECT]
        info["hooks"] = {plan.name: plan.masked(plan.given) for plan in named}
        sign_hooks(info, [plan.name for plan in named if plan.options or not plan.stays_in_run])
        self.timeout = timeout
        self.folder = RunFolder(directory, info, resume)
        self.run, self.journal = self.folder.run, self.folder.journal
        self._context = {**context, "config_file": overlay(context["config_file"], updates_in(self.run.info))}
        self._updating = threading.RLock()
        try:
            if self.run.resumed:
                self.journal.state.seq = max(self.journal.state.seq, furthest_seq(directory))
            by_name = {plan.name: plan for plan in plans}
            self.dispatcher = Dispatcher(
                by_name, self.run, self.journal, self._context, strict=strict, keep_sample=self.journal.sample
            )
            self.dispatcher.open(timeout)
        except BaseException:
            self.folder.abandon()
            raise
        self._yielder = GilYielder(self.dispatcher.threaded)
        self._yield_at = 0.0
        self._strict = strict
        self.after_append_at = 0.0  # a Train STEP needs `after_append` only from then on, by the monotonic clock
        self.journal.on_growth = self._hurry
        self.folder.begin()
        self.dispatcher.begin()

    def after_append(self, stream: Stream) -> None:
        """Do what follows an append."""
        now = time.monotonic()
        if stream[1] == "EPOCH":
            self.dispatcher.wake()
        else:
            for driver in self.dispatcher.inline:
                if now >= driver.due_at or stream is not TRAIN_STEP:
                    driver.wake()
        if now >= self._yield_at:
            self._yield_at = self._yielder.pace() + time.monotonic()
        if not self._strict:
            self.after_append_at = min([self._yield_at, *(driver.due_at for driver in self.dispatcher.inline)])
        self.raise_hook_error()

    def update_params(self, params: dict[str, Any]) -> None:
        """Lay plain `params` over the run's config, in its files and for its hooks."""
        with self._updating:
            info = self.run.info
            config = overlay(info["config"], self._context["config_file"])  # whose secrets are not masked
            if changes(config, params):
                self._context["config_file"] = config = overlay(config, params)
                info.update(with_params(info, config))
                self.folder.save()
                self.journal.save_params(info)
                self.dispatcher.share_info()
        self.dispatcher.wake()

    def raise_hook_error(self) -> None:
        """Only a strict reporter collects any."""
        if self.dispatcher.errors:
            raise self.dispatcher.errors.pop()

    def flush(self, started: float) -> bool:
        """`timeout` counts from `started`, on the monotonic clock; in `close` too."""
        return self.dispatcher.flush(started + self.timeout - time.monotonic()) and not self.journal.unwritten()

    def close(self, status: str, started: float) -> bool:
        deadline = started + self.timeout
        self.journal.on_growth = None  # or the two would keep each other alive
        try:
            self.dispatcher.wait_for_samples(min(_LONGEST_SAMPLE, self.timeout / 5))
        finally:
            self.journal.stop_sampling()
            self.folder.end(status)
        try:
            arrived = self.dispatcher.close(status, max(0.0, deadline - time.monotonic()))
        finally:
            self.folder.close(deadline)
            if all(driver.ended.is_set() for driver in self.dispatcher.drivers.values()):
                self.journal.close()
            if lost := self.journal.unwritten():
                dropped = self.journal.dropped
                warn(
                    f"{lost:,} of this run's records could not be written to {self.journal.path} and are lost to it."
                    + (
                        f" {dropped:,} of them outgrew memory, so a hook that was behind missed those."
                        if dropped
                        else ""
                    )
                )
        return arrived and not lost

    def _hurry(self) -> None:
        self._yielder.hurry()
        self._yield_at = self.after_append_at = 0.0
