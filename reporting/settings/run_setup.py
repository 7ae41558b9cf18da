"""From a Reporter's arguments to the run to make. Every mistake in them raises here, before anything is written."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from .._os.mounts import bucket_tool
from .._text.masking import mask
from .._text.messages import warn
from .._values.paths import as_url, is_url, local_path
from ..errors import ReportingError
from ..runs.info import new_info
from ..runs.reruns import free_folders, latest_rerun
from ..runs.run import Run
from .active import default_config, listed_in
from .arguments import FLAGS, Arguments, parse_arguments
from .documents import Document, read_document
from .plans import HookPlan

MIRROR = "mirror"
_MOST_TRIES = 100  # names for a rerun that the mirror may refuse
_LONGEST_TIMEOUT = 1e6  # a lock can't wait for much longer on some systems


@dataclass
class Setup:
    """What a reporter opens its run with, and any rerun of it.

    Attributes:
        folder: The folder that the program has asked for.
        home: The folder for reruns, and for a run without a name.
        is_named: Whether the program has chosen the name.
        info: What a new run's `run.json` would hold.
        mirror: The options of the mirror hook, if it is on.
    """

    folder: Path
    home: Path
    is_named: bool
    info: dict[str, Any]
    plans: list[HookPlan]
    mirror: dict[str, Any] | None
    strict: bool
    timeout: float

    def run_to_open(self, resume: bool) -> Run:
        """The run that was asked for, or with `resume` its latest rerun, which is fetched if its mirror is ahead."""
        if tool := bucket_tool(self.folder):
            warn(
                f"{self.folder.parents[1]} is a bucket that {tool} has mounted, where a killed job can lose its "
                "records and two jobs can write one run. Give the bucket's URL as base_dir, as in s3://bucket/folder."
            )
        if not resume:
            self._check_mirror(self.folder, resume=False)
            return Run(self.folder, self.info)
        if (folder := latest_rerun(self.folder, self.home, partial(self._check_mirror, resume=True))) != self.folder:
            warn(f"'{self.folder.name}' has been trained again, so its latest run is continued: {folder}.")
        return Run(folder, {**self.info, "name": folder.name})

    def rerun(self, config: dict[str, Any]) -> Run:
        """A new run with `config`, under a name that is free."""
        for folder in islice(free_folders(self.home, self.folder.name), _MOST_TRIES):
            with suppress(ReportingError):
                self._check_mirror(folder, resume=False)
                break
        info = new_info(folder.name if self.is_named else None, self.info["task"], config, self.info["goals"])
        given = {key: self.info[key] for key in self.info.keys() & {"tags"}}
        return Run(self.home / info["name"], {**info, **given})

    def _check_mirror(self, folder: Path, resume: bool) -> None:
        if self.mirror:
            from ..mirror.restore import check_mirror

            check_mirror(self.mirror, folder, {**self.info, "name": folder.name}, resume=resume, timeout=self.timeout)


def read_flags(
    argv: Sequence[str], config: Document | None, hooks: list[Any]
) -> tuple[Arguments, Mapping[str, Any] | None]:
    """The reporting flags in `argv`, and the content of `config`, or else of the config that the flags name."""
    flags = FLAGS if config is None else [flag for flag in FLAGS if flag != "--config"]
    if config is None:
        config = parse_arguments(argv).config or default_config()
    read = None if config is None else read_document(config, "config")
    names = [hook for hook in (*hooks, *listed_in(read or {})[0]) if isinstance(hook, str)]
    return parse_arguments(argv, flags, names), read


def check_resume(resume: object, name: object) -> None:
    if resume and name is None:
        raise ReportingError("resume=True needs a name, to know which run to continue. Pass name=... too.")


def runs_folder(base_dir: object, config: Mapping[str, Any]) -> Path:
    """Where a job's run goes on this machine, also if `base_dir` is a URL."""
    if url := base_url(base_dir, config):
        from ..mirror.local_folders import local_base_dir

        return local_base_dir(url) / "runs"
    return Path(os.path.abspath(local_path(_base(base_dir, config), "base_dir")), "runs")


def own_folder(run_dir: str | os.PathLike[str], name: object) -> Path:
    if name is not None:
        raise ReportingError("run_dir is the run's folder, which names it. Give either run_dir or name.")
    return Path(os.path.abspath(local_path(os.fspath(run_dir), "run_dir")))


def base_url(base_dir: object, config: Mapping[str, Any]) -> str | None:
    """`base_dir`, or else the config's `basedir`, if that is a URL."""
    return as_url(base) if is_url(base := _base(base_dir, config)) else None


def with_mirror(options: Any, url: str) -> Any:
    """A Reporter's `options`, with `url` as the mirror's. Options of a wrong shape are left for their own check."""
    options = {} if options is None else options
    if not isinstance(options, Mapping) or not isinstance(own := options.get(MIRROR) or {}, Mapping):
        return options
    return {**options, MIRROR: {"to": url, **own}}


def mirror_options(plans: Sequence[HookPlan], base_url: str | None) -> dict[str, Any] | None:
    """The options of the mirror among `plans`, if there is one. Raises ReportingError unless it goes to `base_url`."""
    plan = next((plan for plan in plans if plan.name == MIRROR and plan.plugin.is_built_in), None)
    url = as_url(plan.given["to"]) if plan else None
    if base_url and (url or "").rstrip("/") != base_url.rstrip("/"):
        other = f"goes to {mask(url)}" if url else "is switched off or replaced"
        raise ReportingError(
            f"base_dir is {mask(base_url)}, which needs the mirror hook, and that {other}. "
            "Leave the hook's own option out, or give a local base_dir."
        )
    if plan and url and url.startswith("memory://"):  # a companion would have a different in-memory store
        plan.given["own_process"] = False
    return plan.options if plan else None


def _base(base_dir: object, config: Mapping[str, Any]) -> str:
    base = base_dir or config.get("basedir") or "."
    if not isinstance(base, (str, os.PathLike)) or "\0" in os.fspath(base):
        raise ReportingError(f"base_dir, or the config's basedir, must be a folder's path or a URL, not {base!r}.")
    return str(os.fspath(base))


def checked_timeout(timeout: object) -> float:
    if isinstance(timeout, bool) or not isinstance(timeout, (int, float)) or not timeout >= 0:
        raise ReportingError(f"timeout must be a number of seconds from 0, not {timeout!r}.")
    return min(timeout, _LONGEST_TIMEOUT)
