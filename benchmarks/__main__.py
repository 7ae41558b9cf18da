"""Runs the benchmarks, and prints their tables as Markdown."""

import argparse
import importlib
import os
import platform
import subprocess
import sys
from importlib.metadata import version

IN_ROUNDS = ("peers", "summary_writer", "wandb_drop_in", "loop", "companion", "lag", "calls", "long_runs", "media")
ON_THEIR_OWN = ("xpctl_results", "reading", "dashboard", "ranks", "many_ranks", "many_jobs", "growth")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(IN_ROUNDS + ON_THEIR_OWN)}")
parser.add_argument("--rounds", type=int, default=3)
arguments = parser.parse_args()
if unknown := set(arguments.names) - {*IN_ROUNDS, *ON_THEIR_OWN}:
    parser.error(f"there is no benchmark {', '.join(unknown)}")

versions = ", ".join(
    f"{name} {version(name)}" for name in ("orjson", "torch", "lightning", "trackio", "wandb", "mlflow")
)
print(
    f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores; {versions}"
)
for name in arguments.names or IN_ROUNDS + ON_THEIR_OWN:
    if name in IN_ROUNDS:
        importlib.import_module(f"benchmarks.{name}").main(arguments.rounds)
    else:
        print(f"\n### {name}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
