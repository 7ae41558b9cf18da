"""Which runs are repeats of one setting: those whose hyperparameters differ only in the seed, or in a label."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..naming import is_seed
from .hyperparameters import Params, differing_columns, differing_keys, flattened, keys_named, settings_of
from .rows import RunRow
from .run_labels import may_be_label, restore_first_checkpoints, run_labels

RUN = "run"
"""The key that holds a run's name where nothing shows that it repeats another. `over` and `by` can name it."""


@dataclass
class Grouping:
    """Runs in groups: `members` has the indexes of each group's runs, and `params` each run's settings.

    `keys` differ between groups, `over` are those that repeats may differ in, and `set_aside` only name their runs.
    `doubtful` are those of `keys` that may be such labels too. `trials` are equal for runs that drew the same random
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
    """Group runs as `group_by_params` does, ignoring the keys whose values are seen only to name their run.

    A run with no settings is a group of its own, and so is each of several finished runs that share their one seed.
    """
    params = settings_of(rows)
    restored = restore_first_checkpoints(rows, params)
    keys = differing_keys(params)
    seeds = [key for key in keys if _is_seed(key, params)]
    labels = run_labels(rows, params, [key for key in keys if key not in seeds], seeds)
    several_tasks = len({row.task for row in rows}) > 1
    for row, settings in zip(rows, params, strict=True):
        if RUN in _split_at_commas([*(over or ()), *by]) or settings.keys() <= set(labels):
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
    """Group runs that differ only in `over` (by default the seeds) and `labels`. Keys in `by` always split groups."""
    params = [flattened(each) for each in runs]
    known = dict.fromkeys(key for each in params for key in each)
    columns = differing_columns(params)
    seeds = [key for key in known if _is_seed(key, params)]
    forced = [key for word in _split_at_commas(by) for key in keys_named(word, known)]
    named = [key for word in _split_at_commas(over or ()) for key in keys_named(word, known)]

    def values(chosen: Iterable[str]) -> list[tuple[Hashable, ...]]:
        return list(zip([None] * len(runs), *(columns[key] for key in chosen if key in columns), strict=True))

    def follows_named(key: str) -> bool:
        """Whether `key` varies only with the seeds named in `over`, as a loader's seed derived from the run's does."""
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


def _is_seed(key: str, runs: Sequence[Params]) -> bool:
    """Whether `key` holds a random seed. A switch such as `fixed_seed=True` does not."""
    return is_seed(key) and not any(isinstance(params.get(key), bool) for params in runs)


def _is_doubtful(key: str, column: list[Hashable], draws: Sequence[Hashable]) -> bool:
    """Whether `key` may be only a label: it is named like one, or no two seeds (or else runs) share a value of it."""
    if may_be_label(key):
        return True
    return len(set(column)) == (len(set(zip(column, draws, strict=True))) if len(set(draws)) > 1 else len(column))


def _are_reruns(places: list[int], rows: Sequence[RunRow], grouping: Grouping) -> bool:
    trials = {(grouping.trials[n], *(repr(grouping.params[n].get(key)) for key in grouping.over)) for n in places}
    is_one_seed = len(trials) == 1 and grouping.trials[places[0]] is not None
    return is_one_seed and sum(rows[place].status == "finished" for place in places) > 1


def _split_at_commas(words: Sequence[str]) -> list[str]:
    """The words, split at commas."""
    return list(filter(None, map(str.strip, ",".join(words).split(","))))
