"""Finds the trainings in a tree of TensorBoard logs, and makes rows of their events."""

import heapq
import math
import os
import re
import textwrap
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import describe
from ..naming import is_score, phase_named
from ..records import LATEST_TIME
from ..tfevents.files import is_purge, read_events
from ..tfevents.hparams import hparams_in
from ..tfevents.summaries import contents
from ..tfevents.tags import curve_name, free_metric
from .sources import NOTE, PARAMS, REWIND, Row, Source, hooks_metric

_HPARAMS_CALL = re.compile(r"\d{10}\.\d+")
_OPENING_EVENTS = 100
_EVERY_TAG = ""

_Where = tuple[str, int]
"""An event's file, and the byte at which it ends."""


def find_event_folders(top: Path, files: list[Path]) -> Iterator[Source]:
    """The trainings in these event `files`. `top` is the folder above them all, or the one file."""
    folders: dict[Path, list[Path]] = {}
    for path in files:
        folders.setdefault(path.parent, []).append(path)
    if files == [top]:
        yield EventFolder(os.path.realpath(top), top.absolute().parent.name, [top], top.parent)
        return
    runs: dict[Path, list[Path]] = {}
    for folder in sorted(folders):
        runs.setdefault(_training_folder(folder, top, folders), []).extend(folders[folder])
    for run, own in runs.items():
        for training in _trainings(own):
            yield EventFolder(str(run), "-".join(run.relative_to(top).parts) or top.name, training, run)


class EventFolder(Source):
    """The event `files` of one training, in the folder `run` and below it.

    Its position holds how far each file has been read, the tags seen in each folder, and the metric that each tag
    has become.
    """

    def __init__(self, place: str, name: str, files: list[Path], run: Path) -> None:
        super().__init__(place, name, files)
        self.run = run
        self.ends: dict[Path, int] = {}

    def beginning(self) -> str:
        return repr(min(_opening(path)[0] for path in self.files))

    def rows(self, position: dict[str, Any]) -> Iterator[Row]:
        reached = {self.run / name: byte for name, byte in position.get("bytes", {}).items()}
        is_void = any(
            path.exists() and (path not in self.files or path.stat().st_size < byte) for path, byte in reached.items()
        )
        self.left_out = position.setdefault("left_out", [])
        readers = [_FolderReader(self, folder, position) for folder in sorted({path.parent for path in self.files})]
        params = [row for reader in readers for row in reader.look_ahead()]
        if is_void or any(reader.purges_the_past for reader in readers):
            position.clear()
            yield Row({}, tick_type=REWIND)
            yield from self.rows(position)
            return
        yield from params  # they may be written last, and hooks want them first
        size = sum(self.ends.values()) or 1
        for number, row in enumerate(heapq.merge(*map(iter, readers), key=lambda row: row.time or 0.0)):
            if number % 1000 == 0:
                self.share_read = sum(position["bytes"].values()) / size
            yield row
        if any(end < path.stat().st_size for path, end in self.ends.items()):
            self.status = "interrupted"  # within an event


