"""What `wandb.init` returns, with its config and its summary."""

import atexit
import os
import time
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

from reporting import Reporter, ReportingError
from reporting.adapters import RowWriter, by_phase, plain_params

from ._values import Artifact, is_media, reportable

_LEVELS: dict[str, Any] = {"WARN": "warning", "ERROR": "error"}
_STATUSES = {None: None, 0: None, 255: "interrupted"}  # by exit code
_LABELS = ("name", "group", "job_type", "notes")


class _Values(MutableMapping[str, Any]):
    """A dict whose items are its attributes too, and that calls `on_change` with what is set."""

    _items: dict[str, Any]
    _on_change: Callable[[dict[str, Any]], None]

    def __init__(self, data: dict[str, Any], on_change: Callable[[dict[str, Any]], None]) -> None:
        vars(self).update(_items=data, _on_change=on_change)

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def __delitem__(self, key: str) -> None:
        self.update({key: None})
        del self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __getattr__(self, key: str) -> Any:
        if "_items" not in vars(self) or key not in self:
            raise AttributeError(f"wandb's {type(self).__name__.lower()} has no '{key}'")
        return self[key]

    __setattr__ = __setitem__

    def __repr__(self) -> str:
        return repr(self.as_dict())

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as in a checkpoint, is cut off from the run."""
        return _Values, (self.as_dict(), len)

    def as_dict(self) -> dict[str, Any]:
        return dict(self)

    _as_dict = as_dict

    def update(self, values: Any = (), allow_val_change: object = None, **named: Any) -> None:  # type: ignore[override]
        """Set `values`: a mapping, a Namespace or the like. A value may always change."""
        self._changed(dict(values if isinstance(values, dict | list | tuple) else plain_params(values), **named))

    def _changed(self, values: dict[str, Any]) -> None:
        self._items.update(values)
        self._on_change(values)


class Config(_Values):
    """The run's hyperparameters."""

    def _changed(self, values: dict[str, Any]) -> None:
        sections = [key for key in values if isinstance(self._items.get(key), Mapping)]
        if replaced := [key for key in sections if self._items[key] != values[key]]:
            self._on_change(dict.fromkeys(replaced))  # a reporter would merge a section
        super()._changed(values)

    def setdefaults(self, values: Mapping[str, Any]) -> None:
        self.update({key: value for key, value in values.items() if key not in self})


class Summary(_Values):
    """Each metric's last value, or what `define_metric` has asked for. What is set here becomes the run's notes."""

    def __getitem__(self, key: str) -> Any:
        if key in self._items:
            return self._items[key]
        ((phase, (short,)),) = by_phase({key: None}, "Train").items()  # as a resumed run has it
        inner = {name.removeprefix(f"{key}/"): it for name, it in self._items.items() if name.startswith(f"{key}/")}
        return inner or self._items[f"{phase}/{short}".removeprefix("Train/")]


