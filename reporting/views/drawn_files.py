"""The kinds of file that `--output` draws into, and what each needs."""

from pathlib import Path

from ..errors import ReportingError, check_installed
from .output_file import writing

PAGE_SUFFIXES = (".html", ".htm")
PICTURE_SUFFIXES = (".png", ".svg")


def is_page(path: Path) -> bool:
    return path.suffix.lower() in PAGE_SUFFIXES


def is_drawn(path: Path) -> bool:
    return path.suffix.lower() in (*PAGE_SUFFIXES, *PICTURE_SUFFIXES)


def check_drawn_file(path: Path) -> None:
    """Raise now what would otherwise come after a long read."""
    if not is_drawn(path):
        raise ReportingError(f"--output makes a page or a picture, so end its name in .html, .png or .svg; got {path}.")
    if not path.parent.is_dir():
        raise ReportingError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    if is_page(path):
        check_installed("--output", "report", "plotly", "jinja2", "numpy", "PIL")
    else:
        check_installed("--output", "plot", "matplotlib")


def write_drawn_file(path: Path, content: bytes) -> None:
    with writing(path):
        path.write_bytes(content)
