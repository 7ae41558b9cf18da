"""Sends a stored run to hooks, through the same followers that feed them during training."""

import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from .._os.locks import is_locked
from ..analysis.stored import StoredRun
from ..errors import ReportingError
from ..journal.reader import JournalFile
from ..runs.copies import info_for_replay
from ..runs.info_file import load_info
from ..runs.params import INITIAL
from ..runs.run import JOURNAL_FILE, LOCK_FILE, Run, base_dir_of
from ..settings.arguments import Arguments
from .cursor import Cursor, CursorFile, stamp
from .dispatcher import Dispatcher
from .replay_plans import ReplayPlanner

ShowProgress = Callable[[int, int], None]
"""Takes the seq that the slowest hook has reached, and the journal's last."""

_POLL = 0.2


class Replay:
    """Sends `stored` to its own hooks, or to those that `arguments` name.

    It gives up after `timeout` seconds without progress, and tells `show` how far it is. With `trust`, a run that
    lacks the reader's signature counts as theirs.
    """

    def __init__(
        self, stored: StoredRun, arguments: Arguments, timeout: float, show: ShowProgress, trust: bool = False
    ) -> None:
        self.sent_to: list[str] = []
        self._stored = stored
        self._arguments = arguments
        self._timeout = timeout
        self._show = show
        self._own: dict[str, dict[str, Any]] = stored.info.get("hooks", {})
        self._whole = True
        self._planner = ReplayPlanner(stored.info, arguments, trust)

    def run(self, follow: bool, again: bool) -> bool:
        """Returns whether every hook has everything. `follow` keeps up with a live run, and `again` starts over."""
        if self._arguments.hooks:
            self._send(list(dict.fromkeys(self._arguments.hooks)), follow, again)
            return self._whole and not self._planner.left_out
        if self._is_live() and not follow:
            raise ReportingError(
                f"The run '{self._stored.info['name']}' is still being written, and its job feeds its own hooks. "
                "Add --follow to deliver to those that the job can't reach, or name others with --reporting."
            )
        stood_in: list[str] = []
        while self._is_live():
            stood_in = [name for name in self._own if CursorFile(self._stored.dir, name).load().unreachable]
            self._send(stood_in, follow, again)
            time.sleep(_POLL)
        self._send([name for name in self._own if name not in stood_in and (again or self._lacks(name))], False, again)
        return self._whole and not self._planner.left_out

    def _is_live(self) -> bool:
        return self._stored.status == "running" or bool(is_locked(self._stored.dir / LOCK_FILE))

    def _lacks(self, name: str) -> bool:
        with closing(JournalFile(self._stored.dir / JOURNAL_FILE)) as source:
            now = stamp(source.current_state(), self._stored.status)
        return CursorFile(self._stored.dir, name).load().closed != now or bool(self._arguments.options.get(name))

    def _send(self, names: list[str], follow: bool, again: bool) -> None:
        plans = {self._planner.cursor_key(plan): plan for name in names if (plan := self._planner.plan(name))}
        if not plans:
            return
        stored = self._stored
        for key in plans if again else ():
            with closing(CursorFile(stored.dir, key)) as file:
                file.save(Cursor())
        base_dir = base_dir_of(stored.dir)
        context = {"config_file": stored.info["config"], "task": stored.info["task"], "base_dir": str(base_dir)}
        source = JournalFile(stored.dir / JOURNAL_FILE)
        info = info_for_replay(stored.dir, stored.info)
        if not self._planner.is_readers_run():  # hooks look in `cwd` for a file with a relative path
            info = {**info, "cwd": os.getcwd(), "unsigned": True}
        run = Run(stored.dir, info, resumed=True)
        dispatcher = Dispatcher(plans, run, source, context, replaying=True)
        dispatcher.open(self._timeout)
        self.sent_to += [plan.name for plan in plans.values()]
        patience = min(1.0, self._timeout)
        try:
            dispatcher.begin()
            while follow and self._is_live():
                self._show(*dispatcher.place())
                time.sleep(_POLL)
                _refresh_params(run)
            _refresh_params(run)
            if drain(dispatcher, self._timeout, self._show):
                patience = self._timeout
        finally:
            self._whole &= dispatcher.close(stored.status, patience)


def _refresh_params(run: Run) -> None:
    """A live run's job may call `update_params`."""
    with suppress(ReportingError):
        now = load_info(run.dir)
        run.info.update({key: now[key] for key in (INITIAL, "sha1", "config") if key in now})


def drain(dispatcher: Dispatcher, timeout: float, show: ShowProgress) -> bool:
    """Wait for the hooks for as long as they get on, and give up after `timeout` seconds in which none does."""
    drivers = dispatcher.drivers.values()
    for driver in drivers:
        driver.request()
    places, moved_at = None, time.monotonic()
    while not all(driver.served(_POLL) for driver in drivers if not driver.hook_state().gave_up):
        show(*dispatcher.place())
        if (now := [driver.hook_state().delivered_seq for driver in drivers]) != places:
            places, moved_at = now, time.monotonic()
        elif time.monotonic() > moved_at + timeout:
            return False
    _, last = dispatcher.place()
    show(last, last)
    return True
