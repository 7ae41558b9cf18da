"""Trains a small neural network on scikit-learn's bundled digits, and reports it.

python examples/digits.py --config settings/digits.yml --reporting console tensorboard
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import confusion_matrix, log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import reporting

DEFAULTS = {"batchsz": 32, "model": {"hidden": 64}, "train": {"epochs": 8, "eta": 0.002, "nsteps": 5}}
CLASSES = np.arange(10)


def batches(images, labels, size):
    return [(images[start : start + size], labels[start : start + size]) for start in range(0, len(labels), size)]


def scores(model, images, labels):
    chances = model.predict_proba(images)
    return {"loss": log_loss(labels, chances, labels=CLASSES), "acc": np.mean(chances.argmax(axis=1) == labels)}


def evaluate(reporter, model, data, n, phase):
    with reporter.epoch(n, phase, total=len(data)) as epoch:
        for images, labels in data:
            epoch.update(scores(model, images, labels), samples=len(labels))


def report_mistakes(reporter, model, images, labels, n):
    guesses = model.predict(images)
    counts = confusion_matrix(labels, guesses, labels=CLASSES)
    columns = ["true", *(f"read as {digit}" for digit in CLASSES)]
    media = {"confusion": reporting.Table([[digit, *counts[digit]] for digit in CLASSES], columns=columns)}
    wrong = np.flatnonzero(guesses != labels)[:16]
    if len(wrong):
        enlarged = images[wrong].reshape(-1, 8, 8).repeat(6, axis=1).repeat(6, axis=2)
        caption = ", ".join(f"{labels[index]} as {guesses[index]}" for index in wrong)
        media["misread"] = reporting.Image(enlarged, layout="NHW", caption=caption)
    reporter.step({**media, "weights": reporting.Histogram(model.coefs_[0])}, n, "Valid")


def train(reporter, seed):
    config = {**DEFAULTS, **reporter.config}
    size, plan = config["batchsz"], {**DEFAULTS["train"], **config["train"]}
    images, labels = load_digits(return_X_y=True)
    images, held_images, labels, held_labels = train_test_split(images / 16, labels, test_size=0.3, random_state=0)
    half = len(held_labels) // 2
    valid = batches(held_images[:half], held_labels[:half], size)
    test = batches(held_images[half:], held_labels[half:], size)

    random = np.random.RandomState(seed)
    model = MLPClassifier(config["model"]["hidden"], learning_rate_init=plan["eta"], random_state=random)
    reporter.note(train_samples=len(labels), valid_samples=half, test_samples=len(held_labels) - half)

    for n in range(1, plan["epochs"] + 1):
        order = random.permutation(len(labels))
        data = batches(images[order], labels[order], size)
        with reporter.epoch(n, "Train", total=len(data), epochs=plan["epochs"], every=plan["nsteps"]) as epoch:
            epoch.set({"lr": plan["eta"]})
            for batch_images, batch_labels in data:
                model.partial_fit(batch_images, batch_labels, classes=CLASSES)
                epoch.update(scores(model, batch_images, batch_labels), samples=len(batch_labels))
        evaluate(reporter, model, valid, n, "Valid")
        report_mistakes(reporter, model, held_images[:half], held_labels[:half], n)
    evaluate(reporter, model, test, 0, "Test")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0, help="not part of the config, so that seeds are grouped")
    seed = reporting.add_argparse_flags(parser).parse_args().seed
    try:
        reporter = reporting.Reporter.from_args(task="classify")
    except reporting.ReportingError as error:
        parser.exit(2, f"{error}\n")
    with reporter:
        train(reporter, seed)
    folder = os.path.relpath(reporter.run.dir)
    command = "reporting" if shutil.which("reporting") else os.path.relpath(Path(sys.executable).with_name("reporting"))
    print(f"The results are in {folder}. To see the curves: {command} show {folder}")


if __name__ == "__main__":
    main()
