import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from reporting import read_runs
from support.commands import reporting_command


@pytest.fixture
def replay(caplog):
    """`reporting replay` in this process. Gives its exit `code`, what it `said`, the `runs`, and their `rows`."""

    def replay(source, *flags, text=None, encoding="utf-8"):
        if text is not None:
            shutil.rmtree("runs", ignore_errors=True)
            Path(source).write_bytes(text.encode(encoding) if isinstance(text, str) else text)
        caplog.clear()
        result = CliRunner().invoke(reporting_command, ["replay", str(source), *flags], catch_exceptions=False)
        runs = {run.info["name"]: run for run in read_runs("runs")} if os.path.isdir("runs") else {}
        records = [record for name in sorted(runs) for record in runs[name].records()]
        return SimpleNamespace(
            code=result.exit_code,
            said=caplog.text + result.stderr,
            runs=runs,
            records=records,
            rows=[(record.phase, record.tick_type, record.tick, record.metrics) for record in records],
        )

    return replay
