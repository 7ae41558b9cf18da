"""Which runs are repeats of one setting: those whose hyperparameters differ only in the seed, or in a label."""

import json
import math
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from .._text.masking import MASK
from ..errors import ReportingError, suggestion
from .rows import RunRow
from .run_labels import may_be_label, restore_first_checkpoints, run_labels, snake_case

Params = Mapping[str, Any]
"""Hyperparameters by dotted key."""

RUN = "run"
"""The key that holds a run's name where nothing shows that it repeats another. `over` and `by` can name it."""

_SEED = re.compile(r"(.*_)?(?<!num_)(?<!\bn_)(seed|seed_everything|seed_value|random_state)")


@dataclass
class Grouping:
    """`members` has each group's places among the runs, and `params` each run's settings.

    `keys` differ between groups, `over` are those that repeats may differ in, and `set_aside` only name their runs.
    `doubtful` are those of `keys` that may do no more than that. `trials` are equal for runs that drew the same random
    numbers, and None for a run without a seed.
    """

    members: list[list[int]]
    params: list[dict[str, Any]]
    keys: list[str]
    over: list[str]
    set_aside: list[str]
    doubtful: list[str]
    trials: list[Hashable]


def group_runs(rows: Sequence[RunRow], over: Sequence[str] | None = None, by: Sequence[str] = ()) -> Grouping:
    """As `group_by_params`, without the keys that are seen to name their runs.

    A run with no settings is a group of its own, and so are finished runs that have one and the same seed.
    """
    params = settings_of(rows)
    restored = restore_first_checkpoints(rows, params)
    keys = differing_keys(params)
    seeds = [key for key in keys if _is_seed(key, params)]
    labels = run_labels(rows, params, [key for key in keys if key not in seeds], seeds)
    several_tasks = len({row.task for row in rows}) > 1
    for row, settings in zip(rows, params, strict=True):
        if RUN in _listed([*(over or ()), *by]) or settings.keys() <= set(labels):
            settings.setdefault(RUN, row.name)
        if several_tasks:
            settings.setdefault("task", row.task)
    grouping = group_by_params(params, over, by, labels)
    reruns = [place for places in grouping.members if _are_reruns(places, rows, grouping) for place in places]
    for place in reruns:
        params[place].setdefault(RUN, rows[place].name)
    grouping = group_by_params(params, over, by, labels) if reruns else grouping
    grouping.set_aside += [key for key in restored if key not in keys]
    return grouping


def group_by_params(
    runs: Sequence[Params], over: Sequence[str] | None = None, by: Sequence[str] = (), labels: Collection[str] = ()
) -> Grouping:
    """`over` defaults to the seeds. The keys `by` split groups even if they are seeds or `labels`."""
    params = [flattened(each) for each in runs]
    known = dict.fromkeys(key for each in params for key in each)
    columns = _differing_columns(params)
    seeds = [key for key in known if _is_seed(key, params)]
    forced = [key for word in _listed(by) for key in keys_named(word, known)]
    named = [key for word in _listed(over or ()) for key in keys_named(word, known)]

    def values(chosen: Iterable[str]) -> list[tuple[Hashable, ...]]:
        return list(zip([None] * len(runs), *(columns[key] for key in chosen if key in columns), strict=True))

    def follows_named(key: str) -> bool:
        """As a loader's seed does that is made from the run's."""
        return not set(named).isdisjoint(seeds) and len(set(values([*named, key]))) == len(set(values(named)))

    pooled = [*named, *(key for key in seeds if key in columns and (not named or follows_named(key)))]
    pooled = [key for key in dict.fromkeys(pooled) if key not in forced]
    set_aside = [key for key in labels if key not in (*forced, *pooled)]
    keys = [key for key in columns if key not in (*pooled, *set_aside)]
    groups: dict[Hashable, list[int]] = {}
    for place, setting in enumerate(values(keys)):
        groups.setdefault(setting, []).append(place)
    draws = values(key for key in pooled if key in seeds or key == RUN or not may_be_label(key))
    doubtful = [key for key in keys if key not in (*forced, *seeds) and _is_doubtful(key, columns[key], draws)]
    if len(set(values(key for key in keys if key not in doubtful))) == len(groups):
        doubtful = []
    is_seeded = [any(str(each.get(key)).isdigit() for key in seeds) for each in params]
    trials: list[Hashable] = [draw if seeded else None for draw, seeded in zip(draws, is_seeded, strict=True)]
    return Grouping(list(groups.values()), params, keys, pooled, set_aside, doubtful, trials)


def settings_of(rows: Sequence[RunRow]) -> list[dict[str, Any]]:
    """Each run's hyperparameters, without where it was sent. Secrets that differ get marks that differ."""
    settings = [marked_settings(row.params, row.run.info.get("fingerprints") or {}) for row in rows]
    unmarked: dict[str, list[int]] = {}
    for place, (row, each) in enumerate(zip(rows, settings, strict=True)):
        if not row.run.info.get("fingerprints") and _masked_keys(each):
            unmarked.setdefault(repr(each), []).append(place)
    for places in unmarked.values():  # runs of earlier releases have only their config's hash to tell
        if len({rows[place].run.info.get("sha1") for place in places}) > 1:
            for place in places:
                for key in _masked_keys(settings[place]):
                    settings[place][key] += f" #{str(rows[place].run.info.get('sha1'))[:8]}"
    return settings


