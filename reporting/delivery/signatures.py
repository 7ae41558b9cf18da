"""Signs what a run may make its reader do, with a key in the user's home, to know their runs from other people's.

The folder itself is no proof: whoever unpacks it owns its files, and anyone can write a user's name into them.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from .._os.user_key import keyed_digest
from .._values.json_safe import strict
from ..registry.discovery import PluginSource
from ..runs.run import Run
from ..runs.state_file import StateFile
from ..settings.plans import HookPlan

_STAY_IN_RUN = ("console", "csv", "log", "output", "system", "tensorboard")


def record_hooks(info: dict[str, Any], plans: Iterable[HookPlan]) -> None:
    """Store in a run's `info` the hooks that a replay can find by name, and this user's signatures for them."""
    named = [plan for plan in plans if plan.plugin.origin.source != PluginSource.OBJECT]
    info["hooks"] = {plan.name: plan.masked(plan.given) for plan in named}
    if signatures := {plan.name: _sign(_choice_of(info, plan.name)) for plan in named if not stays_in_run(plan)}:
        info["signatures"] = signatures


def is_signed(info: Mapping[str, Any], name: str) -> bool:
    """Whether this user gave the hook `name` the options that the run's `info` holds."""
    signature = (info.get("signatures") or {}).get(name)
    return signature is not None and signature == _sign(_choice_of(info, name))


def stays_in_run(plan: HookPlan) -> bool:
    """Whether the hook writes only to the run's folder or the terminal, so that anyone's run may ask for it."""
    return plan.plugin.is_built_in and plan.name in _STAY_IN_RUN and not plan.options


def _sign(data: Any) -> str:
    """This user's signature for plain `data`."""
    return keyed_digest(json.dumps(strict(data), sort_keys=True).encode())


def _choice_of(info: Mapping[str, Any], name: str) -> list[Any]:
    # A relative path among the options starts at the run's working directory.
    return [name, info["hooks"].get(name), info.get("cwd")]


class SendReceipt:
    """A receipt, in the folder of `run`, for what it has sent to `destination`. `fields` is empty if there is none.

    Anyone can write that file, so what it names may be changed or deleted only if it `is_own`: signed by this user,
    for this run.
    """

    def __init__(self, run: Run, destination: str) -> None:
        self._file, self._run_id = StateFile(run.dir, "xpctl.json"), run.id
        # A copy of a run also holds its original's receipts.
        self._key = f"{destination} {run.id}" if run.info.get("copy_of") else destination
        saved = self._file.load().get(self._key)
        self.fields = {name: str(text) for name, text in saved.items()} if isinstance(saved, dict) else {}
        self.is_own = self.fields.pop("signature", None) == _sign([self._key, run.id, self.fields])

    def save(self, **fields: str) -> None:
        signed = {**fields, "signature": _sign([self._key, self._run_id, fields])}
        self._file.save({**self._file.load(), self._key: signed})
