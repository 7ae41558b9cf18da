"""The tools whose logs the general rule would misread. Each is known by the names in a log's first entries."""

import re
from collections.abc import Collection
from pathlib import PurePath
from typing import Any

from ..naming import COUNTERS, STEP_NAMES, phase_and_set, timed_prefix
from .fields import plain_name, rows_of, tick_of
from .sources import NOTE, PARAMS, Row

RAY_FACTS = frozenset(
    "done date hostname node_ip pid trial_id experiment_id experiment_tag checkpoint_dir_name should_checkpoint".split()  # noqa: SIM905
)
"""Ray repeats these in every row. They describe the trial, and measure nothing."""


class Tool:
    """Makes rows of the entries in the log `origin`, by the general rule. `names` are the fields of its first entries.

    `part` is the training to read, one of `parts`.
    """

    def __init__(self, names: Collection[str], origin: str, part: str) -> None:
        self.names, self.origin, self.part = names, origin, part

    @staticmethod
    def wrote(names: Collection[str]) -> bool:
        return any(plain_name(name) in COUNTERS for name in names)

    @staticmethod
    def parts(names: Collection[str]) -> list[str]:
        """The trainings that the log holds side by side."""
        return [""]

    def rows(self, fields: dict[str, Any]) -> list[Row]:
        """The rows in the next entry's flat `fields`, which may be changed. Raises ValueError for a bad one."""
        return rows_of(fields)


class HuggingFace(Tool):
    """A Trainer's printed dicts, or the `log_history` in its state. Metrics are named as by our callback."""

    @staticmethod
    def wrote(names: Collection[str]) -> bool:
        return {"loss", "learning_rate", "epoch"} <= set(names) or timed_prefix(dict.fromkeys(names)) is not None

    def rows(self, fields: dict[str, Any]) -> list[Row]:
        if (prefix := timed_prefix(fields)) is None:
            return rows_of(fields)
        ticks = {name: fields.pop(name) for name in ("step", "epoch") if name in fields}
        if prefix == "train" and "train_loss" in fields:  # the closing totals: this loss is the whole run's mean
            return [Row(fields, tick_type=NOTE)]
        phase, name = phase_and_set(prefix, "Valid")
        metrics = {name + key.removeprefix(f"{prefix}_"): value for key, value in fields.items()}
        return [
            Row(metrics, tick_of(ticks.get("step", ticks.get("epoch"))), phase, "STEP" if "step" in ticks else "EPOCH")
        ]


class Mmengine(Tool):
    """`scalars.json`. An evaluation has no learning rate, and where training counts epochs, so does its `step`."""

    _epoch: Any = None

    @staticmethod
    def wrote(names: Collection[str]) -> bool:
        return {"data_time", "time", "step"} <= set(names) and any(name.endswith("lr") for name in names)

    def rows(self, fields: dict[str, Any]) -> list[Row]:
        if any(name in ("iter", "epoch") or name.endswith("lr") for name in fields):
            self._epoch = fields.get("epoch")
            return rows_of({name: value for name, value in fields.items() if name != "iter" or "step" not in fields})
        step = tick_of(fields.pop("step", None))
        # Unless `log_metric_by_epoch` is off. An epoch too short to be logged may lie between.
        counts_epochs = "epoch" in self.names and (self._epoch is None or step <= tick_of(self._epoch) + 1)
        return rows_of({"epoch" if counts_epochs else "step": step, **fields}, "Valid")


class Ray(Tool):
    """`progress.csv` or `result.json`."""

    _last_about: list[Row] | None = None

    @staticmethod
    def wrote(names: Collection[str]) -> bool:
        return "training_iteration" in map(plain_name, names)

    def rows(self, fields: dict[str, Any]) -> list[Row]:
        facts = {plain_name(name): fields.pop(name) for name in list(fields) if plain_name(name) in RAY_FACTS}
        facts = {name: value for name, value in facts.items() if name not in ("date", "done") and value is not None}
        params = {name.removeprefix("config/"): fields.pop(name) for name in list(fields) if name.startswith("config/")}
        records = rows_of({name: value for name, value in fields.items() if not name.endswith("_since_restore")})
        about = [row for row in (Row(params, tick_type=PARAMS), Row(facts, tick_type=NOTE)) if row.metrics]
        before, self._last_about = self._last_about, about
        return records if about == before else [*about, *records]


