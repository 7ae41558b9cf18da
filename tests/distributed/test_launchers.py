import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import support
from reporting import Reporter, ReportingError, read_run, read_runs

SCHEDULERS = ["SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK"]


def tf_config(kind, index, **counts):
    cluster = {job: ["127.0.0.1:1"] * count for job, count in counts.items()}
    return {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}})}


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
        ({"HOROVOD_RANK": "0"}, True),
        ({"HOROVOD_RANK": "2", "OMPI_COMM_WORLD_RANK": "2"}, False),
        ({"PADDLE_TRAINER_ID": "0", "TRAINING_ROLE": "TRAINER"}, True),
        ({"PADDLE_TRAINER_ID": "1"}, False),
        ({"PADDLE_TRAINER_ID": "0", "TRAINING_ROLE": "PSERVER"}, False),
        ({"TF_CONFIG": "{}"}, True),
        (tf_config("chief", 0, chief=1, worker=2), True),
        (tf_config("worker", 0, chief=1, worker=2), False),
        (tf_config("worker", 0, master=1, worker=2), False),
        (tf_config("worker", 0, worker=2), True),
        (tf_config("worker", 1, worker=2), False),
        (tf_config("ps", 0, worker=2, ps=1), False),
        (tf_config("evaluator", 0, chief=1), True),
    ],
)
def test_a_launchers_variables_choose_who_reports_without_a_word(monkeypatch, caplog, variables, reports):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (makes_a_run(), caplog.text) == (reports, "")


def tasks(monkeypatch, order, variable="SLURM_PROCID", step="0", **arguments):
    """Each task in turn reports its number. Returns the numbers in each run."""
    monkeypatch.setenv("SLURM_STEP_ID", step)
    for number in order:
        monkeypatch.setenv(variable, str(number))
        with Reporter(**{"name": f"seed-{number}", **arguments}) as reporter:
            reporter.step({"task": number})
    return sorted([record.metrics["task"] for record in run.records()] for run in read_runs("."))


@pytest.mark.parametrize("names", [{}, {"name": None}, {"resume": True}])
@pytest.mark.parametrize("variable", SCHEDULERS)
def test_independent_tasks_each_get_their_run(monkeypatch, caplog, variable, names):
    assert (tasks(monkeypatch, (2, 0, 1), variable, **names), caplog.text) == ([[0], [1], [2]], "")


def test_a_task_knows_before_its_first_report_that_its_run_is_there(monkeypatch):
    tasks(monkeypatch, [1])
    monkeypatch.setenv("SLURM_STEP_ID", "1")
    with pytest.raises(ReportingError, match="already exists"):
        Reporter(name="seed-1")
    with Reporter(name="seed-1", resume=True) as reporter:
        assert reporter.run.resumed


@pytest.mark.parametrize("resume", [False, True])
def test_tasks_that_name_one_run_make_one(monkeypatch, caplog, resume):
    assert tasks(monkeypatch, (0, 1, 2), name="job", resume=resume) == [[0]]
    assert caplog.text.count("as task 0 writes the run 'job'") == 2
    assert tasks(monkeypatch, (0, 1), step="1", name="job", resume=True) == [[0, 0]]


@pytest.mark.parametrize(("name", "value"), [("MASTER_ADDR", "node-1"), ("WORLD_SIZE", "2")])
def test_tasks_that_are_to_meet_make_one_run(monkeypatch, caplog, name, value):
    monkeypatch.setenv(name, value)
    assert tasks(monkeypatch, (1, 0), name=None) == [[0]]
    assert f"task 1 reports nothing, as {name} is set" in caplog.text


def test_a_task_that_fails_before_its_first_report_has_a_run_that_says_so(monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "1")
    with pytest.raises(OSError), Reporter(name="seed-1"):
        raise OSError("no data")
    assert read_run("runs/seed-1").info["error"]["message"] == "no data"


def test_a_task_that_joins_a_group_after_making_its_reporter_is_a_rank(monkeypatch, caplog):
    monkeypatch.setenv("SLURM_PROCID", "1")
    with Reporter() as reporter:
        monkeypatch.setitem(sys.modules, "horovod.torch", SimpleNamespace(rank=lambda: 1, size=lambda: 2))
        reporter.step({"loss": 1.0})
    assert (Path("runs").exists(), caplog.text) == (False, "")


@pytest.mark.parametrize(
    ("variables", "reports", "words"),
    [
        ({"RANK": "0", "LOCAL_RANK": "3"}, True, "LOCAL_RANK=3 contradicts RANK=0"),
        ({"RANK": "1", "LOCAL_RANK": "3"}, False, "LOCAL_RANK=3 contradicts RANK=1"),
        ({"RANK": "0", "LOCAL_RANK": "0", "NODE_RANK": "1"}, True, "NODE_RANK=1 contradicts RANK=0"),
        ({"RANK": "2", "HOROVOD_RANK": "0"}, False, "HOROVOD_RANK=0 contradicts RANK=2"),
        *(({"TF_CONFIG": text}, True, "TF_CONFIG can't be read") for text in ("{", "[]", '{"task": {"index": 1}}')),
    ],
)
def test_variables_that_cannot_be_right_get_a_word(monkeypatch, caplog, variables, reports, words):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (makes_a_run(), makes_a_run(rank=0)) == (reports, True)
    (said,) = caplog.messages
    assert words in said


@pytest.mark.parametrize(
    "variables", [{"HOROVOD_SIZE": "2"}, {"PADDLE_TRAINERS_NUM": "2"}, tf_config("worker", 0, worker=2)]
)
def test_ranks_that_reduce_cannot_reach_are_missed(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with Reporter(reduce=True) as reporter, reporter.epoch(1) as epoch:
        epoch.update({"loss": 1.0})
    assert epoch.metrics == {"loss": 1.0, "ranks_covered": 1}


def test_horovod_is_asked_once_it_is_initialised(monkeypatch):
    def not_yet():
        raise ValueError("Horovod has not been initialized; use hvd.init().")

    horovod = SimpleNamespace(rank=not_yet, size=lambda: 2)
    monkeypatch.setitem(sys.modules, "horovod.torch", horovod)
    assert makes_a_run()
    horovod.rank = lambda: 1
    assert not makes_a_run()


def test_jax_is_asked_once_it_is_initialised_and_no_sooner(free_port):
    support.needs("jax")
    job = support.script("""
        import sys
        import jax
        from reporting import Reporter

        port, rank = sys.argv[1:]
        Reporter(base_dir="before").done()
        address = f"127.0.0.1:{port}"
        jax.config.update("jax_cpu_collectives_implementation", None)
        jax.distributed.initialize(address, 2, int(rank), coordinator_bind_address=address)
        Reporter(name=f"rank-{rank}").done()
    """)
    port = free_port()
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda rank: support.run([*job, port, rank]), (0, 1)))
    assert [result.returncode for result in results] == [0, 0], [result.stderr for result in results]
    assert [run.name for run in Path("runs").iterdir()] == ["rank-0"]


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
