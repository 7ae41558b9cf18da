import sys
from pathlib import Path

import pytest

import support
from reporting import read_run


def run_example(name, *arguments):
    result = support.run([sys.executable, support.ROOT / "examples" / f"{name}.py", *arguments])
    assert result.returncode == 0, result.stderr
    assert "reporting:" not in result.stderr
    (run,) = Path("out/runs").iterdir()
    assert read_run(run).status == "finished"
    return run


@pytest.mark.parametrize(
    ("name", "frameworks", "steps"),
    [
        ("transformers_trainer", ["torch", "transformers", "accelerate"], [10, 20, 25, 30, 40, 50, 60, 70, 75]),
        ("lightning_trainer", ["torch", "lightning"], range(5, 61, 5)),
        ("keras_fit", ["keras", "jax"], [16 * epoch + batch for epoch in range(3) for batch in (5, 10, 15, 16)]),
        ("sockeye_style", [], range(20, 101, 20)),
    ],
)
def test_an_example_trains(curve, monkeypatch, name, frameworks, steps):
    support.needs(*frameworks)
    monkeypatch.setenv("KERAS_BACKEND", "jax")  # the other tests have it on torch
    losses = curve(run_example(name), "Train", "STEP")
    assert [tick for tick, _ in losses] == list(steps)
    assert losses[-1][1] < losses[0][1] / 2


def test_the_fabric_example_resumes(curve):
    support.needs("torch", "lightning")
    run_example("lightning_fabric", 20)
    run = run_example("lightning_fabric", 31)
    assert [tick for tick, _ in curve(run, "Train", "STEP")] == list(range(1, 32))
    assert len(list(read_run(run).records(superseded=True))) == 31 + 2 + 5
