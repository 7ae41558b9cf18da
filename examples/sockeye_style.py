"""Both directions of the `fn(metrics, global_step)` convention, with a trainer that needs only Python.

python examples/sockeye_style.py
"""

import random

from reporting import Reporter


def train(custom_metrics_logger):
    """A trainer that knows nothing of reporters. It fits y = 3x, and calls its logger at each checkpoint."""
    slope, data = 0.0, random.Random(0)
    for update in range(1, 101):
        x = data.gauss(0, 1)
        error = slope * x - 3 * x
        slope -= 0.05 * error * x
        if update % 20 == 0:
            custom_metrics_logger({"loss": error**2, "slope": slope}, update)


def print_slope(metrics, global_step):
    """A logger written for such a trainer."""
    print(f"{global_step}: slope {metrics['slope']:.3f}")


with Reporter(hooks=[print_slope], base_dir="out") as reporter:
    train(custom_metrics_logger=reporter)
