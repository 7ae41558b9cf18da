"""Reaching an MLflow tracking store: which one, which experiment and run in it, and what its errors mean."""

import fcntl
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from reporting import HookUnavailable, LoginRefused, Refused, ReportingError, error_for_status, meaning_of

# MLflow's client would retry for four minutes in silence, and print into the job's output. The hook is retried anyway.
_CLIENT_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
}
_SECONDS_TO_CHECK = 5.0
_LOGIN_HINT = "Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or the token"


def import_mlflow() -> Any:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    if "mlflow" not in sys.modules:  # else the program uses it, and these would change its own calls
        for variable, value in _CLIENT_DEFAULTS.items():
            os.environ.setdefault(variable, value)
    import mlflow

    return mlflow


class TrackingStore:
    """A client, and the experiment or run that the options and MLflow's own variables choose.

    `mlflow.set_experiment` and `mlflow.set_tracking_uri` set those variables too.
    """

    def __init__(self, mlflow: Any, base_dir: str, task: str, uri: str | None, experiment: str | None) -> None:
        variables = {key: value for key, value in os.environ.items() if value}
        ambient_uri = variables.get("MLFLOW_TRACKING_URI")
        ids_apply = not uri or not ambient_uri or uri.rstrip("/") == ambient_uri.rstrip("/")  # ids are per store
        self.run_to_adopt = variables.get("MLFLOW_RUN_ID") if ids_apply else None
        self._experiment_id = variables.get("MLFLOW_EXPERIMENT_ID") if ids_apply and not experiment else None
        self._experiment_name = experiment or variables.get("MLFLOW_EXPERIMENT_NAME") or task
        has_id = self.run_to_adopt or self._experiment_id
        self.uri = uri or ambient_uri or (mlflow.get_tracking_uri() if has_id else f"sqlite:///{base_dir}/mlflow.db")
        with _creation_lock(self.uri):
            self.client = mlflow.MlflowClient(self.uri)

    def check(self) -> None:
        """Raise for a refused login or a wrong id. A store that doesn't answer soon is no mistake."""
        mistakes: list[Exception] = []
        asking = threading.Thread(target=lambda: mistakes.extend(self._mistakes()), daemon=True)
        asking.start()
        asking.join(_SECONDS_TO_CHECK)
        if mistakes:
            raise mistakes[0]

    @contextmanager
    def requests(self, run_id: str | None = None) -> Iterator[None]:
        """Turns MLflow's errors into hook errors. If the run `run_id` was deleted, a refusal counts as an outage."""
        try:
            yield
        except Exception as error:
            meaning, status = _meaning_of(error)
            if isinstance(meaning, LoginRefused) or (status == 403 and run_id is None):  # as for an expired token
                raise LoginRefused(f"{self.uri} answers {status or 401}. {_LOGIN_HINT}") from None
            if isinstance(meaning, Refused) and run_id:
                with self.requests():
                    if self.client.get_run(run_id).info.lifecycle_stage == "deleted":
                        raise HookUnavailable(f"its run {run_id} is among the deleted; restore it") from None
            raise meaning from None

    def experiment_id(self) -> str:
        """The experiment's id. An experiment that is chosen by name is created if it doesn't exist."""
        if (found := self._experiment()) is None:
            try:
                return str(self.client.create_experiment(self._experiment_name, self._artifact_folder()))
            except Exception:  # another job may have made it meanwhile
                if (found := self._experiment()) is None:
                    raise
        return str(found.experiment_id)

    def _artifact_folder(self) -> str | None:
        """The folder beside a SQLite store, or None. MLflow would choose the first job's working directory."""
        file = _sqlite_file(self.uri)
        return file and os.path.join(os.path.dirname(file), "mlruns")

    def _experiment(self) -> Any:
        if self._experiment_id:
            return self.client.get_experiment(self._experiment_id)
        if self.uri.startswith("databricks") and not self._experiment_name.startswith("/"):  # it must be a path there
            self._experiment_name = f"/Users/{_databricks_user(self.uri)}/{self._experiment_name}"
        return self.client.get_experiment_by_name(self._experiment_name)

    def _mistakes(self) -> Iterator[Exception]:
        what = f"run '{self.run_to_adopt}'" if self.run_to_adopt else "experiment"
        what += "" if self.run_to_adopt else f" '{self._experiment_id or self._experiment_name}'"
        try:
            with self.requests():
                found = self.client.get_run(self.run_to_adopt).info if self.run_to_adopt else self._experiment()
        except LoginRefused as error:
            yield error
        except Refused:
            yield ReportingError(f"{self.uri} has no {what}. Check or unset MLFLOW_RUN_ID and MLFLOW_EXPERIMENT_ID.")
        except Exception:
            return
        else:
            if found is not None and found.lifecycle_stage == "deleted":
                yield ReportingError(f"{self.uri} has the {what} among the deleted. Restore it, or choose another.")


def _meaning_of(error: Exception) -> tuple[Exception, int | None]:
    """The hook error and HTTP status of `error`. MLflow hides unknown statuses, such as 413, so check the traceback."""
    text, status = str(error).partition("\n")[0][:300], None
    if hasattr(error, "get_http_status_code"):
        responses = [frame.f_locals.get("response") for frame, _ in traceback.walk_tb(error.__traceback__)]
        status = getattr(responses[-1], "status_code", 200)
        text = f"status {status}, {text.removeprefix('INTERNAL_ERROR: ')}" if status >= 400 else text
        status = status if status >= 400 else error.get_http_status_code()
        is_missing = getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST"
        return Refused(text) if is_missing else error_for_status(status, text), status
    is_of_requests = isinstance(error, OSError) and hasattr(error, "request")
    return meaning_of(error) or (HookUnavailable(text) if is_of_requests else error), status


def _databricks_user(uri: str) -> str:
    from mlflow.utils.databricks_utils import get_databricks_host_creds
    from mlflow.utils.rest_utils import http_request_safe

    answer = http_request_safe(get_databricks_host_creds(uri), "/api/2.0/preview/scim/v2/Me", "GET")
    return str(answer.json()["userName"])


def _sqlite_file(uri: str) -> str | None:
    return os.path.abspath(uri.removeprefix("sqlite:///").partition("?")[0]) if uri.startswith("sqlite:///") else None


@contextmanager
def _creation_lock(uri: str) -> Iterator[None]:
    """Lock a SQLite store. Its first client creates the tables, and two that do so at once break it for good."""
    with ExitStack() as stack:
        if path := _sqlite_file(uri):
            with suppress(OSError):  # without locks, or in a read-only folder, MLflow may still do
                os.makedirs(os.path.dirname(path), exist_ok=True)
                fcntl.flock(stack.enter_context(open(f"{path}.lock", "ab")), fcntl.LOCK_EX)
        yield
