"""The `system` hook, and where its samples go."""

import subprocess
from pathlib import Path

import pytest

from reporting import Hook, Reporter, ReportingError, ReportingHook, read_run, read_runs
from support import cli, eventually, json_lines, needs, run, script, trackers
from support.servers import event_scalars


class Gauge(Hook):
    """Gives a sample only when the test has put one in `due`."""

    def __init__(self):
        self.due = []

    def sample_system(self):
        return self.due.pop() if self.due else {}


def sampled_run(hooks=(), **options):
    """Two starts, the second from a checkpoint. The samples are 1 to 4, and 2 lies among superseded steps."""
    for checkpoint, ticks, samples in ((0, [1, 2, 3], {1: 1, 2: 2}), (1, [2, 3], {2: 3, 3: 4})):
        gauge = Gauge()
        with Reporter([gauge, *hooks], options=options, name="a", resume=True, timeout=120) as reporter:
            reporter.rewind(checkpoint)
            for tick in ticks:
                reporter.step({"loss": 1 / tick}, tick)
                if tick in samples:
                    gauge.due.append({"watts": samples[tick], "broken": float("nan")})
                assert reporter.flush()
        assert reporter.done()
    return read_run("runs/a")


@pytest.mark.parametrize("own_process", [False, True])
def test_it_samples_the_job_with_its_children(own_process):
    # In a process of its own: the memory that pytest's workers share with each other would blur the child's.
    job = script(f"""
        import subprocess, sys
        from reporting import Reporter

        options = dict(system=dict(every=0.2, own_process={own_process}))
        with Reporter(["system"], name="a", options=options) as reporter:
            print(flush=True)
            sys.stdin.readline()
            child = subprocess.Popen([sys.executable, "-c", "held = b'x' * 200 * 2**20\\nwhile True: pass"])
            sys.stdin.readline()
            child.kill()
        assert reporter.done()
    """)
    with subprocess.Popen(job, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        stored = read_run("runs/a")
        alone = eventually(stored.system)[0].metrics
        print(file=process.stdin, flush=True)
        eventually(lambda: stored.system()[-1].metrics["rss_mb"] > alone["rss_mb"] + 150)
        eventually(lambda: stored.system()[-1].metrics["cpu_percent"] > 5)
    assert process.returncode == 0 and stored.damage == [] and list(stored.records()) == []
    assert 0 < alone["memory_used_mb"] <= alone["memory_limit_mb"] and alone["disk_free_mb"] > 0
    assert {"network_sent_mb_per_sec", "disk_write_mb_per_sec", "cpu_cores"} <= alone.keys()


def test_the_shortest_run_has_a_sample_and_a_machine_without_a_gpu_hears_nothing_of_one():
    result = run(
        [*script("import reporting\nreporting.Reporter.from_args(name='a', timeout=60)"), "--reporting=system"]
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert {"cpu_percent", "rss_mb"} <= read_run("runs/a").system()[0].metrics.keys()


@pytest.mark.parametrize("every", [0, -1, float("nan")])
def test_a_bad_interval_stops_before_training(every):
    with pytest.raises(ReportingError, match="every must be"):
        Reporter(["system"], options={"system": {"every": every}})


def test_a_sampler_that_raises_still_gets_its_records(caplog):
    ticks = []
    members = {"sample_system": lambda self: {"a": "text"}, "step": lambda self, metrics, tick: ticks.append(tick)}
    with Reporter([type("Bad", (Hook,), members)]) as reporter:
        reporter.step({})
    assert ticks == [1] and len(caplog.messages) == 1 and "in sample_system" in caplog.text


def test_samples_stay_out_of_everything_that_shows_results(capsys):
    seen = []

    class Released(ReportingHook):
        def step(self, metrics, tick, phase, tick_type=None, **kwargs):
            seen.append(metrics)

    stored = sampled_run(["csv", "console", "xpctl", Released], log={"notes": True})
    samples = stored.system()
    assert [(each.metrics, each.seq) for each in samples] == [
        ({"watts": n}, seq) for n, seq in enumerate([1, 2, 4, 5], 1)
    ]
    assert [record.seq for record in stored.records()] == [1, 4, 5] and len(seen) == 5
    assert len(json_lines(stored.dir / "reporting.log")) == 3
    others = [path for path in Path().rglob("*") if path.is_file() and path.name != "journal.jsonl"]
    assert [path for path in others if b"watts" in path.read_bytes()] == []
    texts = [
        *capsys.readouterr(),
        cli("compare", ".").stdout,
        cli("export", "a").stdout,
        str(read_runs(".").to_pandas()),
    ]
    assert not any("watts" in text for text in texts)


def in_tensorboard(stored):
    return [value for _, value in event_scalars(stored.dir, "system/watts")]


def in_mlflow(stored):
    client, found = trackers.mlflow_run(stored)
    history = client.get_metric_history(found.info.run_id, "system/watts")
    return [metric.value for metric in sorted(history, key=lambda metric: metric.step)]


def in_wandb(stored):
    rows = trackers.wandb_history(stored)
    assert [row["_step"] for row in rows] == sorted({row["_step"] for row in rows})  # or wandb would drop some
    assert trackers.wandb_losses(stored)[-2:] == [(2, 1 / 2), (3, 1 / 3)]
    return [row["System/SAMPLE/watts"] for row in rows if "minutes" in row]


@pytest.mark.parametrize("replayed", [False, True])
@pytest.mark.parametrize(
    ("hook", "read"), [("tensorboard", in_tensorboard), ("mlflow", in_mlflow), ("wandb", in_wandb)]
)
def test_each_sample_reaches_a_tracker_once_across_a_rewind(hook, read, replayed):
    needs(hook)
    stored = sampled_run() if replayed else sampled_run([hook], **{hook: {"own_process": False}})
    assert not replayed or cli("replay", "runs/a", "--reporting", hook).returncode == 0
    assert read(stored) == [1, 2, 3, 4]


@pytest.mark.parametrize("replayed", [False, True])
def test_each_sample_reaches_visdom_once_across_a_rewind(visdom, replayed):
    visdom.start()
    sampled_run() if replayed else sampled_run(["visdom"], visdom={"server": visdom.url})
    assert (
        not replayed or cli("replay", "runs/a", "--reporting", "visdom", "--visdom:server", visdom.url).returncode == 0
    )
    assert [watts for _, watts in visdom.curves()["(System - minutes) watts"]["a"]] == [1, 2, 3, 4]


def test_a_replay_takes_no_sample_of_its_own_machine():
    Reporter(["system"], name="a", timeout=60).done()
    before = read_run("runs/a").system()
    assert cli("replay", "runs/a", "--reporting", "system").returncode == 0 and read_run("runs/a").system() == before


def test_a_mirror_that_is_kept_open_gives_the_new_samples():
    needs("fsspec")
    gauge, store = Gauge(), Path("store").absolute().as_uri()
    with Reporter([gauge, "mirror"], options={"mirror": {"to": store, "own_process": False}}, name="a") as reporter:
        eventually(reporter.flush)
        mirrored = read_run(f"{store}/runs/a")
        assert mirrored.system() == []
        gauge.due.append({"watts": 1})
    assert [sample.metrics for sample in mirrored.system()] == [{"watts": 1}]
