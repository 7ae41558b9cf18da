"""Makes rows of wandb's own runs, which have a folder and a file for each time that they were started."""

import glob
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from .._os.files import read_inside
from .._text.masking import mask_argv
from ..adapters.axes import Axes, Records
from ..errors import MALFORMED, ReportingError, describe
from ..media import Audio, Histogram, Image, Table, Video
from ..media.values import is_media
from ..naming import by_phase
from .sources import ALERT, NOTE, PARAMS, RESTART, REWIND, SAMPLE, Row, Source, hooks_metric, own_run_ids
from .wandb_files import has_finished, nested, read_records

_FILES: dict[str, Any] = {"image-file": Image, "audio-file": Audio, "video-file": Video}
_STATUSES = {0: "finished", 255: "interrupted"}  # by exit code
_LEVELS = {"WARN": "warning", "ERROR": "error"}
_HOOKS_TICK = re.compile(r"tick/(.+)/([A-Z]+)")


def find_wandb_runs(files: list[Path]) -> Iterator[Source]:
    """The runs in those `files` that are wandb's. A run that was resumed has a folder for each start."""
    found = {path.parent.resolve() / path.name for path in files if path.suffix == ".wandb"}
    if len(found) == 1:  # one start may have been named, as by `latest-run`
        (one,) = found
        found |= set(one.parent.parent.glob(f"*run-*-{glob.escape(one.stem.removeprefix('run-'))}/*.wandb"))
    ours, runs = own_run_ids({path.parent.parent.parent for path in found}), dict[Path, list[list[Path]]]()
    for path in sorted(found, key=_start_order):
        if path.stem.removeprefix("run-") not in ours:
            trainings = runs.setdefault(path.parent.parent / path.name, [])
            if not trainings or _trains_anew(trainings[-1], path):
                trainings.append([])
            trainings[-1].append(path)
    return (WandbRun(starts) for trainings in runs.values() for starts in trainings)


