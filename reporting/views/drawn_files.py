"""The kinds of file that `--output` draws into, and what each needs."""

import importlib.util
from pathlib import Path

from ..errors import ReportingError, install_hint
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
    extra, modules = ("report", ["plotly", "jinja2", "numpy", "PIL"]) if is_page(path) else ("plot", ["matplotlib"])
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise ReportingError(f"--output needs {module}, which is missing. {install_hint(extra)}")


def write_drawn_file(path: Path, content: bytes) -> None:
    with writing(path):
        path.write_bytes(content)
