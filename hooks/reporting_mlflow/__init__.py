"""MLflow, through its own client."""

import math
import re
from typing import Any

from reporting import Hook, HookUnavailable, Record, Rewind, Run

from .media import log_media
from .names import accepted_name, accepted_text
from .store import TrackingStore, first_line, import_mlflow, outages

_STATUSES = {"finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED", "crashed": "KILLED"}
_ID_TAG, _SEQ_TAG, _ADOPTED_TAG = "reporting.run_id", "reporting.seq", "reporting.adopted"
_SHA1_TAG = "reporting.sha1"
_METRICS_A_BATCH, _OTHERS_A_BATCH = 1000, 100


class MlflowHook(Hook):
    """Logs to an MLflow tracking store, by default mlflow.db in base_dir."""

    own_process = True
    takes_media = True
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
        mlflow = import_mlflow()
        self._run = run
        self._replace_on_rewind = replace_on_rewind
        self._entities = mlflow.entities
        self._store = TrackingStore(mlflow, base_dir, task, tracking_uri, experiment)
        self._store.check()
        self._client = self._store.client
        self._adopted = False
        self._id: str | None = None
        self._seq = self._tagged_seq = 0
        self._names: dict[str, str] = {}
        self._sampled: list[Any] = []  # system metrics that wait for `flush`

    def connect(self) -> None:
        if self._id is None:
            with outages():
                self._id = self._open()

    def steps(self, records: list[Record]) -> None:
        # MLflow drops a metric that it already has with the same time, step and value, so a repeat is harmless.
        metrics = []
        texts: dict[str, str] = {}
        for record in records:
            prefix, at = f"{record.phase}/{record.tick_type}/", int(record.time * 1000)
            if not isinstance(record.tick, int):
                self._run.warn("MLflow's steps are whole numbers, so it shows fractional ticks rounded down.")
            for key, number in record.marked_numbers().items():
                if math.isinf(number):  # its SQL stores would turn it into 1.8e308
                    self._run.warn(f"MLflow can't hold an infinity, so it shows NaN where '{key}' has one.")
                    number = math.nan
                metrics.append(self._entities.Metric(self._name(prefix + key), number, at, math.floor(record.tick)))
            texts.update((prefix + key, value) for key, value in record.metrics.items() if isinstance(value, str))
        self._log_metrics(metrics)
        with outages():
            for record in records:
                log_media(self._client, self._id, record, self._run)
        self._tag(self._id, texts)
        self._seq = max(self._seq, records[-1].seq)

    def note(self, facts: dict[str, Any]) -> None:
        self.connect()
        self._tag(self._id, {f"notes/{key}": value for key, value in facts.items()})

    def system(self, sample: Record) -> None:
        at, step = int(sample.time * 1000), int(sample.tick)
        for key, number in sample.metrics.items():  # MLflow's page has a tab for the names under system/
            self._sampled.append(self._entities.Metric(self._name(f"system/{key}"), number, at, step))
        if len(self._sampled) >= _METRICS_A_BATCH:
            self.flush()

    def update_params(self, params: dict[str, Any]) -> None:
        self.flush()
        self._id = None
        self.connect()

    def flush(self) -> None:
        if self._sampled:
            try:
                self._log_metrics(self._sampled)
            except HookUnavailable:
                raise  # they wait, since `last_seq` may be past them
            except Exception as error:
                self._run.warn(f"MLflow refused system samples, which are left out of it: {first_line(error)}")
            self._sampled = []
        if self._id and self._seq != self._tagged_seq:
            with outages():
                self._client.set_tag(self._id, _SEQ_TAG, self._seq, synchronous=True)
            self._tagged_seq = self._seq

    def last_seq(self) -> int:
        return self._seq

    def rewind(self, rewind: Rewind) -> None:
        """MLflow can't delete a point, so the run goes to its bin and a new one gets the records that stand."""
        if self._adopted or not self._replace_on_rewind:
            reason = "its run was given by MLFLOW_RUN_ID" if self._adopted else "replace_on_rewind is off"
            self._run.warn(f"MLflow keeps the superseded points, since {reason}.")
            self._seq = rewind.first - 1
        elif self._id:
            with outages():
                self._client.delete_run(self._id)
            self._id, self._seq = None, 0

    def done(self, status: str, complete: bool) -> None:
        if self._id and complete and status in _STATUSES:
            ended = self._run.info.get("ended")
            with outages():
                self._client.set_terminated(self._id, _STATUSES[status], ended and int(ended * 1000))

    def _open(self) -> str:
        client, run = self._client, self._run
        params = {self._name(key): accepted_text(value) for key, value in run.hyperparameters().items()}
        stored = self._find_or_create()
        self._adopted = stored.info.run_id == self._store.run_to_adopt or _ADOPTED_TAG in stored.data.tags
        changed = [key for key, value in stored.data.params.items() if params.get(key, value) != value]
        if changed and "initial" in run.info and self._replace_on_rewind and not self._adopted:
            stored = self._replace(stored)  # `update_params` has changed them, and MLflow can't
        elif changed:
            run.warn(
                f"MLflow can't change a parameter, so it keeps the first value of {', '.join(changed)}. "
                "The new one is in a tag under params/."
            )
            self._tag(stored.info.run_id, {f"params/{key}": params[key] for key in changed})
        if stored.data.tags.get(_SHA1_TAG) != run.info["sha1"]:
            self._tag(stored.info.run_id, {_SHA1_TAG: run.info["sha1"]})
        if stored.info.status != "RUNNING":
            client.update_run(stored.info.run_id, status="RUNNING")
        self._seq = self._tagged_seq = int(stored.data.tags.get(_SEQ_TAG, 0))
        new = [self._entities.Param(key, value) for key, value in params.items() if key not in stored.data.params]
        self._log_each(stored.info.run_id, "params", new)
        return str(stored.info.run_id)

    def _replace(self, stored: Any) -> Any:
        """Move a run to MLflow's bin, and return a new one with its notes. The records follow from `last_seq`."""
        self._client.delete_run(stored.info.run_id)
        new = self._find_or_create()
        self._tag(new.info.run_id, {key: text for key, text in stored.data.tags.items() if key.startswith("notes/")})
        return new

    def _find_or_create(self) -> Any:
        """The run that $MLFLOW_RUN_ID names is adopted by the first of our runs; any other becomes its child."""
        client, run = self._client, self._run
        tags = {_ID_TAG: re.sub(r"[^0-9a-f]", "", run.id), _SHA1_TAG: run.info["sha1"]}
        if given_id := self._store.run_to_adopt:
            given = client.get_run(given_id)
            if given.data.tags.get(_ID_TAG, tags[_ID_TAG]) == tags[_ID_TAG]:
                self._tag(given_id, {_ADOPTED_TAG: "true", **tags})
                return given
            experiment, tags["mlflow.parentRunId"] = given.info.experiment_id, given_id
        else:
            experiment = self._store.experiment_id()
        if found := client.search_runs([experiment], f"tags.`{_ID_TAG}` = '{tags[_ID_TAG]}'"):
            return found[0]
        tags["mlflow.user"] = run.info["user"]
        return client.create_run(experiment, int(run.info["created"] * 1000), tags, run.name)

    def _log_metrics(self, metrics: list[Any]) -> None:
        self.connect()
        with outages():
            for start in range(0, len(metrics), _METRICS_A_BATCH):
                self._client.log_batch(self._id, metrics=metrics[start : start + _METRICS_A_BATCH], synchronous=True)

    def _tag(self, run_id: str | None, values: dict[str, Any]) -> None:
        tags = [self._entities.RunTag(self._name(key), accepted_text(value)) for key, value in values.items()]
        self._log_each(run_id, "tags", tags)

    def _log_each(self, run_id: str | None, kind: str, items: list[Any]) -> None:
        """Log parameters or tags. MLflow refuses a whole batch for one of them, so such a batch goes again singly."""
        for start in range(0, len(items), _OTHERS_A_BATCH):
            batch = items[start : start + _OTHERS_A_BATCH]
            try:
                with outages():
                    self._client.log_batch(run_id, **{kind: batch}, synchronous=True)
            except HookUnavailable:
                raise
            except Exception as error:
                if len(batch) == 1:
                    self._run.warn(f"MLflow refused '{batch[0].key}', which is left out of it: {first_line(error)}")
                    continue
                for item in batch:
                    self._log_each(run_id, kind, [item])

    def _name(self, name: str) -> str:
        if name not in self._names:
            self._names[name] = accepted_name(name)
        return self._names[name]
