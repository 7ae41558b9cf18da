"""Before a mirrored job starts: refuses a wrong bucket or a name in use, and brings back a run to resume."""

import os
import shutil
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._os.files import replace_inside
from .._text.messages import warn
from .._values.config import dotted, hashed_part
from .._values.json_safe import strict
from ..errors import ReportingError
from ..journal.reader import JournalFile
from ..runs.claim import lock_folder
from ..runs.copies import is_copy, place_of
from ..runs.info_file import load_info, save_info
from ..runs.liveness import HEARTBEAT_EVERY, without_job
from ..runs.params import INITIAL
from ..runs.run import CURSORS_DIR, JOURNAL_FILE, is_run
from .files import fetch_files, fetch_media
from .local_folders import stands_in_for_url
from .manifest import Manifest, certain_manifest, latest_manifest
from .pieces import journal_parts
from .remote_folder import MirrorRefused, MirrorUnreachable, RemoteFolder

_SHORT_WAIT = 5.0  # seconds, for a store that the job can start without
_LONGEST_WATCH = 30.0  # seconds, for a sign of life from another job
_POLL = 0.5


def check_mirror(
    options: Mapping[str, Any], directory: Path, info: dict[str, Any], *, resume: bool, timeout: float
) -> None:
    """Make `directory` ready for the job of `info`, whose mirror hook has `options`. Raises ReportingError."""
    needs_store = resume and not is_run(directory)
    try:
        remote = RemoteFolder.at(options["to"], options.get("storage_options")) / "runs" / info["name"]
        manifest = _latest_within(remote, max(timeout, _SHORT_WAIT) if needs_store else _SHORT_WAIT)
    except MirrorRefused as error:
        raise ReportingError(f"{error}.") from None
    except MirrorUnreachable as error:
        if needs_store:
            raise ReportingError(
                f"{error}. The run '{info['name']}' may be there, and a new run would hide it. "
                "Start the job again once the store answers."
            ) from None
        return  # the hook warns of the outage
    if manifest is None:
        return
    if not resume:
        raise ReportingError(
            f"The run '{info['name']}' already exists at {remote}. "
            "Pass resume=True to continue it, or choose another name."
        )
    if not is_run(directory) and _is_of_another_experiment(manifest.info, directory, info):
        raise ReportingError(
            f"{remote} holds another experiment of that name, from {manifest.info['folder']['path']}. "
            "Choose another name or URL; or, if it is this run with other settings, give the URL as base_dir."
        )
    try:
        lock = lock_folder(directory)
        try:
            _resume(remote, manifest, directory, info)
        finally:
            lock.release()
    except BlockingIOError:
        return  # the folder has a writer, which opening the run will report
    except OSError as error:
        raise ReportingError(f"Cannot fetch {remote} into {directory}: {error.strerror}.") from None


def _is_of_another_experiment(mirrored: dict[str, Any], directory: Path, info: dict[str, Any]) -> bool:
    """Whether a job in a new folder shares only its name with the mirrored run, and is not that run on a new node."""
    if stands_in_for_url(directory) or not mirrored.get("folder"):  # the URL and the name alone identify the run
        return False
    if (path := Path(mirrored["folder"]["path"])) == directory.resolve():
        return False
    is_named_by_path = path.parent.name != "runs" or directory.parent.name != "runs"
    if is_named_by_path and os.path.relpath(path, mirrored["cwd"] or ".") != os.path.relpath(directory):
        return True
    configs = [each["config"] for each in (mirrored, mirrored.get(INITIAL)) if each]
    return bool(info["config"]) and _settings(info["config"]) not in map(_settings, configs)


def _settings(config: dict[str, Any]) -> dict[str, Any]:
    """The settings that identify an experiment, without its paths, in which nodes may differ."""
    return {key: value for key, value in dotted(strict(hashed_part(config))).items() if os.sep not in str(value)}


