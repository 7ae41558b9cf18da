"""Runs in pandas, Parquet and notebooks, and the cache of columns behind them."""

import io
import math
import os
import random
import shutil
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, by_step, read_run, read_runs
from support import cli, needs
from support.watching import watch_reads

needs("pandas")

QUIET = {"log": {"enabled": False}}
EXACT = {"converters": dict.fromkeys([*"abcdef", "time"], lambda text: float(text or "nan"))}


def cells(frame):
    import pandas as pd

    return [{name: value for name, value in row.items() if not pd.isna(value)} for row in frame.to_dict("records")]


def cells_of_records(run):
    names = ("seq", "time", "phase", "tick_type", "tick")
    return [{name: getattr(row, name) for name in names} | row.marked_metrics() for row in by_step(run.records())]


@pytest.fixture
def two():
    with Reporter(name="a", base_dir="out", params={"lr": 0.1, "layers": 2}, tags="base") as reporter:
        reporter.step({"loss": 1.0, "n": 2**60 + 1, "ok": True, "text": "x", "mixed": 1, "big": 2**64, "tick": 7})
        reporter.step({"acc": 0.25}, 5, "Valid", "STEP")
        reporter.step({"acc": 0.75}, 1, "Valid")
        reporter.step({"loss": 9.0, "gone": 1})
        reporter.rewind(1)
        reporter.step({"loss": math.nan, "mixed": "y", "top": [1, 2]})
        reporter.step({"acc": 0.5}, 2, "Valid")
    with Reporter(name="b", base_dir="out", params={"lr": 1, "<b>": "<i>"}) as reporter:
        reporter.step({"acc": math.nan}, 3, "Valid", "STEP")
        reporter.step({"other": 1}, 4, "Valid", "STEP")
    return read_runs("out")


def test_places_may_be_folders_runs_and_patterns(two):
    for places in (["out/runs"], ["out/runs/*"], ["o*"], [["out/runs/b", two[0]], "out"], [Path("out")]):
        assert [run.dir.name for run in read_runs(*places)] == ["a", "b"]
    assert two["b"] is two[-1] and list(two[:1]) == [two[0]] and list(two.where("lr<1")) == [two[0]]
    shutil.copytree("out", "copy")
    assert set(read_runs("out/runs/a", "copy/runs/a").to_pandas()["name"]) == {"out/runs/a", "copy/runs/a"}
    assert read_runs().to_pandas().empty and read_runs().history("acc").empty
    with pytest.raises(ReportingError, match="Cannot list nowhere"):
        read_runs("nowhere")


def test_a_row_a_run(two):
    frame = two.to_pandas().set_index("name")
    wanted = ["status", "tags", "params.lr", "Valid/acc", "best.Valid/acc", "Valid/STEP/acc", "best.Train/loss"]
    assert list(frame.loc["a", wanted]) == ["finished", ["base"], 0.1, 0.5, 0.75, 0.25, 1.0]
    assert str(frame["params.layers"].dtype) == "Int64" and frame.loc["a", "Train/n"] == 2**60 + 1


def test_history_has_the_epochs_if_there_are_any_and_keeps_nan(two):
    history = two.history("Valid/acc")
    assert list(history) == ["run", "phase", "tick_type", "tick", "time", "acc"]
    rows = history[["run", "tick_type", "tick", "acc"]].values.tolist()
    assert repr(rows) == repr([["a", "EPOCH", 1, 0.75], ["a", "EPOCH", 2, 0.5], ["b", "STEP", 3, math.nan]])
    assert list(two.history("Valid/STEP/acc")["tick"]) == [5, 3]


def test_each_column_has_a_type_that_holds_its_values(two):
    frame = two[0].to_pandas()
    assert list(frame) == cli("export", two[0].dir).stdout.splitlines()[0].split(",")
    types = {"tick": "int64", "loss": "float64", "n": "Int64", "ok": "boolean", "mixed": "object", "big": "object"}
    assert {name: str(frame[name].dtype) for name in types} == types
    assert list(frame.loc[0, ["n", "big", "text", "metric/tick"]]) == [2**60 + 1, 2**64, "x", 7]
    assert list(frame["seq"]) == [1, 2, 3, 5, 6] and frame.loc[3, "top"] == [1, 2]


def test_parquet_keeps_nan_apart_from_what_is_absent(two):
    needs("pyarrow")
    from pyarrow import parquet

    assert cli("export", "out", "-o", "all.parquet").returncode == 0
    table = parquet.read_table("all.parquet").to_pydict()
    assert repr(table["loss"]) == repr([1.0, None, None, math.nan, None, None, None])
    assert table["run"] == list("aaaaabb") and table["n"][0] == 2**60 + 1
    assert (table["mixed"][0], table["mixed"][3], table["top"][3], table["big"][0]) == ("1", "y", [1, 2], str(2**64))


