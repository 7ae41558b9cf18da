"""From what a person types to runs on disk."""

import os
from pathlib import Path

from ..errors import ReportingError, suggestion
from ..runs.run import is_run
from ..runs.stored import StoredRun, read_run

_RUNS = Path("runs")


def find_run(word: str) -> StoredRun:
    """A run's path, or its name under ./runs."""
    path = Path(os.path.expanduser(word))
    if not is_run(path) and is_run(_RUNS / word):
        return read_run(_RUNS / word)
    if not os.path.exists(path):
        hint = suggestion(path.name, (folder.name for folder in run_folders(_RUNS))) if _RUNS.is_dir() else ""
        raise ReportingError(
            f"There is no run '{word}', as a path or in ./runs.{hint} `reporting runs [FOLDER]` lists the runs."
        )
    return read_run(path)


def run_folders(folder: Path) -> list[Path]:
    """The runs in a base_dir or in its runs/; or the one run that `folder` is."""
    if is_run(folder):
        return [folder]
    try:
        places = [place for place in (folder / _RUNS, folder) if place == folder or place.is_dir()]
        return [path for place in places for path in place.iterdir() if is_run(path)]
    except OSError as error:
        raise ReportingError(f"Cannot list {folder}: {error.strerror}. Give a base_dir, or its runs folder.") from None
