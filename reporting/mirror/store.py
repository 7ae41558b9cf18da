"""What commands, and not a run's job, do in a store: find runs, add to a run, and delete one."""

import glob
from dataclasses import replace
from fnmatch import fnmatchcase

from ..media.file import MEDIA_DIR
from ..runs.inbox import Entry, encoded, new_name
from ..runs.repair import is_name
from ..runs.run import INFO_FILE
from .files import FILES_DIR
from .manifest import MANIFESTS_DIR
from .pieces import PIECES_DIR
from .remote_folder import NoRunThere, RemoteFolder


def remote_runs(place: RemoteFolder) -> list[RemoteFolder]:
    """The folders that may be runs at `place`, which is a run, a base_dir, a runs folder, or a pattern for those."""
    if found := _runs_in(place):
        return found
    if glob.has_magic(place.path) and (found := [run for match in _matches(place) for run in _runs_in(match)]):
        return found
    raise NoRunThere(f"There are no runs at {place}. Give a run's URL, or the base_dir that the job used.")


def is_remote_run(place: RemoteFolder) -> bool:
    return bool((place / MANIFESTS_DIR).files(few=True))


def post(run: RemoteFolder, entry: Entry) -> None:
    """Leave `entry` for the run's job. Until a job takes it, readers apply it to the run themselves."""
    (run / MANIFESTS_DIR).write({new_name(): encoded(entry)})


def delete(run: RemoteFolder) -> list[str]:
    """Delete a mirrored run. Returns the names in its folder that stay, since the mirror did not write them."""
    ours = (MANIFESTS_DIR, PIECES_DIR, MEDIA_DIR, FILES_DIR)  # without its manifests it is no run, whatever is left
    for name in ours:
        (run / name).remove_all((run / name).files())
    run.remove(INFO_FILE)
    for folder in (*(run / name for name in ours), run):
        folder.remove_if_empty()
    return sorted([*run.files(), *run.folders()])


def _runs_in(place: RemoteFolder) -> list[RemoteFolder]:
    if is_remote_run(place):
        return [place]
    names = place.folders()
    if "runs" in names and not is_remote_run(place / "runs"):
        place, names = place / "runs", (place / "runs").folders()
    return [place / name for name in names if is_name(name)]


def _matches(pattern: RemoteFolder) -> list[RemoteFolder]:
    """The folders that match `pattern`, level by level, since fsspec's `glob` would list every piece of every run."""
    name = pattern.name
    if not glob.has_magic(pattern.path) or "/" not in pattern.path:
        return [pattern]
    parent = replace(pattern, path=pattern.path.removesuffix(f"/{name}"), url=pattern.url.removesuffix(f"/{name}"))
    return [folder / each for folder in _matches(parent) for each in folder.folders() if fnmatchcase(each, name)]
