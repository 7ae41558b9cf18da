"""The files that a mirror holds besides the journal. Only the library's own are sent, never one of the user's.

Small ones travel inside the manifest. Larger ones are attached: each version is an object that the manifest names.
"""

import gzip
import os
import re
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from .._os.files import open_inside, read_inside, replace_inside
from ..media import png
from ..media.content import LARGEST_ITEM
from ..media.file import FILE_NAME, MEDIA_DIR
from ..runs.run import CURSORS_DIR, INFO_FILE, Run
from ..runs.stacks import STACKS_FILE
from ..runs.tags import TAGS_FILE
from .manifest import WRITER, Manifest, unpacked
from .remote_folder import BATCH_BYTES, RemoteFolder, RequestRefused

FILES_DIR = "files"

_SMALL = re.compile(rf"{CURSORS_DIR}/\w[\w.-]{{0,200}}|(?!{re.escape(INFO_FILE)}$)\w[\w.-]{{0,200}}\.json")
_STATE = re.compile(rb'\{"format":.*,"check":\d+\}\s*')  # what a StateFile writes
_LARGEST_SMALL = 64 * 1024  # bytes; they are sent again with each manifest
_ATTACHED = re.compile(rf"{STACKS_FILE}|attempts/\d{{1,9}}/(attempt\.json|diff\.patch|packages\.json|output\.log)")
_OBJECT = re.compile(rf"{WRITER}-[0-9a-f]{{8}}\.gz")
_RESENT_PER_SECOND = 20_000  # bytes, of a file that keeps growing


def read_small_files(directory: Path) -> dict[str, str]:
    files = {}
    for path in [*directory.glob("*.json"), *directory.glob(f"{CURSORS_DIR}/*")]:
        if _SMALL.fullmatch(name := str(path.relative_to(directory))):
            with suppress(OSError, ValueError), open_inside(directory, name) as file:
                data = file.read(_LARGEST_SMALL + 1)
                if len(data) <= _LARGEST_SMALL and ("/" in name or name == TAGS_FILE or _STATE.fullmatch(data)):
                    files[name] = data.decode()
    return files


def changed_attachments(directory: Path, sent: Manifest, *, is_last: bool) -> list[str]:
    """The attached files to send again. Until the last upload, a changed file waits in proportion to its size."""
    names = []
    for path in [directory / STACKS_FILE, *directory.glob("attempts/*/*")]:
        if _ATTACHED.fullmatch(name := str(path.relative_to(directory))):
            with suppress(OSError):
                status, sent_as_of = path.lstat(), sent.attached.get(name, ("", 0, 0.0))[2]
                is_due = is_last or time.time() - sent_as_of > status.st_size / _RESENT_PER_SECOND
                if is_due and abs(status.st_mtime - sent_as_of) > 1e-4:
                    names.append(name)
    return names


def attach(directory: Path, name: str, remote: RemoteFolder, sent: Manifest) -> None:
    with suppress(OSError):
        changed_at, data = (directory / name).lstat().st_mtime, gzip.compress(read_inside(directory, name), 6)
        key = f"{sent.writer}-{os.urandom(4).hex()}.gz"
        (remote / FILES_DIR).write({key: data})
        sent.attached = {**sent.attached, name: (key, len(data), changed_at)}


def fetch_files(remote: RemoteFolder, manifest: Manifest, directory: Path, had: Mapping[str, str]) -> dict[str, str]:
    """Write the manifest's files that have changed since the call that returned `had`. Raises OSError.

    A name that a mirror would not have sent is skipped.
    """
    has = {name: text for name, text in manifest.files.items() if _SMALL.fullmatch(name)}
    for name in (name for name in has if has[name] != had.get(name)):
        replace_inside(directory, name, [has[name].encode(errors="replace")])
    wanted = {}
    for name, (key, size, changed_at) in manifest.attached.items():
        if had.get(name) == key:
            has[name] = key
        elif _ATTACHED.fullmatch(name) and _OBJECT.fullmatch(key) and 0 < size <= LARGEST_ITEM:
            wanted[key] = name, size, changed_at
    for key, data in (remote / FILES_DIR).read_each([(key, size) for key, (_, size, _) in wanted.items()]):
        name, _, changed_at = wanted[key]
        with suppress(zlib.error, OverflowError, ValueError):
            if data:  # else a newer manifest names another version
                replace_inside(directory, name, [unpacked(data)])
                os.utime(directory / name, (changed_at, changed_at))
                has[name] = key
    return has


def send_media(run: Run, names: Iterable[str], remote: RemoteFolder, stored: dict[str, int]) -> RequestRefused | None:
    """Upload the media `names` that `stored` lacks, and add their sizes to it. Returns the store's refusal, if any."""
    refusal = None
    for batch in _media_batches(run, names, stored):
        try:
            (remote / MEDIA_DIR).write(batch)
            stored.update((name, len(data)) for name, data in batch.items())
        except RequestRefused as error:
            refusals = [error] if len(batch) == 1 else [send_media(run, [name], remote, stored) for name in batch]
            refusal = next(filter(None, refusals), refusal)
    return refusal


def _media_batches(run: Run, names: Iterable[str], stored: dict[str, int]) -> Iterator[dict[str, bytes]]:
    batch: dict[str, bytes] = {}
    for name in dict.fromkeys(names):
        try:
            data = read_inside(run.dir, f"{MEDIA_DIR}/{name}")
            data = png.compressed(data) if png.is_uncompressed(data) else data  # the job may be behind with that
            if stored.get(name) != len(data):
                batch[name] = data
        except Exception:
            run.warn(f"some media in {run.dir / MEDIA_DIR} is missing or damaged, and is not mirrored.")
        if len(batch) >= 1024 or sum(map(len, batch.values())) >= BATCH_BYTES:
            yield batch
            batch = {}
    yield batch


def fetch_media(remote: RemoteFolder, directory: Path) -> None:
    """Add to the folder `directory` the media that it lacks. Raises OSError or ReportingError."""
    folder = remote / MEDIA_DIR
    wanted = [
        (name, size)
        for name, size in (folder.files() or folder.files()).items()  # asked twice: a stray 404 lists as empty
        if FILE_NAME.fullmatch(name) and 0 < size <= 2 * LARGEST_ITEM and _size(directory / MEDIA_DIR / name) != size
    ]
    for name, data in folder.read_each(wanted):
        if data is not None:
            replace_inside(directory, f"{MEDIA_DIR}/{name}", [data])


def _size(path: Path) -> int | None:
    return path.lstat().st_size if os.path.lexists(path) else None
