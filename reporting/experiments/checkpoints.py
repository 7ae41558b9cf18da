"""The checkpoint store: models as `<store>/<sha1>/<N>.zip`, with N from 1."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from .._os.permissions import make_shared_folder
from ..errors import ReportingError
from ..runs.run import Run, host_name
from .receipts import SendReceipt

_MARKER = ".xpctl-store"
_OLD_STORE = Path("/data/model-checkpoints")  # the old tool's default
_SHA1 = "[0-9a-f]{40}"
_ARCHIVE = r"[0-9]+\.zip"


def archive_checkpoint(run: Run, checkpoint: Path, store: Path | None = None) -> Path:
    """Archive the model of `run`, unless that has been done, and return the archive's path. Raises ReportingError.

    `checkpoint` is a zip, a file, a folder, or what the model's file names start with. `store` is the folder of
    archives, by default ~/.xpctl/checkpoints.
    """
    return store_model(checkpoint, run.info["sha1"], store, SendReceipt(run.dir, run.id, "model"))


def store_model(checkpoint: Path, sha1: str, store: Path | None, receipt: SendReceipt | None = None) -> Path:
    """Archive a zip, a file, a folder, or the files whose names go on from `checkpoint` with "-" or "."."""
    store = Path(os.path.abspath(store or _default_store()))
    if not re.fullmatch(_SHA1, sha1):
        raise ReportingError(f"The experiment's sha1, {sha1!r}, can't name a folder of the checkpoint store.")
    try:
        files = _files(Path(os.path.abspath(checkpoint)), store)
        stamp = _stamp(files, store / sha1)
        earlier = receipt.fields if receipt and receipt.is_own else {}
        if earlier.get("stamp") == stamp and os.path.isfile(earlier["path"]):
            return Path(earlier["path"])
        make_shared_folder(store / sha1)
        with suppress(OSError):
            (store / _MARKER).touch()
        draft = store / sha1 / f".{os.urandom(8).hex()}.part"
        try:
            with draft.open("xb") as file:
                _pack(files, file)
                file.flush()
                os.fsync(file.fileno())
            if _stamp(files, store / sha1) != stamp:
                raise ReportingError(f"{checkpoint} changed while it was being archived.")
            path = _publish(draft)
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, UnicodeError) as error:
        raise ReportingError(f"Cannot archive {checkpoint} in {store}: {error}.") from None
    if receipt:
        receipt.save(stamp=stamp, path=str(path))
    return path


def stored_file(location: str, store: Path | None) -> Path | None:
    """The file that an experiment's `checkpoint` names, if it is an archive in a store on this host."""
    text = location.removeprefix(f"{host_name()}:")
    if not os.path.isfile(text):  # a name's undecodable bytes were stored as escapes
        text = re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda escape: chr(int(escape[1], 16)), text)
    named = Path(text)
    if not named.is_absolute() or not os.path.isfile(named) or named.is_symlink():
        return None
    path = named.resolve()
    # Any config's folder, since a resume may have changed the experiment's sha1.
    if not re.fullmatch(_SHA1, path.parent.name) or not re.fullmatch(_ARCHIVE, path.name):
        return None
    known = [place.resolve() for place in (store, _default_store(), _OLD_STORE) if place]
    root = path.parent.parent
    return path if root in known or os.path.isfile(root / _MARKER) else None


def _default_store() -> Path:
    return Path(os.path.expanduser("~/.xpctl/checkpoints"))


def _files(checkpoint: Path, store: Path) -> dict[str, Path]:
    """Each file, by its name in the archive."""
    if checkpoint.is_dir():
        root, tops = checkpoint, [checkpoint]
    elif checkpoint.exists():
        root, tops = checkpoint.parent, [checkpoint]
    else:
        root, starts = checkpoint.parent, (f"{checkpoint.name}-", f"{checkpoint.name}.")
        tops = [path for path in root.iterdir() if path.name.startswith(starts)] if root.is_dir() else []
    files = {str(path.relative_to(root)): path for top in sorted(tops) for path in _walk(top, (store.resolve(),))}
    if not files:
        raise ReportingError(f"There is no model at {checkpoint}.")
    return files


def _walk(path: Path, closed: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed, except back into a folder on the way here or into the store."""
    if not path.is_dir():
        if path.is_file() or path.is_symlink():  # a broken link is a missing file, and fails when it is read
            yield path
    elif (real := path.resolve()) not in closed:
        for child in sorted(path.iterdir()):
            yield from _walk(child, (*closed, real))


def _stamp(files: dict[str, Path], folder: Path) -> str:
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


def _publish(draft: Path) -> Path:
    """Give a whole archive the next free number, whoever else is doing the same."""
    taken = [int(path.stem) for path in draft.parent.iterdir() if re.fullmatch(_ARCHIVE, path.name)]
    paths = (draft.with_name(f"{number}.zip") for number in itertools.count(max(taken, default=0) + 1))
    return next(path for path in paths if _claim(draft, path))


def _claim(draft: Path, path: Path) -> bool:
    """A folder serves as the lock, since making one is atomic on every file system, with hard links or without."""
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
