"""Which runs `compare` takes for repeats of one setting."""

import json
import os
import re
import shlex
import shutil
import time

import numpy as np
import pytest
from click.testing import CliRunner

from reporting import Reporter
from support.commands import reporting_command


def train(params, acc=0.5, **same):
    with Reporter(params=params, **same) as reporter:
        reporter.step({"acc": acc}, 1, "Valid")


def compared(*words):
    result = CliRunner().invoke(reporting_command, ["compare", *words, "--format", "json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), result.stderr


def sizes(*words):
    return sorted(group["n"] for group in compared(*words)[0])


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([{"lr": 0.1 / n, "seed": n} for n in range(1, 4)], [1, 1, 1]),  # a random search
        ([{"drop_path": n / 10, "seed": 0} for n in range(3)], [1, 1, 1]),
        ([{"data_dir": f"data/{n}", "seed": n} for n in range(3)], [1, 1, 1]),
        ([{"snapshot": f"2024-0{n}-01T00:00", "seed": n} for n in (1, 2)], [1, 1]),
        ([{"tokens": 1.5e9 + n, "seed": n} for n in (1, 2)], [1, 1]),
        ([{"x": x} for x in (1, 1.0, True, "1", None)] + [{"y": 0}], [1, 1, 1, 1, 2]),
        ([{"lr": lr} for lr in (0.3, 0.1 + 0.2, np.float32(0.3), 0.303)], [1, 3]),
        ([{"betas": [0.9, beta]} for beta in (0.999, float(np.float32(0.999)), 0.99)], [1, 2]),
        ([{"decay": decay} for decay in (1.0, 0.99999999, 0.9999999, 0.0, 1e-50)], [1] * 5),
        ([{"steps": 2**24 + n} for n in (0, 1)], [1, 1]),
        ([{"envs": [[{"id": "maze", "seed": n}]]} for n in (1, 2)], [2]),
        ([{"seed_everything": n, "data": {"randomSeed": n}} for n in (1, 2)], [2]),
        ([{"fixed_seed": on} for on in (True, False)] + [{"num_seed": n} for n in (1, 2)], [1] * 4),
        ([{"lr": 0.1, "seed": seed} for seed in (None, None, -1, -1)], [4]),  # each drew its own
        ([{"lr": 0.1, "api_key": key} for key in ("sk-aaaaaaaaaaaa", "sk-bbbbbbbbbbbb")], [1, 1]),
        ([{}, {}, {}], [1, 1, 1]),
    ],
)
def test_only_equal_settings_are_one_group(runs, expected):
    for params in runs:
        train(params)
    assert sizes() == expected


def test_over_one_seed_takes_in_the_seeds_that_follow_from_it_and_no_other():
    for seed, split in [(1, 0), (2, 0), (1, 7), (2, 7)]:
        train({"seed": seed, "pipeline": [[{"seed": seed + 100}]], "split_seed": split})
    assert (sizes("--over", "seed"), sizes()) == ([2, 2], [4])


@pytest.mark.parametrize("key", ["model", "model_name", "model.path", "dataset", "out_channels", "checkpoint"])
def test_a_setting_that_its_run_is_named_after_is_no_label(key):
    for seed, value in enumerate(["resnet", "vit", "mixer"]):
        train({key: value, "seed": seed}, name=value, base_dir=value)
    assert sizes("*") == [1, 1, 1]


def test_keys_that_are_seen_to_name_their_run_are_ignored_also_after_a_move():
    for lr in (0.1, 0.2):
        for seed in (1, 2):
            folder, stamp = f"out/{lr}/s{seed}", time.time() - 60 * seed
            labels = {
                "output_dir": folder,
                "run_name": folder,
                "logging_dir": time.strftime(f"{folder}/runs/%b%d_%H-%M-%S_host", time.localtime(stamp)),
                "hydra": time.strftime("outputs/%Y-%m-%d/%H-%M-%S", time.gmtime(stamp)),
                "t0": stamp,
            }
            train({"lr": lr, "seed": seed, **labels}, base_dir=folder)
    shutil.move("out", "copied")
    groups, said = compared("copied/*/*")
    assert [(group["params"], group["n"]) for group in groups] == [({"lr": 0.1}, 2), ({"lr": 0.2}, 2)]
    assert "output_dir, run_name, logging_dir, hydra, t0" in said
    assert sizes("copied/*/*", "--by", "output_dir") == [1] * 4


