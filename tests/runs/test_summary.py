"""The summary agrees with the records, whatever its cache holds."""

import json
import math
import os
import shutil
from dataclasses import astuple
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from reporting import Record, Reporter, Summary, SummaryCache, metric_column, metric_matches, read_run
from support import eventually
from support.commands import reporting_command
from support.watching import watch_reads

QUIET = {"log": {"enabled": False}}
VALUES = st.one_of(st.floats(), st.integers(-5, 5), st.sampled_from([True, "text", None, [1.0], 10**400]))


def records_of(*rows):
    return [Record(metrics, n, *stream, time=0.0, seq=n) for n, (stream, metrics) in enumerate(rows, 1)]


def facts(summary):
    return repr((summary.count, [astuple(metric) for metric in summary]))


def from_records(path):
    summary = Summary()
    summary.add(list(read_run(path).records()))
    return summary


def train(reporter, first, last):
    for step in range(first, last + 1):
        reporter.step({"loss": (step * 7919 % 1009) / 1009 + 1 / step}, step)


@given(st.lists(VALUES, min_size=1), st.integers(1, 9))
def test_batches_of_any_size_give_the_first_best_finite_value(values, size):
    records = records_of(*((("Valid", "EPOCH"), {"loss": value}) for value in values))
    summary = Summary()
    for start in range(0, len(records), size):
        summary.add(records[start : start + size])
    (loss,) = summary
    finite = [(x, n) for n, x in enumerate(values, 1) if type(x) is int or (type(x) is float and math.isfinite(x))]
    assert (loss.best, loss.best_tick) == min(finite, default=(None, 0))
    assert repr((loss.previous, loss.last, loss.count)) == repr((*[None, *values][-2:], len(values)))
    assert loss.non_finite == sum(type(x) is float and not math.isfinite(x) for x in values)


def test_a_name_means_the_epochs_if_they_have_the_metric():
    summary = Summary()
    summary.add(records_of((("Train", "STEP"), {"loss": 1, "lr": 2}), (("Train", "EPOCH"), {"loss": 3})))
    assert list(summary.named()) == ["Train/STEP/loss", "Train/lr", "Train/loss"]
    asked = ["Train/loss", "train/step/loss", "Train/EPOCH/loss", "Train/lr", "l*", "Valid/loss"]
    assert [[metric.last for metric in summary.select(name).values()] for name in asked] == [
        [3], [1], [3], [2], [2, 3], []
    ]  # fmt: skip
    assert metric_matches("grads/fc[0]", "Train", "STEP", "grads/fc[0]")


def test_a_metric_never_takes_the_heading_of_a_field_or_of_another_metric():
    names = ["tick", "metric/tick", "loss"]
    assert [metric_column(name, ["tick"]) for name in names] == ["metric/tick", "metric/metric/tick", "loss"]
    assert [metric_column(name, ["tick"], names) for name in names] == ["metric/metric/tick", "metric/tick", "loss"]


def test_it_follows_a_live_run_through_rewinds_and_reads_only_what_is_new(monkeypatch):
    lengths = watch_reads(monkeypatch)
    with Reporter(name="r", options=QUIET) as reporter:
        for first in (1, 3001, 6001):
            reporter.step({"text": "x" * 3_000_000}, first)  # the cache has a file for each 8 MB
            reporter.step({"text": ""}, first)
            train(reporter, first, first + 2999)
        run, hooks_own = read_run("runs/r"), SummaryCache(reporter.run)
        for back_to in (8990, 5000, 5000, 100):
            run.summary()
            reporter.rewind(back_to)
            train(reporter, back_to + 1, back_to + 300)
            lengths.clear()
            summary = (run := run.reopened()).summary()
            assert sum(lengths) < 300_000
            assert facts(summary) == facts(hooks_own.load()) == facts(from_records("runs/r"))
    lengths.clear()
    assert read_run("runs/r").summary().count == 402
    assert sum(lengths) < 1_000_000
    assert read_run("runs/r").summary(until_seq=50).count == 50


def test_a_long_job_has_its_cache_made_by_another_process(monkeypatch):
    lengths = watch_reads(monkeypatch)
    with Reporter(name="r", options=QUIET) as reporter:
        for step in range(1, 101):
            reporter.step({"loss": 1 / step, "text": "x" * 1_100_000 * (step % 10 == 0)})
        eventually(lambda: len(list(Path("runs/r").glob("cache/[0-9]*"))) >= 2)
        assert sum(lengths) < 100_000
    lengths.clear()
    assert read_run("runs/r").summary().named()["Train/loss"].best_tick == 100
    assert sum(lengths) < 100_000


def test_a_short_attempt_leaves_the_cache_as_it_is():
    with Reporter(name="r") as reporter:
        train(reporter, 1, 3000)
    (cache,) = Path("runs/r/cache").iterdir()
    saved = cache.read_bytes()
    with Reporter(name="r", resume=True) as reporter:
        reporter.rewind(2990)
        train(reporter, 2991, 2992)
    assert facts(read_run("runs/r").summary()) == facts(from_records("runs/r"))
    assert [path.read_bytes() for path in cache.parent.iterdir()] == [saved]


def test_a_metric_may_be_the_axis_of_those_in_other_records():
    with Reporter(name="r") as reporter:
        for step in (1, 2, 3, 4):
            reporter.step({"loss": 1 / step}, step)
            reporter.step({"tokens": 100 * step}, step)
        reporter.rewind(3)
        reporter.step({"acc": 0.5}, 1, "Valid")
        reporter.step({"acc": 0.9, "ranks_covered": 1}, 2, "Valid")

    def at(tokens, metric):
        words = ["compare", "-m", metric, "--x", "tokens", "--at", str(tokens), "--format", "json"]
        (group,) = json.loads(CliRunner().invoke(reporting_command, words).stdout)
        return [found["mean"] for found in group["metrics"].values()]

    assert [at(tokens, "loss") for tokens in (100, 200, 300)] == [[1], [1 / 2], [1 / 3]]
    assert at(300, "acc") == [0.5]


@pytest.mark.parametrize("change", ["edited", "cut", "another run", "cache damaged", "cache deleted", "goal"])
def test_it_is_never_stale(change):
    for name, first in (("other", 7), ("r", 1)):
        with Reporter(name=name) as reporter:
            train(reporter, first, 3000 + 20 * first)
    read_run("runs/r").summary()
    journal, (cache,) = Path("runs/r/journal.jsonl"), Path("runs/r/cache").iterdir()
    if change == "edited":
        journal.write_bytes(journal.read_bytes().replace(b'"loss":0.0', b'"loss":9.0'))
        os.utime(journal, (1, 1))
    elif change == "cut":
        os.truncate(journal, 5000)
    elif change == "another run":
        shutil.copy("runs/other/journal.jsonl", journal)
    elif change == "cache damaged":
        cache.write_bytes(cache.read_bytes().replace(b"0.0", b"9.0"))
    elif change == "cache deleted":
        shutil.rmtree(cache.parent)
    else:
        Reporter(name="r", resume=True, goals={"loss": "max"}).done()
        assert read_run("runs/r").summary().named()["Train/loss"].best_tick == 1
        return
    assert facts(read_run("runs/r").summary()) == facts(from_records("runs/r"))


def test_the_cache_follows_no_link(tmp_path):
    with Reporter(name="r") as reporter:
        train(reporter, 1, 3000)
    (outside := tmp_path / "outside").mkdir()
    shutil.rmtree("runs/r/cache")
    Path("runs/r/cache").symlink_to(outside)
    assert read_run("runs/r").summary().count == 3000
    assert not list(outside.iterdir())
