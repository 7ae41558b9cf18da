"""Who gets to write a run: without locks, after a dead host, and among several users."""

import errno
import fcntl
import json
import os
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, read_run
from support import eventually, run, script


def test_without_locks_one_of_the_jobs_that_start_together_gets_the_run(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    def job(name):
        barrier.wait()
        try:
            return Reporter(name=name).done()
        except ReportingError:
            return False

    monkeypatch.setattr(fcntl, "flock", refuse)
    barrier = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        for n in range(10):
            assert sum(pool.map(job, [str(n)] * 4)) == 1


def test_a_dead_hosts_lock_is_waited_out(caplog):
    Reporter(name="a").done()
    info = Path("runs/a/run.json")
    info.write_text(json.dumps({**json.loads(info.read_text()), "host": "node7", "status": "running"}))
    with open("runs/a/writer.lock") as lock, ThreadPoolExecutor(1) as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.utime(lock.name, (1, 1))
        restarted = pool.submit(Reporter, name="a", resume=True)
        eventually(lambda: "locked by node7" in caplog.text)
        lock.close()
        assert restarted.result().done()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
@pytest.mark.parametrize("mode", [0o2775, 0o775])
def test_two_users_share_a_base_dir_a_database_and_a_checkpoint_store(mode):
    code = """
        import os, sys, reporting
        def job(base, name):
            os.makedirs(base, exist_ok=True)
            with open(f"{base}/{name}.pt", "w") as model:
                model.write(name)
            xpctl = {"db": f"{base}/db/x.db", "checkpoint_store": f"{base}/models", "checkpoint": model.name}
            options = {"xpctl": {**xpctl, "save_model": True}}
            reporter = reporting.Reporter(["xpctl"], options=options, config={"dataset": "d"}, base_dir=base, name=name)
            reporter.step({"acc": 0.5}, 0, "Test")
            assert reporter.done()
        job("warm", sys.argv[2])  # loads the modules, which the users may not be able to read
        os.chdir(sys.argv[1])
        os.umask(0o022)
        os.setgroups([54320]), os.setgid(user := int(sys.argv[2])), os.setuid(user)
        job(".", sys.argv[2])
    """
    with tempfile.TemporaryDirectory() as base:
        os.chown(base, 0, 54320)
        os.chmod(base, mode)
        for user in (54321, 54322):
            result = run([*script(code), base, user])
            assert (result.returncode, result.stderr) == (0, "")
            assert read_run(f"{base}/runs/{user}").status == "finished"
            assert not os.stat(f"{base}/runs/{user}").st_mode & 0o022
        assert sorted(path.name for path in Path(base).glob("models/*/*.zip")) == ["1.zip", "2.zip"]
