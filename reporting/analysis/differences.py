"""Why two runs differ, or a run's attempts: their settings, code, packages and command, and where their curves part."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from .._values.config import dotted
from ..runs.run import Attempt
from .columns import METRIC
from .grouping import differing_keys, marked_settings, settings_of
from .restarts.faithfulness import Difference, is_repeated, measures_machine
from .rows import RunRow
from .stored import StoredRun

Pairs = dict[str, dict[str, Any]]
"""For each name, its value under "a" and under "b". A side that lacks it has no entry."""


@dataclass
class Differences:
    """What differs between `a` and `b`, which name two runs or two attempts.

    Attributes:
        settings: The hyperparameters.
        process: The `commit`, `command` and `host`.
        changes: For each file, what was not committed, as git's patch.
        packages: Their versions.
        unknown: What one of the two has not recorded, and is not compared.
        compared: How many points of their curves were compared, up to `parting`.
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
    """A run's code and command are those of its latest attempt that trained."""
    attempts = [row.run.attempts() for row in (a, b)]
    trained = [next((each for each in reversed(own) if each.trained), own[-1]) for own in attempts]
    found = _between((a.name, b.name), trained, settings_of([a, b]))
    found.compared, found.parting = _parting(a.run, b.run)
    return found


def between_attempts(run: StoredRun) -> list[Differences]:
    """Each attempt beside the one before it. The curves are the steps that it did again."""
    found, resumes = [], run.resumes()
    for pair in pairwise(run.attempts()):
        names = f"attempt {pair[0].number}", f"attempt {pair[1].number}"
        found.append(_between(names, pair, [marked_settings(dotted(each.config), each.fingerprints) for each in pair]))
        for resume in resumes:
            if resume.restarted and pair[1].first_seq - 1 == resume.seq and pair[1].trained:
                found[-1].compared, found[-1].parting = resume.compared, resume.difference
    return found


def _between(names: tuple[str, str], attempts: Sequence[Attempt], settings: Sequence[Mapping[str, Any]]) -> Differences:
    process = [{"commit": each.git_commit, "command": each.argv, "host": each.host} for each in attempts]
    found = Differences(*names, _pairs(settings), _pairs(process))
    patches, packages = [each.git_diff for each in attempts], [each.packages for each in attempts]
    if None in patches:
        found.unknown.append("uncommitted changes")
    else:
        found.changes = _pairs([_by_file(patch or "") for patch in patches])
    if all(packages):
        found.packages = dict(sorted(_pairs(packages).items(), key=lambda item: item[0].lower()))
    else:
        found.unknown.append("packages")
    return found


def _pairs(sides: Sequence[Mapping[str, Any]]) -> Pairs:
    return {
        key: {name: side[key] for name, side in zip("ab", sides, strict=True) if key in side}
        for key in differing_keys(sides)
    }


def _by_file(patch: str) -> dict[str, str]:
    """Without the lines that hold the files' hashes, which differ between commits where the change does not."""
    parts = re.split(r"(?m)^(?=diff --git )", re.sub(r"(?m)^index \w+\.\.\w+.*\n", "", patch))
    return {part.partition("\n")[0].rpartition(" b/")[2]: part for part in parts if part}


def _parting(a: StoredRun, b: StoredRun) -> tuple[int, Difference | None]:
    """Of the points that both have, how many agree before the first that `a` reported and that doesn't."""
    ours, theirs = (run.cache.columns(lambda key: key[0] == METRIC and not measures_machine(key[3])) for run in (a, b))
    agreeing: list[int] = []
    first: list[tuple[int, float, Difference]] = []
    for key in (key for key in ours if key in theirs):
        one, other = ours[key].whole(), theirs[key].whole()
        own = dict(zip(one.ticks, zip(one.seqs, one.floats(), strict=True), strict=True))
        values = dict(zip(other.ticks, other.floats(), strict=True))
        for tick, (seq, before) in own.items():
            if tick in values and not is_repeated(before, values[tick]):
                found = Difference(key[1], key[2], tick, key[3], before, values[tick])
                first.append((seq, -found.relative, found))
                break
            if tick in values:
                agreeing.append(seq)
    if not first:
        return len(agreeing), None
    end, _, parting = min(first, key=lambda each: each[:2])
    return sum(seq < end for seq in agreeing) + 1, parting
