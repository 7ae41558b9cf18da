"""What `-o FILE.html` holds, and what it leaves out."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import pytest

from reporting import Image, Reporter, Table
from support import ROOT, needs, run, script
from support.dashboard import answers_in

LOSS = "Train/STEP/loss"


def test_a_mean_is_of_the_runs_that_count_over_the_span_that_they_share(command, train):
    train("a", [0.0, 10.0, 20.0], seed=1)
    train("b", [2.0, 12.0, 22.0], seed=2)
    train("dead", [99.0], "failed", seed=3)
    command("compare", "-o", "r.html")
    (mean,) = answers_in("r.html")["means", LOSS, "tick", 0]
    assert (mean["x"], mean["y"]) == ([1, 2, 3], [1, 11, 21])
    assert np.allclose(np.subtract(mean["high"], mean["y"]), math.sqrt(2))


def test_a_value_that_leaves_ranks_out_is_in_no_mean_and_marked_in_its_run(command, train):
    train("a", [3.0, 2.0, 1.0], seed=1)
    with Reporter(name="b", params={"seed": 2}) as reporter:
        for metrics in ({"loss": 3.0}, {"loss": 100.0, "ranks_covered": 3}, {"loss": 1.0}):
            reporter.step(metrics)
    command("compare", "-o", "r.html")
    answers = answers_in("r.html")
    assert max(answers["means", LOSS, "tick", 0][0]["y"]) == 3
    curve = answers["curves", LOSS, "tick", 0][1]
    assert (curve["y"], curve["partial"]["y"]) == ([3, 1], [100]) and "Ranks are missing in 1 value" in curve["remark"]


def test_it_can_be_mailed_however_large_its_images_are(command):
    with Reporter(name="r") as reporter:
        for tick in range(1, 21):
            reporter.step({"noise": Image(np.random.default_rng(tick).integers(0, 256, (768, 768, 3), np.uint8))}, tick)
    command("show", "r", "-o", "r.html")
    ticks = [item["tick"] for item in answers_in("r.html")["media", "Train/STEP/noise"][0]["items"]]
    assert Path("r.html").stat().st_size < 7e6 and (ticks[0], ticks[-1]) == (1, 20)


def test_patterns_choose_among_more_metrics_than_it_has_room_for(command):
    with Reporter(name="r") as reporter:
        reporter.step({f"layer{n}/norm": 1.0 for n in range(300)})
    command("show", "r", "-o", "all.html")
    assert "Of 300 names of metrics" in answers_in("all.html")["run", 0]["contents"]["remarks"][0]
    command("show", "r", "-m", "layer299/*", "-o", "one.html")
    assert [each["title"] for each in answers_in("one.html")["contents",]["metrics"]] == ["Train/layer299/norm"]


@pytest.mark.parametrize("lost", ["media/*", "journal.jsonl", "run.json"])
def test_a_run_that_lost_a_file_still_gets_its_page(command, lost):
    for name in ("whole", "r"):
        with Reporter(name=name, params={"lr": len(name)}) as reporter:
            reporter.step({"loss": 0.5, "image": Image(np.eye(4))})
    for path in Path("runs/r").glob(lost):
        path.unlink()
    command("compare", "-o", "r.html")
    command("show", "runs/r", "-o", "r.html")
    assert bool(answers_in("r.html")["run", 0]["damage"]) == (lost != "media/*")


def test_code_and_output_are_in_it_only_when_asked_for(command):
    job = """
        import sys
        from reporting import Reporter
        with Reporter(["output"], name=sys.argv[1]) as reporter:
            print("printed", "line")
            reporter.step({"loss": 1.0})
    """
    job = script(job)
    run(["git", "init", "-q"])
    run(["git", "add", "job.py"])
    run(["git", "-c", "user.name=t", "-c", "user.email=t@t.invalid", "commit", "-qm", "Start"])
    run([*job, "clean"])
    Path("job.py").write_text(Path("job.py").read_text() + "# changed line\n")
    run([*job, "changed"])
    for words in (["show", "changed"], ["compare"]):
        for flags in ([], ["--with-code-and-output"]):
            command(*words, *flags, "-o", "r.html")
            page = Path("r.html").read_text()
            assert ["printed line" in page, "changed line" in page] == [bool(flags)] * 2


def test_no_secret_reaches_it_even_from_a_run_that_has_stored_one(command):
    """An earlier release masked less, so the secrets are put into the files here."""
    for name in ("a", "b"):
        with (
            pytest.raises(ValueError),
            Reporter(name=name, params={"api_plain": f"SECRET{name}", "db": "URL"}) as reporter,
        ):
            reporter.note(api_plain="SECRET", where="URL")
            reporter.alert("URL")
            reporter.step({"loss": 1.0, "text": "URL", "image": Image(np.eye(2), caption="URL")})
            reporter.step({"table": Table([["postgres://me:hunter2hunter2@db/x"]], columns=["source"])})
            raise ValueError("URL")
        for path in (Path("runs", name, "run.json"), Path("runs", name, "journal.jsonl")):
            text = path.read_text().replace("api_plain", "api_token").replace("SECRET", "hunter2hunter2")
            path.write_text(text.replace("URL", "postgres://me:hunter2hunter2@db/x"))
    sha1 = json.loads(Path("runs/a/run.json").read_text())["sha1"]
    for words in (["show", "a"], ["show", "a", "b"], ["compare", "--unfinished", "--by", "api_token"]):
        command(*words, "-o", "r.html")
        page = Path("r.html").read_text()
        assert "postgres://me:" in page and "hunter2" not in page and sha1 not in page


def test_the_example_sweep_writes_its_report():
    needs("sklearn")
    result = run([sys.executable, ROOT / "examples/sweep.py", "--epochs", 2])
    assert result.returncode == 0 and "reporting:" not in result.stderr, result.stderr
    answers = answers_in("out/sweep/report.html")
    assert [len(group["counted"]) for group in answers["ranking",]["groups"]] == [3] * 6
    assert answers["means", "Valid/EPOCH/acc", "tick", 0][0]["x"] == [1, 2]
    assert {strips[0]["items"][0]["kind"] for subject, strips in answers.items() if subject[0] == "media"} == {
        "image",
        "histogram",
    }
