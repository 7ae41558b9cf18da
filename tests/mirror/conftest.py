import pytest


@pytest.fixture
def node(monkeypatch, tmp_path):
    """`node("b")` moves the test, and the jobs that it starts, to a machine with a disk of its own."""

    def move(name):
        monkeypatch.setenv("REPORTING_LOCAL_DIR", str(tmp_path / "nodes" / name))
        return tmp_path / "nodes" / name

    move("a")
    return move
