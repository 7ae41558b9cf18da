"""Whatever happens to one file of a run, it is read, resumed and replayed, and nothing outside it is touched."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from reporting import Reporter, ReportingError, read_run
from support import trackers
from support.commands import reporting_command

HOOKS = ["csv", "tensorboard", "xpctl", "console"]
OPTIONS = {"xpctl": {"db": "x.db"}}
WRONG_VALUES = [None, -1, 10**30, 1.5, "", "../../x", [], [[1]], {}, {"../../x": {}}, True]


def train(ticks, checkpoint=None):
    with Reporter(HOOKS, options=OPTIONS, config={"dataset": "d"}, name="a", resume=True, timeout=120) as reporter:
        if checkpoint is not None:
            reporter.rewind(checkpoint)
        reporter.note(size=3)
        for tick in ticks:
            reporter.step({"loss": tick / 4}, tick)
        assert reporter.done()
    return reporter.run


def command(*words):
    result = CliRunner().invoke(reporting_command, words)
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exc_info
    return result.output


def wrong_value(data, chance):
    lines = data.splitlines(keepends=True) if data.startswith(b'{"') else [data]
    n = chance.randrange(len(lines))
    try:
        saved = json.loads(lines[n])
    except ValueError:
        return data[::-1]
    key = chance.choice(sorted(set(saved) - {"format", "tick", "metrics", "phase", "tick_type", "kind"}) or ["x"])
    lines[n] = json.dumps({**saved, key: chance.choice(WRONG_VALUES)}, separators=(",", ":")).encode() + b"\n"
    return b"".join(lines)


def damage(path, chance):
    data = path.read_bytes()
    at = chance.randrange(len(data) + 1)
    way = chance.choice(["missing", "empty", "cut", "zeros", "hole", "value", "value", "link", "fifo"])
    path.unlink()
    if way == "link":
        path.symlink_to(Path("thesis.tex").absolute())
    elif way == "fifo":
        os.mkfifo(path)
    elif way != "missing":
        holed = data[:at] + bytes(len(data[at : at + 200])) + data[at + 200 :]
        forms = {"empty": b"", "cut": data[:at], "zeros": bytes(len(data)), "hole": holed}
        path.write_bytes(wrong_value(data or b"{}", chance) if way == "value" else forms[way])
    return way


def losses(run):
    return [(record.tick, record.metrics["loss"]) for record in read_run(run.dir).records()]


@pytest.mark.parametrize("seed", range(int(os.environ.get("REPORTING_TEST_SEEDS", "30"))))
def test_a_random_file_of_a_random_run_is_damaged(seed):
    chance = random.Random(seed)
    Path("thesis.tex").write_text(thesis := '{"seq": 5, "secret": "my only copy"}\n')
    last = 0
    for _ in range(chance.randint(1, 3)):
        checkpoint = chance.randint(min(1, last), last)
        last = checkpoint + chance.randint(1, 40)
        run = train(range(checkpoint + 1, last + 1), checkpoint)
    whole = losses(run)
    files = sorted((path for path in run.dir.rglob("*") if path.is_file()), key=lambda path: path.name[-9:])
    victim = chance.choice([*files, *[run.dir / "run.json", run.dir / "journal.jsonl"] * 2])
    way = damage(victim, chance)
    print(victim.name, way)

    assert "a" in command("runs").split()
    shown = "".join(command(verb, "runs/a") for verb in ("show", "export"))
    assert "my only copy" not in shown
    kept = losses(run)
    assert victim.name == "journal.jsonl" or kept == whole
    if chance.random() < 0.5:
        command("replay", "runs/a", "--again")

    if victim.name == "journal.jsonl" and way in ("link", "fifo"):
        with pytest.raises(ReportingError, match="not a regular file"):
            train([])
    else:
        checkpoint = chance.randint(min(1, last), last)
        resumed = train(range(checkpoint + 1, last + 3), checkpoint)
        command("replay", "runs/a", "--again")
        assert resumed.id == run.id
        expected = [(tick, tick / 4) for tick in range(1, last + 3)]
        for read in (losses, trackers.log_losses, trackers.csv_losses, trackers.tensorboard_losses):
            if victim.name != "journal.jsonl":
                assert read(run) == expected, read.__name__
            else:
                assert read(run)[checkpoint - last - 2 :] == expected[checkpoint:], read.__name__
    assert Path("thesis.tex").read_text() == thesis
    assert {path.name for path in Path().iterdir() if not path.name.startswith("x.db")} == {"runs", "thesis.tex"}
    assert os.listdir("runs") == ["a"]


@pytest.mark.parametrize("content", [None, b"", b"{", bytes(900), b"[]", b'{"format": 1, "id": 7}'])
def test_run_json_is_rebuilt_from_the_journal(content):
    with Reporter(name="a", config={"eta": 0.1, "seed": 2**70}) as reporter:
        reporter.step({"loss": 1.0})
    whole, path = read_run("runs/a"), Path("runs/a/run.json")
    assert whole.damage == []
    path.unlink() if content is None else path.write_bytes(content)
    run = read_run("runs/a")
    assert (run.info, run.status) == (whole.info, "finished")
    assert run.damage[0].startswith("run.json ") and "damaged" in command("runs")
    assert Reporter(name="a", resume=True).done()
    assert (read_run("runs/a").damage, read_run("runs/a").info["config"]) == ([], whole.info["config"])


def test_a_run_whose_ending_no_file_tells_is_damaged_and_no_more():
    shutil.copytree(Path(__file__).parents[1] / "fixtures/run-format-1", "runs/a")
    Path("runs/a/run.json").write_bytes(b"")
    run = read_run("runs/a")
    assert (run.status, run.info["name"], len(list(run.records()))) == ("damaged", "a", 4)


def test_a_journal_that_is_missing_or_behind_is_told():
    journal = train([1, 2, 3]).dir / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-5])
    assert read_run("runs/a").damage == ["journal.jsonl lacks its last 1 record."]
    journal.unlink()
    assert read_run("runs/a").damage == ["journal.jsonl is missing."]


def test_no_link_to_a_folder_and_no_name_leads_outside():
    run = train([1])
    Path("mine").mkdir()
    Path("mine/log.json").write_text("mine")
    shutil.rmtree(run.dir / "cursors")
    (run.dir / "cursors").symlink_to(Path("mine").absolute())
    assert trackers.log_losses(train([2])) == [(1, 0.25), (2, 0.5)]
    for name in ("cursors/log.json", "../../mine/log.json", os.path.abspath("mine/log.json")):
        for attempt in (run.open, lambda name: run.open(name, "wb"), lambda name: run.replace_file(name, b"")):
            with pytest.raises(OSError):
                attempt(name)
    with pytest.raises(OSError):
        run.subfolder("cursors")
    assert {path.name: path.read_text() for path in Path("mine").iterdir()} == {"log.json": "mine"}


def test_a_damaged_index_of_a_file_outside_blocks_no_resume():
    for tick in (1, 2):
        with Reporter(["csv"], options={"csv": {"file": "table.csv"}}, name="a", resume=True) as reporter:
            reporter.step({}, tick)
        for index in reporter.run.dir.glob("cursors/*.ledger"):
            index.write_bytes(b"")
    (old,) = Path().glob("table.csv.*.old")
    assert [[row["tick"] for row in trackers.csv_rows(path)] for path in (old, "table.csv")] == [["1"], ["1", "2"]]


@pytest.mark.parametrize("name", ["reporting.log", "metrics.csv", "events.*.00001"])
def test_a_hole_in_a_hooks_file_is_mended(name):
    train(range(1, 101))
    run = train(range(101, 121))
    (path,) = run.dir.glob(name)
    data = path.read_bytes()
    path.write_bytes(data[:1000] + bytes(100) + data[1100:])
    train([])
    for read in (trackers.log_losses, trackers.csv_losses, trackers.tensorboard_losses):
        assert read(run) == [(tick, tick / 4) for tick in range(1, 121)]
