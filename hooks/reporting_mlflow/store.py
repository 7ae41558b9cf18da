"""Reaching an MLflow tracking store: which one, which experiment and run in it, and what its errors mean."""

import fcntl
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from reporting import HookUnavailable, ReportingError

_LOGIN_ERRORS = ("UNAUTHENTICATED", "PERMISSION_DENIED", "CUSTOMER_UNAUTHORIZED")
# A proxy in front of a server that is restarting may answer 401 or 404, so these pass too once training has begun.
_PASSING_ERRORS = (
    "INTERNAL_ERROR", "TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED", "RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED",
    "ENDPOINT_NOT_FOUND", *_LOGIN_ERRORS,
)  # fmt: skip
# MLflow's client would retry for four minutes in silence, and print into the job's output. The hook is retried anyway.
_CLIENT_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
}
_SECONDS_TO_CHECK = 5.0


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
        ids_apply = not uri or not ambient_uri or uri.rstrip("/") == ambient_uri.rstrip("/")  # an id is one store's
        self.run_to_adopt = variables.get("MLFLOW_RUN_ID") if ids_apply else None
        self._experiment_id = variables.get("MLFLOW_EXPERIMENT_ID") if ids_apply and not experiment else None
        self._experiment_name = experiment or variables.get("MLFLOW_EXPERIMENT_NAME") or task
        has_id = self.run_to_adopt or self._experiment_id
        self.uri = uri or ambient_uri or (mlflow.get_tracking_uri() if has_id else f"sqlite:///{base_dir}/mlflow.db")
        with _alone_at(self.uri):
            self.client = mlflow.MlflowClient(self.uri)

    def check(self) -> None:
        """Raise ReportingError for a refused login or a wrong id. A store that doesn't answer soon is no mistake."""
        mistakes: list[str | None] = []
        asking = threading.Thread(target=lambda: mistakes.append(self._mistake()), daemon=True)
        asking.start()
        asking.join(_SECONDS_TO_CHECK)
        if mistakes and mistakes[0]:
            raise ReportingError(f"MLflow at {self.uri} {mistakes[0]}")

    def experiment_id(self) -> str:
        """The experiment is made if it is chosen by name and doesn't exist."""
        if (found := self._experiment()) is None:
            try:
                return str(self.client.create_experiment(self._experiment_name, self._artifact_folder()))
            except Exception:  # another job may have made it meanwhile
                if (found := self._experiment()) is None:
                    raise
        return str(found.experiment_id)

    def _artifact_folder(self) -> str | None:
        """Beside a SQLite file. MLflow would choose the working directory of whichever job comes first."""
        file = _sqlite_file(self.uri)
        return file and os.path.join(os.path.dirname(file), "mlruns")

    def _experiment(self) -> Any:
        if self._experiment_id:
            return self.client.get_experiment(self._experiment_id)
        return self.client.get_experiment_by_name(self._experiment_name)

    def _mistake(self) -> str | None:
        what = f"experiment '{self._experiment_id or self._experiment_name}'"
        try:
            if self.run_to_adopt:
                what = f"run '{self.run_to_adopt}'"
                found = self.client.get_run(self.run_to_adopt).info
            else:
                found = self._experiment()
        except Exception as error:
            code = getattr(error, "error_code", None)
            if code in _LOGIN_ERRORS:
                return (
                    "refused the login. Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or "
                    "MLFLOW_TRACKING_TOKEN."
                )
            if code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                return f"has no {what}. Check MLFLOW_RUN_ID and MLFLOW_EXPERIMENT_ID, or unset them."
            return None
        if found is not None and found.lifecycle_stage == "deleted":
            return f"has the {what} among the deleted. Restore it, or choose another."
        return None


@contextmanager
def outages() -> Iterator[None]:
    """MLflow has one exception for everything; its code tells a store that is unreachable or locked from a refusal."""
    try:
        yield
    except Exception as error:
        if getattr(error, "error_code", None) in _PASSING_ERRORS or isinstance(error, OSError):
            raise HookUnavailable(first_line(error)) from error
        raise


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:300]


def _sqlite_file(uri: str) -> str | None:
    return os.path.abspath(uri.removeprefix("sqlite:///").partition("?")[0]) if uri.startswith("sqlite:///") else None


@contextmanager
def _alone_at(uri: str) -> Iterator[None]:
    """The first client of a SQLite file makes its tables, and two that do so at once break it for good."""
    with ExitStack() as stack:
        if path := _sqlite_file(uri):
            with suppress(OSError):  # without locks, or in a read-only folder, MLflow may still do
                os.makedirs(os.path.dirname(path), exist_ok=True)
                fcntl.flock(stack.enter_context(open(f"{path}.lock", "ab")), fcntl.LOCK_EX)
        yield
