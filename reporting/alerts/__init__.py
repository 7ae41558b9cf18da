"""What the `alerts` hook and `reporting watch` share: finding a run's alerts, and sending each once."""

from .detector import Detector
from .messages import Message
from .outbox import Outbox
from .rules import Rule

__all__ = ["Detector", "Message", "Outbox", "Rule"]