def _latest_within(remote: RemoteFolder, seconds: float) -> Manifest | None:
    """`certain_manifest` with a time limit, since a store's library may go on trying for minutes."""
    answer: Future[Manifest | None] = Future()

    def ask() -> None:
        try:
            answer.set_result(certain_manifest(remote))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, name="reporting-mirror-check", daemon=True).start()
    if not wait([answer], seconds).done:
        raise MirrorUnreachable(f"Cannot reach {remote}: no answer in {seconds:g} seconds")
    return answer.result()


def _resume(remote: RemoteFolder, manifest: Manifest, directory: Path, info: dict[str, Any]) -> None:
    local = load_info(directory) if is_run(directory) else None
    if local and (local["id"] != manifest.info_as(remote.name)["id"] or is_copy(directory, local)):
        raise ReportingError(
            f"{directory} and {remote} hold different runs of one name. "
            "Choose another name or URL; or remove that folder, to go on with the mirrored run."
        )
    if not (local and manifest.is_held_by(directory, local["started"])):
        manifest = _wait_for_silence(remote, manifest)
    if (name := manifest.info["name"]) != remote.name:
        warn(f"'{remote.name}' is a copy of the run '{name}', so it continues as a separate run, with a new id.")
        manifest = replace(manifest, info=manifest.info_as(remote.name))
    # From this manifest on, an earlier job that is still alive is shut out.
    claim = manifest.handed_to(directory, info["started"])
    with closing(JournalFile(directory / JOURNAL_FILE)) as journal:
        is_up_to_date = manifest.is_start_of(journal)
    if not is_up_to_date:
        _fetch(remote, manifest, directory)
        with closing(JournalFile(directory / JOURNAL_FILE)) as journal:
            claim.tail = journal.fingerprint(manifest.size)  # it differs if the last piece was lost
    for is_retry in (False, True):  # one wrong answer must not stop the job
        try:
            claim.save(remote)
            return
        except MirrorUnreachable as error:
            if is_retry and (isinstance(error, MirrorRefused) or not manifest.is_held_by(directory, info["started"])):
                raise


def _wait_for_silence(remote: RemoteFolder, first: Manifest) -> Manifest:
    """The run's last manifest, after waiting for its job's next one. Raises ReportingError if that job is alive."""
    patience = min(1.5 * max(first.every, HEARTBEAT_EVERY) + 2 * HEARTBEAT_EVERY, _LONGEST_WATCH)
    deadline = time.monotonic() + patience - max(0.0, time.time() - first.alive_at)
    latest = first
    while latest.info["status"] == "running" and time.monotonic() < deadline:
        time.sleep(_POLL)
        latest = latest_manifest(remote, latest) or latest
    if latest.info["status"] == "running" and latest.alive_at > first.alive_at + patience / 4:
        raise ReportingError(
            f"The run at {remote} is being written by process {latest.info['pid']} on {latest.info['host']}, "
            "and a run has one writer. Stop that job, or choose another name."
        )
    return latest


def _fetch(remote: RemoteFolder, manifest: Manifest, directory: Path) -> None:
    """Fetch the run into `directory`, the journal last, so that a cut-off fetch is redone. Other files stay."""
    journal, fetched = directory / JOURNAL_FILE, directory / f"{JOURNAL_FILE}.fetched"
    replace_inside(directory, fetched.name, journal_parts(remote, manifest))
    fetch_media(remote, directory)
    for derived in (CURSORS_DIR, "cache"):
        shutil.rmtree(directory / derived, ignore_errors=True)
    fetch_files(remote, manifest, directory, {})
    save_info(directory, {**without_job(manifest.info, manifest.alive_at), "folder": place_of(directory)})
    with suppress(FileNotFoundError), closing(JournalFile(journal)) as old, closing(JournalFile(fetched)) as new:
        if old.fingerprint(old.whole_size()) != new.fingerprint(old.whole_size()):
            aside = journal.rename(directory / f"journal-{int(time.time())}.old")
            warn(f"another job has gone on with {remote}, so this one goes on from there. Its own journal is {aside}.")
    os.replace(fetched, journal)
