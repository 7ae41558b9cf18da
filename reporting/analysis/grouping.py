"""Which runs are repeats of one setting: those whose hyperparameters differ only in the seed, or the like."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from ..errors import ReportingError, suggestion

Params = Mapping[str, Any]
"""Hyperparameters by dotted key."""

_ABOUT_THE_RUN = frozenset(
    "dir directory folder path file out output outdir logdir savedir workdir basedir log logs name id uuid time "  # noqa: SIM905
    "timestamp stamp date datetime now started created at job pid port host hostname trial run".split()
)
_ABOUT_THE_SETTING = frozenset(
    "model data dataset train arch backbone pretrained tokenizer optimizer optim loss env task max num n".split()  # noqa: SIM905
)
_DATE = re.compile(r"20\d\d\D?[01]\d\D?[0-3]\d\D{0,2}\d\d")


@dataclass
class Grouping:
    """`members` has each group's places among the runs, and `keys` the hyperparameters that differ between groups.

    `over` are the keys that repeats may differ in. `set_aside` differ from run to run, as an output folder does.
    """

    members: list[list[int]]
    keys: list[str]
    over: list[str]
    set_aside: list[str]


def group_by_params(runs: Sequence[Params], over: Sequence[str] | None = None, by: Sequence[str] = ()) -> Grouping:
    """`over` defaults to the keys called seed. The keys `by` split groups even if they differ in every run."""
    columns = _spelled_columns(runs)
    differing = {key: column for key, column in columns.items() if len(set(column)) > 1}
    if over is None:
        pooled = [key for key in differing if _words(key)[-1:] == ["seed"] or key.endswith("random_state")]
    else:
        pooled = _keys_listed(over, columns)
    forced = _keys_listed(by, columns)
    pooled = [key for key in dict.fromkeys(pooled) if key not in forced]
    keys = [key for key in differing if key not in pooled]
    unique = {key for key in keys if len(set(differing[key])) > 0.75 * len(runs) and key not in forced}
    # Do the seed and the settings that repeat tell most runs apart? Then text that is new in each run is a label.
    others = [column for key, column in differing.items() if key not in unique]
    told_apart = any(key in differing for key in pooled) and len(set(zip(*others, strict=True))) > max(2, len(runs) / 2)
    set_aside = [key for key in keys if key in unique and _labels_a_run(key, runs, differing[key], told_apart)]
    keys = [key for key in keys if key not in set_aside]
    groups: dict[tuple[str | None, ...], list[int]] = {}
    for place in range(len(runs)):
        groups.setdefault(tuple(differing[key][place] for key in keys), []).append(place)
    return Grouping(list(groups.values()), keys, pooled, set_aside)


def differing_keys(runs: Sequence[Params]) -> list[str]:
    return [key for key, column in _spelled_columns(runs).items() if len(set(column)) > 1]


def keys_named(word: str, keys: Iterable[str], required: bool = True) -> list[str]:
    """The key `word`; else those that end in it, as `train.seed` does in `seed`, or that it matches as a pattern."""
    keys = list(keys)
    for name in (word, word.removeprefix("params.")):
        if name in keys:
            return [name]
    found = [key for key in keys if key.endswith(f".{name}") or key.startswith(f"{name}.") or fnmatchcase(key, name)]
    if required and not found:
        known = f"They have: {', '.join(keys[:40])}." if keys else "They have none; give them as Reporter(params=...)."
        hint = suggestion(name, [*keys, *(key.rpartition(".")[2] for key in keys)])
        raise ReportingError(f"No run has the hyperparameter '{word}'.{hint} {known}")
    return found


def _keys_listed(words: Sequence[str], keys: Iterable[str]) -> list[str]:
    """A word may list several, with commas."""
    names = filter(None, map(str.strip, ",".join(words).split(",")))
    return [key for name in names for key in keys_named(name, keys)]


def _spelled_columns(runs: Sequence[Params]) -> dict[str, list[str | None]]:
    keys = dict.fromkeys(key for params in runs for key in params)
    return {key: [_spelled(params[key]) if key in params else None for params in runs] for key in keys}


def _spelled(value: Any) -> str:
    """Equal for equal values: 1 is 1.0, and neither True nor "1"."""
    if type(value) is int or (type(value) is float and value.is_integer()):
        return hex(int(value))
    return json.dumps(value, sort_keys=True) if isinstance(value, (dict, list)) else repr(value)


def _labels_a_run(key: str, runs: Sequence[Params], column: list[str | None], told_apart: bool) -> bool:
    """A learning rate that was drawn at random differs in every run too, and must not be averaged over."""
    values = [params[key] for params in runs if params.get(key) is not None]
    words = _words(key.rpartition(".")[2]) if not key.endswith(".name") else _words(key)
    if words and words[-1] in _ABOUT_THE_RUN and not _ABOUT_THE_SETTING.intersection(words):
        return True
    if all(type(value) in (int, float) and 1.4e9 < value < 4e9 and value % 1000 for value in values):  # Unix times
        return True
    if all(isinstance(value, str) for value in values):
        return all(_DATE.search(value) for value in values) or (told_apart and len(set(column)) == len(column))
    return False


def _words(key: str) -> list[str]:
    return re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower())
