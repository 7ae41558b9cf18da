"""What ten times the rewinds, notes, phases, metrics, tags, resumes or reporters cost, in each hook and command."""

import contextlib
import io
import resource
import sys
import time
from pathlib import Path

from .harness import call, figure, scratch, table

HOOKS = ("log", "csv", "tensorboard", "xpctl", "console")
COMMANDS = {
    "runs": ["runs"],
    "show": ["show", "runs/run"],
    "export": ["export", "runs/run"],
    "replay": ["replay", "runs/run", "--again", "--reporting", "log", "--log:file", "replayed.log"],
}
SIZES = {"rewinds": 200, "notes": 500, "phases": 100, "metrics": 500, "tags": 500, "resumes": 20, "reporters": 20}


def main(kinds, hooks):
    rows = []
    for kind in kinds:
        for hook in ("none", *hooks):
            with scratch() as small, scratch() as large:
                folders = {small: SIZES[kind], large: 10 * SIZES[kind]}
                rows.append([kind, hook, *_compared(call(f, job, kind, hook, count) for f, count in folders.items())])
                for name in COMMANDS if hook == "none" else ():
                    rows.append([kind, f"`{name}`", *_compared(call(folder, command, name) for folder in folders)])
    header = ["ten times the", "hook or command", "CPU seconds", "ratio", "ratio of bytes", "ratio of peak memory"]
    table("Growth", header, rows)


def _compared(measurements):
    small, large = measurements
    return [figure(large[0]), *(f"{many / few:.1f}" for few, many in zip(small, large, strict=True))]


def job(kind, hook, count):
    from reporting import Reporter

    options = {
        "log": {"enabled": hook == "log", "notes": True},
        **({"xpctl": {"db": "x.db"}} if hook == "xpctl" else {}),
    }

    def begin(name="run", base_dir="."):
        hooks = [] if hook in ("none", "log") else [hook]
        return Reporter(
            hooks, options=options, config={"dataset": "d"}, base_dir=base_dir, name=name, resume=True, timeout=600
        )

    with begin(base_dir="warm") as reporter:  # so that imports are not counted
        reporter.step({"loss": 1.0})
    before = _bytes()
    began = time.process_time()
    if kind in ("resumes", "reporters"):
        for n in range(count):
            with begin("run" if kind == "resumes" or not n else f"run{n}") as reporter:
                _report(reporter, "rewinds", n + 1)
    else:
        with begin() as reporter:
            for n in range(1, count + 1):
                _report(reporter, kind, n, count)
            assert reporter.done()
    return time.process_time() - began, _bytes() - before, _peak_memory()


def _report(reporter, kind, n, count=0):
    if kind == "rewinds":
        reporter.step({"loss": 1.0}, n)
        reporter.step({"loss": 9.0}, n + 1)
        reporter.rewind(n)
    elif kind == "notes":
        reporter.step({"loss": 1.0}, n)
        reporter.note(**{f"note{n}": n})
    elif kind == "phases":
        reporter.step({"loss": 1.0}, 1, f"client{n}")
        reporter.step({"loss": 1.0}, 1, f"client{n}", "EPOCH")
    elif kind == "tags":  # each in a call of its own, as SummaryWriter reports them
        for m in range(count if n <= 20 else 0):
            reporter.step({f"metric{m}": 0.5}, n)
    elif n <= 20:
        reporter.step({f"metric{m}": 0.5 for m in range(count)}, n)


def command(name):
    from reporting.cli import main

    def run(words):
        with contextlib.redirect_stdout(io.TextIOWrapper(output := io.BytesIO(), write_through=True)) as text:
            main(words, standalone_mode=False)
            text.detach()
        return len(output.getvalue())

    run(
        [
            word.replace("runs", "warm/runs").replace("replayed", "warm") if n else word
            for n, word in enumerate(COMMANDS[name])
        ]
    )
    began = time.process_time()
    printed = run(COMMANDS[name])
    return time.process_time() - began, printed or 1, _peak_memory()


def _bytes():
    return sum(
        path.stat().st_size for path in Path().rglob("*") if path.is_file() and not path.name.startswith("x.db-")
    )


def _peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    # Words pick kinds and hooks, also hooks that are not in HOOKS, such as mlflow.
    from benchmarks import growth

    words = sys.argv[1:]
    growth.main(
        [word for word in words if word in SIZES] or SIZES, [word for word in words if word not in SIZES] or HOOKS
    )
