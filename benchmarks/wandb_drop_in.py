"""A call of `wandb.log` with ten metrics, on the drop-in and on wandb offline."""

import time
from statistics import median

from .harness import measure, sample_steps, table

CALLS = ("`log(row)`", "`log(row, step=n)`", "`log(row)`, with `train/` and `val/` names")


def main(rounds):
    runs = [[measure(costs, whose) for whose in ("wandb", "ours")] for _ in range(rounds)]
    rows = []
    for place, call in enumerate(CALLS):
        theirs, ours = (median(run[whose][place] for run in runs) for whose in (0, 1))
        rows.append([call, theirs, ours, theirs / ours])
    table("The drop-in for wandb", ["call", "wandb offline, median µs", "ours", "times cheaper"], rows)


def costs(whose):
    if whose == "ours":
        from reporting import wandb
    else:
        import wandb

    plain = sample_steps(10, 16)
    phased = [{f"{'val' if n > 7 else 'train'}/m{n}": x for n, x in enumerate(row.values())} for row in plain]
    results = []
    for rows, has_step in ((plain, False), (plain, True), (phased, False)):
        times = []
        with wandb.init(mode="offline", settings=wandb.Settings(x_disable_stats=True)):
            for step in range(20_000 if whose == "ours" else 3_000):
                before = time.perf_counter()
                wandb.log(rows[step & 15], step=step if has_step else None)
                times.append(time.perf_counter() - before)
        results.append(1e6 * median(times))
    return results
