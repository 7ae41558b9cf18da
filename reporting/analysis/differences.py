"""Why two runs differ, or a run's attempts: their settings, code, packages and command, and where their curves part."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from .._values.config import dotted
from ..runs.run import Attempt
from .hyperparameters import differing_keys, marked_settings, settings_of
from .restarts.faithfulness import Difference, first_difference, is_repeatable
from .rows import RunRow

Pairs = dict[str, dict[str, Any]]
"""For each name, its value under "a" and under "b". A side that lacks it has no entry."""


@dataclass
class Differences:
    """What differs between `a` and `b`, which name two runs or two attempts.

    Attributes:
        settings: The hyperparameters.
        process: The `commit`, `command` and `host`.
        changes: For each file, what was not committed, as git's patch.
        packages: The installed packages' versions.
        unknown: What one of the two has not recorded, and is not compared.
        compared: How many of their records were compared, up to `parting`.
        parting: The first point that differs, with `a`'s value `before` and `b`'s `after`.
    """

    a: str
    b: str
    settings: Pairs
    process: Pairs
    changes: Pairs = field(default_factory=dict)
    packages: Pairs = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    compared: int = 0
    parting: Difference | None = None


def between_runs(a: RunRow, b: RunRow) -> Differences:
    """How two runs differ. A run's code and command are those of its latest attempt that trained."""
    found = _between((a.name, b.name), [a.trained, b.trained], settings_of([a, b]))
    found.compared, found.parting = first_difference(
        a.run.cache.columns(is_repeatable), b.run.cache.columns(is_repeatable)
    )
    return found


def between_attempts(row: RunRow) -> list[Differences]:
    """How each attempt differs from the one before it. Curves are compared over the steps that it redid."""
    found = []
    for pair in pairwise(row.attempts):
        names = f"attempt {pair[0].number}", f"attempt {pair[1].number}"
        found.append(_between(names, pair, [marked_settings(dotted(each.config), each.fingerprints) for each in pair]))
        own = (each for each in row.resumes if each.restarted and pair[1].first_seq - 1 <= each.seq <= pair[1].last_seq)
        if pair[1].trained and (resume := next(own, None)):
            found[-1].compared, found[-1].parting = resume.compared, resume.difference
    return found


def _between(names: tuple[str, str], attempts: Sequence[Attempt], settings: Sequence[Mapping[str, Any]]) -> Differences:
    process = [{"commit": each.git_commit, "command": each.argv, "host": each.host} for each in attempts]
    found = Differences(*names, differing(settings), differing(process))
    patches, packages = [each.git_diff for each in attempts], [each.packages for each in attempts]
    if None in patches:
        found.unknown.append("uncommitted changes")
    else:
        found.changes = differing([_by_file(patch or "") for patch in patches])
    if all(packages):
        found.packages = dict(sorted(differing(packages).items(), key=lambda item: item[0].lower()))
    else:
        found.unknown.append("packages")
    return found


def differing(sides: Sequence[Mapping[str, Any]], names: Sequence[str] = "ab") -> Pairs:
    return {
        key: {name: side[key] for name, side in zip(names, sides, strict=True) if key in side}
        for key in differing_keys(sides)
    }


def _by_file(patch: str) -> dict[str, str]:
    """Split a patch by file. Git's `index` lines are dropped, since they differ between commits for one change."""
    parts = re.split(r"(?m)^(?=diff --git )", re.sub(r"(?m)^index \w+\.\.\w+.*\n", "", patch))
    return {part.partition("\n")[0].rpartition(" b/")[2]: part for part in parts if part}