def marked_settings(params: Params, fingerprints: Mapping[str, str]) -> dict[str, Any]:
    settings = flattened({key: value for key, value in params.items() if key.split(".")[0] != "reporting"})
    for key in _masked_keys(settings):
        if mark := next((mark for top, mark in fingerprints.items() if f"{key}.".startswith(f"{top}.")), None):
            settings[key] += f" #{mark}"
    return settings


def flattened(params: Params, every_list: bool = False) -> dict[str, Any]:
    """With keys such as `envs.0.seed` for what is inside a list that holds sections, or inside `every_list`."""
    flat: dict[str, Any] = {}
    for key, value in params.items():
        if isinstance(value, (list, dict)) and value and (every_list or _holds_section(value)):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            flat |= flattened({f"{key}.{name}": item for name, item in items}, every_list)
        else:
            flat[key] = value
    return flat


def differing_keys(runs: Sequence[Params]) -> list[str]:
    return list(_differing_columns(runs))


def keys_named(word: str, keys: Iterable[str], required: bool = True) -> list[str]:
    """The key `word`; else those that end in it, as `train.seed` does in `seed`, or that it matches as a pattern."""
    keys = list(keys)
    for name in (word, re.sub(r"\[(\d+)]", r".\1", word.removeprefix("params."))):
        if name in keys:
            return [name]
    found = [key for key in keys if key.endswith(f".{name}") or key.startswith(f"{name}.") or fnmatchcase(key, name)]
    if required and not found:
        known = f"They have: {', '.join(keys[:40])}." if keys else "They have none; give them as Reporter(params=...)."
        hint = suggestion(name, [*keys, *(key.rpartition(".")[2] for key in keys)])
        raise ReportingError(f"No run has the hyperparameter '{word}'.{hint} {known}")
    return found


def same_number(one: float, other: float) -> bool:
    """Whether they differ by rounding at most: that of float64, or of float32 if one has visibly been through that."""
    if type(one) is type(other) is int or not (abs(one) < 1e38 and abs(other) < 1e38):
        return one == other
    return math.isclose(one, other, rel_tol=2.5e-7 if _is_float32(one) or _is_float32(other) else 1e-13)


def _is_float32(number: float) -> bool:
    """It has 24 bits, yet more decimals than a person would type."""
    return (math.frexp(number)[0] * 2**24).is_integer() and float(f"{number:.9g}") != number


def _differing_columns(runs: Sequence[Params]) -> dict[str, list[Hashable]]:
    """For each key that differs, something for each run that is equal where their values are."""
    columns: dict[str, list[Hashable]] = {}
    for key in dict.fromkeys(key for params in runs for key in params):
        values = [params.get(key, ...) for params in runs]
        if values.count(values[0]) == len(values) and len(set(map(type, values))) == 1:
            continue
        exact: dict[float, float] = {}
        first = math.nan
        for number in sorted({number for value in values for number in _floats_in(value)}):
            first = exact[number] = first if same_number(first, number) else number
        if len(set(column := [_spelled(value, exact) for value in values])) > 1:
            columns[key] = list(column)
    return columns


def _floats_in(value: Any) -> Iterator[float]:
    if type(value) is list:
        yield from (number for item in value for number in _floats_in(item))
    elif (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 2**24):
        yield value


def _spelled(value: Any, exact: dict[float, float]) -> str:
    """Equal for equal values: 1 is 1.0, and neither True nor "1"."""
    if type(value) is list:
        return f"[{','.join(_spelled(item, exact) for item in value)}]"
    if type(value) in (int, float):
        value = exact.get(value, value)
        return hex(int(value)) if type(value) is int or value.is_integer() else repr(value)
    return json.dumps(value, sort_keys=True) if isinstance(value, dict) else repr(value)


def _is_seed(key: str, runs: Sequence[Params]) -> bool:
    """`fixed_seed=True` and `num_seed=3` are settings."""
    is_named = _SEED.fullmatch(snake_case(key.rstrip("0123456789.").rpartition(".")[2]))
    return bool(is_named) and not any(isinstance(params.get(key), bool) for params in runs)


def _is_doubtful(key: str, column: list[Hashable], draws: Sequence[Hashable]) -> bool:
    """A value that two seeds share is a setting, unless the key is named like a label."""
    if may_be_label(key):
        return True
    return len(set(column)) == (len(set(zip(column, draws, strict=True))) if len(set(draws)) > 1 else len(column))


def _are_reruns(places: list[int], rows: Sequence[RunRow], grouping: Grouping) -> bool:
    trials = {(grouping.trials[n], *(repr(grouping.params[n].get(key)) for key in grouping.over)) for n in places}
    is_one_seed = len(trials) == 1 and grouping.trials[places[0]] is not None
    return is_one_seed and sum(rows[place].status == "finished" for place in places) > 1


def _listed(words: Sequence[str]) -> list[str]:
    """A word may list several, with commas."""
    return list(filter(None, map(str.strip, ",".join(words).split(","))))


def _holds_section(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_section, value)))


def _masked_keys(params: Params) -> list[str]:
    return [key for key, value in params.items() if type(value) is str and MASK in value]
