"""A run's last message: what each hook has missed, and the command that sends it."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from .._text.masking import mask
from .._text.messages import counted, warn
from ..journal.reader import JournalFile
from ..journal.state import count_outside
from ..registry.discovery import PluginSource
from ..settings.layers import COMMAND_LINE
from ..settings.plans import HookPlan
from .follower import HookState


def report_shortfalls(
    hooks: Sequence[tuple[HookPlan, HookState]], source: JournalFile, directory: Path, replaying: bool
) -> bool:
    """Warn if any hook lacks something, and return whether everything arrived."""
    journal, shortfalls = source.current_state(), []
    for plan, state in hooks:
        if missed := state.skipped + count_outside(journal.superseded, state.safe_seq + 1, journal.seq):
            what = counted(missed, "record")
        elif lost := state.lost_notices:
            what = "a note or rewind" if lost == 1 else f"{lost:,} notes or rewinds"
        else:
            what = "no record, but did not finish"
        if state.lost_notices or not state.closed:
            shortfalls.append(f"{plan.name} missed {what} ({state.trouble or 'out of time'})")
    behind = [plan for plan, state in hooks if not state.closed and not plan.plugin.wants_only_new]
    if behind and source.path.exists():
        warn(f"{'; '.join(shortfalls)}. To send the rest: {_replay_command(behind, directory, replaying)}")
    elif shortfalls:
        warn(f"{'; '.join(shortfalls)}.")
    return not shortfalls


def _replay_command(plans: Sequence[HookPlan], directory: Path, replaying: bool) -> str:
    words = ["reporting", "replay", str(directory)]
    plugins = [plan.plugin for plan in plans if plan.plugin.origin.source != PluginSource.BUILT_IN]
    if replaying or plugins:  # a run's files alone never get a plugin imported
        words += ["--reporting", *(plan.name for plan in plans)]
    for plugin in plugins:
        module = plugin.origin.path or plugin.origin.module
        if plugin.origin.source != PluginSource.ENTRY_POINT:
            words += [f"--{plugin.name}:module", str(module) if module not in (None, "__main__") else "ITS_FILE.py"]
    for plan in plans:
        for key, value in plan.options.items():
            if key in plan.plugin.secret_options or mask(value, key) != value:
                words += [f"--{plan.name}:{key}", key.upper()]
            elif replaying and plan.origins[key] == COMMAND_LINE:
                words.append(f"--{plan.name}:{key}={value}")
    return shlex.join(words)
