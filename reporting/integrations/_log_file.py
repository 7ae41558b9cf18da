"""`log_file_path`: one file for the records and the notes, through the log hook's options."""

import os
from collections.abc import Mapping
from typing import Any

from ..errors import ReportingError
from ..messages import warn
from ._link import Link


def name_log_file(link: Link, given: Any) -> None:
    path = link.config.get("log_file_path") if given is None else given
    if path is None:
        return
    if not isinstance(path, (str, os.PathLike)) or not os.fspath(path):
        raise ReportingError(f"log_file_path must be a file's path, not {path!r}.")
    if link.reporter is None:
        options = link.arguments.get("options") or {}
        if isinstance(options, Mapping) and isinstance(log := options.get("log") or {}, Mapping):
            link.arguments["options"] = {**options, "log": {"notes": True, **log, "file": os.fspath(path)}}
        return
    mend = f"Build the Reporter with options={{'log': {{'file': {os.fspath(path)!r}, 'notes': True}}}}."
    if given is not None:
        raise ReportingError(f"log_file_path can't move the log of a Reporter that is already built. {mend}")
    if link.reporter._training.has_run and "file" not in link.reporter.run.info["hooks"].get("log", {}):
        warn(f"the config's log_file_path has no effect on a Reporter that is already built. {mend}")