class Run:
    """A run with wandb's methods.

    Attributes:
        reporter: Its Reporter, for what wandb lacks: meters, `rewind` and `flush`.
    """

    url = project_url = sweep_id = None
    offline = True
    settings = _settings = SimpleNamespace(mode="offline", _offline=True)

    def __init__(self, reporter: Reporter, asked: SimpleNamespace) -> None:
        self.reporter, self.pid, self.start_time = reporter, os.getpid(), time.time()
        self.on_finish: Callable[[], object] = bool
        self.id, self.name, self.entity, self.project = asked.id, asked.name or asked.id, asked.entity, asked.project
        self.group, self.job_type, self.notes = asked.group, asked.job_type, asked.notes
        self.tags = tuple(reporter.run.info.get("tags") or ())
        self.disabled, self.resumed = asked.mode == "disabled", reporter.run.resumed
        self._rows = RowWriter(reporter, partial(reportable, warn=reporter.run.warn))
        self.starting_step = self._rows.step
        self._sections: dict[str, Any] = {}  # the summary's dicts, which may be changed in place
        self._watchers: list[Any] = []
        self._stop_syncing: Callable[[], object] = bool
        earlier = reporter.run.attempt.config if self.resumed else {}
        self.config = Config({**earlier, **reporter.config}, reporter.update_params)
        self.summary = Summary(self._rows.latest, self._note)
        self._note({"wandb_id": self.id, **self._labels()})
        self._noted = self._labels()
        if asked.sync_tensorboard or asked.tensorboard:
            self.sync_tensorboard()
        atexit.register(self._save_pending)

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._end(None, error)

    def __getstate__(self) -> dict[str, Any]:
        """A copy in a worker logs to the same run."""
        return {**vars(self), "on_finish": bool, "_stop_syncing": bool, "_watchers": []}

    @property
    def step(self) -> Any:
        """The step of the next row."""
        return self._rows.step

    @property
    def dir(self) -> str:
        """A folder in the run's, for the program's own files."""
        if not self.reporter.is_writing:
            import tempfile

            return tempfile.gettempdir()
        return str(self.reporter.run.subfolder("files"))

    @property
    def path(self) -> str:
        return f"{self.entity or ''}/{self.project or ''}/{self.id}"

    def log(self, data: Mapping[str, Any], step: Any = None, commit: bool | None = None, sync: object = None) -> None:
        """Add `data` to the open row, or to the row `step`. Even uncommitted, it is on disk when this returns."""
        self._rows.add(data, step, commit)

    def define_metric(
        self, name: str, step_metric: str | None = None, step_sync: object = None, hidden: object = None,
        summary: str | None = None, goal: str | None = None, overwrite: object = None,
    ) -> str:  # fmt: skip
        """Make `step_metric` the tick of the metrics `name`, which may end in `*`. `summary` may imply a goal."""
        kinds = (summary or "").replace(" ", "").split(",")
        ways = [way for way in ("min", "max") if ((goal or "").startswith(way) if goal else way in kinds)]
        self._rows.define(name, step_metric, ways[0] if len(ways) == 1 else None, kinds if summary else None)
        return name

    def alert(self, title: str, text: str = "", level: Any = None, wait_duration: object = None) -> None:
        """Keep an alert with the run. The `alerts` hook sends it."""
        self.reporter.alert(f"{title}: {text}", _LEVELS.get(str(getattr(level, "value", level)).upper(), "info"))

    def watch(
        self, models: Any, criterion: object = None, log: str | None = "gradients", log_freq: int = 1000,
        idx: object = None, log_graph: object = False,
    ) -> None:  # fmt: skip
        """Report the weights and the gradients of torch models, every `log_freq` optimizer steps."""
        from reporting.integrations.torch import watch

        for model in (models if isinstance(models, list | tuple) else [models]) if log and log_freq > 0 else ():
            prefix = f"graph_{len(self._watchers)}." if self._watchers else ""
            self._watchers.append(watch(self.reporter, model, int(log_freq), prefix=prefix))

    def unwatch(self, models: object = None) -> None:
        """Stop watching all models."""
        while self._watchers:
            self._watchers.pop().remove()

    def sync_tensorboard(self) -> None:
        """From now on, report what this process's SummaryWriters log."""
        from reporting import SummaryWriter

        if self.reporter.is_writing and self._stop_syncing is bool:
            self._stop_syncing = SummaryWriter.sync_to(self.reporter)

    def save(self, what: Any = None, *arguments: object, **named: object) -> Any:
        """Say, once, that nothing is uploaded."""
        if not self.disabled:
            self.reporter.run.warn("nothing is uploaded: artifacts and saved files stay where the program wrote them.")
        return what if isinstance(what, Artifact) else Artifact(str(what))

    log_artifact = log_model = log_code = link_artifact = link_model = save

    def use_artifact(self, name: object = None, *arguments: object, **named: object) -> NoReturn:
        raise ReportingError(f"Fetching {name!r} needs wandb's service, and reporting.wandb uses none. Use its path.")

    restore = use_model = use_artifact

    def project_name(self) -> str:
        return self.project or ""

    def get_url(self) -> None:
        """Return None, since the run has no URL. `reporting ui` shows it."""

    def mark_preempting(self) -> None:
        """Unless it is finished with an exit code, the run ends as interrupted."""
        self.reporter.is_cut_short = True

    def finish(self, exit_code: int | None = None, quiet: object = None) -> None:
        """End the run: as failed if `exit_code` is not 0. This also happens on leaving `with`, and at exit."""
        self._end(_STATUSES.get(exit_code, "failed"), None)

    def _end(self, status: str | None, error: BaseException | None) -> None:
        atexit.unregister(self._save_pending)
        self._save_pending()
        self._stop_syncing()
        self.on_finish()
        self.reporter.done(status, error=error)

    def _save_pending(self) -> None:
        if self.reporter.is_writing:
            self._rows.end_row()
            if changed := {key: value for key, value in self._labels().items() if self._noted.get(key) != value}:
                self._note(changed)
            self._note(self._sections)
            self.reporter.run.info.update({"tags": list(map(str, self.tags))} if self.tags else {})

    def _labels(self) -> dict[str, Any]:
        return {key: value for key in _LABELS if (value := getattr(self, key)) and value != self.id}

    def _note(self, values: dict[str, Any]) -> None:
        self._sections = {key: it for key, it in {**self._sections, **values}.items() if isinstance(it, dict)}
        facts = {str(key): value for key, value in reportable(values, self.reporter.run.warn).items()}
        if media := {key: facts.pop(key) for key in list(facts) if is_media(facts[key])}:
            self.reporter.extra_step(media)
        self.reporter.note(**facts)
