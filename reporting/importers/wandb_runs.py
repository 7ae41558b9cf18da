"""Makes rows of wandb's own run files: a log of protobuf records, for each time that a run was started."""

import glob
import json
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._os.files import read_inside
from .._text.masking import mask_argv
from ..adapters.rows import Axes
from ..errors import ReportingError, describe, install_hint
from ..media import Audio, Histogram, Image, Table, Video
from ..naming import by_phase
from .sources import ALERT, NOTE, PARAMS, RESTART, REWIND, SAMPLE, Row, Source, hooks_metric, own_run_ids

_HEADER = b":W&B\xe1\xbe\x00"
_CHUNK = struct.Struct("<IHB")  # checksum, length, kind
_BLOCK = 32768
_WHOLE, _FIRST, _LAST = 1, 2, 4
_STATUSES = {0: "finished", 255: "interrupted"}  # by exit code
_LEVELS = {"WARN": "warning", "ERROR": "error"}


def find_wandb_runs(top: Path, files: list[Path]) -> Iterator[Source]:
    """The runs in those `files` that are wandb's. A run that was resumed has a folder for each start."""
    found = {path.parent.resolve() / path.name for path in files if path.suffix == ".wandb"}
    if len(found) == 1:  # one start may have been named, as by `latest-run`
        (one,) = found
        found |= set(one.parent.parent.glob(f"*run-*-{glob.escape(one.stem.removeprefix('run-'))}/*.wandb"))
    runs: dict[Path, list[Path]] = {}
    for path in sorted(found, key=_start_order):
        runs.setdefault(path.parent.parent / path.name, []).append(path)
    ours = own_run_ids({place.parent.parent for place in runs})
    for place, paths in runs.items():
        if (run_id := place.stem.removeprefix("run-")) not in ours:
            yield WandbRun(str(place), run_id, paths)


class WandbRun(Source):
    """The `files` of one run's starts, oldest first.

    Its position has the byte that is reached in each, and all that earlier records have said of the run.
    """

    def beginning(self) -> str:
        return self.files[0].parent.name

    def rows(self, position: dict[str, Any]) -> Iterator[Row]:
        names, sizes = [path.parent.name for path in self.files], [path.stat().st_size for path in self.files]
        reached = position.get("bytes", {})
        if list(reached) != names[: len(reached)] or any(map(int.__gt__, reached.values(), sizes)):
            position.clear()
            yield Row({}, tick_type=REWIND)
        self._state, self._axes = position, Axes(**position.get("axes", {}))
        self.facts, self.left_out = position.setdefault("facts", {}), position.setdefault("left_out", [])
        reached, total = position.setdefault("bytes", {}), sum(sizes)
        position["is_watched"] = False
        for number, (name, path) in enumerate(zip(names, self.files, strict=True)):
            self._folder, before = path.parent / "files", sum(sizes[:number])
            if name not in reached:
                reached[name] = 0
                position.update(step=None, exit=None, has_restarted=number > 0)
            for record, end in read_records(path, reached[name], self.leave_out):
                reached[name], self.share_read = end, (before + end) / total
                if reader := _READERS.get(kind := record.WhichOneof("record_type")):
                    try:
                        yield from reader(self, getattr(record, kind)) or ()
                    except (ValueError, TypeError, LookupError, RecursionError) as error:
                        self.leave_out(f"{path}: a record of {kind} is left out ({describe(error)}).")
        position["axes"], self.facts["goals"] = asdict(self._axes), self._axes.goals
        self.output = [(path.parent, "files/output.log") for path in self.files]
        self.has_ended = position["exit"] is not None
        self.status = _STATUSES.get(position["exit"], "failed") if self.has_ended else "interrupted"

    def _run(self, run: Any) -> Iterator[Row]:
        self.name, self.task = run.display_name or self.name, run.project
        self.facts.setdefault("created", run.start_time.ToMicroseconds() / 1e6)
        self.facts.update({"tags": list(run.tags)} if run.tags else {}, host=run.host)
        self.facts.update({"git_commit": run.git.commit} if run.git.commit else {})
        yield from self._config(run.config)
        about = {"wandb_id": run.run_id, "group": run.run_group, "job_type": run.job_type, "notes": run.notes}
        about.update(sweep=run.sweep_id, name=self._state.setdefault("name", self.name) != self.name and self.name)
        yield Row({key: value for key, value in about.items() if value}, tick_type=NOTE)

    def _environment(self, told: Any) -> None:
        argv = told.program and mask_argv([told.code_path or told.program, *told.args])
        facts = {"argv": argv, "host": told.host, "user": told.username, "git_commit": told.git.commit}
        self.facts.update({key: value for key, value in facts.items() if value})

    def _config(self, config: Any) -> Iterator[Row]:
        if params := _nested(config.update):
            yield Row(params, tick_type=PARAMS)

    def _metric(self, metric: Any) -> None:
        is_min, is_max = metric.goal == metric.GOAL_MINIMIZE, metric.goal == metric.GOAL_MAXIMIZE
        is_min, is_max = (is_min, is_max) if metric.goal else (metric.summary.min, metric.summary.max)
        goal = None if is_min == is_max else "min" if is_min else "max"
        self._axes.define(metric.name or metric.glob_name, metric.step_metric, goal)

    def _tbrecord(self, _: Any) -> None:
        self._state["syncs_tensorboard"] = True

    def _history(self, history: Any) -> Iterator[Row]:
        state, axes = self._state, self._axes
        row = self._flat(_nested(history.item))
        step, time = row.pop("_step", history.step.num), row.pop("_timestamp", None)
        if state["step"] is None and state["has_restarted"]:  # offline, a step that only counts begins at 0 again
            axes.offset, axes.counter, axes.first_steps, axes.reached = 0 if step else axes.last + 1, None, {}, {}
        elif step != (0 if state["step"] is None else state["step"] + 1):
            axes.is_stepped = True
        is_given = state["step"] is None and step > 0
        state["step"] = step
        if state.get("syncs_tensorboard") and (key := next((k for k in row if k.endswith("global_step")), None)):
            tick, is_given = row.pop(key), True
            row.pop("_runtime", None)
            records = [((phase, "STEP"), tick, metrics) for phase, metrics in by_phase(row, "Train").items()]
        elif key := next((key for key in row if re.fullmatch(r"tick/.+/[A-Z]+", key)), None):  # from the wandb hook
            metrics = {metric[2]: value for name, value in row.items() if (metric := hooks_metric(name))}
            phase, _, tick_type = key.removeprefix("tick/").rpartition("/")
            records, is_given = [((phase, tick_type), row[key], metrics)], True
        elif "minutes" in row and (sample := [name for name in row if name.startswith("System/SAMPLE/")]):  # that too
            records = [(("System", SAMPLE), 0, {name.split("/", 2)[2]: row[name] for name in sample})]
        else:
            records = axes.records(row, step)
        if state["has_restarted"] and (is_given or axes.has_own_ticks):
            if not state["is_watched"]:
                yield Row({}, tick_type=RESTART)
            state.update(is_watched=True, has_restarted=all(stream[0] != "Train" for stream, _, _ in records))
        for stream, tick, metrics in records:
            yield Row(metrics, tick, *stream, time)

    def _summary(self, summary: Any) -> Iterator[Row]:
        """Only what the program has set. Most of these records repeat a row of the history."""
        if not any(item.latest_from_history for item in summary.update):
            own = {name: value for name, value in _nested(summary.update).items() if not name.startswith("_")}
            values = self._flat(own) | {"/".join(item.nested_key) or item.key: None for item in summary.remove}
            media = {name: values.pop(name) for name in list(values) if _is_media(values[name])}
            yield from [Row(values, tick_type=NOTE)] if values else ()
            yield from [Row(media, max(0, self._axes.last), time=self.facts.get("created"))] if media else ()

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


