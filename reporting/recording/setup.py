"""From a Reporter's arguments to the run to make. Every mistake in them raises here, before anything is written."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._os.mounts import bucket_tool
from .._text.messages import plain_text, warn
from .._values.config import overlay, plain_data, plain_params
from .._values.paths import as_url, is_url, local_path
from ..distributed.ranks import Rank, find_rank
from ..errors import ReportingError
from ..runs.goals import checked_goals
from ..runs.info import new_info
from ..runs.run import base_dir_of
from ..settings.active import default_config, given_hooks, listed_in, plan_hooks
from ..settings.arguments import FLAGS, Arguments, parse_arguments
from ..settings.documents import Document, read_document
from ..settings.parsers import current_argv
from ..settings.plans import HookPlan
from .mirroring import MIRROR, settle_mirror, with_mirror

_LONGEST_TIMEOUT = 1e6  # a lock can't wait for much longer on some systems


@dataclass
class RunSetup:
    """A Reporter's arguments, read and checked. `info` is what `run.json` will hold."""

    directory: Path
    config: dict[str, Any]
    info: dict[str, Any]
    hooks: list[HookPlan]
    rank: Rank
    resume: bool
    reduce: bool
    strict: bool
    on_nan: str
    timeout: float
    mirror_options: dict[str, Any] | None = None  # set if the mirror may already hold a run of this name

    @property
    def hook_context(self) -> dict[str, Any]:
        """What mead gives every hook's constructor."""
        return {"config_file": self.config, "task": self.info["task"], "base_dir": str(base_dir_of(self.directory))}

    def prepare_folder(self) -> None:
        """For the one process that is to write the run: see that it can, and fetch it if its mirror is ahead."""
        if tool := bucket_tool(self.directory):
            warn(
                f"{self.directory.parents[1]} is a bucket that {tool} has mounted, where a killed job can lose its "
                "records and two jobs can write one run. Give the bucket's URL as base_dir, as in s3://bucket/folder."
            )
        if self.mirror_options:
            from ..mirror.restore import check_mirror

            check_mirror(self.mirror_options, self.directory, self.info, resume=self.resume, timeout=self.timeout)


def set_up(
    hooks: Iterable[Any] | str,
    flags: Arguments | None,
    *,
    config: Document | None,
    settings: Document | None,
    options: Mapping[str, Mapping[str, Any]] | None,
    params: Any,
    task: str | None,
    base_dir: str | os.PathLike[str] | None,
    name: str | None,
    resume: bool,
    goals: Mapping[str, str] | None,
    rank: int | None,
    reduce: bool,
    strict: bool,
    on_nan: str,
    timeout: float,
    tags: Iterable[str] | str | None,
) -> RunSetup:
    check_resume(resume, name)
    if on_nan not in ("warn", "raise", "ignore"):
        raise ReportingError(f"on_nan must be 'warn', 'raise' or 'ignore', not {on_nan!r}.")
    timeout = _checked_timeout(timeout)
    as_read = {} if config is None else plain_data(read_document(config, "config"))
    with_params = as_read if params is None else overlay(as_read, plain_params(params))
    task = plain_text(task or with_params.get("task") or "default")
    runs = runs_folder(base_dir, with_params)
    if url := base_url(base_dir, with_params):
        hooks, options = [*given_hooks(hooks), MIRROR], with_mirror(options, url)
    plans = plan_hooks(hooks, as_read, settings, options, flags or Arguments())  # first: they declare secrets
    info = new_info(name, task, with_params, checked_goals(goals))
    if tags is not None:
        from ..runs.tags import checked_tags

        info["tags"] = checked_tags(tags)
    mirror_options = settle_mirror(plans, url)
    return RunSetup(
        directory=runs / info["name"],
        config=with_params,
        info=info,
        hooks=plans,
        rank=find_rank(rank),
        resume=resume,
        reduce=bool(reduce),
        strict=strict,
        on_nan=on_nan,
        timeout=timeout,
        mirror_options=None if name is None else mirror_options,
    )


def read_flags(argv: Sequence[str] | None, arguments: Mapping[str, Any]) -> tuple[Arguments, dict[str, Any]]:
    """The reporting flags in `argv`, and a Reporter's `arguments` with the config that the flags name."""
    argv = current_argv() if argv is None else argv
    config = arguments.get("config")
    flags = FLAGS if config is None else [flag for flag in FLAGS if flag != "--config"]
    if config is None:
        config = parse_arguments(argv).config or default_config()
    config = None if config is None else read_document(config, "config")
    hooks = given_hooks(arguments.get("hooks"))
    names = [hook for hook in (*hooks, *listed_in(config or {})[0]) if isinstance(hook, str)]
    return parse_arguments(argv, flags, names), {**arguments, "config": config, "hooks": hooks}


def check_resume(resume: object, name: object) -> None:
    if resume and name is None:
        raise ReportingError("resume=True needs a name, to know which run to continue. Pass name=... too.")


def runs_folder(base_dir: object, config: Mapping[str, Any]) -> Path:
    """Where a job's run goes on this machine, also if `base_dir` is a URL."""
    if url := base_url(base_dir, config):
        from ..mirror.local_folders import local_base_dir

        return local_base_dir(url) / "runs"
    return Path(os.path.abspath(local_path(_base(base_dir, config), "base_dir")), "runs")


def base_url(base_dir: object, config: Mapping[str, Any]) -> str | None:
    """`base_dir`, or else the config's `basedir`, if that is a URL."""
    return as_url(base) if is_url(base := _base(base_dir, config)) else None


def _base(base_dir: object, config: Mapping[str, Any]) -> str:
    base = base_dir or config.get("basedir") or "."
    if not isinstance(base, (str, os.PathLike)) or "\0" in os.fspath(base):
        raise ReportingError(f"base_dir, or the config's basedir, must be a folder's path or a URL, not {base!r}.")
    return str(os.fspath(base))


def _checked_timeout(timeout: object) -> float:
    if isinstance(timeout, bool) or not isinstance(timeout, (int, float)) or not timeout >= 0:
        raise ReportingError(f"timeout must be a number of seconds from 0, not {timeout!r}.")
    return min(timeout, _LONGEST_TIMEOUT)
