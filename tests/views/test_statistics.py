"""Every figure of a comparison equals what pandas and scipy make of the values that were reported."""

import csv
import io
import json
import random

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from reporting import Reporter, read_runs
from support.commands import reporting_command
from support.dashboard import answers_in


def sweep(dice):
    """Runs of unequal lengths and spreads that report at their own steps, and all that they reported."""
    reported = []
    for width in range(1, dice.randint(2, 4) + 1):
        scale = 10 ** dice.uniform(-3, 3)
        for seed in range(dice.choice([2, 3, 7]) if width == 1 else dice.choice([1, 2, 2, 5])):
            with Reporter(params={"width": width, "seed": seed}, options={"log": {"enabled": False}}) as reporter:
                steps = [1, *sorted(dice.sample(range(2, 40), dice.randint(3, 12))), dice.randint(40, 60)]
                for step in steps:
                    values = {"reward": dice.gauss(width, scale), "loss": dice.random(), "tokens": step * 64 * width}
                    for name, value in values.items():
                        reporter.step({name: value}, step, "Train")
                    reported.append({"width": width, "seed": seed, "tick": step, **values})
    return pd.DataFrame(reported)


@pytest.mark.parametrize("seed", range(8))
def test_each_figure_of_the_table(seed):
    dice = random.Random(seed)
    reported = sweep(dice)
    budgets = [{}, {"at": dice.randint(5, 40)}, {"x": "tokens", "at": 64 * dice.randint(10, 40)}]
    for options in (budget | way for budget in budgets for way in ({}, {"last": dice.randint(2, 6)}, {"pick": "best"})):
        within = reported[reported[options.get("x", "tick")] <= options.get("at", np.inf)]
        by_run = within.groupby(["width", "seed"])
        picked = within.loc[by_run["reward"].idxmax()] if "pick" in options else by_run.tail(options.get("last", 1))
        values = picked.groupby(["width", "seed"])[["reward", "loss"]].mean()
        expected = (
            values.groupby("width").agg(["mean", "std", "count"]).sort_values(("reward", "mean"), ascending=False)
        )

        words = ["compare", "-m", "reward", "-m", "loss", "--baseline", "width=1"]
        words += [f"--{name}={value}" for name, value in options.items()]
        groups = json.loads(
            CliRunner().invoke(reporting_command, [*words, "--format", "json"], catch_exceptions=False).stdout
        )
        assert [group["params"]["width"] for group in groups] == list(expected.index)
        for group, name in ((group, name) for group in groups for name in ("reward", "loss")):
            width, score = group["params"]["width"], group["metrics"][f"Train/{name}"]
            found = [score["mean"], np.nan if score["std"] is None else score["std"], score["n"]]
            assert found == pytest.approx(list(expected.loc[width, name]), rel=1e-9, nan_ok=True)
            own, base = values.loc[width, name], values.loc[1, name]
            assert score["difference"] == pytest.approx(own.mean() - base.mean(), rel=1e-9, abs=1e-12)
            if width == 1 or len(own) == 1:
                assert score["interval"] is None
            else:
                interval = stats.ttest_ind(own, base, equal_var=False).confidence_interval()
                assert score["interval"] == pytest.approx(list(interval), rel=1e-8)

        frame = read_runs().compare("reward", "loss", baseline="width=1", **options)
        head, *rows = csv.reader(io.StringIO(CliRunner().invoke(reporting_command, [*words, "--format", "csv"]).stdout))
        assert head == list(frame.columns) and "Welch" in " ".join(frame.attrs["remarks"])
        printed = [[float(cell or "nan") for cell in row[:-1]] for row in rows]
        np.testing.assert_array_equal(frame.iloc[:, :-1].astype(float), printed)


@pytest.mark.parametrize("seed", range(4))
def test_each_point_of_a_mean_curve(command, seed):
    dice = random.Random(seed)
    reported, weight = sweep(dice), dice.choice([0, 0.6, 0.99])
    command("compare", "--where", "width=1", "-m", "reward", "--smooth", str(weight), "-o", "r.html")
    (mean,) = answers_in("r.html")["means", "Train/STEP/reward", "tick", weight]
    table = reported[reported["width"] == 1].pivot(index="tick", columns="seed", values="reward")
    table = table.apply(lambda run: run.dropna().ewm(alpha=1 - weight).mean())
    table = table.interpolate("index", limit_area="inside").dropna()
    assert mean["x"] == list(table.index)
    np.testing.assert_allclose(mean["y"], table.mean(axis=1), rtol=1e-9)
    np.testing.assert_allclose(np.subtract(mean["high"], mean["y"]), table.std(axis=1), rtol=1e-7)
