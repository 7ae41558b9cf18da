"""Which hyperparameters only name their run: its folder, name, id or start time, or the checkpoint it resumed from.

A key's name never decides that, since `drop_path` is a setting. Nor does it suffice that a value is the run's name,
since runs are often named after their model. So every run's value must be seen to name it, and where that could be a
coincidence, the key must be named like a label too.
"""

import calendar
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from .._values.config import dotted
from ..naming import snake_case
from .rows import RunRow

_OUTPUT = (
    r"run|job|trial|exp|experiment|out|output|save|logs?|logging|logger|work|working|results?|wandb|tensorboard|tb"
)
_LABEL = re.compile(
    rf"(.*_)?({_OUTPUT}|hub_model)(_?(dir|directory|folder|path|file|name|id|to|prefix|root))+"
    rf"|{_OUTPUT}|name|id|uuid|dir|(.*_)?(checkpoint|ckpt|base)_?dir"
    r"|(.*_)?(timestamp|datetime|start_time|started|created)(_at)?|time|date|now"
)
_CHECKPOINT = re.compile(r"(\b|_)(resume|restore|ckpt|checkpoint|load_from|load_path|load$)(\b|_)")
_UNIX_TIME = re.compile(r"(?<!\d)\d{10}")
_DATE = re.compile(r"(?:(20\d\d)\D?([01]\d)\D?|([A-Z][a-z]{2}))([0-3]\d)\D{0,2}([0-2]\d)\D?([0-5]\d)")
_START_UP = 600  # seconds that may pass between a job reading the clock and the start of its run
_ANY_ZONE = 15 * 3600  # seconds that cover any time zone's offset


def run_labels(
    rows: Sequence[RunRow], params: Sequence[Mapping[str, Any]], keys: Sequence[str], seeds: Sequence[str]
) -> list[str]:
    """The `keys` whose value names its run, in every run that has one. `seeds` are the keys of the runs' seeds."""
    bases = [_base_dir(row) for row in rows]
    seeds_in: dict[str, set[str]] = {}
    for row, base, each in zip(rows, bases, params, strict=True):
        seeds_in.setdefault(base, set()).add(repr([each.get(key) for key in seeds]) if seeds else row.name)
    # A base_dir that holds one seed is that run's folder too, as a trainer's output_dir is.
    folders = [
        base if len(seeds_in[base]) == 1 < len(seeds_in) else row.run.location
        for row, base in zip(rows, bases, strict=True)
    ]

    def is_label(key: str) -> bool:
        given = [each.get(key) not in (None, "") for each in params]
        named = zip(rows, folders, params, given, strict=True)
        return any(given) and all(_names_run(row, folder, key, each[key]) for row, folder, each, has in named if has)

    return list(filter(is_label, keys))


def restore_first_checkpoints(rows: Sequence[RunRow], params: Sequence[dict[str, Any]]) -> list[str]:
    """Where a later attempt was told to resume, give `params` the first attempt's value. Returns those keys."""
    restored = {}
    for row, each in zip(rows, params, strict=True):
        if row.run.info.get("started") != row.run.info.get("created") and len(row.attempts) > 1:
            first = dotted(row.attempts[0].config or row.params)
            for key, value in list(each.items()):
                is_about_resuming = _CHECKPOINT.search(snake_case(key)) or value == "resume"
                is_path_or_switch = isinstance(value, (str, bool))  # unlike `checkpoint_every`, a number
                if is_about_resuming and is_path_or_switch and first.get(key) != value:
                    restored[key] = each.pop(key)
                    each.update({key: first[key]} if key in first else {})
    return list(restored)


def may_be_label(key: str) -> bool:
    """Whether the key is named like a label, as `output_dir` and `run_name` are."""
    return bool(_LABEL.fullmatch(name := snake_case(key)) or "resume" in name)


def _names_run(row: RunRow, folder: str, key: str, value: Any) -> bool:
    info, text = row.run.info, str(value)
    if type(value) not in (str, int, float):
        return False
    is_suggested = may_be_label(key)
    early, late = (_ANY_ZONE, _ANY_ZONE) if is_suggested and "resume" not in key else (_START_UP, 60)
    starts = [info.get("created") or 0, info.get("started") or 0]
    if any(start - early <= moment <= start + late for moment in _moments_in(text, starts[0]) for start in starts):
        return True
    path = PurePath(os.path.abspath(os.path.join(info.get("cwd") or "", text)))
    if (info.get("id") and info["id"] in text) or ("/" in text and path.is_relative_to(folder)):
        return True
    own = filter(None, [info.get("name"), os.path.basename(row.run.location), os.path.basename(folder)])
    names = [re.sub(r"-rerun-\d+$", "", name) for name in own]  # a rerun has the settings that named the first run
    return is_suggested and any(f"_{snake_case(name)}_" in f"_{snake_case(text)}_" for name in names)


def _moments_in(text: str, start: float) -> Iterator[float]:
    """The times that `text` may spell, in UTC or local time. TensorBoard's `Jan31_09-30` is in `start`'s year."""
    yield from map(float, _UNIX_TIME.findall(text))
    for year, month, month_name, day, hour, minute in _DATE.findall(text):
        with suppress(ValueError, OverflowError):
            month = month or time.strptime(month_name, "%b").tm_mon
            date = (int(year or time.gmtime(start).tm_year), int(month), int(day), int(hour), int(minute), 0, 0, 0, -1)
            yield from (calendar.timegm(date), time.mktime(date))


def _base_dir(row: RunRow) -> str:
    parent = os.path.dirname(row.run.location)
    return os.path.dirname(parent) if os.path.basename(parent) == "runs" else parent
