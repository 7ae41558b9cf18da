"""`log_file_path` as an argument: one file for the records and the notes, through the log hook's options."""

import os
from collections.abc import Mapping
from typing import Any

from reporting import ReportingError
from reporting.adapters import LazyReporter


def name_log_file(lazy: LazyReporter, path: Any) -> None:
    if path is None:
        return
    if not isinstance(path, (str, os.PathLike)) or not os.fspath(path):
        raise ReportingError(f"log_file_path must be a file's path, not {path!r}.")
    if not lazy.owns:
        raise ReportingError(
            "log_file_path can't move the log of a Reporter that is already built. Make it a key of that one's config."
        )
    options = lazy.arguments.get("options") or {}
    log = (options.get("log") or {}) if isinstance(options, Mapping) else None
    if isinstance(log, Mapping):  # else the Reporter refuses it
        lazy.arguments["options"] = {**options, "log": {"notes": True, **log, "file": os.fspath(path)}}
