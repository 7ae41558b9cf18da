"""Sends a stored run to hooks, through the same followers that feed them during training."""

import json
import time
import zlib
from collections.abc import Callable
from contextlib import closing
from typing import Any

from .._os.locks import is_locked
from .._text.masking import MASK, mask
from .._text.messages import warn
from .._values.config import plain_data
from ..errors import ReportingError
from ..journal.reader import JournalFile
from ..registry.discovery import PluginSource, locate
from ..runs.copies import info_for_replay
from ..runs.run import JOURNAL_FILE, LOCK_FILE, Run
from ..runs.stored import StoredRun
from ..settings.arguments import Arguments
from ..settings.plans import COMMAND_LINE, COMMON_OPTIONS, HookPlan, Layer, check_inactive, plan_hook, settings_layer
from .cursor import Cursor, CursorFile, stamp
from .dispatcher import Dispatcher

ShowProgress = Callable[[int, int], None]
"""Takes the seq that the slowest hook has reached, and the journal's last."""

_POLL = 0.2
_INSTALLED = (PluginSource.BUILT_IN, PluginSource.SYS_PATH, PluginSource.ENTRY_POINT)


class Replay:
    """Sends `stored` to its own hooks, or to those that `arguments` name."""

    def __init__(self, stored: StoredRun, arguments: Arguments, timeout: float, show: ShowProgress) -> None:
        self.sent_to: list[str] = []
        self._stored = stored
        self._arguments = arguments
        self._timeout = timeout
        self._show = show
        self._own: dict[str, dict[str, Any]] = stored.info.get("hooks", {})
        self._whole = True
        check_inactive(arguments.hooks or self._own, [Layer(COMMAND_LINE, arguments.options)])

    def run(self, follow: bool, again: bool) -> bool:
        """Returns whether every hook has everything."""
        if self._arguments.hooks:
            self._send(list(dict.fromkeys(self._arguments.hooks)), follow, again)
            return self._whole
        if self._is_live() and not follow:
            raise ReportingError(
                f"The run '{self._stored.info['name']}' is still being written, and its job feeds its own hooks. "
                "Add --follow to stand in for those that the job can't reach, or name others with --reporting."
            )
        stood_in: list[str] = []
        while self._is_live():
            stood_in = [name for name in self._own if CursorFile(self._stored.dir, name).load().unreachable]
            self._send(stood_in, follow, again)
            time.sleep(_POLL)
        self._send([name for name in self._own if name not in stood_in and (again or self._lacks(name))], False, again)
        return self._whole

    def _is_live(self) -> bool:
        return self._stored.status == "running" or bool(is_locked(self._stored.dir / LOCK_FILE))

    def _lacks(self, name: str) -> bool:
        with closing(JournalFile(self._stored.dir / JOURNAL_FILE)) as source:
            now = stamp(source.current_state(), self._stored.status)
        return CursorFile(self._stored.dir, name).load().closed != now or bool(self._arguments.options.get(name))

    def _send(self, names: list[str], follow: bool, again: bool) -> None:
        plans = {self._cursor_key(plan): plan for name in names if (plan := self._plan(name))}
        if not plans:
            return
        stored = self._stored
        for key in plans if again else ():
            with closing(CursorFile(stored.dir, key)) as file:
                file.save(Cursor())
        base_dir = stored.dir.parents[1] if stored.dir.parent.name == "runs" else stored.dir.parent
        context = {"config_file": stored.info["config"], "task": stored.info["task"], "base_dir": str(base_dir)}
        source = JournalFile(stored.dir / JOURNAL_FILE)
        run = Run(stored.dir, info_for_replay(stored.dir, stored.info), resumed=True)
        dispatcher = Dispatcher(plans, run, source, context, replaying=True)
        dispatcher.open(self._timeout)
        self.sent_to += [plan.name for plan in plans.values()]
        patience = min(1.0, self._timeout)
        try:
            dispatcher.begin()
            while follow and self._is_live():
                self._show(*dispatcher.place())
                time.sleep(_POLL)
            if drain(dispatcher, self._timeout, self._show):
                patience = self._timeout
        finally:
            self._whole &= dispatcher.close(stored.status, patience)

    def _plan(self, name: str) -> HookPlan | None:
        stored = {key: value for key, value in self._own.get(name, {}).items() if key not in COMMON_OPTIONS}
        secrets = [key for key, value in stored.items() if MASK in json.dumps(value)]
        own = Layer("the run", {name: {key: value for key, value in stored.items() if key not in secrets}})
        settings = settings_layer(self._arguments.settings)
        layers = [*([own, settings] if self._arguments.settings else [settings, own])]
        layers.append(Layer(COMMAND_LINE, self._arguments.options))

        chosen = bool(self._arguments.hooks) or any("module" in layer.hooks.get(name, {}) for layer in layers)
        if not chosen:  # a run's files may come from anyone, so their word gets only installed code imported
            location = None if self._own[name].get("module") else locate(name, cwd=False)
            if location is None or location.way not in _INSTALLED:
                warn(
                    f"the run's hook '{name}' is not an installed one, so it is loaded only if you name it: "
                    f"add --reporting {name}, with --{name}:module FILE.py unless it is in the working directory."
                )
                self._whole = False
                return None
        plan = plan_hook(name, layers)
        if plan is None or (plan.plugin.resumes_from == "now" and not self._arguments.hooks):
            return None
        if missing := [key for key in secrets if key not in plan.given]:
            flags = " ".join(f"--{name}:{key} {key.upper()}" for key in missing)
            warn(f"a run keeps no secrets, so the hook '{name}' is left out. Add {flags}.")
            self._whole = False
            return None
        return plan

    def _cursor_key(self, plan: HookPlan) -> str:
        """Other options than the run's own may mean another destination, which has had nothing yet."""
        options = mask(plain_data(plan.options))
        own = {key: value for key, value in self._own.get(plan.name, {}).items() if key not in COMMON_OPTIONS}
        if options == own:
            return plan.name
        return f"{plan.name}-{zlib.crc32(json.dumps(options, sort_keys=True).encode()):08x}"


def drain(dispatcher: Dispatcher, timeout: float, show: ShowProgress) -> bool:
    """Wait for the hooks for as long as they get on, and give up after `timeout` seconds in which none does."""
    drivers = dispatcher.drivers.values()
    for driver in drivers:
        driver.request()
    places, moved_at = None, time.monotonic()
    while not all(driver.served(_POLL) for driver in drivers if not driver.standing().gave_up):
        show(*dispatcher.place())
        if (now := [driver.standing().delivered_seq for driver in drivers]) != places:
            places, moved_at = now, time.monotonic()
        elif time.monotonic() > moved_at + timeout:
            return False
    _, last = dispatcher.place()
    show(last, last)
    return True
