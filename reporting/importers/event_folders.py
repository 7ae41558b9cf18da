"""Finds the runs in a TensorBoard folder, and makes records of their events."""

import heapq
import os
import re
import textwrap
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from .._text.messages import Warnings
from ..errors import check_installed, describe
from .naming import phase_named, phase_rows, phases_of
from .rows import NOTE, PARAMS, REWIND, Row

_OUR_TAG = re.compile(r"(?:timing/)?([^/]+)/(STEP|EPOCH|EXPORT)/(.+)", re.DOTALL)
_SESSION_START = 1
_LATEST_TIME = 1e10


def find_event_runs(top: Path) -> dict[Path, list[Path]]:
    """The event files under `top`, by the folder of their run."""
    folders = {}
    for place, _, names in sorted(os.walk(top)):
        if files := [path for name in sorted(names) if "tfevents" in name and (path := Path(place, name)).is_file()]:
            folders[Path(place)] = files
    runs: dict[Path, list[Path]] = {}
    for folder, files in folders.items():
        runs.setdefault(_run_of(folder, top, folders), []).extend(files)
    return runs


def read_event_files(files: list[Path], run: Path) -> Iterator[Row]:
    """The rows in the event `files` of the folder `run`, in the order of their times."""
    _check_installed()
    warnings = Warnings()
    folders: dict[Path, list[Path]] = {}
    for path in files:
        folders.setdefault(path.parent, []).append(path)
    readers = [_FolderReader(folder, run, warnings).rows(paths) for folder, paths in folders.items()]
    return chain(_params_in(files, warnings), heapq.merge(*readers, key=lambda row: row.time or 0.0))


def _params_in(files: list[Path], warnings: Warnings) -> Iterator[Row]:
    """They may be written last, and a run needs them first."""
    from .event_files import hyperparameters, read_events

    for event in (event for path in files for event in read_events(path, warnings, b"_hparams_/session_start_info")):
        for value in event.summary.value:
            try:
                yield Row(hyperparameters(value), None, "Run", PARAMS)
            except Exception as error:
                warnings.once(f"{files[0].parent}: the hyperparameters are left out ({describe(error)}).")


def _run_of(folder: Path, top: Path, folders: dict[Path, list[Path]]) -> Path:
    """Keras has a subfolder for each phase, `add_scalars` one for each curve, and `add_hparams` one for each call."""
    if folder != top and phase_named(folder.name):
        return folder.parent
    above = next((parent for parent in folder.parents if parent in folders), None)
    if above is None:
        return folder
    is_only_call = _is_hparams_call(folder) and sum(map(_is_hparams_call, above.iterdir())) == 1
    return above if is_only_call or _curve_name(_first_tag(folders[folder][0]), folder, above) else folder


def _is_hparams_call(folder: Path) -> bool:
    return re.fullmatch(r"\d{10}\.\d+", folder.name) is not None


def _curve_name(tag: str, folder: Path, run: Path) -> str | None:
    """The key that `add_scalars(tag, ...)` made `folder` for, if it did."""
    name, start = "_".join(folder.relative_to(run).parts), tag.replace("/", "_") + "_"
    return name.removeprefix(start) if name.startswith(start) else None


def _first_tag(path: Path) -> str:
    _check_installed()
    from .event_files import read_events

    return next((value.tag for event in read_events(path, Warnings()) for value in event.summary.value), "")


def _check_installed() -> None:
    check_installed("Reading event files", "tensorboard", "tensorboard", "google_crc32c")


class _FolderReader:
    """Joins the events that follow each other at one step into records."""

    def __init__(self, folder: Path, run: Path, warnings: Warnings) -> None:
        self._folder, self._run, self._warnings = folder, run, warnings
        self._phase = phase_named(folder.name)
        self._plugins: dict[str, str] = {}  # only a tag's first event need name it
        self._values: dict[str, Any] = {}
        self._step, self._furthest = 0, -1
        self._time: float | None = None

    def rows(self, files: list[Path]) -> Iterator[Row]:
        from .event_files import read_events

        for event in (event for path in files for event in read_events(path, self._warnings)):
            if event.session_log.status == _SESSION_START and event.step <= self._furthest:
                yield from self._records()
                if self._phase in (None, "Train"):
                    yield Row({}, event.step - 1, "Run", REWIND, event.wall_time)
            for value in event.summary.value:
                if event.step != self._step or value.tag in self._values:
                    yield from self._records()
                if not self._values:
                    self._step = event.step
                    self._time = event.wall_time if 0 < event.wall_time < _LATEST_TIME else None
                yield from self._take(value)
        yield from self._records()

    def _take(self, value: Any) -> Iterator[Row]:
        from .event_files import content_of

        tag = value.tag
        plugin = self._plugins[tag] = value.metadata.plugin_data.plugin_name or self._plugins.get(tag, "")
        if plugin == "hparams":
            return
        try:
            content = content_of(value, plugin)
        except Exception as error:  # the protocol allows any tensor under any plugin
            self._warnings.once(f"{self._folder}: a value of '{tag}' is left out ({describe(error)}).", tag)
            return
        if content is None:
            self._warnings.once(f"{self._folder}: '{tag}' is left out, like all of the kind '{plugin}'.", plugin)
        elif plugin == "text" and tag.startswith("notes/"):
            yield Row({tag.removeprefix("notes/"): _as_written(content)}, None, "Run", NOTE, self._time)
        elif isinstance(content, list):
            self._values.update({f"{tag}/{n}" if content[1:] else tag: item for n, item in enumerate(content)})
        elif (tag, content) != ("hp_metric", -1):  # Lightning's placeholder
            self._values[tag] = content

    def _records(self) -> Iterator[Row]:
        values, self._values = self._values, {}
        self._furthest = max(self._furthest, self._step) if values else self._furthest
        named: dict[tuple[str, str], dict[str, Any]] = {}
        others: dict[str, Any] = {}
        for tag, value in values.items():
            if ours := _OUR_TAG.fullmatch(tag):
                named.setdefault((ours[1], ours[2]), {})[ours[3]] = _as_written(value)
            elif self._phase and tag.startswith("epoch_"):  # Keras
                named.setdefault((self._phase, "EPOCH"), {})[tag.removeprefix("epoch_")] = value
            elif self._folder != self._run and (curve := _curve_name(tag, self._folder, self._run)):
                others[f"{tag}/{curve}"] = value
            else:
                others[tag.removesuffix("/text_summary").removeprefix("ray/tune/")] = value
        for stream, metrics in named.items():
            yield Row(metrics, self._step, *stream, self._time)
        yield from phase_rows(phases_of(others, self._phase or "Train"), self._step, "STEP", self._time)


def _as_written(value: Any) -> Any:
    """The hook `tensorboard` writes text as a block of code."""
    return textwrap.dedent(value).removesuffix("\n") if isinstance(value, str) else value
