"""Runs' hyperparameters: which of them differ, and which of them a name on the command line means."""

import json
import math
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from .._text.masking import MASK
from .._text.messages import some_of
from ..errors import ReportingError, suggestion
from .rows import RunRow

Params = Mapping[str, Any]
"""Hyperparameters by dotted key."""


def settings_of(rows: Sequence[RunRow]) -> list[dict[str, Any]]:
    """Each run's hyperparameters, without the `reporting` section. Masked secrets that differ get distinct marks."""
    settings = [marked_settings(row.params, row.run.info.get("fingerprints") or {}) for row in rows]
    unmarked: dict[str, list[int]] = {}
    for place, (row, each) in enumerate(zip(rows, settings, strict=True)):
        if not row.run.info.get("fingerprints") and _masked_keys(each):
            unmarked.setdefault(repr(each), []).append(place)
    for places in unmarked.values():  # runs of earlier releases have only their config's hash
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
    """Expand each list that holds dicts into keys such as `envs.0.seed`; with `every_list`, all other lists too."""
    flat: dict[str, Any] = {}
    for key, value in params.items():
        if isinstance(value, (list, dict)) and value and (every_list or _holds_dict(value)):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            flat |= flattened({f"{key}.{name}": item for name, item in items}, every_list)
        else:
            flat[key] = value
    return flat


def differing_keys(runs: Sequence[Params]) -> list[str]:
    return list(differing_columns(runs))


def keys_named(word: str, keys: Iterable[str], required: bool = True) -> list[str]:
    """The key `word`; else those that end in it, as `train.seed` does in `seed`, or that it matches as a pattern."""
    keys = list(keys)
    for name in (word, re.sub(r"\[(\d+)]", r".\1", word.removeprefix("params."))):
        if name in keys:
            return [name]
    found = [key for key in keys if key.endswith(f".{name}") or key.startswith(f"{name}.") or fnmatchcase(key, name)]
    if required and not found:
        known = f"They have: {some_of(keys, 40)}." if keys else "They have none; give them as Reporter(params=...)."
        hint = suggestion(name, [*keys, *(key.rpartition(".")[2] for key in keys)])
        raise ReportingError(f"No run has the hyperparameter '{word}'.{hint} {known}")
    return found


def same_number(one: float, other: float) -> bool:
    """Whether two numbers differ by rounding at most: float64's, or float32's if one looks like a float32."""
    if type(one) is type(other) is int or not (abs(one) < 1e38 and abs(other) < 1e38):
        return one == other
    return math.isclose(one, other, rel_tol=2.5e-7 if _is_float32(one) or _is_float32(other) else 1e-13)


def _is_float32(number: float) -> bool:
    """Whether `number` has been through float32: it fits 24 bits, yet has more decimals than a person would type."""
    return (math.frexp(number)[0] * 2**24).is_integer() and float(f"{number:.9g}") != number


def differing_columns(runs: Sequence[Params]) -> dict[str, list[Hashable]]:
    """For each key that differs between runs, a token for each run. Tokens are equal where the values are."""
    columns: dict[str, list[Hashable]] = {}
    for key in dict.fromkeys(key for params in runs for key in params):
        values = [params.get(key, ...) for params in runs]
        if values.count(values[0]) == len(values) and len(set(map(type, values))) == 1:
            continue
        exact: dict[float, float] = {}
        first = math.nan
        for number in sorted({number for value in values for number in _floats_in(value)}):
            first = exact[number] = first if same_number(first, number) else number
        if len(set(column := [_canonical_text(value, exact) for value in values])) > 1:
            columns[key] = list(column)
    return columns


def _floats_in(value: Any) -> Iterator[float]:
    if type(value) is list:
        yield from (number for item in value for number in _floats_in(item))
    elif (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 2**24):
        yield value


def _canonical_text(value: Any, exact: dict[float, float]) -> str:
    """A text that is equal for equal values: 1 equals 1.0, but neither True nor "1"."""
    if type(value) is list:
        return f"[{','.join(_canonical_text(item, exact) for item in value)}]"
    if type(value) in (int, float):
        value = exact.get(value, value)
        return hex(int(value)) if type(value) is int or value.is_integer() else repr(value)
    return json.dumps(value, sort_keys=True) if isinstance(value, dict) else repr(value)


def _holds_dict(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_dict, value)))


def _masked_keys(params: Params) -> list[str]:
    return [key for key, value in params.items() if type(value) is str and MASK in value]
