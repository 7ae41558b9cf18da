"""The calls on a meter. The work behind them is in `metered_pass.py`."""

from collections.abc import Mapping
from types import TracebackType
from typing import Any

from .context import MeterContext
from .metered_pass import MeteredPass, PassPlan


class Meter:
    """Averages and times a loop. `Reporter.meter` and `Reporter.epoch` make one, for a `with` block in one thread.

    Its arguments, the reporter's `context` and the loop's `plan`, are for those two methods alone.

    Attributes:
        phase: The phase that it was made for, such as "Train".
    """

    def __init__(self, context: MeterContext, plan: PassPlan) -> None:
        self.phase = plan.phase
        self._context, self._plan = context, plan
        self._pass = MeteredPass(context, plan)

    def __enter__(self) -> "Meter":
        self._pass = MeteredPass(self._context, self._plan)
        self._pass.begin()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            self._pass.end(completed=error is None)
        except Exception:
            if error is None:  # a strict reporter's error must not take the place of the program's own
                raise
        finally:
            self._context.close(self._pass)

    def update(
        self, metrics: Mapping[str, Any], *, samples: Any = 1, tokens: Any = None, weight: Any = None, updates: int = 1
    ) -> None:
        """Add one batch. Tensors may stay on their device: they are read when a report is due.

        Args:
            metrics: The batch's means, by name.
            samples: The batch's size, for `samples_per_sec`.
            tokens: Its count of tokens, for `tokens_per_sec`.
            weight: Its weight in the means, by default `samples`. For a loss per token, pass the tokens.
            updates: How many times the optimizer stepped: 0 or False for a batch that only accumulates gradients.
        """
        self._pass.add_batch(metrics, samples, tokens, weight, updates)

    def set(self, metrics: Mapping[str, Any]) -> None:
        """Hold `metrics` that must not be averaged, such as a learning rate or F1. Each report has the latest.

        Media goes out with the next STEP only, and the latest of each name with the EPOCH.
        """
        self._pass.set(metrics)

    @property
    def metrics(self) -> dict[str, Any]:
        """The means since the block began, and what was `set`. This reads any tensors.

        With `reduce=True` they are this rank's inside the block, and after it those of all ranks, which it waits for.
        """
        return self._pass.metrics()