class _FolderReader:
    """The rows in one folder of `source`, less the events that TensorBoard drops.

    A purge drops a folder's earlier events from its step on. So does, for one tag, a later file that repeats steps.
    """

    def __init__(self, source: EventFolder, folder: Path, position: dict[str, Any]) -> None:
        self.purges_the_past = False
        self._source, self._folder, self._phase = source, folder, phase_named(folder.name)
        self._files = {
            str(path.relative_to(source.run)): path for path in sorted(source.files) if path.parent == folder
        }
        self._bytes: dict[str, int] = position.setdefault("bytes", {})
        self._metrics: dict[str, list[str]] = position.setdefault("metrics", {})
        own = position.setdefault("folders", {}).setdefault(str(folder.relative_to(source.run)), {})
        self._plugins: dict[str, str] = own.setdefault("plugins", {})
        self._furthest: dict[str, tuple[int, str]] = own.setdefault("furthest", {})  # each tag's step and file
        self._purges: dict[str, deque[tuple[_Where, int]]] = {}  # by tag, with rising steps

    def look_ahead(self) -> Iterator[Row]:
        """Scan the new events for purges, yield their hyperparameters, and fix how far each file will be read."""
        furthest, given = self._furthest, dict(self._furthest)
        for name, path in self._files.items():
            end = self._bytes.get(name, 0)
            for event, end in read_events(path, end, self._source.leave_out):  # noqa: B020
                step, purged = event.step, [_EVERY_TAG] if is_purge(event) else []
                for value in event.summary.value:
                    last, file = furthest.get(tag := value.tag, (step, name))
                    if step <= last and file < name and not self._only_evaluates(tag, name):
                        purged.append(tag)
                    if step >= last or file < name or tag not in furthest:
                        furthest[tag] = step, name
                    if tag.startswith("_hparams_") and (params := hparams_in(value)):
                        yield Row(params, tick_type=PARAMS)
                for tag in purged:
                    purges = self._purges.setdefault(tag, deque())
                    while purges and purges[-1][1] >= step:  # this one drops all that they do
                        purges.pop()
                    purges.append(((name, end), step))
                    past = given.values() if tag == _EVERY_TAG else [given.get(tag, (-math.inf, ""))]
                    self.purges_the_past |= any(last >= step for last, _ in past)
            self._source.ends[path] = end

    def _only_evaluates(self, tag: str, name: str) -> bool:
        """Whether `tag` is a score, and the file `name` has had no training tags, as when a job only evaluates."""
        files = {file for other, (_, file) in self._furthest.items() if not is_score(other)}
        return is_score(tag) and bool(files) and name not in files

    def __iter__(self) -> Iterator[Row]:
        """The events that follow each other at one step make one record for each phase."""
        held: dict[str, Any] = {}
        step, time = 0, None
        for event, where in self._events():
            for tag, content in contents(event, self._plugins, self._unreadable):
                if self._purges and any(self._is_purged(each, event.step, where) for each in (tag, _EVERY_TAG)):
                    continue
                if held and (event.step != step or tag in held):
                    yield from self._records(held, step, time)
                    held = {}
                if not held:
                    step, time = event.step, event.wall_time if 0 < event.wall_time < LATEST_TIME else None
                held[tag] = content
        yield from self._records(held, step, time)

    def _events(self) -> Iterator[tuple[Any, _Where]]:
        """The new events that `look_ahead` has seen."""
        for name, path in self._files.items():
            for event, end in read_events(path, self._bytes.get(name, 0)):
                if end > self._source.ends[path]:
                    break
                self._bytes[name] = end
                yield event, (name, end)

    def _is_purged(self, tag: str, step: int, where: _Where) -> bool:
        purges = self._purges.get(tag)
        while purges and purges[0][0] <= where:
            purges.popleft()
        return step >= purges[0][1] if purges else False

    def _records(self, held: dict[str, Any], step: int, time: float | None) -> Iterator[Row]:
        streams: dict[tuple[str, str], dict[str, Any]] = {}
        for tag, content in held.items():
            phase, tick_type, name = self._metrics.get(f"{self._folder.name}:{tag}") or self._new_metric(tag, held)
            if isinstance(content, str) and not tag.endswith("/text_summary") and content.startswith("    "):
                content = textwrap.dedent(content).removesuffix("\n")  # the hook writes text as a block of code
            streams.setdefault((phase, tick_type), {})[name] = content
        for stream, metrics in streams.items():
            yield Row(metrics, step, *stream, time)

    def _new_metric(self, tag: str, others: dict[str, Any]) -> list[str]:
        """Choose the phase, tick type and name for `tag`, and remember them."""
        if ours := hooks_metric(tag):
            metric = list(ours)
        elif tag.startswith("notes/") and isinstance(others[tag], str):
            metric = ["Run", NOTE, tag.removeprefix("notes/")]
        elif self._phase and tag.startswith("epoch_"):  # Keras
            metric = [self._phase, "EPOCH", tag.removeprefix("epoch_")]
        else:
            curve = curve_name(tag, self._folder, self._source.run)
            taken = {(phase, name) for phase, tick_type, name in self._metrics.values() if tick_type == "STEP"}
            own = f"{tag}/{curve}" if curve else tag.removeprefix("ray/tune/")
            phase, name = free_metric(own, self._phase or "Train", others, taken)
            metric = [phase, "STEP", name]
        self._metrics[f"{self._folder.name}:{tag}"] = metric
        return metric

    def _unreadable(self, tag: str, error: Exception | None) -> None:
        if error:
            self._source.leave_out(f"{self._folder}: values of '{tag}' are left out ({describe(error)}).")
        else:
            kind = self._plugins.get(tag, "tensor")
            self._source.warnings.once(f"{self._folder}: '{tag}' is left out, like all of the kind '{kind}'.", kind)


def _training_folder(folder: Path, top: Path, folders: dict[Path, list[Path]]) -> Path:
    """The training's folder for `folder`. Keras, `add_scalars` and `add_hparams` write to subfolders of it."""
    if folder != top and phase_named(folder.name):
        return folder.parent
    above = next((parent for parent in folder.parents if parent in folders), None)
    if above is None:
        return folder
    if folder.parent == above and _HPARAMS_CALL.fullmatch(folder.name):
        first, *others = sorted(filter(_HPARAMS_CALL.fullmatch, os.listdir(above)))
        has_curves = any(_opening(path)[1] for path in folders[above])  # these belong to none of several trials
        return above if folder.name == first and not (others and has_curves) else folder
    return above if any(curve_name(tag, folder, above) for tag in _opening(folders[folder][0])[1]) else folder


def _trainings(files: list[Path]) -> list[list[Path]]:
    """Split `files` into trainings. A file whose curves all restart from their first step begins a new one."""
    trainings: list[list[Path]] = [[]]
    first_steps: dict[tuple[Path, str], int] = {}
    for path in sorted(files, key=lambda path: _opening(path)[0]):
        steps = {(path.parent, tag): step for tag, step in _opening(path)[1].items()}
        shared = steps.keys() & first_steps.keys()
        if shared and _EVERY_TAG not in _opening(path)[1] and all(steps[key] <= first_steps[key] for key in shared):
            trainings.append([])
            first_steps = {}
        trainings[-1].append(path)
        first_steps = steps | first_steps
    return trainings


def _opening(path: Path) -> tuple[float, dict[str, int]]:
    """When a file's curves begin, and at which step each does. A purge stands for every tag."""
    found = path.stat()
    return _read_opening(path, found.st_size, found.st_mtime)


@lru_cache(4096)
def _read_opening(path: Path, *version: float) -> tuple[float, dict[str, int]]:
    began, steps = math.inf, {}
    for event, _ in islice(read_events(path), _OPENING_EVENTS):
        steps.update({_EVERY_TAG: event.step} if is_purge(event) else {})
        for value in event.summary.value:
            began = event.wall_time if began == math.inf else began
            steps.setdefault(value.tag, event.step)
    return began, steps
