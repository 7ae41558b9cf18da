"""Opens a run's folder and reporter from the arguments of `wandb.init` and wandb's environment variables."""

import inspect
import os
import pickle
import re
import secrets
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from reporting import Reporter, ReportingError, StateFile, read_run
from reporting.adapters import plain_params

from ._run import Run

_ID_FILE = "wandb.json"
_VARIABLES = {
    "project": "PROJECT", "entity": "ENTITY", "name": "NAME", "id": "RUN_ID", "group": "RUN_GROUP", "notes": "NOTES",
    "job_type": "JOB_TYPE", "tags": "TAGS", "dir": "DIR", "mode": "MODE", "resume": "RESUME", "console": "CONSOLE",
}  # fmt: skip
_OTHERS = ("config", "config_exclude_keys", "config_include_keys", "sync_tensorboard", "tensorboard", "resume_from")
_WITHOUT_EFFECT = ("allow_val_change", "anonymous", "force", "magic", "monitor_gym", "save_code")
_LONGEST_NAME = 150  # bytes


def generate_id(length: int = 8) -> str:
    return secrets.token_hex(length)[:length]


def open_run(settings: Any = None, **given: Any) -> Run:
    """Open the run. An argument wins over `settings`, and those over an environment variable."""
    settings = {re.sub("^run_|^root_", "", key): value for key, value in dict(settings or {}).items()}
    found = {key: given.pop(key, None) for key in (*_VARIABLES, *_OTHERS, *_WITHOUT_EFFECT)}
    for key, variable in _VARIABLES.items():
        found[key] = found[key] or settings.get(key) or os.environ.get(f"WANDB_{variable}") or None
    if unknown := given.keys() - inspect.signature(Reporter).parameters.keys():
        raise ReportingError(f"wandb.init here takes no {', '.join(sorted(unknown))}. Leave it out.")
    asked = SimpleNamespace(**found)
    if asked.resume_from:
        asked.resume, (asked.id, _, step) = "must", asked.resume_from.partition("?_step=")
    arguments = _reporter_arguments(asked, given)
    if asked.mode == "disabled":
        with Reporter(params=arguments["params"], config=arguments["config"], rank=1) as writing_nothing:
            reporter = pickle.loads(pickle.dumps(writing_nothing))  # a copy never ends, and reports no error
        asked.id = asked.id or generate_id()
    else:
        reporter = _open_reporter(asked, arguments)
    if reporter.is_writing:
        StateFile(reporter.run, _ID_FILE).save({"id": asked.id})
    if asked.resume_from:
        reporter.rewind(int(step))
    return Run(reporter, asked)


def _reporter_arguments(asked: SimpleNamespace, given: dict[str, Any]) -> dict[str, Any]:
    is_file, params = isinstance(asked.config, str | os.PathLike), asked.config
    if not is_file and (asked.config_include_keys or asked.config_exclude_keys):
        params = plain_params(params)
        kept = set(asked.config_include_keys or params) - set(asked.config_exclude_keys or ())
        params = {key: value for key, value in params.items() if key in kept}
    hooks = given.pop("hooks", None) or []
    hooks = [hooks] if isinstance(hooks, str) else list(hooks)
    tags = [asked.tags] if isinstance(asked.tags, str) else asked.tags or ()
    return {
        "config": asked.config if is_file else None,
        "params": None if is_file else params,
        "task": asked.project,
        "base_dir": asked.dir or ".",
        "tags": [tag for text in tags for tag in str(text).split(",") if tag.strip()] or None,
        # As with wandb, each process that calls `init` has a run. But a run with a given id has only one writer.
        "rank": None if asked.id or given.get("reduce") else 0,
        **given,
        "hooks": hooks if asked.console == "off" or "output" in hooks else [*hooks, "output"],
    }


def _open_reporter(asked: SimpleNamespace, arguments: dict[str, Any]) -> Reporter:
    """Resume a run by its id, or open one under a free name: wandb lets names repeat, but here a name is a folder."""
    resume = {True: "auto", False: None, None: None}.get(asked.resume, asked.resume)
    if resume not in (None, "allow", "must", "never", "auto"):
        raise ReportingError(f"resume is 'allow', 'must', 'never' or 'auto', not {resume!r}. Give a run's id as id=.")
    folder, is_mirrored = arguments.pop("run_dir", None), "://" in str(arguments["base_dir"])
    home = Path(os.path.expanduser(arguments["base_dir"]), "runs")
    earlier = next(_earlier_runs(home, asked, resume), None) if resume else None
    if earlier and resume == "never":
        raise ReportingError(f"The run with the id '{asked.id}' exists, as {earlier}, and resume is 'never'.")
    if resume == "must" and not (earlier or folder or is_mirrored):
        raise ReportingError(f"resume is 'must', and {home} has no run with the id '{asked.id}'. Check id and dir.")
    asked.id = str(asked.id or (StateFile(earlier, _ID_FILE).load()["id"] if earlier else generate_id()))
    if folder:
        return Reporter(**arguments, run_dir=folder, resume=bool(resume))
    if earlier:
        return Reporter(**arguments, name=earlier.name, resume=True)
    wanted = re.sub(r"[/\\]", "-", str(asked.name or asked.id))
    stem = "".join(filter(str.isprintable, wanted)).encode()[:_LONGEST_NAME].decode(errors="ignore").strip(". ")
    for name in chain([stem or asked.id], (f"{stem}-{number}" for number in count(2))):
        if not (home / name / "run.json").exists():
            try:
                return Reporter(**arguments, name=name, resume=bool(resume) and is_mirrored)
            except ReportingError as error:
                if not (home / name / "writer.lock").exists() or name not in str(error):  # else another job was first
                    raise
    raise AssertionError


def _earlier_runs(home: Path, asked: SimpleNamespace, resume: str) -> Iterator[Path]:
    """The run folders with the id, latest first. Without an id, "auto" takes this name's latest if cut short."""
    for path in sorted(home.glob(f"*/{_ID_FILE}"), key=os.path.getmtime, reverse=True):
        if asked.id and StateFile(path.parent, _ID_FILE).load().get("id") == str(asked.id):
            yield path.parent
        elif not asked.id and resume == "auto":
            run = read_run(path.parent)
            name = run.notes.get("name", run.dir.name)
            if run.info["task"] == (asked.project or "default") and asked.name in (None, name):
                yield from [path.parent] if run.status not in ("finished", "running") else ()
                return
