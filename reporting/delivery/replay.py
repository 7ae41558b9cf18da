"""Sends a stored run to hooks, through the same followers that feed them during training.

A run may be anyone's, so it chooses no code to import, and its options count only if the reader has signed them.
"""

import json
import os
import shlex
import time
import zlib
from contextlib import closing, suppress
from typing import Any

from .._os.locks import is_locked
from .._text.masking import MASK, was_masked
from .._text.messages import Warnings
from ..analysis.stored import StoredRun
from ..errors import ReportingError
from ..journal.reader import JournalFile
from ..registry.discovery import PluginSource, locate
from ..runs.copies import info_for_replay
from ..runs.info_file import load_info
from ..runs.run import JOURNAL_FILE, LOCK_FILE, Run, base_dir_of
from ..settings.arguments import Arguments
from ..settings.plans import COMMAND_LINE, COMMON_OPTIONS, HookPlan, Layer, check_inactive, plan_hook, settings_layer
from .cursor import Cursor, CursorFile, stamp
from .dispatcher import Dispatcher, ShowProgress
from .signatures import is_signed, stays_in_run

_POLL = 0.2
_INSTALLED = (PluginSource.BUILT_IN, PluginSource.SYS_PATH, PluginSource.ENTRY_POINT)
_UNSIGNED = "the run does not carry your signature"


class Replay:
    """Sends `stored` to its own hooks, or to those that `arguments` name.

    It gives up after `timeout` seconds without progress, and passes its progress to `show`. With `trust`, a run that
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
        self._hooks: dict[str, dict[str, Any]] = stored.info.get("hooks", {})
        self._is_complete = True
        self._trust = trust
        self._settings, self._flags = settings_layer(arguments.settings), Layer(COMMAND_LINE, arguments.options)
        self._warnings = Warnings()
        check_inactive(arguments.hooks or self._hooks, [self._flags])

    def run(self, follow: bool, again: bool) -> bool:
        """Send the run, and return whether all hooks have it all. `follow` tracks a live run; `again` starts over."""
        if self._arguments.hooks:
            self._send(list(dict.fromkeys(self._arguments.hooks)), follow, again)
            return self._is_complete
        if self._is_live() and not follow:
            raise ReportingError(
                f"The run '{self._stored.info['name']}' is still being written, and its job feeds its own hooks. "
                "Add --follow to deliver to those that the job can't reach, or name others with --reporting."
            )
        stood_in: list[str] = []
        while self._is_live():
            stood_in = [name for name in self._hooks if CursorFile(self._stored.dir, name).load().unreachable]
            self._send(stood_in, follow, again)
            time.sleep(_POLL)
        rest = [name for name in self._hooks if name not in stood_in and (again or self._is_behind(name))]
        self._send(rest, follow=False, again=again)
        return self._is_complete

    def _is_live(self) -> bool:
        return self._stored.status == "running" or bool(is_locked(self._stored.dir / LOCK_FILE))

    def _is_behind(self, name: str) -> bool:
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
        base_dir = base_dir_of(stored.dir)
        context = {"config_file": stored.info["config"], "task": stored.info["task"], "base_dir": str(base_dir)}
        source = JournalFile(stored.dir / JOURNAL_FILE)
        own = {key: x for key, x in info_for_replay(stored.dir, stored.info).items() if x is not stored.info.get(key)}
        own["again"] = again
        if not (self._trust or any(is_signed(stored.info, name) for name in self._hooks)):
            own |= {"cwd": os.getcwd(), "unsigned": True}  # a hook's relative paths start at `cwd`
        run = Run(stored.dir, {**stored.info, **own}, resumed=True)
        dispatcher = Dispatcher(plans, run, source, context, self._timeout, replaying=True)
        dispatcher.open()
        dispatcher.show_progress = self._show
        self.sent_to += [plan.name for plan in plans.values()]
        try:
            dispatcher.begin()
            while follow:
                dispatcher.report_progress()
                time.sleep(_POLL)
                follow = self._is_live()
                with suppress(ReportingError):  # its job may change the hyperparameters, and will end the run
                    run.info = {**load_info(run.dir), **own}
        except BaseException:
            dispatcher.show_progress = None
            dispatcher.close("running", 1.0)
            raise
        self._is_complete &= dispatcher.close(stored.status, self._timeout)

    def _plan(self, name: str) -> HookPlan | None:
        """The hook `name` with its options, or None if it is to get nothing."""
        is_named, is_trusted = name in self._arguments.hooks, self._trust or is_signed(self._stored.info, name)
        if not is_named and not self._may_import(name):
            return self._leave_out(
                f"the run's hook '{name}' is not an installed one, so it is loaded only if you name it: "
                f"add --reporting {name}, with --{name}:module FILE.py unless it is in the working directory."
            )
        stored = self._stored_options(name)
        secrets = [key for key, value in stored.items() if was_masked(value, key) or value in (MASK, [MASK])]
        stored = {key: value for key, value in stored.items() if key not in secrets}
        run = Layer("the run", {name: stored} if is_trusted else {})
        weaker = [run, self._settings] if self._arguments.settings else [self._settings, run]
        plan = plan_hook(name, [*weaker, self._flags])
        if plan is None or (plan.plugin.wants_only_new and not is_named):
            return None
        if not is_trusted:
            return self._vet_unsigned(plan, stored, is_named)
        if missing := [key for key in secrets if key not in plan.given]:
            flags = " ".join(f"--{name}:{key} {key.upper()}" for key in missing)
            return self._leave_out(f"a run keeps no secrets, so the hook '{name}' is left out. Add {flags}.")
        return plan

    def _vet_unsigned(self, plan: HookPlan, stored: dict[str, Any], is_named: bool) -> HookPlan | None:
        """An unsigned run's `plan`, which lacks the `stored` options, if it is named or they change nothing."""
        readers = plan.masked({key: option.default for key, option in plan.plugin.options.items()} | plan.options)
        unused = shlex.join(
            f"--{plan.name}:{key}={value if isinstance(value, str) else json.dumps(value)}"
            for key, value in stored.items()
            if value != readers.get(key)
        )
        if is_named and unused:
            self._warnings.once(f"{_UNSIGNED}, so {unused} is not used. To use it, give it yourself or add --trust.")
        if is_named or (not unused and (plan.given or stays_in_run(plan))):
            return plan
        return self._leave_out(
            f"{_UNSIGNED}, so its hook '{plan.name}' is left out. If you want the run sent there, "
            f"add --trust, or: --reporting {plan.name} {unused}".rstrip()
        )

    def _leave_out(self, message: str) -> HookPlan | None:
        self._warnings.once(message)
        self._is_complete = False
        return None

    def _may_import(self, name: str) -> bool:
        if any("module" in layer.hooks.get(name, {}) for layer in (self._settings, self._flags)):
            return True
        location = None if self._hooks[name].get("module") else locate(name, cwd=False)
        return location is not None and location.source in _INSTALLED

    def _cursor_key(self, plan: HookPlan) -> str:
        """The name of a hook's cursor. Options other than the run's may mean an empty destination, so get a new one."""
        options = plan.masked(plan.options)
        if options == self._stored_options(plan.name):
            return plan.name
        return f"{plan.name}-{zlib.crc32(json.dumps(options, sort_keys=True).encode()):08x}"

    def _stored_options(self, name: str) -> dict[str, Any]:
        return {key: value for key, value in self._hooks.get(name, {}).items() if key not in COMMON_OPTIONS}
