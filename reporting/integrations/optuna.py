"""A run for each trial of an Optuna study."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from reporting import Reporter

__all__ = ["trial_reporter"]


@contextmanager
def trial_reporter(trial: Any, **reporter_arguments: Any) -> Iterator[Reporter]:
    """A reporter for a `with` block in the objective. A trial that is pruned in the block ends as "interrupted".

    Args:
        trial: Its parameters become the run's hyperparameters, also those that are suggested inside the block.
        **reporter_arguments: Those of `Reporter`.
    """
    params = reporter_arguments.pop("params", None)
    with Reporter(params=trial.params if params is None else params, **reporter_arguments) as reporter:
        reporter.update_params(trial.params)
        reporter.note(trial=trial.number)
        if study := getattr(trial, "study", None):  # the FrozenTrial of a finished study has none
            reporter.note(study=study.study_name)
        try:
            yield reporter
        finally:
            if reporter.is_writing:
                reporter.update_params(trial.params)
