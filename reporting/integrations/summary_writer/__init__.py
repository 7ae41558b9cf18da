"""`SummaryWriter`, for programs that log through torch's or tensorboardX's.

Each call is written twice: to an event file, just as torch writes it, and to the run's journal, for hooks and readers.
"""

from .writer import SummaryWriter

__all__ = ["SummaryWriter"]