def test_notebook_tables_hold_no_markup_of_the_run(two):
    assert "<td>&lt;i&gt;</td>" in two._repr_html_() and "<b>" not in two._repr_html_()
    assert "<td>Valid/acc</td><td>0.5</td><td>0.75</td><td>1</td>" in two[0]._repr_html_()


@pytest.fixture
def small_cache_files(monkeypatch):
    """A real one covers 8 MB, and many of those take too long to read again and again."""
    monkeypatch.setattr("reporting.analysis.cache.run_cache.FULL_SEGMENT", 10_000)


@pytest.mark.parametrize("seed", range(4))
def test_the_cache_agrees_with_the_records_through_rewinds_and_damage_to_it(small_cache_files, seed):
    dice, tick = random.Random(seed), 0
    for _ in range(3):
        with Reporter(name="r", resume=True, options=QUIET) as reporter:
            for _ in range(3):
                for _ in range(dice.randrange(300)):
                    reporter.step({"loss": dice.random(), f"rare{dice.randrange(9)}": 1}, tick := tick + 1)
                    if dice.random() < 0.02:
                        reporter.step({"loss": dice.random()}, phase="Valid")
                if dice.random() < 0.5:
                    reporter.rewind(tick := dice.randint(tick // 2, tick))
                assert cells(read_run("runs/r").to_pandas()) == cells_of_records(read_run("runs/r"))
        for _ in range(2):
            assert cells(read_run("runs/r").to_pandas()) == cells_of_records(read_run("runs/r"))
            with dice.choice(sorted(Path("runs/r/cache").iterdir())).open("r+b") as file:
                file.seek(dice.randrange(os.fstat(file.fileno()).st_size + 1))
                dice.choice([file.truncate, lambda: file.write(b"77777777")])()


def test_a_second_reading_spares_the_journal_and_a_read_only_folder_needs_no_cache(monkeypatch):
    with Reporter(name="r", options=QUIET) as reporter:
        for n in range(7000):
            reporter.step({"loss": n / 2})
    shutil.rmtree("runs/r/cache")
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: -1)  # as a user who may not write there
        first = read_run("runs/r").to_pandas()
        assert not Path("runs/r/cache").exists()
    assert first.equals(read_run("runs/r").to_pandas())
    lengths = watch_reads(monkeypatch)
    assert first.equals(read_run("runs/r").to_pandas()) and list(first["loss"]) == [n / 2 for n in range(7000)]
    assert sum(lengths) < os.path.getsize("runs/r/journal.jsonl") / 10


@pytest.mark.parametrize("seed", range(12))
def test_every_table_has_a_row_for_each_step_and_loses_no_value(seed):
    import pandas as pd

    dice = random.Random(seed)
    with Reporter(["csv"], name="r", options=QUIET) as reporter:
        for _ in range(200):
            metrics = {name: dice.random() for name in dice.sample("abcdef", dice.randint(1, 2))}
            metrics |= {"ranks_covered": 3} if dice.random() < 0.1 else {}
            reporter.step(metrics, dice.randrange(1 + 3 * seed), dice.choice(["Train", "Valid"]))
    run = read_run("runs/r")
    exported = pd.read_csv(io.StringIO(cli("export", run.dir).stdout), **EXACT)
    assert cells(run.to_pandas()) == cells(exported) == cells_of_records(run)
    for table in (run.to_pandas(), pd.read_csv("runs/r/metrics.csv", **EXACT)):
        assert len(table) < 200
        assert sorted(table["a"].dropna()) == sorted(each.metrics["a"] for each in run.records() if "a" in each.metrics)
    assert read_runs().history("a")["a"].count() == run.to_pandas()["a"].count()


def test_a_step_that_is_reported_tag_by_tag_is_one_row_however_the_hook_gets_it():
    import pandas as pd

    with Reporter(["csv"], name="r", options=QUIET) as reporter:
        for step in (1, 2, 3):
            for layer in range(50):
                reporter.step({f"norm/{layer}": step + layer / 64}, step)
                if layer % 20 == 7:
                    reporter.flush()
    for table in (read_run("runs/r").to_pandas(), pd.read_csv("runs/r/metrics.csv")):
        assert table.filter(like="norm").values.tolist() == [[n + layer / 64 for layer in range(50)] for n in (1, 2, 3)]
