"""Sweeps a small neural network on scikit-learn's bundled digits, and writes a report that compares the settings.

python examples/sweep.py
"""

import argparse
import itertools
import subprocess
import sys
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
    parser.add_argument("--base-dir", type=Path, default=Path("out/sweep"))
    parser.add_argument("--epochs", type=int, default=12)
    arguments = parser.parse_args()
    data = split_digits()
    for values in itertools.product(*GRID.values()):
        params = dict(zip(GRID, values, strict=True), epochs=arguments.epochs)
        name = "lr{lr}-hidden{hidden}-seed{seed}".format(**params)
        print(f"Training {name}", flush=True)
        # With a name and resume=True, a second sweep replaces the first one's records.
        with Reporter(task="digits", base_dir=arguments.base_dir, name=name, params=params, resume=True) as reporter:
            reporter.rewind(0)
            train(reporter, data, **params)

    compare = ["compare", arguments.base_dir, "-m", "Valid/acc", "-m", "Test/acc", "--over", "seed", "--pick", "best"]
    report = arguments.base_dir / "report.html"
    sys.exit(subprocess.run([sys.executable, "-m", "reporting", *compare, "-o", report], check=False).returncode)


if __name__ == "__main__":
    main()
