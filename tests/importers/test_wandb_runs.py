"""wandb's own files, as wandb writes them offline. tests/wandb_drop_in compares whole programs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reporting import read_run
from support import eventually, needs, run, script
from support.terminal import Terminal

needs("wandb")

STEPS = 1500


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wandb")
    (folder / "job.py").write_text(f"""
import wandb
wandb.init(id="one", name="a/b", mode="offline", settings=wandb.Settings(x_stats_sampling_interval=0.2))
print("connecting to postgres://me:hunter2hunter2@db/x")
wandb.log({{"loss": 0, "long": "x" * 70_000}})
for step in range(1, {STEPS}):
    wandb.log({{"loss": step}})
__import__("time").sleep(0.5)
""")
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "WANDB_ERROR_REPORTING": "false"}
    assert run([sys.executable, "job.py", "--api-key", "hunter3hunter3"], cwd=folder, env=variables).returncode == 0
    return folder / "wandb"


@pytest.fixture
def file(written):
    shutil.copytree(written, "wandb", symlinks=True)
    (path,) = Path("wandb").glob("offline-run-*/*.wandb")
    return path


def losses(result):
    return [metrics["loss"] for *_, metrics in result.rows]


def test_a_folder_gives_one_run_however_often_and_is_not_changed(replay, file):
    before = {path: path.lstat().st_mtime_ns for path in Path("wandb").rglob("*")}
    for source in ("wandb", ".", "wandb/latest-run", file):
        result = replay(source)
        assert (result.code, list(result.runs), losses(result)) == (0, ["a-b"], list(range(STEPS)))
    assert before == {path: path.lstat().st_mtime_ns for path in Path("wandb").rglob("*")}
    stored = result.runs["a-b"]
    assert (stored.status, len(result.records[0].metrics["long"])) == ("finished", 70_000)
    assert stored.info["created"] <= result.records[0].time <= stored.info["ended"] <= file.stat().st_mtime + 60
    assert stored.system()[0].metrics["proc.memory.rssMB"] > 0
    assert stored.info["argv"][:2] == ["job.py", "--api-key"]
    assert "connecting to" in stored.attempts()[-1].output
    assert not [path for path in stored.dir.rglob("*") if path.is_file() and b"hunter" in path.read_bytes()]


def test_a_folder_that_was_moved_is_known_again(replay, file):
    replay("wandb")
    shutil.move("wandb", "archive")
    assert list(replay("archive").runs) == ["a-b"]


def test_a_cut_file_gives_all_that_it_holds_and_the_rest_once_it_is_there(replay, file):
    data, counts = file.read_bytes(), []
    for size in (7, 40_000, 200_001, 32768 * 9, len(data)):
        file.write_bytes(data[:size])
        result = replay("wandb")
        counts.append(len(result.rows))
        assert losses(result) == list(range(counts[-1]))
        assert [each.status for each in result.runs.values()] == {7: [], len(data): ["finished"]}.get(
            size, ["interrupted"]
        )
    assert 0 < counts[2] < counts[3] < counts[4] == STEPS


def test_damage_costs_one_block_and_is_told(replay, file):
    data = bytearray(file.read_bytes())
    data[32768 * 7 + 500] ^= 1
    file.write_bytes(data)
    result = replay("wandb")
    assert (result.code, "is damaged at byte" in result.said) == (1, True)
    assert STEPS - 300 < len(result.rows) < STEPS
    assert all(tick == metrics["loss"] for _, _, tick, metrics in result.rows)


def test_another_file_of_that_name_is_refused(replay):
    result = replay("run-x.wandb", text="loss,step\n")
    assert (result.code != 0, "not a run file of wandb" in result.said) == (True, True)


def test_a_terminal_shows_how_far_it_has_come(file):
    with Terminal([sys.executable, "-m", "reporting", "replay", "wandb"]) as terminal:
        assert terminal.finish() == 0
    assert "importing" in terminal.text and "100%" in terminal.text


def test_follow_waits_for_the_folder_and_keeps_up_with_a_growing_file(file):
    data = file.read_bytes()
    file.write_bytes(data[:250_000])
    os.rename("wandb", "later")
    command = [sys.executable, "-m", "reporting", "replay", "wandb", "--follow"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as follower:
        try:
            assert "waiting for" in follower.stderr.readline()
            os.rename("later", "wandb")
            eventually(lambda: Path("runs/a-b/run.json").exists() and list(read_run("runs/a-b").records()))
            assert read_run("runs/a-b").status == "running"
            with file.open("ab") as growing:
                growing.write(data[250_000:])
            eventually(lambda: read_run("runs/a-b").status == "finished")
        finally:
            follower.terminate()
    assert [record.tick for record in read_run("runs/a-b").records()] == list(range(STEPS))


def test_what_the_hook_has_written_is_no_second_run(replay):
    job = """
        from reporting import Reporter
        for name, options in (("inside", {}), ("beside", {"dir": "."})):
            with Reporter(["wandb"], name=name, options={"wandb": options}) as reporter:
                reporter.step({"loss": 0.5}, 10)
                reporter.step({"acc": 0.75}, 1, "Valid")
    """
    assert run(script(job)).returncode == 0
    assert sorted(replay(".").runs) == sorted(replay("runs/inside/wandb").runs) == ["beside", "inside"]
    shutil.rmtree("runs")
    assert replay("wandb").rows == [("Train", "STEP", 10, {"loss": 0.5}), ("Valid", "EPOCH", 1, {"acc": 0.75})]
