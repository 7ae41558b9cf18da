"""What ten times the jobs cost, when all are open at once on one SQLite database and one folder."""

import contextlib
import io
import multiprocessing
import resource
import time

from .harness import call, scratch, table

COUNTS = (20, 200)
EPOCHS, STEPS = 5, 100


def main():
    measured = []
    for count in COUNTS:
        with scratch() as folder:
            measured.append({**call(folder, sweep, count), **call(folder, read, count)})
    few, many = measured
    rows = [[name, few[name], many[name], f"{many[name] / few[name]:.1f}"] for name in few]
    table("Many jobs on one database and folder", ["", *(f"{count} jobs" for count in COUNTS), "ratio"], rows)


def sweep(count):
    """The jobs are forks, so that starting Python is not what is measured."""
    job(0, multiprocessing.Barrier(1), "warm")
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(count)
    jobs = [context.Process(target=job, args=(number, barrier, "shared")) for number in range(count)]
    began = time.perf_counter()
    for process in jobs:
        process.start()
    for process in jobs:
        process.join()
    assert not any(process.exitcode for process in jobs)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {"seconds until all have ended": time.perf_counter() - began, "CPU seconds": used.ru_utime + used.ru_stime}


def job(number, barrier, folder):
    from reporting import Reporter

    options, config = {"xpctl": {"db": f"{folder}/xpctl.db"}}, {"dataset": "d", "seed": number}
    with Reporter("xpctl", options=options, config=config, base_dir=folder, timeout=600) as reporter:
        barrier.wait(600)
        for epoch in range(1, EPOCHS + 1):
            for step in range(STEPS):
                reporter.step({"loss": 1 / (epoch + step)})
            reporter.step({"acc": epoch / 10}, epoch, "Valid")
        reporter.step({"acc": 0.5}, 0, "Test")
    assert reporter.done()


def read(count):
    from reporting.cli import main as reporting
    from reporting.cli.xpctl import main as xpctl

    def seconds(command, words, folder):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            began = time.process_time()
            command([*words.format(folder).split(), "--format", "csv"], standalone_mode=False)
        assert folder == "warm" or len(printed.getvalue().splitlines()) == count + 1
        return time.process_time() - began

    commands = {
        "reporting runs": (reporting, "runs {}"),
        "xpctl results": (xpctl, "--db {}/xpctl.db results default d"),
    }
    for command in commands.values():
        seconds(*command, "warm")
    return {f"CPU seconds of `{name}`": seconds(*command, "shared") for name, command in commands.items()}


if __name__ == "__main__":
    from benchmarks import many_jobs

    many_jobs.main()
