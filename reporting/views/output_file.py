"""The file that a command's `--output` names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import ReportingError, check_installed
from ..runs.run import INFO_FILE, JOURNAL_FILE

_DRAWINGS = {".html": "report", ".htm": "report", ".png": "plot", ".svg": "plot", ".pdf": "plot"}
_LIBRARIES = {"report": ("numpy", "PIL"), "plot": ("matplotlib",)}


def drawing_kind(path: Path | None) -> str | None:
    """What its name asks for: a "report", a "plot", or neither. Raises now what would come after a long read."""
    if path is None or (extra := _DRAWINGS.get(path.suffix.lower())) is None:
        return None
    if not path.parent.is_dir():
        raise ReportingError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    check_installed("--output", extra, *_LIBRARIES[extra])
    return extra


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """For the block that writes `path`. Raises ReportingError if that fails, or would destroy a run."""
    target = path.resolve()
    if target.name in (INFO_FILE, JOURNAL_FILE) and target.with_name(INFO_FILE).exists():
        raise ReportingError(f"{path} is a run's own file, and would be lost. Choose another --output.")
    try:
        yield
    except OSError as error:
        raise ReportingError(f"Cannot write {path}: {error.strerror}. Choose another --output.") from None
