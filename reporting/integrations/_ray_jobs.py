"""Where the run of a Train job or a Tune trial lives, and how it is opened."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from reporting import Reporter, ReportingError, read_run
from reporting.adapters import LazyReporter

_SCHEMES = {"s3": "s3", "gcs": "gs", "hdfs": "hdfs", "abfs": "abfs"}  # by pyarrow's name for the file system
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "FSSPEC_S3_ENDPOINT_URL")


@dataclass
class RayJob:
    """A Train job, or with `trial_name` and `trial_id` a trial. `storage` is Ray's StorageContext."""

    storage: Any
    config: Mapping[str, Any] | None
    trial_name: str | None = None
    trial_id: str | None = None

    def open(self, adapter: str, arguments: Mapping[str, Any], rank: int) -> Reporter:
        """Begin its run or go on with it. `arguments` are the user's for the Reporter, given to `adapter`."""
        name, base_dir = arguments.get("name"), os.path.expanduser(arguments.get("base_dir") or "")
        if name is None:
            name = (self.trial_name or self.storage.experiment_dir_name).replace("/", "-")
        if self.trial_id and self.trial_id not in name:
            name = f"{name}-{self.trial_id}"
        may_be_anothers = os.path.isabs(base_dir) or ":/" in base_dir
        if not may_be_anothers:  # a worker's own directory is a scratch folder
            base_dir = os.path.join(_experiment_folder(self.storage), base_dir)
        resume = not (may_be_anothers and rank == 0 and self._is_anothers(os.path.join(base_dir, "runs", name)))
        lazy = LazyReporter(adapter, None, {"resume": resume, **arguments, "name": name, "base_dir": base_dir})
        lazy.add_params(self.config or {})
        reporter = lazy.open(rank=rank)
        reporter.note(ray_experiment=self.storage.experiment_fs_path)
        return reporter

    def _is_anothers(self, run: str) -> bool:
        """A restart rewinds its run, so it must not take over that of another experiment by the same name."""
        with suppress(ReportingError):
            return bool(read_run(run).notes.get("ray_experiment") != self.storage.experiment_fs_path)
        return False


def _experiment_folder(storage: Any) -> str:
    """A path, or an fsspec URL. Raises ReportingError where that URL might lead to another server than Ray's."""
    store, path = storage.storage_filesystem, str(storage.experiment_fs_path)
    if store.type_name == "local":
        return os.path.abspath(path)
    if store.type_name == "s3":
        endpoint = store.__reduce__()[1][0].get("endpoint_override")
        if endpoint and not any(map(os.environ.get, _ENDPOINT_VARIABLES)):
            raise ReportingError(
                f"Ray's storage is on the S3 server {endpoint}, and the run's mirror takes its server from the "
                "environment. Set AWS_ENDPOINT_URL on every node, or pass base_dir."
            )
    if store.type_name in _SCHEMES:
        return f"{_SCHEMES[store.type_name]}://{path}"
    wrapped = getattr(getattr(store, "handler", None), "fs", None)  # pyarrow's wrapper around one of fsspec
    if wrapped is None or wrapped.storage_args or wrapped.storage_options:
        raise ReportingError("No URL tells where Ray's storage_filesystem is. Pass base_dir, as a path or a URL.")
    return str(wrapped.unstrip_protocol(path)).removeprefix("file://")