class EpisodeMonitor(Tool):
    """Stable-Baselines3's `monitor.csv`: a line of JSON, then each episode's reward, length and time."""

    _began: float | None = None
    _steps = 0

    @staticmethod
    def wrote(names: Collection[str]) -> bool:
        return {"r", "l", "t"} <= set(names)

    def rows(self, fields: dict[str, Any]) -> list[Row]:
        if "t_start" in fields:
            self._began = fields.pop("t_start")
            return [
                Row({name: value for name, value in fields.items() if value not in (None, "None")}, tick_type=PARAMS)
            ]
        reward, length, seconds = (fields.pop(name, None) for name in "rlt")
        if not isinstance(length, (int, float)) or not isinstance(seconds, (int, float)):
            raise ValueError("it has no length or time")
        self._steps += int(length)
        time = {"timestamp": self._began + seconds} if isinstance(self._began, (int, float)) else {"seconds": seconds}
        return rows_of({"step": self._steps, **time, "episode_reward": reward, "episode_length": length, **fields})


class TensorBoardDownload(Tool):
    """One curve as CSV. Only the file's name has its tag."""

    @staticmethod
    def wrote(names: Collection[str]) -> bool:
        return set(map(plain_name, names)) == {"wall_time", "step", "value"}

    def rows(self, fields: dict[str, Any]) -> list[Row]:
        tag = re.sub(r"^run[-_].*?-tag-| ?\(\d+\)$", "", PurePath(self.origin).stem)  # a browser numbers repeats
        return rows_of({tag if plain_name(name) == "value" else name: value for name, value in fields.items()})


class WandbHistory(Tool):
    """A run's history. Its `_step` may only count calls, so a step that the program has logged comes first."""

    _step: Any = None

    @staticmethod
    def wrote(names: Collection[str]) -> bool:
        return "_step" in names

    def rows(self, fields: dict[str, Any]) -> list[Row]:
        count = fields.pop("_step", None)
        media = tuple(name.removesuffix("_type") for name in fields if name.endswith("/_type"))
        fields = {name: value for name, value in fields.items() if not name.startswith(("_runtime", "_wandb", *media))}
        own = {plain_name(name): name for name in (*self.names, *fields) if name != "_step"}
        if counter := next((own[name] for name in STEP_NAMES if name in own), None):
            given = fields.pop(counter, None)
            count = self._step = (self._step or 0) if given is None else given
        if any(name.removeprefix("train/") == "train_runtime" for name in fields):  # a Hugging Face Trainer's totals
            totals = {name.removeprefix("train/"): value for name, value in fields.items() if name[0] != "_"}
            return [Row(totals, tick_type=NOTE)]
        return rows_of(fields if count is None else {**fields, "global_step": count})


class WandbChart(WandbHistory):
    """A chart's export: its x axis, and then `<run> - <metric>` with the copies `__MIN` and `__MAX`."""

    @staticmethod
    def wrote(names: Collection[str]) -> bool:
        return any(" - " in name and f"{name}__MIN" in names for name in names)

    @staticmethod
    def parts(names: Collection[str]) -> list[str]:
        return list(dict.fromkeys(name.rpartition(" - ")[0] for name in names if f"{name}__MIN" in names))

    def rows(self, fields: dict[str, Any]) -> list[Row]:
        axis = next(iter(self.names))
        own = {
            name.rpartition(" - ")[2]: value
            for name, value in fields.items()
            if name.rpartition(" - ")[0] == self.part and not name.endswith(("__MIN", "__MAX"))
        }
        return super().rows({**own, axis: fields.get(axis)}) if own.keys() - {"_step"} else []


TOOLS = (WandbChart, WandbHistory, TensorBoardDownload, EpisodeMonitor, Ray, Mmengine, HuggingFace, Tool)


def tool_of(names: Collection[str]) -> type[Tool] | None:
    """The tool that wrote a log with these `names`. None if no name is a step or an epoch."""
    return next((tool for tool in TOOLS if tool.wrote(names)), None)
