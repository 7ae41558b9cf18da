"""The experiment database behind the `xpctl` hook and command."""

from .checkpoints import archive_checkpoint, check_store
from .writer import ExperimentWriter

__all__ = ["ExperimentWriter", "archive_checkpoint", "check_store"]
