"""Makes rows of the runs in an MLflow store, through MLflow's client.

That client migrates and adds to a store as it opens it, so it gets a copy of a database, and links to a folder's parts.
"""

import ast
import heapq
import json
import math
import os
import re
import sqlite3
import sys
import tempfile
import zlib
from array import array
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from itertools import repeat
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .._os.files import read_inside
from .._text.masking import mask_text
from ..errors import ReportingError, check_installed, describe
from ..media import Image, Table
from ..naming import by_phase_apart, is_score
from .sources import NOTE, PARAMS, SAMPLE, Row, Source, hooks_metric, own_run_ids, rows_after

STORE_URL = re.compile(r"(https?|sqlite|postgresql|mysql|mssql)(\+\w+)?://|databricks($|://)")

_STATUSES = {"FINISHED": "finished", "FAILED": "failed"}
_FACTS = {"mlflow.user": "user", "mlflow.source.git.commit": "git_commit"}
_NOTES = {"mlflow.note.content": "notes", "mlflow.parentRunId": "parent"}
_STEPPED_IMAGE = re.compile(r"images/(.+)[+%]step[+%](\d+)[+%]timestamp[+%](\d+)[+%][^+%]+\.png")
_MODEL_FILE = "MLmodel"
_copied: dict[Path, tuple[int, int]] = {}  # each database's time and size when it was last copied


def find_mlflow_runs(files: list[Path]) -> Iterator[Source]:
    """The runs in the MLflow stores that `files` belong to: SQLite databases, and folders with `meta.yaml` files."""
    metas = {path.parent for path in files if path.name == "meta.yaml"}
    folders = {run.parents[1] for run in metas if run.parent in metas and re.fullmatch("[0-9a-f]{32}", run.name)}
    for store in (*filter(_is_database, files), *sorted(folders)):
        store = Path(os.path.realpath(store))
        try:
            with _reading(str(store)):
                yield from _runs(_stand_in(store), str(store), store.parent)
        except ReportingError as error:
            yield _UnreadableStore(str(store), error)


def mlflow_runs_at(url: str) -> list[Source]:
    """The runs at a tracking URL. Raises ReportingError."""
    with _reading(url):
        return list(_runs(url, mask_text(url.rstrip("/")), None))


class _UnreadableStore(Source):
    """A store that raises its `error` only when it is read, so that the sources beside it are still found."""

    def __init__(self, place: str, error: ReportingError) -> None:
        super().__init__(place, "", [])
        self._error = error

    def stamp(self) -> list[float]:
        raise self._error


