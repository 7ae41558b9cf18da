"""Searches for the learning rate and momentum that descend a parabola fastest. Each trial is a run.

python examples/optuna_study.py
reporting compare out -m Valid/loss
"""

import optuna

from reporting.integrations.optuna import trial_reporter


def objective(trial):
    with trial_reporter(trial, base_dir="out") as reporter:
        lr = trial.suggest_float("lr", 0.01, 0.5, log=True)
        momentum = trial.suggest_categorical("momentum", [0.0, 0.5])
        x, velocity = 1.0, 0.0
        for epoch in range(1, 6):
            velocity = momentum * velocity + 2 * x
            x -= lr * velocity
            reporter.step({"loss": x * x}, epoch, "Valid")
            trial.report(x * x, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return x * x


pruner = optuna.pruners.MedianPruner(n_startup_trials=3)
study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0), pruner=pruner)
study.optimize(objective, n_trials=10)
