"""A run for each trial of an Optuna study."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from reporting import Reporter
from reporting.adapters import LazyReporter

__all__ = ["trial_reporter"]

_SUGGESTS = ("suggest_float", "suggest_int", "suggest_categorical")


@contextmanager
def trial_reporter(trial: Any, *, params: Any = None, **reporter_arguments: Any) -> Iterator[Reporter]:
    """A reporter for a `with` block in the objective. A trial that is pruned in the block ends as "interrupted".

    Args:
        trial: Its parameters become the run's hyperparameters, also those that are suggested inside the block.
        params: The hyperparameters that the study doesn't search. The trial's are laid over them.
        **reporter_arguments: The others of `Reporter`.
    """
    lazy = LazyReporter("trial_reporter", None, reporter_arguments)
    lazy.add_params({} if params is None else params)
    lazy.add_params(trial.params)
    with lazy.open() as reporter:
        study = getattr(trial, "study", None)  # the FrozenTrial of a finished study has none
        reporter.note(trial=trial.number, **({"study": study.study_name} if study else {}))
        for name in _SUGGESTS:  # each value is stored at once, since a trial that is killed never leaves the block
            setattr(trial, name, partial(_suggest, getattr(type(trial), name), trial, reporter))
        try:
            yield reporter
        finally:
            for name in _SUGGESTS:
                vars(trial).pop(name, None)


def _suggest(suggest: Callable[..., Any], trial: Any, reporter: Reporter, /, *args: Any, **kwargs: Any) -> Any:
    value = suggest(trial, *args, **kwargs)
    reporter.update_params(trial.params)
    return value
