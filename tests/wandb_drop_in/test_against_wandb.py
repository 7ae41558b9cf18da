"""A program gives the same run through the drop-in as through wandb itself, offline, and an import."""

import os
import textwrap
from pathlib import Path

import pytest

from reporting import read_runs
from support import cli, needs, run, script

needs("wandb", "torch")

PROGRAMS = {
    "nanogpt": """
        wandb.init(project="owt", name="nanogpt", config={"n_layer": 12, "optimizer": {"lr": 6e-4}}, tags=["base"])
        for it in range(0, 300, 100):
            wandb.log({"iter": it, "train/loss": 4 - it / 200, "val/loss": torch.tensor(4.5 - it / 200), "lr": 0.5})
        print("saving checkpoint")
    """,
    "rows": """
        run = wandb.init(name="rows", group="ablation", job_type="train", config=argparse.Namespace(seed=1))
        wandb.log({"a": 1}, commit=False)
        wandb.log({"b": {"c": 2.5}, "a": 3})
        wandb.log({})
        wandb.log({"a": 4, "text": "hi", "list": [1, 2], "none": None})
        wandb.log({"a": 5}, step=10)
        wandb.log({"a": 6, "val_acc": 0.5}, step=10)
        wandb.log({"d": 7})
        wandb.log({"a": -1}, step=10)
        wandb.log({"a": float("inf")}, step=20, commit=True)
        wandb.config.update({"batch": 8, "model": {"old": 1}})
        wandb.config.update({"seed": 2, "model": {"new": 2}}, allow_val_change=True)
        run.tags += ("late",)
        wandb.config.depth = 3
        run.summary["told"] = f"{run.step} {run.summary['d']} {wandb.config['seed']} {run.resumed}"
        wandb.alert("Late", "the data are", level=wandb.AlertLevel.WARN)
        wandb.log({"a": 8}, step=30)
        wandb.log({"a": 9}, step=30)
        wandb.finish(exit_code=3)
    """,
    "axes": """
        run = wandb.init(name="axes")
        wandb.define_metric("epoch")
        wandb.define_metric("val/*", step_metric="epoch")
        wandb.define_metric("val/spread", summary="min")
        wandb.define_metric("speed", step_metric="tokens", summary="max")
        for epoch in (1, 2):
            for batch in range(2):
                wandb.log({"loss": 1 / (epoch + batch), "step": batch, "epoch": epoch})
            wandb.log({"val/spread": 3.0 * epoch}, commit=False)
            wandb.log({"epoch": 10 * epoch, "speed": 5, "tokens": 1000 * epoch})
        run.summary["least"] = run.summary["val/spread"]["min"]
    """,
    "media": """
        wandb.init(name="media")
        table, pixels = wandb.Table(columns=["id", "text", "image"]), numpy.full((4, 4, 3), 200, "uint8")
        table.add_data(1, "one", wandb.Image(pixels))
        wandb.log({"table": table, "val": {"sample": wandb.Image(pixels, caption="grey")}, "wide": numpy.arange(99)})
        wandb.log({"grid": [wandb.Image(pixels)] * 2, "bins": wandb.Histogram(np_histogram=([1, 2], [0, 1, 2]))})
        wandb.save("job.py")
        artifact = wandb.Artifact("model", type="model")
        artifact.add_file("job.py")
        wandb.log_artifact(artifact, aliases=["best"])
    """,
    "resumed": """
        for steps in ((0, 10, 20, 30), (20, 25)):
            wandb.init(id="abc", name="resumed", resume="allow")
            for step in steps:
                wandb.log({"val/loss": len(steps) / 8}, step=step)
                wandb.log({"loss": len(steps)}, step=step)
            wandb.finish(exit_code=255 if 0 in steps else 0)
    """,
    "counted": """
        for start in (0, 2):
            wandb.init(id="def", name="counted", resume="allow")
            wandb.log({"loss": start})
            wandb.log({"loss": start + 1})
            wandb.finish()
    """,
    "resumed-by-iter": """
        for steps in ((0, 100, 200), (100, 150)):
            wandb.init(id="ghi", name="resumed-by-iter", resume="allow")
            for it in steps:
                wandb.log({"iter": it, "train/loss": len(steps)})
            wandb.finish(exit_code=255 if 0 in steps else 0)
    """,
    "habits": """
        wandb.init(name="habits")
        for step in range(30):
            for micro in range(3):
                wandb.log({"loss": micro, "epoch": 0}, step=step)
            wandb.log({"lr": 0.5, "epoch": 0}, step=step)
    """,
    "late-step": """
        wandb.init(name="late-step")
        for step in range(30):
            wandb.log({"loss": step}, commit=False)
            wandb.log({"global_step": 10 * step})
    """,
    "rare-iter": """
        wandb.init(name="rare-iter")
        wandb.log({"iter": 0, "val/loss": 1})
        for loss in range(3):
            wandb.log({"loss": loss})
    """,
    "again": """
        for loss in (1, 2):
            wandb.init(id="jkl", name="again")
            wandb.log({"loss": loss})
            wandb.finish()
    """,
    # It is the last, since wandb ignores `step=` in a process that has synced TensorBoard.
    "cleanrl": """
        wandb.init(project="cleanRL", sync_tensorboard=True, config={"env_id": "CartPole"}, name="cleanrl")
        writer = SummaryWriter("runs/cleanrl")
        for step in (128, 256, 384):
            writer.add_scalar("charts/episodic_return", step / 4, step - 7)
            writer.add_scalar("eval/mean_reward", step / 2, step)
        writer.close()
    """,
}
IMPORTS = "import argparse, numpy, torch\nfrom torch.utils.tensorboard import SummaryWriter\n"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """By program: the imported run, and the drop-in's."""
    body = "wandb.finish()\n".join(map(textwrap.dedent, PROGRAMS.values()))
    found = []
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        patch.setenv("WANDB_MODE", "offline")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        for first_line in ("import wandb", "from reporting import wandb"):
            patch.chdir(folder := tmp_path_factory.mktemp("job"))
            patch.setenv("HOME", str(folder))
            result = run(script(f"{first_line}\n{IMPORTS}{body}"))
            assert result.returncode == 0, result.stderr
            if Path("wandb").exists():
                result = cli("replay", "wandb", "--base-dir", folder := folder / "imported")
                assert result.returncode == 0, result.stderr
            found.append({each.info["name"]: each for each in read_runs(folder / "runs")})
    assert found[0].keys() == found[1].keys() == {*PROGRAMS, "again-2"}
    return {name: (found[0][name], found[1][name]) for name in found[0]}


