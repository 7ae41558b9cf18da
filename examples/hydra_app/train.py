"""Descends a parabola with noisy gradients, set up by Hydra. Each job is a run.

python examples/hydra_app/train.py --multirun optimizer.lr=0.05,0.2 seed=1,2 hydra.sweep.dir=out
reporting compare out -m Valid/loss --over seed
"""

import random

import hydra

from reporting.integrations.hydra import job_reporter


@hydra.main(config_path=".", config_name="config", version_base=None)
def train(config):
    noise, x = random.Random(config.seed), 1.0
    with job_reporter(config) as reporter:
        for epoch in range(1, config.epochs + 1):
            x -= config.optimizer.lr * noise.gauss(2 * x, 0.1)
            reporter.step({"loss": x * x}, epoch, "Valid")


if __name__ == "__main__":
    train()
