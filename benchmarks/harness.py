"""What the benchmarks share: a fresh process and folder for each measurement, and tables."""

import importlib
import json
import os
import pty
import random
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

HOOKS = ["tensorboard", "xpctl"]  # and the log, which is always on
# An installed package has its bytecode, so a checkout may cache its own.
_IGNORED = ("TRACKIO_", "XPCTL_", "REPORTING_", "PYTHONDONTWRITEBYTECODE")
_OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_SILENT": "true",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}


def sample_steps(width=10, count=256):
    chance = random.Random(0)
    return [{f"metric_{n}": chance.random() for n in range(width)} for _ in range(count)]


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="reporting-bench-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def environment(folder):
    """Nothing is read from the user's home or sent anywhere."""
    own = {"HOME": str(folder), "TRACKIO_DIR": str(folder / "trackio"), "PYTHONPATH": str(Path(__file__).parents[1])}
    kept = {key: value for key, value in os.environ.items() if not key.startswith(_IGNORED)}
    return {**kept, **_OFFLINE, **own, "TERM": "xterm-256color", "COLUMNS": "140"}


def start(folder, function, *arguments, **popen):
    """Call a module-level function in a new process, in `folder`."""
    command = [
        sys.executable,
        "-m",
        "benchmarks.harness",
        function.__module__,
        function.__name__,
        json.dumps(arguments),
    ]
    return subprocess.Popen(command, cwd=folder, env=environment(folder), **popen)


def call(folder, function, *arguments, terminal=False):
    """`start` it and return what it returns. With `terminal`, it prints to a pty."""
    reader, writer = pty.openpty() if terminal else os.pipe()
    process = start(folder, function, *arguments, stdout=writer, stderr=writer)
    os.close(writer)
    output = []

    def drain():
        with suppress(OSError), open(reader, "rb", buffering=0) as stream:
            while part := stream.read(1 << 16):
                output.append(part)

    threading.Thread(target=drain, daemon=True).start()
    if process.wait():
        sys.exit(f"{function.__name__}{arguments} failed:\n{b''.join(output).decode(errors='replace')[-3000:]}")
    return json.loads((folder / "result.json").read_text())


def measure(function, *arguments, terminal=False):
    with scratch() as folder:
        return call(folder, function, *arguments, terminal=terminal)


def table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(
            "| " + " | ".join(figure(cell) if isinstance(cell, float) else str(cell) for cell in row) + " |", flush=True
        )


def figure(number):
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


if __name__ == "__main__":
    module, name, given = sys.argv[1:]
    del sys.argv[1:]
    Path("result.json").write_text(json.dumps(getattr(importlib.import_module(module), name)(*json.loads(given))))
