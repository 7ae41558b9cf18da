"""The checkpoint store: models as `<store>/<sha1>/<N>.zip`, with N from 1, in a folder or at a URL."""

import hashlib
import itertools
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from .._os.files import make_shared_folder
from .._values.paths import path_or_url
from ..delivery.signatures import SendReceipt
from ..errors import ReportingError
from ..mirror.remote_folder import MirrorUnreachable, RemoteFolder
from ..runs.run import Run, host_name

_MARKER = ".xpctl-store"
_DEFAULT_STORE = "~/.xpctl/checkpoints"
_OLD_STORE = Path("/data/model-checkpoints")  # the old tool's default
_SHA1 = "[0-9a-f]{40}"
_ARCHIVE = rf"({_SHA1})/([0-9]+\.zip)"


def archive_checkpoint(run: Run, checkpoint: Path, store: Path | str | None = None, database: str = "") -> Path | str:
    """Archive the model of `run`, unless that has been done, and return its path or URL. Raises ReportingError.

    `checkpoint` is a zip, a file, a folder, or what the model's file names start with. `store` is the folder of
    archives or an fsspec URL, by default ~/.xpctl/checkpoints. Each `database` gets an archive that is its own.
    """
    return store_model(checkpoint, run.info["sha1"], store, SendReceipt(run, f"model {database}".strip()))


def check_store(store: Path | str | None) -> None:
    """Before training: raise ReportingError if `store` is a URL that is wrong, or whose package is missing."""
    with suppress(MirrorUnreachable):
        _open_store(store)


def store_model(
    checkpoint: Path, sha1: str, store: Path | str | None, receipt: SendReceipt | None = None
) -> Path | str:
    """Archive a zip, a file, a folder, or the files whose names go on from `checkpoint` with "-" or "."."""
    root = _open_store(store)
    if not re.fullmatch(_SHA1, sha1):
        raise ReportingError(f"The experiment's sha1, {sha1!r}, can't name a folder of the checkpoint store.")
    folder = root / sha1
    try:
        files = _files(Path(os.path.abspath(checkpoint)), (root.resolve(),) if isinstance(root, Path) else ())
        stamp = _stamp(files, folder)
        earlier = receipt.fields if receipt and receipt.is_own else {}
        if earlier.get("stamp") == stamp and (kept := stored_model(earlier["path"], store)):
            return kept
        with _draft_for(folder) as draft:
            with draft.open("xb") as file:
                _pack(files, file)
                file.flush()
                os.fsync(file.fileno())
            if _stamp(files, folder) != stamp:
                raise ReportingError(f"{checkpoint} changed while it was being archived.")
            path = _publish(draft, folder)
    except (OSError, UnicodeError) as error:
        raise ReportingError(f"Cannot archive {checkpoint} in {root}: {error}.") from None
    if receipt:
        receipt.save(stamp=stamp, path=str(path))
    return path


def stored_model(location: str, store: Path | str | None) -> Path | str | None:
    """The archive that an experiment's `checkpoint` names, if it is in a store on this host, or in `store`.

    The location is data from the database, so it never chooses a server to connect to.
    """
    given = _open_store(store)
    if isinstance(given, RemoteFolder) and (found := re.fullmatch(f"{re.escape(given.url)}/{_ARCHIVE}", location)):
        return location if found[2] in (given / found[1]).files() else None
    text = location.removeprefix(f"{host_name()}:")
    if not os.path.isfile(text):  # a name's undecodable bytes were stored as escapes
        text = re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda escape: chr(int(escape[1], 16)), text)
    named = Path(text)
    if not named.is_absolute() or not os.path.isfile(named) or named.is_symlink():
        return None
    path = named.resolve()
    # Any config's folder, since a resume may have changed the experiment's sha1.
    if not re.fullmatch(_ARCHIVE, f"{path.parent.name}/{path.name}"):
        return None
    known = [place.resolve() for place in (given, _open_store(None), _OLD_STORE) if isinstance(place, Path)]
    root = path.parent.parent
    return path if root in known or os.path.isfile(root / _MARKER) else None


