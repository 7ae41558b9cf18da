"""Real torchrun and gloo. One launch plays many scenes, since starting takes longer than they do."""

import json
import math
import os
from pathlib import Path
from statistics import mean
from types import SimpleNamespace

import pytest

import support
from reporting import read_run

JOB = Path(__file__).with_name("ranks_job.py")
SCENES = (
    "silent",
    "level",
    "shown",
    "shown_late",
    "uneven",
    "slow",
    "lagging",
    "hiccups",
    "alone",
    "failing",
    "rewound",
    "many",
    "late",
    "evaluates_alone",
    "updates_alone",
    "spread",
    "reports_alone",
)


@pytest.fixture(scope="module", params=[2, 4])
def job(request, torchrun, tmp_path_factory):
    folder, size = tmp_path_factory.mktemp("job"), request.param
    result = torchrun(size, JOB, *SCENES, cwd=folder)

    def stream(scene, phase="Train", tick_type="STEP"):
        records = read_run(folder / "runs" / scene).records()
        return {r.tick: r.marked_metrics() for r in records if (r.phase, r.tick_type) == (phase, tick_type)}

    def told(scene):
        return [json.loads((folder / f"{scene}-{rank}.json").read_text()) for rank in range(size)]

    return SimpleNamespace(
        ranks=range(size), folder=folder, said=result.stdout + result.stderr, stream=stream, told=told
    )


def mean_loss(steps_by_rank):
    pairs = [(10 * rank + n, n + rank) for rank, steps in steps_by_rank.items() for n in steps]
    return sum(loss * samples for loss, samples in pairs) / sum(samples for _, samples in pairs)


def test_without_reduce_there_is_one_run_and_one_console(job):
    assert sorted(path.name for path in (job.folder / "runs").iterdir()) == sorted(SCENES)
    assert job.stream("silent")[1]["loss"] == 1
    assert job.said.count("Finished in") == 1


def test_means_are_exact_and_throughput_is_summed(job):
    steps = job.stream("level")
    assert list(steps) == [2, 4, 5, 7, 9, 10]
    for step, window in zip(steps.values(), [(1, 2), (3, 4), (5,)] * 2, strict=True):
        assert step["loss"] == mean(10 * rank + n for rank in job.ranks for n in window)  # each has as many tokens
        assert step["perplexity"] == math.exp(step["loss"])
        assert step["samples_per_sec"] == sum(sum(n + r for n in window) / len(window) / 2**r for r in job.ranks)
        assert step["tokens_per_sec"] == sum(100 / 2**r for r in job.ranks)
        assert (step["updates_per_sec"], step["rank"], "ranks_covered" in step) == (1, 0, False)
    epoch = job.stream("level", "Train", "EPOCH")[2]
    assert epoch["loss"] == mean(10 * rank + 3 for rank in job.ranks)
    assert epoch["epoch_time"] == 5 * 2 ** job.ranks[-1]


def test_the_bar_has_all_ranks_over_the_whole_pass(job):
    loss, rate = mean_loss(dict.fromkeys(job.ranks, (1, 5))), sum((5 + rank) / 2**rank for rank in job.ranks)
    assert job.told("shown") == [[[loss, rate]], *[[]] * job.ranks[-1]]


def test_a_bar_that_ends_before_the_other_ranks_has_rank_0s_mean_and_says_so(job):
    assert job.told("shown_late")[0] == [[1, 1]]


def test_a_key_of_one_rank_is_the_mean_over_that_rank(job):
    assert [job.stream("level")[5][f"only_{rank}"] for rank in job.ranks] == [5] * len(job.ranks)


def test_after_a_pass_every_rank_reads_the_same_metrics(job):
    epoch = job.stream("level", "Train", "EPOCH")[2]
    del epoch["epoch_time"]
    assert job.told("level") == [[epoch, mean_loss(dict.fromkeys(job.ranks, (1,))), "nan"]] * len(job.ranks)


def test_ranks_may_have_more_batches_than_rank_0_or_fewer_or_none(job):
    epochs, steps = job.stream("uneven", "Train", "EPOCH"), job.stream("uneven")
    assert epochs[1]["loss"] == mean_loss({rank: range(1, 4 + 2 * rank) for rank in job.ranks})
    assert epochs[2]["loss"] == mean_loss({rank: range(1, 7 - 2 * rank) for rank in job.ranks})
    assert list(steps) == [2, 3, 5, 7, 9]
    assert steps[7]["loss"] == mean_loss({0: (3, 4), 1: (3, 4)})
    assert steps[9]["loss"] == mean_loss({0: (5, 6)})
    assert not any("ranks_covered" in metrics for metrics in (*epochs.values(), *steps.values()))


