"""From what a person types to runs on disk."""

import glob
import os
from pathlib import Path

from .._values.paths import local_path
from ..errors import ReportingError, suggestion
from .run import is_run
from .stored import StoredRun, read_run

_RUNS = Path("runs")


def find_run(word: str) -> StoredRun:
    """A run's path, or its name under ./runs."""
    path = local_path(word, "A command on runs")
    if not is_run(path) and is_run(_RUNS / word):
        return read_run(_RUNS / word)
    if not os.path.exists(path):
        raise ReportingError(
            f"There is no run '{word}', as a path or in ./runs.{_hint(path)} `reporting runs [FOLDER]` lists the runs."
        )
    return read_run(path)


def names_one_run(word: str) -> bool:
    """Whether it is a run, and not a folder of runs or a pattern, however few runs those hold."""
    path = local_path(word, "A command on runs")
    return is_run(path) or (not path.is_dir() and (path.is_file() or is_run(_RUNS / word)))


def run_folders(word: str) -> list[Path]:
    """The runs that `word` names: a run, a base_dir, a runs folder, a name under ./runs, or a pattern for those."""
    path = local_path(word, "A command on runs")
    if not os.path.exists(path):
        for pattern in (path, _RUNS / word):
            matches = [pattern] if is_run(pattern) else map(Path, sorted(glob.glob(str(pattern), recursive=True)))
            if folders := [match for match in matches if match.is_dir()]:
                return [run for folder in folders for run in _runs_in(folder)]
    if path.is_file() and is_run(path.parent):
        return [read_run(path).dir]
    return _runs_in(path) or ([_RUNS / word] if is_run(_RUNS / word) else [])


def _runs_in(folder: Path) -> list[Path]:
    if is_run(folder):
        return [folder]
    try:
        places = [place for place in (folder / _RUNS, folder) if place == folder or place.is_dir()]
        return [path for place in places for path in place.iterdir() if is_run(path)]
    except OSError as error:
        raise ReportingError(
            f"Cannot list {folder}: {error.strerror}.{_hint(folder)} Give a run, a base_dir, or its runs folder."
        ) from None


def _hint(path: Path) -> str:
    return suggestion(path.name, (folder.name for folder in _RUNS.glob("*")))
