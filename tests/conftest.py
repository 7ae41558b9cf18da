import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["support.servers", "support.s3", "support.hosts"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A run that was started in the background ignores Ctrl-C, and its children would too.
signal.signal(signal.SIGINT, signal.default_int_handler)

_AMBIENT = (
    "REPORTING_SETTINGS", "MEAD_CONFIG", "RANK", "LOCAL_RANK", "SLURM_", "OMPI_", "PMI", "XPCTL_", "NO_COLOR",
    "WANDB_", "MLFLOW_", "NETRC", "HOROVOD_", "PADDLE_", "TF_CONFIG", "TRAINING_ROLE", "AWS_", "FSSPEC_",
    "REPORTING_LOCAL_DIR", "XDG_CACHE_HOME",
)  # fmt: skip
_OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
_OFFLINE |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}


@pytest.fixture(autouse=True)
def _isolated(tmp_path, tmp_path_factory, monkeypatch):
    """Every test has its own working directory and home, and none of the variables that steer a reporter."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    for name in list(os.environ):
        if name.startswith(_AMBIENT):
            monkeypatch.delenv(name)
    for name, value in _OFFLINE.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def gloo_env(tmp_path_factory):
    """Variables that keep gloo on this machine, and make each rank pause at its exit.

    torch aborts if one of gloo's threads frees its last tensor while Python shuts down. The pause lets it finish.
    """
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text("import atexit, time; atexit.register(time.sleep, 0.25)")
    interface = "lo0" if sys.platform == "darwin" else "lo"
    return {"GLOO_SOCKET_IFNAME": interface, "OMP_NUM_THREADS": "1", "PYTHONPATH": str(site)}