class WandbRun(Source):
    """The `files` of one run's starts, oldest first.

    Its position holds how far each file has been read, and all that earlier records have said of the run.
    """

    has_id = True

    def __init__(self, files: list[Path]) -> None:
        super().__init__(str(files[0]), files[0].stem.removeprefix("run-"), files)
        self.axes, self.is_resumed = Axes(), False

    def beginning(self) -> str:
        return self.files[0].parent.name

    def rows(self, position: dict[str, Any]) -> Iterator[Row]:
        names, sizes = [path.parent.name for path in self.files], [path.stat().st_size for path in self.files]
        reached = position.get("bytes", {})
        if list(reached) != names[: len(reached)] or any(map(int.__gt__, reached.values(), sizes)):
            position.clear()
            yield Row({}, tick_type=REWIND)
        self._state, self.axes, self._expects_restart = position, Axes(**position.get("axes", {})), False
        self.facts, self.left_out = position.setdefault("facts", {}), position.setdefault("left_out", [])
        reached, total = position.setdefault("bytes", {}), sum(sizes)
        for number, (name, path) in enumerate(zip(names, self.files, strict=True)):
            self._folder, before = path.parent / "files", sum(sizes[:number])
            if name not in reached:
                reached[name] = 0
                position.update(step=None, exit=None, may_go_back=number > 0)
            for record, end in read_records(path, reached[name], self.leave_out):
                reached[name], self.share_read = end, (before + end) / total
                if reader := _READERS.get(kind := record.WhichOneof("record_type")):
                    try:
                        yield from reader(self, getattr(record, kind)) or ()
                    except MALFORMED as error:
                        self.leave_out(f"{path}: a record of {kind} is left out ({describe(error)}).")
        position["axes"], self.facts["goals"] = asdict(self.axes), self.axes.goals
        self.output = [(path.parent, "files/output.log") for path in self.files]
        self.has_ended = position["exit"] is not None
        self.status = _STATUSES.get(position["exit"], "failed") if self.has_ended else "interrupted"

    def _run(self, run: Any) -> Iterator[Row]:
        self.name, self.task, self.is_resumed = run.display_name or self.name, run.project, run.resume or run.resumed
        self.facts.setdefault("created", run.start_time.ToMicroseconds() / 1e6)
        self.facts.update({"tags": list(run.tags)} if run.tags else {}, host=run.host)
        self.facts.update({"git_commit": run.git.commit} if run.git.commit else {})
        yield Row(nested(run.config.update), tick_type=PARAMS)
        about = {"wandb_id": run.run_id, "group": run.run_group, "job_type": run.job_type, "notes": run.notes}
        about.update(sweep=run.sweep_id, name=run.display_name)
        yield Row({key: value for key, value in about.items() if value}, tick_type=NOTE)

    def _environment(self, job: Any) -> None:
        argv = job.program and mask_argv([job.code_path or job.program, *job.args])
        facts = {"argv": argv, "host": job.host, "user": job.username, "git_commit": job.git.commit}
        self.facts.update({key: value for key, value in facts.items() if value})

    def _config(self, config: Any) -> Iterator[Row]:
        if params := nested(config.update):
            if sections := [key for key, value in params.items() if isinstance(value, dict)]:
                yield Row(dict.fromkeys(sections), tick_type=PARAMS)  # wandb replaces one, where we would merge
            yield Row(params, tick_type=PARAMS)

    def _metric(self, metric: Any) -> None:
        is_min, is_max = metric.goal == metric.GOAL_MINIMIZE, metric.goal == metric.GOAL_MAXIMIZE
        is_min, is_max = (is_min, is_max) if metric.goal else (metric.summary.min, metric.summary.max)
        goal = None if is_min == is_max else "min" if is_min else "max"
        self.axes.define(metric.name or metric.glob_name, metric.step_metric, goal)

    def _tbrecord(self, _: Any) -> None:
        self._state["syncs_tensorboard"] = True

    def _history(self, history: Any) -> Iterator[Row]:
        state, axes = self._state, self.axes
        row = self._flat(nested(history.item))
        step, time = row.pop("_step", history.step.num), row.pop("_timestamp", None)
        is_first, previous, state["step"] = state["step"] is None, state["step"], step
        if is_first and state["may_go_back"]:  # offline, a step that only counts begins at 0 again
            axes.offset, axes.counter, axes.first_steps, axes.reached = 0 if step else axes.last + 1, None, {}, {}
        elif step != (0 if is_first else previous + 1):
            axes.is_stepped = True
        records = (own := self._with_own_ticks(row)) or axes.records(row, step)
        if state["may_go_back"] and (own or axes.has_own_ticks or (is_first and step > 0)):
            yield from () if self._expects_restart else [Row({}, tick_type=RESTART)]
            self._expects_restart, state["may_go_back"] = True, all(stream[0] != "Train" for stream, _, _ in records)
        for stream, tick, metrics in records:
            yield Row(metrics, tick, *stream, time)

    def _with_own_ticks(self, row: dict[str, Any]) -> Records:
        """The records of a row that `sync_tensorboard` or the `wandb` hook has made, and none for any other."""
        if self._state.get("syncs_tensorboard") and (key := next((k for k in row if k.endswith("global_step")), None)):
            phases = by_phase({name: value for name, value in row.items() if name not in (key, "_runtime")}, "Train")
            return [((phase, "STEP"), row[key], metrics) for phase, metrics in phases.items()]
        if found := next(filter(None, map(_HOOKS_TICK.fullmatch, row)), None):
            metrics = {metric[2]: value for name, value in row.items() if (metric := hooks_metric(name))}
            return [((found[1], found[2]), row[found[0]], metrics)]
        if "minutes" in row and (sample := [name for name in row if name.startswith("System/SAMPLE/")]):
            return [(("System", SAMPLE), 0, {name.split("/", 2)[2]: row[name] for name in sample})]
        return []

    def _summary(self, summary: Any) -> Iterator[Row]:
        """Rows for the summary values that the program set itself. Most summary records only repeat the history."""
        if not any(item.latest_from_history for item in summary.update):
            own = {name: value for name, value in nested(summary.update).items() if not name.startswith("_")}
            values = self._flat(own) | {"/".join(item.nested_key) or item.key: None for item in summary.remove}
            media = {name: values.pop(name) for name in list(values) if is_media(values[name])}
            yield from [Row(values, tick_type=NOTE)] if values else ()
            yield from [Row(media, max(0, self.axes.last), time=self.facts.get("created"))] if media else ()

    def _stats(self, stats: Any) -> Iterator[Row]:
        numbers = {item.key: json.loads(item.value_json) for item in stats.item}
        yield Row(numbers, tick_type=SAMPLE, time=stats.timestamp.ToMicroseconds() / 1e6)

    def _alert(self, alert: Any) -> Iterator[Row]:
        yield Row({"text": f"{alert.title}: {alert.text}", "level": _LEVELS.get(alert.level, "info")}, tick_type=ALERT)

    def _exit(self, ending: Any) -> None:
        self._state["exit"] = ending.exit_code

    def _flat(self, values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        """`values` on one level, with media in the place of each dict that describes some."""
        flat = {}
        for name, value in values.items():
            if type(value) is not dict:
                flat[prefix + name] = value
            elif "_type" not in value:
                flat.update(self._flat(value, f"{prefix}{name}/"))
            else:
                try:
                    flat.update(self._media(prefix + name, value))
                except (OSError, ValueError, TypeError, LookupError) as error:
                    self.leave_out(f"{self._folder}: an item of '{prefix}{name}' is left out ({describe(error)}).")
        return flat

    def _media(self, name: str, about: dict[str, Any]) -> dict[str, Any]:
        def read(path: str) -> bytes:
            return read_inside(self._folder, path)

        match kind := about["_type"]:
            case "histogram" if packed := about.get("packedBins"):
                edges = [packed["min"] + n * packed["size"] for n in range(packed["count"] + 1)]
                return {name: Histogram.from_bins(edges, about["values"])}
            case "histogram":
                return {name: Histogram.from_bins(about["bins"], about["values"])}
            case "image-file" | "audio-file" | "video-file":
                return {name: _FILES[kind](read(about["path"]), caption=about.get("caption"))}
            case "images/separated":
                captions = iter(about.get("captions") or ())
                images = [Image(read(path), caption=next(captions, None)) for path in about["filenames"]]
                return {name: images if images[1:] else images[0]}
            case "audio" | "videos":
                return self._flat({str(n): item for n, item in enumerate(about[kind])}, f"{name}/")
            case "table-file":
                table = json.loads(read(about["path"]))
                return {name: Table(table["data"], columns=table["columns"])}
        self.warnings.once(f"{self._folder}: '{name}' is left out, like all of the kind '{kind}'.", kind)
        return {}


_KINDS = ("run", "environment", "config", "metric", "tbrecord", "history", "summary", "stats", "alert", "exit")
_READERS = {kind: getattr(WandbRun, f"_{kind}") for kind in _KINDS}


def _trains_anew(earlier: list[Path], start: Path) -> bool:
    """Whether `start` is a new training that reuses an id: the `earlier` starts finished, and it begins as they did.

    Offline, steps that only count rows begin at 0 in every start. With those, a start that asked to resume is not new.
    """
    with suppress(OSError, ReportingError):  # reading the run will report the error
        if has_finished(earlier[-1]):
            old, new = WandbRun(earlier[:1]), WandbRun([start])
            ticks = [[*islice((row.tick for row in run.rows({}) if row.tick is not None), 2)] for run in (old, new)]
            return ticks[0] == ticks[1] and new.axes.has_own_ticks if new.is_resumed else ticks[1][:1] <= ticks[0][:1]
    return False


def _start_order(path: Path) -> tuple[str, float]:
    """A folder is named `run-<time>-<id>`, or offline `offline-run-<time>-<id>`. That time is in whole seconds."""
    return path.parent.name.removeprefix("offline-")[: len("run-20250101_000000")], path.stat().st_mtime
