"""`reporting tag` and `reporting rm`, and runs that are damaged or someone else's."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from reporting import Reporter, ReportingError, Table, read_run
from support.commands import reporting_command


def test_tags_come_from_the_program_and_the_command_and_outlast_a_live_run(command):
    Reporter(name="other").done()
    with Reporter(name="r", tags=["grid", "draft"]):
        assert command("tag", "r", "baseline") == "r: grid, draft, baseline\n"
        command("tag", "r", "--remove", "draft")
    Reporter(name="r", resume=True).done()
    assert read_run("runs/r").tags == ["grid", "baseline"]
    listed = command("runs", "--tag", "baseline")
    assert "grid,baseline" in listed and "other" not in listed
    assert "has no tag 'x'" in command("tag", "r", "-d", "x", status=1)
    with pytest.raises(ReportingError, match="can't be a tag"):
        Reporter(tags=["a,b"])


def test_rm_asks_first_and_refuses_a_live_run(command, trained):
    trained("old")
    with Reporter(name="live"):
        assert "live is running" in command("rm", "old", "live", "--yes", status=1)
    for reply, kept in (("", True), ("n\n", True), ("y\n", False)):
        CliRunner().invoke(reporting_command, ["rm", "old"], input=reply)
        assert Path("runs/old").exists() == kept
    assert Path("runs/live/run.json").exists()


def test_rm_deletes_nothing_but_the_run(command, trained):
    trained("r")
    trained("inner", base_dir="runs/r")
    assert "holds another run" in command("rm", "r", "-y", status=1)
    Path("project").mkdir()
    Path("project/run.json").write_text("{}")
    command("rm", "project", "-y", status=1)
    Path("runs/r/runs/inner/data").symlink_to(Path("project").resolve())
    command("rm", "runs/r/runs/inner", "-y")
    assert Path("project/run.json").exists() and [*Path("runs/r/runs/inner").iterdir()] == [
        Path("runs/r/runs/inner/data")
    ]


def test_rm_leaves_the_files_that_the_run_did_not_write_and_names_them(command):
    with Reporter(["csv", "tensorboard"], name="r") as reporter:
        for tick in range(500):
            reporter.step({"loss": 0.5, "table": Table([{"a": tick % 2}])})
    command("tag", "r", "best")
    others = ["best.pt", "cache/train.arrow", "events.out.tfevents.1.node", "lightning/metrics.csv", "media/cat.png"]
    for path in (Path("runs/r", name) for name in others):
        path.parent.mkdir(exist_ok=True)
        path.write_text("theirs")
    assert ", ".join(others) in command("rm", "r", "-y")
    assert sorted(str(path.relative_to("runs/r")) for path in Path("runs").rglob("*") if path.is_file()) == others


@pytest.mark.parametrize("damage", ["no run.json", "a line", "no journal", "a later format"])
def test_a_damaged_run_is_listed_as_such_and_is_in_no_mean(command, trained, damage):
    trained("good")
    trained("bad")
    info, journal = Path("runs/bad/run.json"), Path("runs/bad/journal.jsonl")
    if damage == "a line":
        journal.write_bytes(journal.read_bytes().replace(b'"metrics"', b"\0" * 9, 1))
    elif damage == "a later format":
        info.write_text(json.dumps({**json.loads(info.read_text()), "format": 99}))
    else:
        (info if damage == "no run.json" else journal).unlink()
    statuses = dict(line.split()[:2] for line in command("runs").splitlines()[1:3])
    assert statuses == {"good": "finished", "bad": "unreadable" if damage == "a later format" else "damaged"}
    compared = command("compare", "--format", "csv")
    assert compared.count("1,0.75,,1,") == 1 and "bad" in compared


@pytest.mark.parametrize("records", [15_000, 25_000])
def test_a_damaged_line_far_from_the_end_is_listed_at_once_or_once_it_was_met(command, records):
    with Reporter(["console"], name="r") as reporter:  # the console leaves summaries that spare readers the journal
        for n in range(records):
            reporter.step({"loss": 1 / (n + 1)})
    journal = Path("runs/r/journal.jsonl")
    whole = journal.read_bytes()
    journal.write_bytes(whole.replace(b'"seq":100,', b'"seq":1x0,'))
    if records > 20_000:
        command("export", "r")
    assert "has damaged lines" in read_run("runs/r").damage[0]
    assert "r    damaged" in command("runs")
    journal.write_bytes(whole)
    assert "r    finished" in command("runs")


def test_nothing_in_a_run_puts_control_characters_on_the_terminal(command):
    evil = "\x1b]0;x\x07\x9b2J\r\u202e"
    for name in ("a", "b"):
        with Reporter(name=name, params={evil: evil + name, "long": evil * 9 + name}) as reporter:
            reporter.note(**{evil: evil})
            for tick in (1, 2):
                reporter.step({evil: tick, "loss": 1 / tick, "text": evil, "list": [evil]}, tick, evil, evil)
        path = Path("runs", name, "run.json")
        texts = dict.fromkeys(["task", "host", "user", "git_commit"], evil + name)
        lists = {"argv": [evil + name], "tags": [evil], "error": {"type": evil, "message": evil}}
        path.write_text(json.dumps(json.loads(path.read_text()) | texts | lists))
    Path("runs/b").rename(f"runs/b{evil}")
    b = f"b{evil}"
    commands = [["runs"], ["runs", "-m", "*"], ["compare", "-m", "*"], ["show", b], ["show", "a", b, "-m", "*"]]
    commands += [["tag", b], ["export", b, "--format", "jsonl"], ["runs", "--format", "csv"], ["rm", b, "-y"]]
    for words in (["runs", "-m", "none"], ["runs", "--sort", "none"], ["compare", "--over", "none"], *commands):
        result = CliRunner().invoke(reporting_command, words, catch_exceptions=False, color=True)
        assert result.exit_code == ("none" in words)
        assert not {"\x07", "\x9b", "\r", "\u202e"} & set(result.output) and "\x1b]" not in result.output, words
