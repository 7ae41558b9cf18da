"""An alert as it is sent, and its text made safe for chat and mail."""

import re
from typing import NamedTuple

from .._text.masking import mask_text
from .._text.messages import printable
from ..records import ALERT_LEVELS

_LONGEST_TEXT = 700  # with the rest of a message, this fits Discord's 2,000
_LONGEST_DIGEST_LINE = 150
_DIGEST_LINES = 10
# Each character that some service reads as markup or a mention, and one that looks like it.
_LOOK_ALIKES = str.maketrans("<>@*`~[]|\\", "‹›＠∗ˋ∼［］¦∖")  # noqa: RUF001
_MARKUP = re.compile(r"(?<![^\W_])_|_(?![^\W_])|^#|&(?=#?\w+;)")  # within a word, an underscore is none


class Message(NamedTuple):
    """`text` of a `level` about the run called `run`, with `details` of its place and last values."""

    level: str
    run: str
    text: str
    details: str

    def title(self) -> str:
        """The level and the run, with no markup."""
        return inert(f"{self.level.capitalize()} in {self.run}")

    def body(self) -> str:
        """The text and the details, with no markup."""
        return "\n".join(map(inert, [self.text, *self.details.splitlines()]))


def digest(messages: list[Message], left_out: int) -> tuple[str, str, str]:
    """The level, title and body of one message that stands for several, the gravest and then the newest first."""
    shown = sorted(messages, key=lambda message: ALERT_LEVELS.index(message.level))[::-1][:_DIGEST_LINES]
    count, runs = len(messages) + left_out, {message.run for message in messages}
    lines = [inert(f"{it.run}: {it.text}" if len(runs) > 1 else it.text, _LONGEST_DIGEST_LINE) for it in shown]
    if count > len(shown):
        lines.append(f"and {count - len(shown):,} more")
    if len(runs) == 1:
        lines += [inert(line, _LONGEST_DIGEST_LINE) for line in messages[-1].details.splitlines()]
    where = messages[0].run if len(runs) == 1 else f"{len(runs):,} runs"
    return shown[0].level, inert(f"{count:,} alerts in {where}"), "\n".join(lines)


def inert(text: str, longest: int = _LONGEST_TEXT) -> str:
    """One line with no secret, and nothing that a service would take for markup or a mention."""
    text = printable(mask_text(text))
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return _MARKUP.sub(lambda found: chr(ord(found[0]) + 0xFEE0), text.translate(_LOOK_ALIKES))  # its full-width form
