"""The summary agrees with the records, whatever its cache holds."""

import math
import os
import shutil
from dataclasses import astuple
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reporting import Record, Reporter, Summary, SummaryCache, metric_column, metric_matches, read_run
from reporting.analysis.cache import RunCache, run_cache
from support import eventually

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


@pytest.fixture
def parsed(monkeypatch):
    """The sizes of the stretches of a journal that this process parses for the cache."""
    sizes, make = [], run_cache.new_segment
    monkeypatch.setattr(run_cache, "new_segment", lambda *given: sizes.append(given[2] - given[1]) or make(*given))
    return sizes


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


def test_it_follows_a_live_run_through_rewinds_and_reads_only_what_is_new(parsed, monkeypatch):
    monkeypatch.setattr(run_cache, "FULL_SEGMENT", 200_000)
    with Reporter(name="r") as reporter:
        train(reporter, 1, 9000)
        run, hooks_own = read_run("runs/r"), SummaryCache(reporter.run)
        for back_to in (8990, 5000, 5000, 100):
            run.summary()
            reporter.rewind(back_to)
            train(reporter, back_to + 1, back_to + 300)
            parsed.clear()
            summary = (run := run.reopened()).summary()
            assert sum(parsed) < 300_000
            assert facts(summary) == facts(hooks_own.load()) == facts(from_records("runs/r"))
    parsed.clear()
    assert read_run("runs/r").summary().count == 400
    assert not parsed
    assert read_run("runs/r").summary(until_seq=50).count == 50


def test_a_long_job_has_its_cache_made_by_another_process(parsed):
    with Reporter(name="r", options={"log": {"enabled": False}}) as reporter:
        for step in range(1, 101):
            reporter.step({"loss": 1 / step, "text": "x" * 1_100_000 * (step % 10 == 0)})
        eventually(lambda: len(list(Path("runs/r").glob("cache/[0-9]*"))) >= 2)
        assert not parsed
    parsed.clear()
    assert read_run("runs/r").summary().named()["Train/loss"].best_tick == 100
    assert not parsed


def test_a_column_has_one_metrics_points_and_may_be_the_axis_of_another(tmp_path):
    with Reporter(name="r") as reporter:
        for step in (1, 2, 3, 4):
            reporter.step({"loss": math.nan if step == 2 else 1 / step}, step)
            reporter.step({"tokens": 100 * step, "text": "x" * 9000}, step)
        reporter.rewind(3)
        reporter.step({"acc": 0.5}, 1, "Valid")
        reporter.step({"acc": 0.9, "ranks_covered": 1}, 2, "Valid")
    shutil.rmtree("runs/r/cache")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    cache = RunCache(read_run("runs/r"), save_in=elsewhere)
    loss, tokens = cache.column("Train", "STEP", "loss"), cache.column("Train", "STEP", "tokens")
    acc = cache.column("Valid", "EPOCH", "acc")
    assert repr((list(loss.ticks), list(loss.floats()))) == repr(([1, 2, 3], [1.0, math.nan, 1 / 3]))
    assert (list(tokens.at(loss)), list(tokens.at(acc.whole(), same_ticks=False))) == ([100, 200, 300], [300])
    assert list(cache.column("Train", "STEP", "loss", superseded=True).values) == [0.25]
    assert not cache.column("Train", "STEP", "absent").seqs
    assert list(elsewhere.iterdir()) and not Path("runs/r/cache").exists()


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