def test_a_path_into_the_runs_own_folder_is_a_label_whatever_its_key():
    for seed in (1, 2):
        train({"seed": seed, "weights": os.path.abspath(f"runs/r{seed}/model.pt")}, name=f"r{seed}")
    assert sizes() == [2]


def test_a_rerun_is_a_repeated_seed_and_splits_no_group():
    for seed in (1, 2, 2):
        with Reporter(name=f"s{seed}", resume=True, params={"seed": seed, "run_name": f"s{seed}"}) as reporter:
            reporter.step({"loss": 1.0}, 1), reporter.step({"loss": 0.5}, 2)
    (group,), _ = compared()
    assert (group["runs"], group["left_out"]) == (["s1", "s2-rerun-1"], {"s2": "repeated seed"})


def test_a_folder_that_several_seeds_share_is_a_setting():
    for variant in ("plain", "wider"):
        for seed in (1, 2):
            train({"seed": seed, "output_dir": f"out/{variant}"}, base_dir=f"out/{variant}")
    assert sizes("out/*") == [2, 2]


@pytest.mark.parametrize(
    "runs",
    [
        [{"lr": n % 2, "seed": n // 2, "job_id": 70 + n, "nonce": f"x{n}"} for n in range(4)],
        [{"lr": n % 2, "seed": 42, "job_id": 70 + n} for n in range(4)],
        [{"lr": n % 2, "seed": 42} for n in range(4)],
        [{"lr": n % 2, "seed": n // 2, "resume_from": "old.pt" if n > 1 else None} for n in range(4)],
    ],
)
def test_runs_in_doubt_are_apart_and_the_option_that_is_named_joins_them(runs):
    for params in runs:
        train(params)
    groups, said = compared()
    assert len(groups) == 4
    assert sizes(*shlex.split(re.search(r"--over \S+", said)[0])) == [2, 2]


@pytest.mark.parametrize(
    ("first", "later"),
    [({"ckpt": None}, {"ckpt": "last.pt"}), ({}, {"resume": True}), ({"init": "scratch"}, {"init": "resume"})],
)
def test_a_resumed_seed_stays_in_its_group(first, later):
    for seed, params in [(1, first), (2, first), (2, later)]:
        with Reporter(name=f"s{seed}", resume=True, params={"seed": seed, **params}) as reporter:
            reporter.step({"loss": 1.0})
    assert sizes() == [2]


def test_a_checkpoint_that_a_run_began_with_is_a_setting_also_after_a_restart():
    for seed, checkpoint in [(1, None), (2, "pretrained.pt"), (2, "last.pt")]:
        with Reporter(name=f"s{seed}", resume=True, params={"seed": seed, "ckpt": checkpoint}) as reporter:
            reporter.step({"loss": 1.0})
    assert [group["params"] for group in compared()[0]] == [{"ckpt": None}, {"ckpt": "pretrained.pt"}]


@pytest.mark.parametrize("words", [(), ("--over", "seed,job_id")])
def test_a_repeated_seed_counts_once(words):
    for n, (name, seed, acc) in enumerate([("monday", 1, 0.8), ("tuesday", 2, 0.6), ("friday", 1, 0.9)]):
        train({"seed": seed, "job_id": n if words else 0}, acc, name=name)
    (group,), said = compared(*words)
    assert (group["n"], group["metrics"]["Valid/acc"]["mean"]) == (2, 0.75) and "monday (repeated seed)" in said
