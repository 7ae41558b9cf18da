"""`results` over seeds, and what it takes of each run."""

import os
from pathlib import Path

import pytest

from reporting import Reporter
from support import run
from support.commands import command_after
from support.permissions import OBEY_PERMISSIONS


def test_ignoring_the_seed_joins_its_configs_and_shows_the_keys_that_differ(place):
    sha1s = []
    for lr, seed in [(1e-07, 1), (1e-07, 2), (0.1, 1), (0.1, 2)]:
        params = {"train": {"lr": lr, "seed": seed}, "out_dir": f"/tmp/{lr}-{seed}", "visdom_name": str(seed), "bs": 8}
        with place.reporter(params=params) as reporter:
            reporter.step({"acc": 0.25 * seed + 0.25 * (lr == 0.1)}, 0, "Test")
        sha1s.append(reporter.run.info["sha1"])
    assert sorted(row["sha1"] for row in place.json("results", "t", "d")) == sorted(sha1s)
    best, worst = place.json("results", "t", "d", "--ignore", "seed,out_dir")
    acc = {"acc": {"avg": 0.625, "std": pytest.approx(0.125 * 2**0.5)}}
    assert best == {"dataset": "d", "sha1": sha1s[2], "train.lr": 0.1, "num_exps": 2, "metrics": acc}
    result = place.xpctl("results", "t", "d", "--ignore", "seed", "--ignore", "out_dir")
    assert result.stdout.splitlines()[2].split()[:4] == ["d", worst["sha1"][:8], "1e-07", "2"]
    assert "add --ignore out_dir." in place.xpctl("results", "t", "d", "--ignore", "seed").stderr
    assert "Did you mean 'seed'?" in place.xpctl("results", "t", "d", "--ignore", "sede", status=1).stderr


def test_a_pick_keeps_every_record_of_its_tick(sqlite):
    with sqlite.reporter() as reporter:
        for epoch, (acc, bleu) in enumerate([(0.25, 10), (1.0, 20), (0.25, 30)], 1):
            reporter.step({"acc": acc}, epoch, "Valid")
            reporter.step({"bleu": bleu}, epoch, "Valid")
    words = ("results", "t", "d", "--event_type", "valid")
    for pick, expected in {"last": [0.25, 30], "best": [1.0, 20], "all": [0.5, 20]}.items():
        assert [each["avg"] for each in sqlite.json(*words, "--pick", pick)[0]["metrics"].values()] == expected
    assert sqlite.json(*words) == sqlite.json(*words, "--pick", "last")


@pytest.mark.parametrize(("store", "params"), [(os.fsdecode(b"caf\xe9"), {}), ("models", {"lr": 0.1})])
def test_delete_finds_a_model_under_an_undecodable_name_or_an_earlier_sha1(sqlite, store, params):
    Path("m").write_text("weights")
    first = sqlite.add(name="r")
    sqlite.xpctl("putmodel", "t", first.eid, "m", "--cstore", store)
    with sqlite.reporter(name="r", resume=True) as reporter:
        reporter.update_params(params)
    assert (sqlite.stored(reporter).sha1 != first.sha1) == bool(params)
    (model,) = Path(store).glob("*/1.zip")
    sqlite.xpctl("delete", "t", first.eid)
    assert not model.exists()


@pytest.mark.parametrize("folder_mode", [0o555, 0o777])
def test_a_read_only_file_can_be_asked_and_gets_nothing_beside_it(folder_mode):
    db = Path("shared", "a #?%41.db")
    with Reporter(["xpctl"], options={"xpctl": {"db": db}}) as reporter:
        reporter.step({"acc": 0.5}, 0, "Test")
    db.chmod(0o444)
    db.parent.chmod(folder_mode)
    result = run([*command_after(OBEY_PERMISSIONS, "xpctl"), "--db", db, "results", "default", "default"])
    assert "0.500000" in result.stdout, result.stderr
    assert os.listdir(db.parent) == [db.name]