def curves(run):
    found = {}
    for record in run.records():
        media = {name: (item.kind, item.caption, item.details.get("count")) for name, item in record.media.items()}
        for name, value in {**record.metrics, **media}.items():
            found.setdefault(f"{record.phase}/{record.tick_type}/{name}", []).append((record.tick, value))
    return found


def facts(run):
    notes = {name: value for name, value in run.notes.items() if name != "wandb_id"}
    alerts = [(alert.level, alert.text) for alert in run.alerts()]
    return run.status, run.info["config"], run.info["goals"], run.tags, notes, alerts


@pytest.mark.parametrize("name", [*PROGRAMS, "again-2"])
def test_both_ways_give_the_same_run(runs, name):
    theirs, ours = runs[name]
    assert curves(ours) == curves(theirs) != {}
    assert facts(ours) == facts(theirs)


@pytest.mark.parametrize(
    ("name", "metric", "points"),
    [
        ("nanogpt", "Valid/STEP/loss", [(0, 4.5), (100, 4), (200, 3.5)]),
        ("rows", "Train/STEP/a", [(0, 3), (2, 4), (10, 6), (20, float("inf")), (30, 9)]),
        ("rows", "Train/STEP/b/c", [(0, 2.5)]),
        ("axes", "Valid/EPOCH/spread", [(10, 3), (20, 6)]),
        ("axes", "Train/TOKENS/speed", [(1000, 5), (2000, 5)]),
        ("axes", "Train/STEP/step", [(0, 0), (1, 1), (3, 0), (4, 1)]),
        ("media", "Valid/STEP/sample", [(0, ("image", "grey", None))]),
        ("cleanrl", "Train/STEP/charts/episodic_return", [(121, 32), (249, 64), (377, 96)]),
        ("resumed", "Train/STEP/loss", [(0, 4), (10, 4), (20, 2), (25, 2)]),
        ("resumed", "Valid/STEP/loss", [(0, 0.5), (10, 0.5), (20, 0.25), (25, 0.25)]),
        ("habits", "Train/STEP/loss", [(step, 2) for step in range(30)]),
        ("late-step", "Train/STEP/loss", [(10 * step, step) for step in range(30)]),
        ("rare-iter", "Train/STEP/loss", [(0, 0), (1, 1), (2, 2)]),
        ("again", "Train/STEP/loss", [(0, 1)]),
        ("again-2", "Train/STEP/loss", [(0, 2)]),
        ("counted", "Train/STEP/loss", [(0, 0), (1, 1), (2, 2), (3, 3)]),
        ("resumed-by-iter", "Train/STEP/loss", [(0, 3), (100, 2), (150, 2)]),
    ],
)
def test_a_curve_is_what_the_program_meant(runs, name, metric, points):
    assert curves(runs[name][1])[metric] == points


def test_what_describes_a_run_is_kept(runs):
    for each in runs["nanogpt"]:
        assert (each.info["task"], each.tags, each.status) == ("owt", ["base"], "finished")
        assert "saving checkpoint\n" in each.attempts()[-1].output
    for each in runs["rows"]:
        assert (each.status, each.info["config"]) == (
            "failed",
            {"seed": 2, "batch": 8, "model": {"new": 2}, "depth": 3},
        )
        assert (each.notes["group"], each.notes["told"]) == ("ablation", "21 7 2 False")
    for each in runs["axes"]:
        assert (each.summary().select("val/spread").popitem()[1].best, each.notes["least"]) == (3, 3)
    for each in runs["media"]:
        (table,) = (record.media["table"] for record in each.records() if "table" in record.media)
        assert table.read_cells().rows == [[1, "one", "Image"]]
