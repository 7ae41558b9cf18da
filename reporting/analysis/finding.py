"""Finds the runs that a path, a name, a pattern or a URL stands for."""

import glob
import os
import shlex
from contextlib import suppress
from pathlib import Path

from .._text.messages import warn
from .._values.paths import path_or_url
from ..errors import ReportingError, suggestion
from ..mirror.manifest import MANIFESTS_DIR
from ..mirror.remote_folder import RemoteFolder
from ..mirror.store import is_remote_run, post, remote_runs
from ..runs.inbox import Entry, post_now
from ..runs.run import INFO_FILE, JOURNAL_FILE, WRITER_TAGS_FILE, is_run
from .mirrored_run import MirroredRun
from .stored import StoredRun, read_local_run

Folder = Path | RemoteFolder

_RUNS = Path("runs")


def read_run(path: str | os.PathLike[str]) -> StoredRun:
    """Open the run at `path`: its folder, the `run.json` or journal in it, or its mirror's URL.

    It may be live, ended or damaged. What is returned has `dir`, `location`, `info`, `status`, `notes`, `damage`,
    `tags`, `records()`, `summary()`, `to_pandas()`, `alerts()`, `system()`, `goodput`, `time_spent()` and `resumes()`.
    Raises ReportingError if there is no run, or one of a later format.
    """
    return open_run(_parse_folder(path))


def open_run(folder: Folder) -> StoredRun:
    """`read_run`, for one of the `run_folders`."""
    if isinstance(folder, RemoteFolder):
        return MirroredRun(folder)
    top = folder.parent if folder.name == INFO_FILE else folder
    if not os.path.lexists(top / JOURNAL_FILE) and os.path.isdir(top / MANIFESTS_DIR):  # a mirror on a disk
        return MirroredRun(RemoteFolder.at(top.absolute()))
    return read_local_run(folder)


def find_run(word: str) -> StoredRun:
    """Open the run that `word` names: its path or URL, or its name under ./runs."""
    if isinstance(path := _parse_folder(word), RemoteFolder):
        return open_run(path)
    if not is_run(path) and is_run(_RUNS / word):
        return open_run(_RUNS / word)
    if not os.path.exists(path):
        raise ReportingError(
            f"There is no run '{word}', as a path or in ./runs.{_hint(path)} `reporting runs [FOLDER]` lists the runs."
        )
    return open_run(path)


def find_local_run(word: str) -> StoredRun:
    """`find_run` for a command that changes the run, so a mirror raises ReportingError."""
    if isinstance(_parse_folder(word), RemoteFolder) or isinstance(run := find_run(word), MirroredRun):
        raise ReportingError(
            f"{word} is a mirror, which only its job writes. Give the run's own folder, or use the store's tools."
        )
    return run


def add_to(run: StoredRun, entry: Entry) -> StoredRun:
    """Put `entry` into the inbox of `run`, on disk or at a URL, and return the run as it is then."""
    if isinstance(run, MirroredRun):
        post(run.fetcher.remote, entry)
        return MirroredRun(run.fetcher.remote)
    post_now(run.dir, entry)
    if "mirror" in run.info["hooks"] and run.status != "running":
        command = shlex.join(["reporting", "replay", run.location, "--again", "--reporting", "mirror"])
        warn(f"the run's mirror lacks this until you send it: {command}")
    return run


def names_one_run(word: str) -> bool:
    """Whether `word` is a run, and not a folder of runs or a pattern, however few runs those hold."""
    if isinstance(path := _parse_folder(word), RemoteFolder):
        return is_remote_run(path)
    if is_run(path):
        return len(_with_nested(path)) == 1
    return not path.is_dir() and (path.is_file() or is_run(_RUNS / word))


def run_folders(word: str) -> list[Path] | list[RemoteFolder]:
    """The runs that `word` names: a run, a base_dir, a runs folder, a name under ./runs, or a pattern for those."""
    if isinstance(path := _parse_folder(word), RemoteFolder):
        return remote_runs(path)
    if not os.path.exists(path):
        for pattern in (path, _RUNS / word):
            matches = [pattern] if is_run(pattern) else map(Path, sorted(glob.glob(str(pattern), recursive=True)))
            if folders := [match for match in matches if match.is_dir()]:
                return [run for folder in folders for run in _runs_in(folder)]
    if path.is_file() and is_run(path.parent):
        return [Path(open_run(path).location)]
    return _runs_in(path) or ([_RUNS / word] if is_run(_RUNS / word) else [])


def runs_in_and_below(word: str) -> list[Folder]:
    """`run_folders`, and those of the base_dirs up to two levels below it."""
    found = list[Folder](run_folders(word))
    below = [] if os.path.basename(os.path.abspath(word)) == _RUNS.name else ["*", "*/*"]
    for folder in (each for stars in below for each in glob.glob(f"{glob.escape(word)}/{stars}/{_RUNS}/")):
        with suppress(ReportingError):
            found += _runs_in(Path(folder))
    return found


def _parse_folder(word: str | os.PathLike[str]) -> Folder:
    place = path_or_url(word)
    return place if isinstance(place, Path) else RemoteFolder.at(place.removesuffix(f"/{INFO_FILE}"))


def _runs_in(folder: Path) -> list[Path]:
    if is_run(folder):
        return _with_nested(folder)
    try:
        places = [place for place in (folder / _RUNS, folder) if place == folder or place.is_dir()]
        return [run for place in places for path in place.iterdir() if is_run(path) for run in _with_nested(path)]
    except OSError as error:
        raise ReportingError(
            f"Cannot list {folder}: {error.strerror}.{_hint(folder)} Give a run, a base_dir, or its runs folder."
        ) from None


def _with_nested(run: Path) -> list[Path]:
    """`run` and the runs inside it: its reruns, if the user chose the folder, and a SummaryWriter's other trials."""
    trials = run.iterdir() if os.path.exists(run / WRITER_TAGS_FILE) else ()
    reruns = run.glob(f"{_RUNS}/*-rerun-*") if os.path.isdir(f"{run}/{_RUNS}") else ()
    return [run, *filter(is_run, [*trials, *reruns])]


def _hint(path: Path) -> str:
    name = glob.escape(path.name)
    if near := [
        found for below in ("*", "*/*") for found in glob.glob(f"{below}/{_RUNS}/{name}") if is_run(Path(found))
    ]:
        return f" Did you mean {' or '.join(sorted(near)[:3])}?"
    return suggestion(path.name, (folder.name for folder in _RUNS.glob("*")))
