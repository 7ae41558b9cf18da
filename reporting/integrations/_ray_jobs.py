"""Where the run of a Train job or a Tune trial lives, and how it is opened."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from reporting import Reporter, ReportingError, read_run
from reporting.adapters import LazyReporter

_S3_OPTIONS = {
    "endpoint_override": "endpoint_url",
    "access_key": "key",
    "secret_key": "secret",
    "session_token": "token",
    "anonymous": "anon",
    "role_arn": "role_arn",  # which s3fs lacks
}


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
        may_be_foreign = os.path.isabs(base_dir) or ":/" in base_dir
        if not may_be_foreign:  # a worker's own directory is a scratch folder
            folder, storage_options = _experiment_folder(self.storage)
            base_dir = os.path.join(folder, base_dir)
            if storage_options:
                arguments = {**arguments, "options": _with_login(arguments.get("options") or {}, storage_options)}
        resume = not (may_be_foreign and rank == 0 and self._is_foreign(os.path.join(base_dir, "runs", name)))
        lazy = LazyReporter(adapter, None, {"resume": resume, **arguments, "name": name, "base_dir": base_dir})
        lazy.add_params(self.config or {})
        reporter = lazy.open(rank=rank)
        reporter.note(ray_experiment=self.storage.experiment_fs_path)
        return reporter

    def _is_foreign(self, run: str) -> bool:
        """Whether `run` belongs to another experiment with the same name, which a restart must not rewind."""
        with suppress(ReportingError):
            return bool(read_run(run).notes.get("ray_experiment") != self.storage.experiment_fs_path)
        return False


def _with_login(options: Mapping[str, Any], rays: dict[str, Any]) -> dict[str, Any]:
    """The user's `options` for hooks, with Ray's server for the mirror, and its login unless they name one."""
    mirror = options.get("mirror", {})
    if "storage_options" in mirror:
        rays = {key: value for key, value in rays.items() if key == "endpoint_url"} | mirror["storage_options"]
    elif "role_arn" in rays:
        raise ReportingError(
            f"Ray's storage assumes the role {rays['role_arn']}, and the run's mirror would use this machine's own "
            "login. Name an AWS profile with that role, as in options={'mirror': {'storage_options': {'profile': "
            "NAME}}}, or pass another base_dir."
        )
    return {**options, "mirror": {**mirror, "storage_options": rays}}


def _experiment_folder(storage: Any) -> tuple[str, dict[str, Any]]:
    """A path or an fsspec URL, and the options that lead fsspec to the same server as Ray, with the same login."""
    store, path = storage.storage_filesystem, str(storage.experiment_fs_path)
    if store.type_name == "local":
        return os.path.abspath(path), {}
    if store.type_name == "gcs":
        return f"gs://{path}", {}
    if store.type_name == "s3":
        given = store.__reduce__()[1][0]  # pyarrow shows its options in no other way
        options = {name: given[pyarrows] for pyarrows, name in _S3_OPTIONS.items() if given.get(pyarrows)}
        if "://" not in options.get("endpoint_url", "://"):
            options["endpoint_url"] = f"{given['scheme']}://{options['endpoint_url']}"
        return f"s3://{path}", options
    wrapped = getattr(getattr(store, "handler", None), "fs", None)  # pyarrow's wrapper around one of fsspec
    if wrapped is None or wrapped.storage_args:
        raise ReportingError(f"No URL describes Ray's {store.type_name} storage. Pass base_dir, as a path or a URL.")
    url = str(wrapped.unstrip_protocol(path))
    return (url.removeprefix("file://"), {}) if url.startswith("file://") else (url, dict(wrapped.storage_options))
