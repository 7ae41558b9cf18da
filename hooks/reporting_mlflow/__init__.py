"""MLflow, through its own client."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from reporting import Hook, HookUnavailable, Record, Refused, Rewind, Run

from .media import log_item
from .points import Point, Superseded, accepted_name, accepted_text
from .store import TrackingStore, import_mlflow

_STATUSES = {"finished": "FINISHED", "failed": "FAILED", "running": None}
_ID_TAG, _SEQ_TAG, _ADOPTED_TAG = "reporting.run_id", "reporting.seq", "reporting.adopted"
_SHA1_TAG, _REWINDS_TAG = "reporting.sha1", "reporting.rewinds"
_MOST_IN_A_BATCH = {"metrics": 900, "params": 100, "tags": 90}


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
        replace_on_rewind: bool = False,
    ) -> None:
        mlflow = import_mlflow()
        self._run = run
        self._replace_on_rewind = replace_on_rewind
        self._entities = mlflow.entities
        self._store = TrackingStore(mlflow, base_dir, task, tracking_uri, experiment)
        self._store.check()
        self._client = self._store.client
        self._id = ""
        self._seq = 0
        self._params_are_due = True  # they wait for the first record, since MLflow can't change one
        self._sampled: list[Point] = []  # system metrics that wait for `flush`

    def connect(self) -> None:
        """Find or create the MLflow run, and read the hook's state from it, so an outage leaves nothing half done."""
        with self._store.requests():
            stored = self._client.get_run(self._id) if self._id else self._find_or_create()
            if stored.info.status != "RUNNING":
                self._client.update_run(stored.info.run_id, status="RUNNING")
        self._id, tags = stored.info.run_id, stored.data.tags
        self._replace_on_rewind &= self._id != self._store.run_to_adopt and _ADOPTED_TAG not in tags
        self._seq = int(tags.get(_SEQ_TAG, 0))
        self._superseded = Superseded(self._run, tags.get(_REWINDS_TAG, ""), self._seq, self._history)
        self._may_cover = True

    def steps(self, records: list[Record]) -> None:
        """MLflow drops a point that it already has with the same time, step and value, so a repeat is harmless."""
        self._log_params()
        refusals = []
        texts: dict[str, str] = {}
        for record in records:
            prefix = f"{record.phase}/{record.tick_type}/"
            texts |= {prefix + key: value for key, value in record.metrics.items() if isinstance(value, str)}
            for key in record.media:
                try:
                    with self._store.requests(self._id):
                        log_item(self._client, self._id, record, key, self._run)
                except HookUnavailable:
                    raise
                except Exception as error:  # artifacts have a store of their own, which may need a package or a login
                    refusals.append(f"'{key}': {error}")
        self._tag(texts)
        self._seq, self._may_cover = max(self._seq, records[-1].seq), True
        refusals += self._log_points([point for record in records for point in self._superseded.overwrite(record)])
        if refusals:
            raise Refused(refusals[0])

    def note(self, facts: dict[str, Any]) -> None:
        self._tag({f"notes/{key}": value for key, value in facts.items()})

    def system(self, sample: Record) -> None:
        at, step = int(sample.time * 1000), int(sample.tick)
        # MLflow's page has a tab for the names under system/.
        self._sampled += [Point(accepted_name(f"system/{key}"), n, at, step) for key, n in sample.metrics.items()]
        if len(self._sampled) >= _MOST_IN_A_BATCH["metrics"]:
            self.flush()

    def update_params(self, params: dict[str, Any]) -> None:
        self._params_are_due = True
        if self._seq:
            self._log_params()

    def flush(self) -> None:
        if points := self._sampled + (self._superseded.covers() if self._may_cover else []):
            self._warn_refused(self._log_points(points))
        self._sampled = []  # an outage skips this and keeps the samples, since `last_seq` may be past them

    def last_seq(self) -> int:
        return self._seq

    def rewind(self, rewind: Rewind) -> None:
        if self._replace_on_rewind:
            with suppress(Refused), self._store.requests(self._id):
                self._client.delete_run(self._id)
                self._id, self._params_are_due = "", True
        if self._id:
            is_lost = rewind.tick is None and rewind.epoch is None and not rewind.kept
            self._superseded.add(rewind.first, min(rewind.last, self._seq), is_lost)
            self._seq = min(self._seq, rewind.first - 1)
            self._log_points([])
        self.connect()
        self._may_cover = False  # the `flush` that follows at once comes before the records that overwrite

    def done(self, status: str, complete: bool) -> None:
        if self._id and (complete or self._seq == self._run.info.get("last_seq")):  # complete, apart from refused items
            try:
                self._end(status)
            except HookUnavailable:  # `done` is not called again, and one failed request must not leave it running
                self.connect()
                self._end(status)

    def _end(self, status: str) -> None:
        self._log_params()
        if points := self._superseded.covers(has_ended=status != "running"):
            self._warn_refused(self._log_points(points))
        if name := _STATUSES.get(status, "KILLED"):
            ended = self._run.info.get("ended")
            with self._store.requests(self._id):
                self._client.set_terminated(self._id, name, ended and int(ended * 1000))

    def _find_or_create(self) -> Any:
        """Our run's MLflow run. Our first run adopts the one that $MLFLOW_RUN_ID names; others become its children."""
        client, run = self._client, self._run
        tags = {_ID_TAG: re.sub(r"[^0-9a-f]", "", run.id), _SHA1_TAG: run.info["sha1"]}
        if given_id := self._store.run_to_adopt:
            given = client.get_run(given_id)
            if given.data.tags.get(_ID_TAG, tags[_ID_TAG]) == tags[_ID_TAG]:
                client.log_batch(given_id, tags=self._as_tags({_ADOPTED_TAG: "true", **tags}), synchronous=True)
                return given
            experiment, tags["mlflow.parentRunId"] = given.info.experiment_id, given_id
        else:
            experiment = self._store.experiment_id()
        if found := client.search_runs([experiment], f"tags.`{_ID_TAG}` = '{tags[_ID_TAG]}'"):
            return found[0]
        tags["mlflow.user"] = run.info["user"]
        return client.create_run(experiment, int(run.info["created"] * 1000), tags, run.name)

    def _history(self) -> Iterator[Any]:
        with self._store.requests():
            for key in self._client.get_run(self._id).data.metrics:
                yield from () if key.startswith("system/") else self._client.get_metric_history(self._id, key)

    def _log_params(self) -> None:
        if not self._params_are_due:
            return
        with self._store.requests():
            stored = self._client.get_run(self._id).data
        params = {accepted_name(key): accepted_text(value) for key, value in self._run.hyperparameters().items()}
        changed = [key for key, value in stored.params.items() if params.get(key, value) != value]
        if changed:
            self._run.warn(
                f"MLflow can't change a parameter, so it keeps the first value of {', '.join(changed)}. "
                "The new one is in a tag under params/."
            )
        tagged = {f"params/{key}": params[key] for key in params if key in changed or f"params/{key}" in stored.tags}
        self._tag({**tagged, _SHA1_TAG: self._run.info["sha1"]})
        new = [self._entities.Param(key, value) for key, value in params.items() if key not in stored.params]
        self._warn_refused(self._log("params", new))
        self._params_are_due = False

    def _tag(self, values: dict[str, Any]) -> None:
        self._warn_refused(self._log("tags", self._as_tags(values)))

    def _as_tags(self, values: dict[str, Any]) -> list[Any]:
        return [self._entities.RunTag(accepted_name(key), accepted_text(value)) for key, value in values.items()]

    def _log_points(self, points: list[Point]) -> list[str]:
        """Log `points`, and then the tags that say how far the run has come. Returns what was refused."""
        refusals = self._log("metrics", [self._entities.Metric(*point) for point in points])
        self._tag({_SEQ_TAG: self._seq, _REWINDS_TAG: self._superseded.as_tag()})
        return refusals

    def _log(self, kind: str, items: list[Any]) -> list[str]:
        """Returns what was refused. MLflow refuses a whole batch for one item, so such a batch goes again in halves."""
        size = _MOST_IN_A_BATCH[kind]
        if 0 < len(items) <= size:
            try:
                with self._store.requests(self._id):
                    self._client.log_batch(self._id, **{kind: items}, synchronous=True)
                return []
            except Refused as error:
                if len(items) == 1:
                    return [f"'{items[0].key}': {error}"]
                size = (len(items) + 1) // 2
        return [each for start in range(0, len(items), size) for each in self._log(kind, items[start : start + size])]

    def _warn_refused(self, refusals: Iterable[str]) -> None:
        for refusal in refusals:
            self._run.warn(f"MLflow refused {refusal}. It is left out.")
