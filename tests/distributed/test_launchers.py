import json
from pathlib import Path

import pytest

import support
from reporting import Reporter, ReportingError, read_run

SCHEDULERS = ["SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK"]


def makes_a_run(**arguments):
    with Reporter(**arguments) as reporter, reporter.epoch(1) as epoch:
        epoch.update({"loss": 1.0})
        reporter.step({"loss": 1.0})
    assert epoch.metrics == {"loss": 1.0}
    return reporter.run.dir.exists()


@pytest.mark.parametrize(
    ("variables", "reports"),
    [
        ({"RANK": "0", "LOCAL_RANK": "0"}, True),
        ({"RANK": "4", "LOCAL_RANK": "0"}, False),
        ({"RANK": "0", "SLURM_PROCID": "1"}, True),
        ({"RANK": "-1", "LOCAL_RANK": "-1"}, True),
        ({"RANK": ""}, True),
        ({"LOCAL_RANK": "1"}, False),
        ({"LOCAL_RANK": "0", "NODE_RANK": "1"}, False),
        ({"LOCAL_RANK": "0", "NODE_RANK": "0"}, True),
        ({"SLURM_PROCID": "0"}, True),
    ],
)
def test_a_launchers_variables_choose_who_reports_without_a_word(monkeypatch, caplog, variables, reports):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (makes_a_run(), caplog.text) == (reports, "")


@pytest.mark.parametrize("variable", SCHEDULERS)
def test_a_process_that_only_a_scheduler_silences_says_so_once(monkeypatch, caplog, variable):
    monkeypatch.setenv(variable, "3")
    assert not makes_a_run()
    assert makes_a_run(rank=0)
    (said,) = caplog.messages
    assert f"{variable} is 3" in said
    assert "rank=0" in said


def test_a_silent_rank_still_checks_its_options():
    with pytest.raises(ReportingError, match="no option 'fiel'"):
        Reporter(rank=1, options={"log": {"fiel": "x"}})
    with pytest.raises(ReportingError, match="whole number"):
        Reporter(rank="0")


def test_a_trainer_on_two_processes_makes_one_run_with_its_numbers(torchrun):
    support.needs("transformers", "accelerate")
    _, job = support.script("""
        import torch
        from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments
        from reporting.integrations.transformers import ReportingCallback

        config = GPT2Config(vocab_size=16, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
        model = GPT2LMHeadModel(config)
        rows = [{"input_ids": row, "labels": row} for row in torch.randint(16, (80, 6))]
        args = TrainingArguments("out", num_train_epochs=2, logging_steps=3, use_cpu=True, ddp_backend="gloo")
        Trainer(model, args, train_dataset=rows, callbacks=[ReportingCallback()]).train()
        torch.distributed.destroy_process_group()
    """)
    torchrun(2, job)
    (run,) = Path("runs").iterdir()
    history = json.loads(Path("out/checkpoint-10/trainer_state.json").read_text())["log_history"]
    records = list(read_run(run).records())
    steps = [(record.tick, record.metrics["loss"]) for record in records if record.tick_type == "STEP"]
    assert steps == [(entry["step"], entry["loss"]) for entry in history]
    assert [record.tick for record in records if record.tick_type == "EPOCH"] == [1, 2]