class MlflowRun(Source):
    """One `run` from a search of an MLflow store. `home` is the folder around the store, if that is on this machine."""

    has_id = True

    def __init__(self, client: Any, run: Any, place: str, task: str, home: Path | None) -> None:
        super().__init__(f"{place}#{run.info.run_id}", run.info.run_name or run.info.run_id, [])
        self._client, self._run, self._id, self._home, self.task = client, run, run.info.run_id, home, task
        self.status = _STATUSES.get(run.info.status, "interrupted")
        self.has_ended = run.info.status not in ("RUNNING", "SCHEDULED")
        self._owners: dict[str, str] = {}  # for `by_phase_apart`: the key that each curve came from

    def stamp(self) -> list[float]:
        info, message = self._run.info, self._run.to_proto()
        times = (info.start_time or 0, info.end_time or 0, *(metric.timestamp for metric in message.data.metrics))
        parts = (message.info, *message.data.metrics, *message.data.params, *message.data.tags)
        return [max(times) / 1000, sum(zlib.crc32(part.SerializeToString()) for part in parts)]

    def beginning(self) -> str:
        return str(self._id)

    def rows(self, position: dict[str, Any]) -> Iterator[Row]:
        info, data = self._run.info, self._run.data
        times = {"created": info.start_time, "started": info.start_time, "ended": info.end_time}
        self.facts = {key: value / 1000 for key, value in times.items() if value}
        self.facts |= {fact: data.tags[tag] for tag, fact in _FACTS.items() if tag in data.tags}
        self.facts["argv"] = list(filter(None, [data.tags.get("mlflow.source.name")]))
        notes = {_NOTES.get(tag, tag): text for tag, text in data.tags.items()}
        notes = {name: text for name, text in notes.items() if not name.startswith(("mlflow.", "reporting."))}
        yield Row({name: _typed(text) for name, text in data.params.items()}, tick_type=PARAMS)
        yield Row({**notes, "mlflow_id": self._id}, tick_type=NOTE)
        with _reading(self.place):
            yield from rows_after(position, self._records)

    def _records(self) -> Iterator[Row]:
        """MLflow has a history for each metric. Points that follow each other at one step make a record."""
        held: dict[str, Any] = {}
        step, time = 0, self.facts.get("created", 0.0)
        for at, tick, key, value in heapq.merge(*map(self._points, sorted(self._run.data.metrics))):
            if held and (tick != step or key in held):
                yield from self._rows(held, step, time)
                held = {}
            if not held:
                step, time = tick, at / 1000
            held[key] = value
        yield from self._rows(held, step, time)
        last = max((point.step for point in self._run.to_proto().data.metrics if "system/" not in point.key), default=0)
        yield from self._media(last, time)

    def _rows(self, values: dict[str, Any], step: int, time: float) -> Iterator[Row]:
        if sample := {
            key.removeprefix("system/"): values.pop(key) for key in list(values) if key.startswith("system/")
        }:
            yield Row(sample, tick_type=SAMPLE, time=time)
        streams: dict[tuple[str, str], dict[str, Any]] = {}
        for key in list(values):
            if metric := hooks_metric(key):
                streams.setdefault(metric[:2], {})[metric[2]] = values.pop(key)
        for phase, metrics in by_phase_apart(values, self._owners).items():
            streams.setdefault((phase, "STEP"), {}).update(metrics)
        for stream, metrics in streams.items():
            yield Row(metrics, step, *stream, time)

    def _points(self, key: str) -> Iterator[tuple[int, int, str, float]]:
        """A metric's times, steps and values, less those that a restart has logged again."""
        history = sorted(self._client.get_metric_history(self._id, key), key=lambda it: (it.timestamp, it.step))
        has_no_steps = not any(point.step for point in history)  # MLflow's default step is 0
        times, steps, values = array("q"), array("q"), array("d")
        furthest = -1
        for count, point in enumerate(history):
            # A repeated step means a restart, unless it is the first step, which may begin an epoch or a fold,
            # or the last point of a score, which may be the best checkpoint's.
            is_final = count == len(history) - 1 and is_score(key)
            if steps and steps[0] < point.step < steps[-1] == furthest and point.step in steps and not is_final:
                while steps[-1] >= point.step:
                    del times[-1], steps[-1], values[-1]
                furthest = -1
            times.append(point.timestamp)
            steps.append(count if has_no_steps else point.step)
            values.append(point.value * math.inf if abs(point.value) == sys.float_info.max else point.value)  # from SQL
            furthest = max(furthest, point.step)
        return zip(times, steps, repeat(key), values)

    def _media(self, last_step: int, last_time: float) -> Iterator[Row]:
        """Images and tables. Those that were logged without a step get the last."""
        listed = json.loads(self._run.data.tags.get("mlflow.loggedArtifacts", "[]"))
        tables = {entry["path"] for entry in listed if entry["type"] == "table" and entry["path"].endswith(".json")}
        folder = self._artifact_folder()
        read = partial(read_inside, folder) if folder else self._download
        stepped = {path: _STEPPED_IMAGE.fullmatch(path) for path in self._artifacts(folder, "")}
        for path, found in sorted(stepped.items(), key=lambda it: (int(it[1][2]) if it[1] else last_step, it[0])):
            name, suffix = os.path.splitext(path)
            try:
                if found:
                    yield from self._rows({re.sub("[~#]", "/", found[1]): Image(read(path))}, int(found[2]), last_time)
                elif suffix in (".png", ".jpg", ".jpeg"):
                    yield from self._rows({name: Image(read(path))}, last_step, last_time)
                elif path in tables:
                    table = json.loads(read(path))
                    yield from self._rows({name: Table(table["data"], columns=table["columns"])}, last_step, last_time)
            except (OSError, ValueError, LookupError) as error:
                self.leave_out(f"{self.place}: the artifact {path} is left out ({describe(error)}).")

    def _artifact_folder(self) -> Path | None:
        """The run's local artifact folder, or None. A stranger's store may name any folder, so its name is checked."""
        own = Path(self._run.info.experiment_id, self._id, "artifacts")
        named = Path(unquote(self._run.info.artifact_uri.removeprefix("file://")))
        places = [self._home / "mlruns" / own, self._home / "mlartifacts" / own] if self._home else []
        places += [Path(self.place.rpartition("#")[0], own), named] if self._home else [named]
        return next((place for place in places if place.parts[-2:] == own.parts[-2:] and place.is_dir()), None)

    def _artifacts(self, folder: Path | None, below: str) -> list[str]:
        """The artifacts' paths. No server is asked but the store's own, and a saved model there is skipped."""
        uri = self._run.info.artifact_uri
        if folder:
            return [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]
        if self._home or not re.match("mlflow-artifacts:/(?!/)", uri):
            if "://" in uri.removeprefix("file://"):
                self.warnings.once(f"images and tables are not fetched from {uri.partition(':')[0]}://.")
            return []
        items = self._client.list_artifacts(self._id, below or None)
        if any(item.path.endswith(_MODEL_FILE) for item in items):
            return []
        return [path for item in items for path in (self._artifacts(None, item.path) if item.is_dir else [item.path])]

    def _download(self, path: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            return Path(self._client.download_artifacts(self._id, path, folder)).read_bytes()


def _typed(text: str) -> Any:
    """MLflow keeps a parameter as text. It is a value again if that value gives the same text, as `1.10` does not."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if str(value := ast.literal_eval(text)) == text:
            return value
    return text


def _runs(uri: str, place: str, home: Path | None) -> Iterator[Source]:
    import mlflow

    client, ours = mlflow.MlflowClient(uri), own_run_ids([home] if home else [])
    for experiment in _pages(client.search_experiments):
        for run in _pages(partial(client.search_runs, [experiment.experiment_id], order_by=["start_time ASC"])):
            if run.data.tags.get("reporting.run_id") not in ours:
                yield MlflowRun(client, run, place, experiment.name, home)


def _pages(search: Any) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


@contextmanager
def _reading(place: str) -> Iterator[None]:
    """Turn any error into a ReportingError, and keep MLflow's client from telemetry and from minutes of retries."""
    check_installed("Reading an MLflow store", "mlflow", "mlflow")
    variables = {"DISABLE_TELEMETRY": "true", "ALLOW_FILE_STORE": "true", "HTTP_REQUEST_MAX_RETRIES": "1"}
    for name, value in {**variables, "LOGGING_LEVEL": "ERROR", "ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}.items():
        os.environ.setdefault(f"MLFLOW_{name}", value)
    try:
        yield
    except Exception as error:  # of whichever database's driver
        raise ReportingError(f"Cannot read {place} as an MLflow store ({describe(error)[:300]}).") from None


def _is_database(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(6) != b"SQLite":
            return False
    with suppress(sqlite3.Error), closing(_read_only(path)) as database:
        return bool(database.execute("SELECT 1 FROM latest_metrics, runs LIMIT 0"))
    return False


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


@cache
def _scratch(store: Path) -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="reporting-mlflow-")


def _stand_in(store: Path) -> str:
    """The URI for MLflow to open in place of `store`: an upgraded copy of a database, or a folder of links."""
    folder = Path(_scratch(store).name)
    if store.is_dir():
        for meta in store.glob("*/meta.yaml"):
            with suppress(FileExistsError):
                (folder / meta.parent.name).symlink_to(meta.parent)
        return folder.as_uri()
    uri, version = f"sqlite:///{folder}/mlflow.db", (store.stat().st_mtime_ns, store.stat().st_size)
    if _copied.get(store) != version:
        from mlflow.db import upgrade

        with closing(_read_only(store)) as original, closing(sqlite3.connect(folder / "mlflow.db")) as copy:
            original.backup(copy)
        upgrade.callback(uri)
        _copied[store] = version
    return uri
