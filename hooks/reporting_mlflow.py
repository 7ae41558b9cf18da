"""MLflow, through its own client."""

import hashlib
import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from reporting import Hook, HookUnavailable, Record, Rewind, Run

_STATUSES = {"finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED", "crashed": "KILLED"}
_PASSING_ERRORS = ("INTERNAL_ERROR", "TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED", "DEADLINE_EXCEEDED")
_ID_TAG, _SEQ_TAG = "reporting.run_id", "reporting.seq"
_METRICS_A_BATCH, _OTHERS_A_BATCH = 1000, 100
_LONGEST_NAME, _LONGEST_VALUE = 250, 5000


class MlflowHook(Hook):
    """Logs to an MLflow tracking store, by default mlflow.db in base_dir."""

    shares_records = True
    requires = ("mlflow",)
    wake_every = 1.0

    def __init__(
        self,
        run: Run,
        task: str,
        base_dir: str,
        tracking_uri: str | None = None,
        experiment: str | None = None,
        replace_on_rewind: bool = True,
    ) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        import mlflow

        self._run = run
        self._experiment = experiment or task
        self._replace_on_rewind = replace_on_rewind
        self._entities = mlflow.entities
        uri = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{base_dir}/mlflow.db"
        self._client = mlflow.MlflowClient(uri)
        self._id: str | None = None
        self._seq = self._tagged_seq = 0
        self._names: dict[str, str] = {}

    def connect(self) -> None:
        if self._id is None:
            with _outages():
                self._id = self._open()

    def steps(self, records: list[Record]) -> None:
        # MLflow drops a metric that it already has with the same time, step and value, so a repeat is harmless.
        metrics = []
        texts: dict[str, str] = {}
        for record in records:
            prefix, at = f"{record.phase}/{record.tick_type}/", int(record.time * 1000)
            if not isinstance(record.tick, int):
                self._run.warn("MLflow's steps are whole numbers, so it shows fractional ticks rounded down.")
            for key, number in record.numbers().items():
                if math.isinf(number):  # its SQL stores would turn it into 1.8e308
                    self._run.warn(f"MLflow can't hold an infinity, so it shows NaN where '{key}' has one.")
                    number = math.nan
                metrics.append(self._entities.Metric(self._name(prefix + key), number, at, math.floor(record.tick)))
            texts.update((prefix + key, value) for key, value in record.metrics.items() if isinstance(value, str))
        self.connect()
        with _outages():
            for start in range(0, len(metrics), _METRICS_A_BATCH):
                self._client.log_batch(self._id, metrics=metrics[start : start + _METRICS_A_BATCH], synchronous=True)
            self._tag(texts)
        self._seq = max(self._seq, records[-1].seq)

    def note(self, facts: dict[str, Any]) -> None:
        self.connect()
        with _outages():
            self._tag({f"notes/{key}": value for key, value in facts.items()})

    def flush(self) -> None:
        if self._id and self._seq != self._tagged_seq:
            with _outages():
                self._client.set_tag(self._id, _SEQ_TAG, self._seq, synchronous=True)
            self._tagged_seq = self._seq

    def last_seq(self) -> int:
        return self._seq

    def rewind(self, rewind: Rewind) -> None:
        """MLflow can't delete a point, so the run goes to its bin and a new one gets the records that stand."""
        if not self._replace_on_rewind:
            self._run.warn("MLflow keeps the superseded points, since replace_on_rewind is off.")
            self._seq = rewind.first - 1
        elif self._id:
            with _outages():
                self._client.delete_run(self._id)
            self._id, self._seq = None, 0

    def done(self, status: str, complete: bool) -> None:
        if self._id and complete and status in _STATUSES:
            ended = self._run.info.get("ended")
            with _outages():
                self._client.set_terminated(self._id, _STATUSES[status], ended and int(ended * 1000))

    def _open(self) -> str:
        client, run = self._client, self._run
        experiment = self._experiment_id()
        if found := client.search_runs([experiment], f"tags.`{_ID_TAG}` = '{re.sub(r'[^0-9a-f]', '', run.id)}'"):
            stored = found[0]
            client.update_run(stored.info.run_id, status="RUNNING")
        else:
            tags = {_ID_TAG: run.id, "reporting.sha1": run.info["sha1"], "mlflow.user": run.info["user"]}
            stored = client.create_run(experiment, int(run.info["created"] * 1000), tags, run.name)
        self._seq = self._tagged_seq = int(stored.data.tags.get(_SEQ_TAG, 0))
        params = {self._name(key): _text(value) for key, value in run.hyperparameters().items()}
        if changed := [key for key, value in stored.data.params.items() if params.get(key, value) != value]:
            run.warn(f"MLflow can't change a parameter, so it keeps the first value of {', '.join(changed)}.")
        new = [self._entities.Param(key, value) for key, value in params.items() if key not in stored.data.params]
        for start in range(0, len(new), _OTHERS_A_BATCH):
            client.log_batch(stored.info.run_id, params=new[start : start + _OTHERS_A_BATCH], synchronous=True)
        return str(stored.info.run_id)

    def _experiment_id(self) -> str:
        if (found := self._client.get_experiment_by_name(self._experiment)) is None:
            try:
                return str(self._client.create_experiment(self._experiment))
            except Exception:  # another job may have made it meanwhile
                if (found := self._client.get_experiment_by_name(self._experiment)) is None:
                    raise
        return str(found.experiment_id)

    def _tag(self, values: dict[str, Any]) -> None:
        tags = [self._entities.RunTag(self._name(key), _text(value)) for key, value in values.items()]
        for start in range(0, len(tags), _OTHERS_A_BATCH):
            self._client.log_batch(self._id, tags=tags[start : start + _OTHERS_A_BATCH], synchronous=True)

    def _name(self, name: str) -> str:
        if name not in self._names:
            self._names[name] = _accepted(name)
        return self._names[name]


def _accepted(name: str) -> str:
    """A name that MLflow takes. One that it refuses, or that looks mapped itself, gets a hash of the original."""
    parts = name.split("/")
    plain = all(re.fullmatch(r"[\w. -]+", part) and not part.startswith("..") and part != "." for part in parts)
    if plain and len(name) <= _LONGEST_NAME and name == name.strip() and not re.search(r"__[0-9a-f]{10}$", name):
        return name
    readable = "/".join(re.sub(r"[^\w-]", "_", part) or "_" for part in parts)
    return f"{readable[: _LONGEST_NAME - 12]}__{hashlib.sha1(name.encode(), usedforsecurity=False).hexdigest()[:10]}"


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


@contextmanager
def _outages() -> Iterator[None]:
    """MLflow has one exception for everything; its code tells a store that is away or locked from a refusal."""
    try:
        yield
    except Exception as error:
        if getattr(error, "error_code", None) in _PASSING_ERRORS or isinstance(error, OSError):
            raise HookUnavailable(str(error).partition("\n")[0][:300]) from error
        raise