def remove_model(model: Path | str, store: Path | str | None) -> None:
    """Delete what `stored_model` has returned for this `store`."""
    if isinstance(given := _open_store(store), RemoteFolder) and isinstance(model, str):
        return given.remove(model.removeprefix(f"{given.url}/"))
    try:
        Path(model).unlink(missing_ok=True)
    except OSError as error:
        raise ReportingError(f"Cannot remove the model {model}: {error.strerror}. Remove it yourself.") from None


def _open_store(store: Path | str | None) -> Path | RemoteFolder:
    place = path_or_url(store or _DEFAULT_STORE)
    return Path(os.path.abspath(place)) if isinstance(place, Path) else RemoteFolder.at(place)


@contextmanager
def _draft_for(folder: Path | RemoteFolder) -> Iterator[Path]:
    """Where to pack an archive that is to go into `folder`."""
    if isinstance(folder, Path):
        make_shared_folder(folder)
        with suppress(OSError):
            (folder.parent / _MARKER).touch()
    draft = Path(folder if isinstance(folder, Path) else tempfile.gettempdir(), f".{os.urandom(8).hex()}.part")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _files(checkpoint: Path, excluded: tuple[Path, ...]) -> dict[str, Path]:
    """The model's files, by their names in the archive. The `excluded` folders are left out."""
    if checkpoint.is_dir():
        root, tops = checkpoint, [checkpoint]
    elif checkpoint.exists():
        root, tops = checkpoint.parent, [checkpoint]
    else:
        root, starts = checkpoint.parent, (f"{checkpoint.name}-", f"{checkpoint.name}.")
        tops = [path for path in root.iterdir() if path.name.startswith(starts)] if root.is_dir() else []
    files = {str(path.relative_to(root)): path for top in sorted(tops) for path in _walk(top, excluded)}
    if not files:
        raise ReportingError(f"There is no model at {checkpoint}.")
    return files


def _walk(path: Path, excluded: tuple[Path, ...]) -> Iterator[Path]:
    """The files under `path`. Links are followed, except back into a folder on the way here or into the store."""
    if not path.is_dir():
        if path.is_file() or path.is_symlink():  # a broken link is a missing file, and fails when it is read
            yield path
    elif (real := path.resolve()) not in excluded:
        for child in sorted(path.iterdir()):
            yield from _walk(child, (*excluded, real))


def _stamp(files: dict[str, Path], folder: Path | RemoteFolder) -> str:
    facts = [(path, (status := path.stat()).st_size, status.st_mtime_ns) for path in files.values()]
    return hashlib.sha256(ascii((folder, facts)).encode()).hexdigest()


def _pack(files: dict[str, Path], file: IO[bytes]) -> None:
    import shutil
    import zipfile

    first, *others = files.values()
    if not others and first.suffix == ".zip":
        if not zipfile.is_zipfile(first):
            raise ReportingError(f"{first} is not a whole zip file.")
        with first.open("rb") as source:
            shutil.copyfileobj(source, file)
        return
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:  # weights hardly compress
        for name, path in files.items():
            archive.write(path, name)


def _publish(draft: Path, folder: Path | RemoteFolder) -> Path | str:
    """Give a finished archive the next free number, safely even if other jobs do the same, and return its place."""
    names = os.listdir(folder) if isinstance(folder, Path) else folder.files()
    taken = [int(found[1]) for name in names if (found := re.fullmatch(r"\.?([0-9]+)\.(zip|taken)", name))]
    numbers = itertools.count(max(taken, default=0) + 1)
    if isinstance(folder, Path):
        return next(path for n in numbers if _claim(draft, path := folder / f"{n}.zip"))
    name = next(f"{n}.zip" for n in numbers if folder.create(f".{n}.taken"))  # which only one job can make
    folder.upload(name, draft)
    return f"{folder}/{name}"


def _claim(draft: Path, path: Path) -> bool:
    """Rename `draft` to `path` if that is free. The lock is a folder, as mkdir is atomic on every file system."""
    lock = path.with_name(f".{path.stem}.lock")
    try:
        lock.mkdir()
    except FileExistsError:
        return False
    try:
        if free := not os.path.lexists(path):
            draft.rename(path)
        return free
    finally:
        lock.rmdir()
