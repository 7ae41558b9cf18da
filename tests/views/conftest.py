import pytest
from click.testing import CliRunner

from reporting import Reporter
from support.commands import reporting_command


@pytest.fixture
def command(monkeypatch):
    """Runs `reporting` in this process, and returns what it printed."""
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def invoke(*words, status=0):
        result = CliRunner().invoke(reporting_command, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


@pytest.fixture
def trained():
    """Makes a run of three epochs, whose Valid loss is best in the second."""

    def make(name="r", scale=1.0, **same):
        with Reporter(name=name, **same) as reporter:
            reporter.note(trainable_parameters=1234567)
            for n, loss in enumerate([0.5, 0.25, 0.375], 1):
                with reporter.epoch(n) as epoch:
                    epoch.set({"lr": 1e-05})
                    for step in range(4):
                        epoch.update({"loss": scale / (n + step / 4)})
                reporter.step({"loss": loss * scale, "acc": n / 4}, n, "Valid")
            reporter.step({"acc": 0.875}, 0, "Test")

    return make
