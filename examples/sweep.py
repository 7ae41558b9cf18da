"""Sweeps a small neural network on scikit-learn's bundled digits, and writes a report that compares the settings.

python examples/sweep.py
"""

import argparse
import itertools
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from reporting import Histogram, Image, Reporter

GRID = {"lr": [0.001, 0.01, 0.1], "hidden": [16, 64], "seed": [1, 2, 3]}
CLASSES = np.arange(10)


def split_digits():
    images, labels = load_digits(return_X_y=True)
    train, held = train_test_split(np.arange(len(labels)), test_size=0.4, random_state=0)
    parts = {"Train": train, "Valid": held[::2], "Test": held[1::2]}
    return {phase: (images[part] / 16, labels[part]) for phase, part in parts.items()}


def scores(model, images, labels):
    chances = model.predict_proba(images)
    return {"loss": log_loss(labels, chances, labels=CLASSES), "acc": np.mean(chances.argmax(axis=1) == labels)}


def train(reporter, data, lr, hidden, seed, epochs):
    model = MLPClassifier(hidden, learning_rate_init=lr, batch_size=32, random_state=np.random.RandomState(seed))
    for epoch in range(1, epochs + 1):
        model.partial_fit(*data["Train"], classes=CLASSES)
        for phase, (images, labels) in data.items():
            reporter.step(scores(model, images, labels), epoch, phase, "EPOCH")
        weights = model.coefs_[0]
        filters = weights.T[:16].reshape(-1, 8, 8)
        filters = 0.5 + filters / (2 * np.abs(filters).max())
        media = {"filters": Image(filters, layout="NHW"), "weights": Histogram(weights)}
        reporter.step(media, epoch, "Train", "EPOCH")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("out/sweep"), help="the folder for the runs and the report")
    parser.add_argument("--epochs", type=int, default=12)
    arguments = parser.parse_args()
    base_dir = arguments.out / time.strftime("%Y%m%d-%H%M%S")  # so that two sweeps don't mix
    data = split_digits()
    for values in itertools.product(*GRID.values()):
        params = dict(zip(GRID, values, strict=True), epochs=arguments.epochs)
        name = "lr{lr}-hidden{hidden}-seed{seed}".format(**params)
        print(f"Training {base_dir / 'runs' / name}", flush=True)
        with Reporter(task="digits", base_dir=base_dir, name=name, params=params) as reporter:
            train(reporter, data, **params)

    compare = ["compare", base_dir, "-m", "Valid/acc", "-m", "Test/acc", "--over", "seed", "--pick", "best"]
    subprocess.run([sys.executable, "-m", "reporting", *compare, "-o", arguments.out / "report.html"], check=True)


if __name__ == "__main__":
    main()
