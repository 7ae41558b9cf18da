from pathlib import Path

import pytest

from reporting import Reporter, ReportingError

OPTIONS = [("log", "file"), ("csv", "file"), ("tensorboard", "log_dir"), ("tensorboard", "run_dir"), ("xpctl", "db")]


@pytest.mark.parametrize("url", ["s3://bucket/a", Path("gs://bucket/a"), "simplecache::s3://bucket"])
@pytest.mark.parametrize(("hook", "option"), OPTIONS)
def test_a_url_for_a_path_is_refused_and_makes_no_folder(hook, option, url):
    before = set(Path().iterdir())
    with pytest.raises(ReportingError, match=f"'{option}' of the hook '{hook}' takes a path on this machine"):
        Reporter([hook], options={hook: {option: url}})
    assert set(Path().iterdir()) == before


def test_a_name_with_a_colon_is_a_path_and_a_plugins_text_may_be_a_url():
    got = []

    class Remote:
        def __init__(self, log_dir: str):
            got.append(log_dir)

        def step(self): ...

    Reporter([Remote], base_dir="at 12:30", options={"remote": {"log_dir": "s3://bucket"}}).done()
    assert got == ["s3://bucket"] and Path("at 12:30/runs").is_dir()


def test_the_database_of_the_environment_is_no_url_either(monkeypatch):
    monkeypatch.setenv("XPCTL_DB", "s3://bucket/xpctl.db")
    with pytest.raises(ReportingError, match="db takes a path on this machine"):
        Reporter(["xpctl"])
