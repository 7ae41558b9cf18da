import json
import pickle
import sys

import pytest

import support
from reporting import read_run, read_runs

support.needs("optuna")
import optuna  # noqa: E402

from reporting.integrations.optuna import trial_reporter  # noqa: E402


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_each_trial_is_a_run_with_its_parameters_and_its_ending(n_jobs):
    def objective(trial):
        trial.suggest_int("depth", 1, 9)
        with trial_reporter(trial, params={"seed": 1, "depth": 0}) as reporter:
            reporter.step({"loss": 0.5})
            trial.suggest_float("lr", 0.1, 0.9)
            if error := [None, optuna.TrialPruned, MemoryError][trial.number % 3]:
                raise error
            return trial.suggest_categorical("late", [1, 2])

    study = optuna.create_study(study_name="search")
    study.optimize(objective, n_trials=6, n_jobs=n_jobs, catch=MemoryError)
    runs = sorted(read_runs("."), key=lambda run: run.notes["trial"])
    assert [run.info["config"] for run in runs] == [{"seed": 1, **trial.params} for trial in study.trials]
    assert [run.status for run in runs] == ["finished", "interrupted", "failed"] * 2
    assert {run.notes["study"] for run in runs} == {"search"}


def test_a_value_is_stored_as_it_is_suggested_and_the_trial_is_left_as_it_was():
    trial = optuna.create_study().ask()
    before = set(vars(trial))
    with trial_reporter(trial, name="a"):
        lr = trial.suggest_float(name="lr", low=0.1, high=0.9)
        assert read_run("runs/a").info["config"] == {"lr": lr}
        assert pickle.loads(pickle.dumps(trial)).suggest_float("lr", 0.1, 0.9) == lr
    assert set(vars(trial)) == before


def test_the_best_trial_can_be_trained_again():
    study = optuna.create_study()
    study.optimize(lambda trial: trial.suggest_int("depth", 1, 9), n_trials=1)
    with trial_reporter(study.best_trial, name="a"):
        assert study.best_trial.suggest_int("depth", 1, 9) == read_run("runs/a").info["config"]["depth"]


def test_the_example_is_ready_for_compare():
    result = support.run([sys.executable, support.ROOT / "examples/optuna_study.py"])
    assert result.returncode == 0 and "reporting:" not in result.stderr, result.stderr
    statuses = [run.status for run in read_runs("out")]
    assert (len(statuses), statuses.count("interrupted")) == (10, result.stderr.count("pruned"))
    assert set(statuses) == {"finished", "interrupted"}
    compared = support.cli("compare", "out", "-m", "Valid/loss", "--format", "json")
    assert len(json.loads(compared.stdout)) >= statuses.count("finished"), compared.stderr
    assert "momentum" in compared.stdout
