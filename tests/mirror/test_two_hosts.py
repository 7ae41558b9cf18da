"""One torchrun job on two hosts. The host of rank 0 dies with its disk, and the job goes on on the other."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from support import eventually, needs, run, script
from support.s3 import CREDENTIALS, S3Server

URL = "s3://team/out"
JOB = f"""
    import json, sys, time
    from pathlib import Path

    import fsspec
    import torch.distributed as dist
    from reporting import Reporter

    attempt, steps = map(int, sys.argv[1:])
    dist.init_process_group("gloo")
    rank, store = dist.get_rank(), fsspec.filesystem("s3")
    done = int(store.cat_file("team/checkpoint")) if store.exists("team/checkpoint") else 0
    with Reporter(base_dir="{URL}", name="job", resume=True, reduce=True, timeout=120) as reporter:
        if done:
            reporter.rewind(epoch=done)
        for epoch in range(done + 1, steps + 1):
            with reporter.epoch(epoch) as meter:
                meter.update({{"loss": epoch + rank, "attempt": attempt}})
            assert reporter.flush()
            if rank == 0 and epoch == 3:
                store.pipe_file("team/checkpoint", b"3")
            dist.barrier()
        if attempt == 1:
            Path(f"rank{{rank}}.id").write_text(reporter.run.id)
            time.sleep(600)
    dist.destroy_process_group()
"""
READER = f"""
import json, reporting
run = reporting.read_run("{URL}/runs/job")
epochs = [[r.tick, r.metrics["loss"], r.metrics["attempt"]] for r in run.records() if r.tick_type == "EPOCH"]
print(json.dumps([run.info["id"], run.info["host"], run.status, run.damage, epochs]))
"""
MAKE_BUCKET = "import fsspec; fsspec.filesystem('s3').mkdir('team')"


def test_a_job_on_two_hosts_loses_one_and_resumes_on_the_other(new_host, monkeypatch):
    needs("torch", "moto", "s3fs")
    store, first, second = new_host("store"), new_host("first"), new_host("second")
    server = S3Server(store.address, store.command)
    variables = {"AWS_ENDPOINT_URL": server.endpoint, "NO_PROXY": "*", "GLOO_SOCKET_IFNAME": "eth0"}
    for name, value in {**CREDENTIALS, **variables, "OMP_NUM_THREADS": "1"}.items():
        monkeypatch.setenv(name, value)
    _, job = script(JOB)

    def on(host, *words):
        return [*host.command, "env", f"REPORTING_LOCAL_DIR={host.name}-disk", sys.executable, *map(str, words)]

    def torchrun(host, master, *words):
        return on(host, "-m", "torch.distributed.run", "--master-addr", master.address, "--master-port", 29500, *words)

    def read():
        result = run(on(second, "-c", READER))
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    launchers = []
    try:
        eventually(lambda: run(on(second, "-c", MAKE_BUCKET)).returncode == 0, 200)
        for number, host in enumerate((first, second)):
            launchers.append(subprocess.Popen(torchrun(host, first, "--nnodes", 2, "--node-rank", number, job, 1, 5)))
        eventually(lambda: Path("rank0.id").exists() or any(each.poll() is not None for each in launchers), 200)
        first.power_off()
        launchers[1].terminate()  # as a scheduler ends what is left of a job
        launchers[1].wait(120)
        shutil.rmtree("first-disk")
        assert not Path("second-disk/jobs").exists()

        resumed = run(torchrun(second, second, "--nproc-per-node", 2, job, 2, 7))
        assert resumed.returncode == 0 and "reporting:" not in resumed.stderr, resumed.stderr
        epochs = [[epoch, epoch + 0.5, 1 if epoch <= 3 else 2] for epoch in range(1, 8)]
        assert read() == [Path("rank0.id").read_text(), "second", "finished", [], epochs]
    finally:
        server.close()
        for launcher in launchers:
            launcher.kill()
            launcher.wait()
