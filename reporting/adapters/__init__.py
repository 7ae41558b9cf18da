"""What an adapter for a trainer needs besides the Reporter. The built-in adapters use nothing else."""

from .._values.config import plain_params
from .._values.means import WeightedMean
from ..meters.meter import perplexity_of
from ..naming import by_phase, phase_and_set, timed_prefix
from .lazy_reporter import LazyReporter
from .pass_timer import PassTimer
from .rows import RowWriter

__all__ = [
    "LazyReporter",
    "PassTimer",
    "RowWriter",
    "WeightedMean",
    "by_phase",
    "perplexity_of",
    "phase_and_set",
    "plain_params",
    "timed_prefix",
]
