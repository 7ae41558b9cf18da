"""The file that a command's `--output` names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import ReportingError
from ..runs.run import INFO_FILE, JOURNAL_FILE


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
