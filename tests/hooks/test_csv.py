import math
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, read_run
from support.trackers import csv_rows


def test_columns_may_appear_late_also_after_a_resume():
    with Reporter(["csv"], name="a") as reporter:
        reporter.step({"loss": 0.5, "note": "two\r\nlines"}, 10)
        reporter.flush()
        reporter.step({"acc": 1e-05, "tick": 7}, 1, "Valid")
    with Reporter(["csv"], name="a", resume=True) as reporter:
        reporter.step({"loss": math.nan, "per_class": [1, 2]}, 20)
    rows = csv_rows("runs/a/metrics.csv")
    assert [float(row.pop("time")) for row in rows] == [record.time for record in read_run("runs/a").records()]
    assert list(rows[0]) == ["tick_type", "tick", "phase", "loss", "note", "acc", "metric/tick", "per_class"]
    assert [list(row.values()) for row in rows] == [
        ["STEP", "10", "Train", "0.5", "two\\r\nlines", "", "", ""],
        ["EPOCH", "1", "Valid", "", "", "1e-05", "7", ""],
        ["STEP", "20", "Train", "nan", "", "", "", "[1, 2]"],
    ]


def test_text_is_no_formula_and_numbers_stay_numbers():
    with Reporter(["csv"]) as reporter:
        reporter.step({"=name": "=1+1", "delta": -2}, phase="@phase")
    (row,) = csv_rows(reporter.run.dir / "metrics.csv")
    assert (row["'=name"], row["delta"], row["phase"]) == ("'=1+1", "-2", "'@phase")


def test_another_file_is_never_overwritten():
    Path("mine.csv").write_text("a,b\n")
    with pytest.raises(ReportingError, match="holds something other than this run"):
        Reporter(["csv"], options={"csv": {"file": "mine.csv"}})
    assert Path("mine.csv").read_text() == "a,b\n"


def test_past_the_limit_on_columns_the_rest_is_kept(caplog):
    with Reporter(["csv"]) as reporter:
        reporter.step({f"m{n}": n for n in range(10_000)})
        reporter.step({"late": 1, "m5": 2})
    _, row = csv_rows(reporter.run.dir / "metrics.csv")
    assert (len(row), row["m5"]) == (10_004, "2") and "adds no more" in caplog.text
