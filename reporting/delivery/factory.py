"""Puts a follower together from its parts, in the job or in its companion."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._values.config import overlay
from ..journal.reader import JournalFile
from ..registry.plugin import Plugin
from ..runs.params import changes
from ..runs.run import Run
from .caller import HookCaller
from .cursor import Cursor, CursorFile
from .follower import Follower


class _HooksRun(Run):
    """The run with an `info` of its own: what a hook does to that must reach neither run.json nor the other hooks."""

    def __init__(self, run: Run) -> None:
        vars(self).update(vars(run), info=copy.deepcopy(run.info))
        self._original = run

    @property
    def dir(self) -> Path:  # type: ignore[override]
        return self._original.dir  # which follows a folder that is moved


class _ParamsSender:
    """Passes changed hyperparameters on to one hook, on its own thread. `context` is what the hook is built with."""

    def __init__(self, run: Run, context: Mapping[str, Any], caller: HookCaller) -> None:
        self._run, self._context, self._caller = run, context, caller
        self._sent = run.info["config"]

    def __call__(self) -> bool:
        """Returns whether the hook was called. After an outage it is called again."""
        if (config := self._run.info["config"]) is self._sent:
            return False
        if changed := changes(self._sent, config):
            self._context["run"].info.update(copy.deepcopy(dict(self._run.info)))
            own = self._context["config_file"]
            own.update(overlay(own, copy.deepcopy(changed)))
            self._caller.call("update_params", copy.deepcopy(changed))
        self._sent = config
        return bool(changed) and "update_params" in self._caller.methods


@dataclass
class FollowerFactory:
    """What the followers of one run have in common. `context` is what a hook's `init` gets, besides `run`."""

    run: Run
    source: JournalFile
    context: Mapping[str, Any]
    on_error: Callable[[BaseException], None] | None = None  # for a strict reporter
    replaying: bool = False
    keep_sample: Callable[[dict[str, float]], None] | None = None
    _copies: list[Run] = field(default_factory=list)

    def follower(self, key: str, plugin: Plugin, options: Mapping[str, Any], now: Cursor | None = None) -> Follower:
        """`key` names the cursor. A hook that wants only new records starts at `now`, by default the journal's end."""
        self._copies.append(run := _HooksRun(self.run))
        context = {**copy.deepcopy(self.context), "run": run}
        self.source.parse_cache.readers += plugin.is_built_in
        caller = HookCaller(plugin.name, self.on_error, training_goes_on=self.on_error is None and not self.replaying)
        return Follower(
            lambda: plugin.build(options, context),
            caller,
            self.source,
            CursorFile(run.dir, key),
            now,
            replaying=self.replaying,
            sharing=plugin.is_built_in,
            keep_sample=self.keep_sample,
            send_params=_ParamsSender(self.run, context, caller),
        )

    def share_info(self) -> None:
        """Bring each hook's copy of `run.info` up to date."""
        for run in self._copies:
            run.info.update(copy.deepcopy(self.run.info))
