"""`reporting new`."""

import re
from pathlib import Path

import click

from ..errors import ReportingError
from ..registry.discovery import BUILT_IN, PREFIX, canonical_name

_HOOK = '''\
"""Use it with: --reporting NAME --NAME:metric loss"""

import json

from reporting import Record, RecordFile, Rewind, Run


class Hook:
    """Writes one metric's values to NAME.jsonl in the run's folder."""

    def __init__(self, run: Run, metric: str = "loss") -> None:
        # The parameters are the hook's options. If a server is down, raise ConnectionError here or in any method,
        # and the call comes again.
        self.metric = metric
        self.file = RecordFile(run.dir / "NAME.jsonl", run)

    def steps(self, records: list[Record]) -> None:
        # For one record at a time, define step(self, metrics, tick, phase, tick_type) instead.
        lines = [
            json.dumps([record.phase, record.tick_type, record.tick, repr(record.metrics[self.metric])]) + "\\n"
            for record in records
            if self.metric in record.metrics
        ]
        self.file.append("".join(lines).encode(), records[-1].seq)

    def last_seq(self) -> int:
        # Optional: delivery goes on from here, so a restart repeats nothing.
        return self.file.seq

    def rewind(self, rewind: Rewind) -> None:
        # Optional: training went back to a checkpoint.
        self.file.rewind(rewind.first)

    def done(self) -> None:
        self.file.close()
'''

_TEST = """\
import json
from pathlib import Path

from reporting.testing import check_hook


def stored_losses(run):
    lines = [json.loads(line) for line in (run.dir / "NAME.jsonl").read_text().splitlines()]
    return [(tick, float(value)) for *stream, tick, value in lines if stream == ["Train", "STEP"]]


def test_keeps_the_contract():
    module = Path(__file__).with_name("reporting_NAME.py")
    check_hook("NAME", {"module": module}, read=stored_losses)
"""


@click.command("new")
@click.argument("name")
def command(name: str) -> None:
    """Start a plugin: write reporting_NAME.py and its test."""
    name = canonical_name(name.removesuffix(".py")).removeprefix(PREFIX)
    if not re.fullmatch("[a-z][a-z0-9_]{0,63}", name):
        raise ReportingError(f"{name!r} can't name a hook. Use letters, digits and underscores, with a letter first.")
    if name in (*BUILT_IN, "x"):
        raise ReportingError(f"'{name}' is taken, by a built-in hook or by mead's flags. Choose another name.")
    files = {Path(f"{PREFIX}{name}.py"): _HOOK, Path(f"test_{PREFIX}{name}.py"): _TEST}
    for path in files:
        if path.exists():
            raise ReportingError(f"{path} already exists. Move it, or choose another name.")
    for path, template in files.items():
        try:
            path.write_text(template.replace("NAME", name))
        except OSError as error:
            raise ReportingError(f"Cannot write {path}: {error.strerror}.") from None
    hook, test = files
    click.echo(f"Wrote {hook} and {test}.\nTest it with `pytest {test}`, and use it with `--reporting {name}`.")
