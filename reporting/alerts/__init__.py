"""What the `alerts` hook and `reporting watch` share: finding a run's alerts, and sending each once."""

from .detector import Detector, Rule
from .outbox import Message, Outbox

__all__ = ["Detector", "Message", "Outbox", "Rule"]
