import json
from pathlib import Path
from typing import Literal

import pytest

from reporting import Reporter, ReportingError
from support import ROOT


class Probe:
    got = None

    def __init__(
        self,
        label: str = "own",
        my_opt=1,
        rate: "float | None" = None,
        on: bool = False,
        tags: list[str] | None = None,
        path: Path | None = None,
        mode: Literal["a", "b"] = "a",
        free=None,
    ):
        Probe.got = dict(locals())

    def step(self, metrics): ...


def options(*argv, **arguments):
    Reporter.from_args(list(argv), hooks=[Probe], **arguments).done()
    return Probe.got


def active(*argv, **arguments):
    with Reporter.from_args(list(argv), **arguments) as reporter:
        return list(reporter.run.info["hooks"])


def test_the_stronger_source_wins():
    sources = {
        "settings": {"reporting_hooks": {"probe": {"label": "settings", "my-opt": 2}}},
        "options": {"Probe": {"label": "options"}},
    }
    assert options()["label"] == "own"
    assert options(settings=sources["settings"])["label"] == "settings"
    assert options(**sources)["label"] == "options"
    assert options("--probe:label", "flag", **sources).items() >= {"label": "flag", "my_opt": 2}.items()


def test_where_settings_come_from(monkeypatch):
    def settings(label):
        return json.dumps({"reporting_hooks": {"probe": {"label": label}}})

    for name in ("mead-settings", "variable", "argument", "flag"):
        Path(f"{name}.json").write_text(settings(name))
    assert options()["label"] == "mead-settings"
    monkeypatch.setenv("REPORTING_SETTINGS", "variable.json")
    assert options()["label"] == "variable"
    assert options(settings="argument.json")["label"] == "argument"
    assert options("--settings", "flag.json", settings="argument.json")["label"] == "flag"
    monkeypatch.setenv("INLINE", settings("inline"))
    assert options("--settings", "$INLINE")["label"] == "inline"


def test_active_hooks_are_a_union_in_first_seen_order(monkeypatch):
    config = {"reporting": "CSV, logging"}
    assert active("--reporting", "step_logging,Console", "csv", config=config) == ["log", "csv", "console"]
    assert active("--reporting=csv", "--reporting", "console", hooks="console") == ["log", "console", "csv"]
    assert active(settings={"reporting_hooks": {"csv": {}}}) == ["log"]
    assert active("--log:enabled", "false", config={"reporting": {"csv": {"file": "a.csv"}}}) == ["csv"]
    assert Path("a.csv").exists()
    monkeypatch.setenv("MEAD_CONFIG", '{"reporting": ["csv"]}')
    assert active() == ["log", "csv"]


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        ("--probe:label 007", "007"),
        ("--probe:label=true", "true"),
        ("--probe:label=a=b", "a=b"),
        ("--probe:label x --probe:label y", "y"),
        ("--probe:my-opt 1e3", 1000),
        ("--probe:rate -1e-3", -0.001),
        ("--probe:rate none", None),
        ("--probe:on --other", True),
        ("--probe:on No", False),
        ("--probe:tags 1,b", ["1", "b"]),
        ("--probe:tags a --probe:tags 2", ["a", "2"]),
        ("--probe:mode B", "b"),
        ("--probe:free 1", 1),
        ("--probe:free 007", "007"),
        ("--probe:free 2.5", 2.5),
        ("--probe:free True", True),
        ("--probe:free [1,2]", [1, 2]),
        ("--probe:free", True),
    ],
)
def test_a_value_takes_the_signatures_type(argv, expected):
    key = argv.removeprefix("--probe:").replace("=", " ").split()[0].replace("-", "_")
    value = options(*argv.split())[key]
    assert (value, type(value)) == (expected, type(expected))


def test_yaml_settings_are_typed_by_the_signature_too():
    Path("s.yml").write_text(
        "reporting_hooks:\n probe: {label: 010, rate: 1e-3, on: yes, path: ~/x, tags: [no], free: 1.0}"
    )
    expected = {"label": "010", "rate": 0.001, "on": True, "path": Path.home() / "x", "tags": ["no"], "free": 1.0}
    assert options(settings="s.yml").items() >= expected.items()


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("--probe:lable x", "no option 'lable' .*Did you mean 'label'"),
        ("--probe:my_opt 1.5", "takes a whole number, and the command line gives '1.5'"),
        ("--probe:on maybe", "takes true or false"),
        ("--probe:mode c", "takes 'a' or 'b'"),
        ("--probe:label", "needs a value"),
        ("--visdon:name x", "no hook 'visdon'.*Did you mean 'visdom'"),
        ("--log:a.b 1", "no option 'a.b'"),
        ("--reporting", "needs the names of hooks"),
        ("--settings", "needs a file's path"),
        ("--config nowhere.yml", "Cannot read the config nowhere.yml"),
    ],
)
def test_a_mistake_in_the_flags_is_named(argv, message):
    with pytest.raises(ReportingError, match=message):
        options(*argv.split())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reporting_hook": {}}, "Did you mean 'reporting_hooks'"),
        ({"reporting_hooks": ["log"]}, "must be a mapping"),
        ({"reporting_hooks": {"log": "x"}}, "'log' in settings= holds a single value"),
        ({"reporting_hooks": {"log": {"fle": "x"}}}, "no option 'fle' .from settings=.. Did you mean 'file'"),
    ],
)
def test_a_mistake_in_the_settings_is_named(settings, message):
    with pytest.raises(ReportingError, match=message):
        Reporter(settings=settings)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"settings": {"reporting_hooks": {}, "visdom": {"name": "x"}}}, "check the indentation"),
        ({"settings": {"reporting_hooks": {"visdum": {"name": "x"}}}}, "Did you mean 'visdom'"),
        ({"config": {"reporing": ["csv"]}}, "Did you mean 'reporting'"),
    ],
)
def test_a_likely_slip_that_may_be_another_programs_key_is_a_warning(arguments, message, caplog):
    assert active(**arguments) == ["log"]
    assert message in caplog.text


def test_flags_of_others_are_left_alone(caplog):
    assert active("--x:train.epochs", "3", "--x:batchsz", "5", "--db:pool.size=2", "--config", "theirs", config={}) == [
        "log"
    ]
    assert not caplog.messages


def test_other_ranks_check_their_options_and_make_no_run():
    with pytest.raises(ReportingError, match="no option 'fle'"):
        Reporter(rank=1, options={"log": {"fle": "x"}})
    with Reporter(rank=1) as reporter:
        reporter.step({"a": 1})
    assert not list(Path().iterdir())


def test_the_sample_settings_are_twins():
    stored = []
    for name in ("mead-settings.json", "mead-settings.yml"):
        with Reporter(["console", "xpctl"], settings=ROOT / "settings" / name) as reporter:
            stored.append(reporter.run.info["hooks"])
    assert stored[0] == stored[1]
    assert stored[0]["console"] == {"verbose": 1}
