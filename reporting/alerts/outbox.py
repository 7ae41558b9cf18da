"""Sends messages through apprise: to each destination once, at a limited rate, and with no markup."""

import hashlib
import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._text.masking import mask_text
from .._text.messages import printable
from ..errors import ReportingError, check_installed
from ..records import ALERT_LEVELS

_BURST = 10
_ONE_MORE_EVERY = 60.0  # seconds
_MOST_WAITING = 100
_APPRISE_TYPES = {"info": "info", "warning": "warning", "error": "failure"}
_LONGEST_TEXT = 700  # with the rest of a message, this fits Discord's 2,000
_LONGEST_DIGEST_LINE = 150
_DIGEST_LINES = 10
# Each character that some service reads as markup or a mention, and one that looks like it.
_LOOK_ALIKES = str.maketrans("<>@*`~[]|\\", "‹›＠∗ˋ∼［］¦∖")  # noqa: RUF001
_MARKUP = re.compile(r"(?<![^\W_])_|_(?![^\W_])|^#|&(?=#?\w+;)")  # within a word, an underscore is none


class Message(NamedTuple):
    """An alert: its `level` and `text`, the name of its `run`, and `details` of the run's place and last values."""

    level: str
    run: str
    text: str
    details: str

    def title(self) -> str:
        """The level and the run, with no markup."""
        return _safe_line(f"{self.level.capitalize()} in {self.run}")

    def body(self) -> str:
        """The text and the details, with no markup."""
        return "\n".join(map(_safe_line, [self.text, *self.details.splitlines()]))


@dataclass
class _Destination:
    """One URL, and its unsent messages. `allowance` is how many its rate limit allowed at the time `counted_at`."""

    name: str
    service: Any
    waiting: list[Message] = field(default_factory=list)
    left_out: int = 0
    allowance: float = _BURST
    counted_at: float = 0.0


class Outbox:
    """The messages on their way to apprise's `urls`. A bad URL raises a ReportingError that doesn't quote it."""

    def __init__(self, urls: Sequence[str]) -> None:
        self._destinations = {
            hashlib.sha256(url.encode()).hexdigest()[:8]: _destination(url, number)
            for number, url in enumerate(dict.fromkeys(urls), 1)
        }

    def put(self, message: Message) -> None:
        """Queue `message`. A full queue drops the oldest of its least severe messages, and only counts it."""
        for destination in self._destinations.values():
            destination.waiting.append(message)
            if len(destination.waiting) > _MOST_WAITING:
                destination.waiting.remove(min(destination.waiting, key=lambda it: ALERT_LEVELS.index(it.level)))
                destination.left_out += 1

    def is_empty(self) -> bool:
        """Whether every destination has had every message."""
        return not any(destination.waiting for destination in self._destinations.values())

    def send(self, last_chance: bool = False) -> list[str]:
        """Send what the rate allows, or with `last_chance` all. Returns the names of the destinations that failed."""
        return [it.name for it in self._destinations.values() if it.waiting and not _send_waiting(it, last_chance)]

    def state(self) -> dict[str, Any]:
        """Plain data for `restore`. It holds no URL."""
        return {key: [it.waiting, it.left_out, it.allowance, it.counted_at] for key, it in self._destinations.items()}

    def restore(self, state: Any) -> None:
        """Go on from an earlier `state`. Raises ValueError, TypeError or LookupError for a damaged one."""
        for key in self._destinations.keys() & state:
            it, (waiting, left_out, allowance, counted_at) = self._destinations[key], state[key]
            it.waiting = [Message(*map(str, row)) for row in waiting[:_MOST_WAITING] if row[0] in ALERT_LEVELS]
            it.left_out, it.allowance, it.counted_at = int(left_out), float(allowance), float(counted_at)


def _destination(url: str, number: int) -> _Destination:
    check_installed("Sending alerts", "alerts", "apprise")
    import apprise

    scheme = re.match(r"\w{1,20}://", url)
    name = f"URL {number}" + (f" ({scheme[0]}…)" if scheme else "")
    # apprise's thread pools are shut down while the interpreter exits, which is when a failure is reported.
    service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False, service_timeout=0))
    with _apprise_silent():
        if not scheme or not service.add(apprise.Apprise.instantiate(url, asset=service.asset) or ""):
            raise ReportingError(f"apprise can't use {name}. Its forms are such as slack://TOKEN or json://HOST/PATH.")
    return _Destination(name, service)


def _send_waiting(destination: _Destination, last_chance: bool) -> bool:
    """Send the queued messages, as one digest if they exceed the allowance. Returns False if sending fails."""
    now, waiting = time.time(), destination.waiting  # the wall clock, since the allowance outlasts the process
    earned = max(0.0, now - destination.counted_at) / _ONE_MORE_EVERY
    destination.allowance, destination.counted_at = min(_BURST, max(0.0, destination.allowance) + earned), now
    while waiting and (destination.allowance >= 1 or last_chance):
        count = 1 if len(waiting) <= max(1.0, destination.allowance) and not destination.left_out else len(waiting)
        one = (waiting[0].level, waiting[0].title(), waiting[0].body())
        level, title, body = one if count + destination.left_out == 1 else _digest(waiting, destination.left_out)
        with _apprise_silent():
            if not destination.service.notify(body, title, _APPRISE_TYPES[level], body_format="text"):
                return False
        del waiting[:count]
        destination.left_out, destination.allowance = 0, destination.allowance - 1
    return True


@contextmanager
def _apprise_silent() -> Iterator[None]:
    """Switch off apprise's log, which quotes URLs."""
    logger = logging.getLogger("apprise")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _digest(messages: list[Message], left_out: int) -> tuple[str, str, str]:
    """The level, title and body of one message that stands for several, the most severe and then the newest first."""
    shown = sorted(messages, key=lambda message: ALERT_LEVELS.index(message.level))[::-1][:_DIGEST_LINES]
    count, runs = len(messages) + left_out, {message.run for message in messages}
    lines = [_safe_line(f"{it.run}: {it.text}" if len(runs) > 1 else it.text, _LONGEST_DIGEST_LINE) for it in shown]
    if count > len(shown):
        lines.append(f"and {count - len(shown):,} more")
    if len(runs) == 1:
        lines += [_safe_line(line, _LONGEST_DIGEST_LINE) for line in messages[-1].details.splitlines()]
    where = messages[0].run if len(runs) == 1 else f"{len(runs):,} runs"
    return shown[0].level, _safe_line(f"{count:,} alerts in {where}"), "\n".join(lines)


def _safe_line(text: str, longest: int = _LONGEST_TEXT) -> str:
    """One line with no secret, and nothing that a service would take for markup or a mention."""
    text = printable(mask_text(text))
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return _MARKUP.sub(lambda found: chr(ord(found[0]) + 0xFEE0), text.translate(_LOOK_ALIKES))  # its full-width form
