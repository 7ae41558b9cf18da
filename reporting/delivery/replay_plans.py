"""Which hooks a replay feeds, with which options. A run may be anyone's, so its word alone chooses no destination."""

import json
import shlex
import zlib
from collections.abc import Mapping
from typing import Any

from .._text.masking import was_masked
from .._text.messages import Warnings
from ..registry.discovery import PluginSource, locate
from ..settings.arguments import Arguments
from ..settings.layers import COMMAND_LINE, Layer, settings_layer
from ..settings.plans import COMMON_OPTIONS, HookPlan, check_inactive, plan_hook
from .signatures import is_signed

_INSTALLED = (PluginSource.BUILT_IN, PluginSource.SYS_PATH, PluginSource.ENTRY_POINT)
_THE_RUN = "the run"
_UNSIGNED = "the run does not carry your signature"


class ReplayPlanner:
    """Plans hooks from a run's `info` and the reader's `arguments`. With `trust`, the run counts as the reader's own.

    `left_out` tells whether a hook had to be left out, which a warning has then said.
    """

    def __init__(self, info: Mapping[str, Any], arguments: Arguments, trust: bool) -> None:
        self.left_out = False
        self._info = info
        self._arguments = arguments
        self._trust = trust
        self._settings = settings_layer(arguments.settings)
        self._flags = Layer(COMMAND_LINE, arguments.options)
        self._warnings = Warnings()
        check_inactive(arguments.hooks or info["hooks"], [self._flags])

    def plan(self, name: str) -> HookPlan | None:
        """The hook `name` with its options, or None if it is to get nothing."""
        is_named = name in self._arguments.hooks
        if not is_named and not self._may_import(name):
            return self._leave_out(
                f"the run's hook '{name}' is not an installed one, so it is loaded only if you name it: "
                f"add --reporting {name}, with --{name}:module FILE.py unless it is in the working directory."
            )
        stored = self._stored_options(name)
        secrets = [key for key, value in stored.items() if was_masked(value, key)]
        stored = {key: value for key, value in stored.items() if key not in secrets}
        plan = self._merge(name, stored)
        if plan and (declared := [key for key in plan.plugin.secret_options if stored.get(key)]):
            secrets, stored = [*secrets, *declared], {key: stored[key] for key in stored if key not in declared}
            plan = self._merge(name, stored)
        if plan is None or (plan.plugin.resumes_from == "now" and not is_named):
            return None
        if not self._is_trusted(name):
            doubtful = self._only_the_run_gives(plan, stored)
            flags = shlex.join(f"--{name}:{key}={_as_typed(stored[key])}" for key in doubtful)
            if doubtful and is_named:
                self._warnings.once(f"{_UNSIGNED}, so {flags} is not used. To use it, give it yourself or add --trust.")
                return self._merge(name, {key: value for key, value in stored.items() if key not in doubtful})
            is_set_up = bool(self._settings.hooks.get(name) or self._flags.hooks.get(name))
            if doubtful or not (is_named or is_set_up or plan.stays_in_run):
                return self._leave_out(
                    f"{_UNSIGNED}, so its hook '{name}' is left out. If you want the run sent there, "
                    f"add --trust, or: --reporting {name} {flags}".rstrip()
                )
        if missing := [key for key in secrets if key not in plan.given]:
            flags = " ".join(f"--{name}:{key} {key.upper()}" for key in missing)
            return self._leave_out(f"a run keeps no secrets, so the hook '{name}' is left out. Add {flags}.")
        return plan

    def is_readers_run(self) -> bool:
        """Whether the reader has signed any of the run's hooks, or says that the run is theirs."""
        return self._trust or any(map(self._is_trusted, self._info["hooks"]))

    def _is_trusted(self, name: str) -> bool:
        """Whether what the run says of the hook `name` is the reader's own word."""
        return self._trust or is_signed(self._info, name)

    def cursor_key(self, plan: HookPlan) -> str:
        """The name of the cursor for `plan`. Other options than the run's may mean a destination that has nothing."""
        options = plan.masked(plan.options)
        if options == self._stored_options(plan.name):
            return plan.name
        return f"{plan.name}-{zlib.crc32(json.dumps(options, sort_keys=True).encode()):08x}"

    def _stored_options(self, name: str) -> dict[str, Any]:
        return {key: value for key, value in self._info["hooks"].get(name, {}).items() if key not in COMMON_OPTIONS}

    def _may_import(self, name: str) -> bool:
        if any("module" in layer.hooks.get(name, {}) for layer in (self._settings, self._flags)):
            return True
        location = None if self._info["hooks"][name].get("module") else locate(name, cwd=False)
        return location is not None and location.source in _INSTALLED

    def _merge(self, name: str, stored: dict[str, Any], settings_win: bool = False) -> HookPlan | None:
        run = Layer(_THE_RUN, {name: stored})
        weaker = [run, self._settings] if settings_win or self._arguments.settings else [self._settings, run]
        return plan_hook(name, [*weaker, self._flags])

    def _only_the_run_gives(self, plan: HookPlan, stored: dict[str, Any]) -> list[str]:
        """The options of `plan` that may choose a destination, and differ from what the reader would have."""
        readers = self._merge(plan.name, stored, settings_win=True) or plan
        usual = {key: option.default for key, option in plan.plugin.options.items()}
        usual |= {key: value for key, value in readers.given.items() if readers.origins[key] != _THE_RUN}
        harmless = plan.plugin.attribute("harmless_options", None)
        if not isinstance(harmless, (tuple, list)):
            harmless = [key for key, value in plan.given.items() if isinstance(value, (bool, float))]
        return [
            key
            for key, value in plan.given.items()
            if plan.origins[key] == _THE_RUN and key not in harmless and value != usual.get(key)
        ]

    def _leave_out(self, message: str) -> HookPlan | None:
        self._warnings.once(message)
        self.left_out = True
        return None


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