def test_a_slow_rank_is_waited_for_while_it_moves(job):
    assert job.stream("slow")[20]["loss"] == job.ranks[-1] / 2


def test_the_slowest_ranks_lag_is_reported_and_only_a_steadily_slow_one_is_named(job):
    assert {step.get("slowest_rank_lag") for step in job.stream("lagging").values()} == {None, 0.75}
    assert {step.get("slowest_rank_lag") for step in job.stream("hiccups").values()} == {None, 0.9}
    assert job.said.count("steadily slow") == 1
    assert f"rank {job.ranks[-1]} on {os.uname().nodename} is steadily slow: 75% below" in job.said


def test_an_evaluation_on_rank_0_alone_says_so_and_spoils_nothing(job):
    assert [(m["loss"], m["ranks_covered"]) for m in job.stream("alone", "Valid", "EPOCH").values()] == [(1, 1)] * 2
    assert [m["loss"] for m in job.stream("alone").values()] == [mean_loss(dict.fromkeys(job.ranks, (1,)))] * 2
    assert (
        job.said.count("for a Valid report") == job.said.count(f"Valid report, so it covers 1 of {len(job.ranks)}") == 1
    )


def test_ranks_that_open_their_meter_late_count_by_default(job):
    loss = mean_loss(dict.fromkeys(job.ranks, (1,)))
    assert (job.stream("late", "Valid", "EPOCH")[1]["loss"], job.told("late")) == (loss, [loss] * len(job.ranks))


@pytest.mark.parametrize(
    ("scene", "phase"), [("evaluates_alone", "Valid"), ("updates_alone", "Train"), ("reports_alone", "Train")]
)
def test_by_default_a_phase_that_only_rank_0_meters_is_whole(job, scene, phase):
    epochs = job.stream(scene, phase, "EPOCH").values()
    assert [(metrics["loss"], metrics.get("ranks_covered")) for metrics in epochs] == [(1, None)] * 2
    assert not any("ranks_covered" in step for step in job.stream(scene).values())
    assert job.stream("evaluates_alone")[2]["loss"] == mean_loss(dict.fromkeys(job.ranks, (1,)))


def test_a_part_of_a_dtensor_is_never_stored_and_starts_no_collective(job):
    assert job.told("spread") == [100 * len(job.ranks)] * len(job.ranks)
    records = list(read_run(job.folder / "runs/spread").records())
    names = {name for record in records for name in (*record.metrics, *record.media) if "_per_sec" not in name}
    assert names == {"whole", "weights/bias", "weight_norm/bias"}
    assert "'part' is left out: it is spread over ranks" in job.said


def test_a_rank_that_an_exception_takes_out_of_a_pass_is_not_counted_as_whole(job):
    reports = [*job.stream("failing").values(), job.stream("failing", "Train", "EPOCH")[1]]
    assert [metrics.get("ranks_covered") for metrics in reports] == [None, len(job.ranks) - 1, len(job.ranks) - 1]
    assert reports[2]["loss"] == mean_loss({rank: (1, 2) for rank in job.ranks if rank != 1})


def test_a_rewind_supersedes_reports_that_were_still_waiting(job):
    losses = [(tick, step["loss"]) for tick, step in job.stream("rewound").items()]
    assert losses == [(tick, mean_loss(dict.fromkeys(job.ranks, (n,)))) for tick, n in ((1, 1), (2, 2), (3, 9))]


def test_a_flood_of_reports_is_exact_and_adds_no_keys_to_the_store(job):
    assert [step["loss"] for step in job.stream("many").values()] == [job.ranks[-1] / 2] * (1000 + 39 * 3)
    before, after = job.told("many")[0]
    assert before == after > 0


def test_the_example_trains(torchrun):
    result = torchrun(2, support.ROOT / "examples" / "distributed.py")
    (run,) = Path("out/runs").iterdir()
    epochs = [record.metrics for record in read_run(run).records() if record.tick_type == "EPOCH"]
    assert epochs[-1]["loss"] < epochs[0]["loss"] / 10
    assert "reporting:" not in result.stderr