_FILES: dict[str, Any] = {"image-file": Image, "audio-file": Audio, "video-file": Video}
_KINDS = ("run", "environment", "config", "metric", "tbrecord", "history", "summary", "stats", "alert", "exit")
_READERS = {kind: getattr(WandbRun, f"_{kind}") for kind in _KINDS}


def read_records(path: Path, start: int, on_damage: Callable[[str], None]) -> Iterator[tuple[Any, int]]:
    """Each whole `Record` at `path` from the byte `start` on, with the byte at which it ends.

    A record is cut into chunks where a block ends, so after damage the next block is a safe place to go on.
    """
    try:
        from wandb.proto.wandb_internal_pb2 import Record
    except ImportError:  # to `find_spec`, the folder `wandb` itself would pass for the package
        raise ReportingError(f"Reading wandb's files needs wandb, which is missing. {install_hint('wandb')}") from None

    with path.open("rb") as file:
        if not _HEADER.startswith(file.read(len(_HEADER))):
            raise ReportingError(f"{path} is not a run file of wandb, or is of a format that is not known here.")
        end, parts = max(start, len(_HEADER)), list[bytes]()
        while True:
            left = -end % _BLOCK or _BLOCK
            end = file.seek(end + left if left < _CHUNK.size else end)
            if len(head := file.read(_CHUNK.size)) < _CHUNK.size:
                return
            checksum, length, kind = _CHUNK.unpack(head)
            fits = end % _BLOCK + _CHUNK.size + length <= _BLOCK
            if len(data := file.read(length)) < length and fits:
                return  # it is being written, or was when the job was killed
            if not fits or zlib.crc32(data, zlib.crc32(head[-1:])) != checksum:
                on_damage(f"{path} is damaged at byte {end:,}; up to {_BLOCK // 1024} KB of it are left out.")
                end, parts = end + _BLOCK - end % _BLOCK, []
                continue
            end += _CHUNK.size + length
            if kind in (_WHOLE, _FIRST):
                parts = [data]
            elif parts:
                parts.append(data)
            if parts and kind in (_WHOLE, _LAST):
                yield Record.FromString(b"".join(parts)), end
                parts = []


def _nested(items: Any) -> dict[str, Any]:
    """wandb splits a dict into its leaves, and writes them in any order. Its own `_wandb` is dropped."""
    top: dict[str, Any] = {}
    leaves = sorted([(item.nested_key[:] or [item.key], item.value_json) for item in items])
    for (path, _), value in zip(leaves, json.loads(f"[{','.join([text for _, text in leaves])}]"), strict=True):
        section = top
        for key in path[:-1]:
            section = section.setdefault(key, {})
        section[path[-1]] = value
    top.pop("_wandb", None)
    return top


def _is_media(value: Any) -> bool:
    return isinstance(
        value[0] if isinstance(value, list) and value else value, Audio | Histogram | Image | Table | Video
    )


def _start_order(path: Path) -> tuple[str, float]:
    """A folder is named `run-<time>-<id>`, or offline `offline-run-<time>-<id>`. That time is in whole seconds."""
    return path.parent.name.removeprefix("offline-")[: len("run-20250101_000000")], path.stat().st_mtime
