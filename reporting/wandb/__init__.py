"""Takes the place of `import wandb`: the same calls make a run on this machine, with no account and without wandb."""

import os
import sys
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NoReturn

from reporting import ReportingError as Error

from ._opening import generate_id, open_run
from ._run import Config, Run, Summary
from ._values import Artifact, Audio, Histogram, Html, Image, Molecule, Object3D, Plotly, Table, Video, plot

__all__ = [
    "AlertLevel", "Api", "Artifact", "Audio", "Error", "Histogram", "Html", "Image", "Molecule", "Object3D", "Plotly",
    "Run", "Settings", "Table", "Video", "agent", "alert", "config", "define_metric", "finish", "init", "log",
    "log_artifact", "log_model", "login", "plot", "restore", "run", "save", "summary", "sweep", "unwatch",
    "use_artifact", "util", "watch",
]  # fmt: skip

AlertLevel = SimpleNamespace(INFO="INFO", WARN="WARN", ERROR="ERROR")
Settings = dict
errors = SimpleNamespace(Error=Error, UsageError=Error, CommError=Error)
util = SimpleNamespace(generate_id=generate_id)
api = SimpleNamespace(api_key=None)
data_types = SimpleNamespace(Audio=Audio, Histogram=Histogram, Image=Image, Table=Table, Video=Video)
__version__ = "0.32.0"  # the release of wandb that this imitates
wandb_run = SimpleNamespace(Run=Run)
sdk = SimpleNamespace(wandb_run=wandb_run)  # for annotations


class _BeforeInit:
    """Stands for the run, its config and its summary while there is none."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()

    def _refuse(self, *_: object) -> NoReturn:
        raise Error("There is no open run. Call wandb.init() first.")

    __setattr__ = __getitem__ = __setitem__ = _refuse


_NO_RUN: Any = _BeforeInit()
run: Run | None = None
config: Config = _NO_RUN
summary: Summary = _NO_RUN
_for_every_run: dict[str, Any] = {}  # arguments of `init`


def init(entity: str | None = None, project: str | None = None, *, reinit: Any = None, **arguments: Any) -> Run:
    """Start a run in `<dir>/runs/`, or return the open one. It takes wandb's arguments, and those of `Reporter`."""
    if run is not None and run.pid == os.getpid() and reinit != "create_new":
        in_notebook = "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
        if reinit == "return_previous" or (reinit in (None, False, "default") and not in_notebook):
            return run
        run.finish()
    new = open_run(entity=entity, project=project, **_for_every_run | arguments)
    if reinit != "create_new" or run is None:
        globals().update(run=new, config=new.config, summary=new.summary)
        new.on_finish = lambda: run is new and globals().update(run=None, config=_NO_RUN, summary=_NO_RUN)
    return new


def log(data: Mapping[str, Any], step: Any = None, commit: bool | None = None, sync: object = None) -> None:
    """`Run.log`, of the open run."""
    (run or _NO_RUN).log(data, step, commit)


def finish(exit_code: int | None = None, quiet: object = None) -> None:
    """End the open run, if there is one."""
    if run is not None:
        run.finish(exit_code)


def login(*arguments: object, **named: object) -> bool:
    """There is nothing to log in to, so a key is neither used nor kept."""
    return True


def _patch_tensorboard(*arguments: object, **named: object) -> None:
    """`sync_tensorboard=True`, for the open run and all later ones."""
    _for_every_run["sync_tensorboard"] = True
    if run is not None:
        run.sync_tensorboard()


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"reporting.wandb has no '{name}'. Leave it out, or use wandb with WANDB_MODE=offline.")


def _of_the_open_run(method: str) -> Callable[..., Any]:
    return lambda *arguments, **named: getattr(run or _NO_RUN, method)(*arguments, **named)


def _needs_the_service(name: str, mend: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: object, **named: object) -> NoReturn:
        raise Error(f"wandb.{name} needs wandb's service, and reporting.wandb uses none. {mend}")

    return refuse


define_metric, alert, watch, unwatch = map(_of_the_open_run, ("define_metric", "alert", "watch", "unwatch"))
save, log_artifact, log_model = map(_of_the_open_run, ("save", "log_artifact", "log_model"))
use_artifact, restore, mark_preempting = map(_of_the_open_run, ("use_artifact", "restore", "mark_preempting"))
tensorboard = SimpleNamespace(patch=_patch_tensorboard, unpatch=_for_every_run.clear)
sweep, agent = (_needs_the_service(name, "Run the trials with a loop, Hydra or Optuna.") for name in ("sweep", "agent"))
Api = _needs_the_service("Api", "Read runs with reporting.read_runs.")
require = setup = teardown = login
termlog = termwarn = termerror = lambda text="", *arguments, **named: print(f"wandb: {text}", file=sys.stderr)
