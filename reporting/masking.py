"""Keeps secrets out of everything that is stored, sent or printed."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

MASK = "***"

_SECRET_ENDINGS = (
    "password", "passwd", "passphrase", "secret", "authorization",
    "apikey", "accesskey", "secretkey", "privatekey", "accountkey", "authkey",
)  # fmt: skip
# `pad_token` and its kin belong to a tokenizer. Any other `..._token` that holds text is taken for a credential.
_VOCABULARY = frozenset(
    "pad padding eos bos sos eot eod eol eop unk unknown oov sep cls class mask start end stop go blank null "  # noqa: SIM905
    "per by next first last new special image video audio prefix middle suffix delimiter lang placeholder".split()
)
# Patterns are compiled on first use, which most runs never reach.
_URL_PASSWORD = r"(://[^\s/:@]*:)(?!\d+/)([^\s]+)@"
_ASSIGNMENT = r"""(?<![\w-])([\w-]{1,64})(=|["']\s*:\s*["'])([^\s&"']+)"""
_SHORTEST_TRACKED = 4

_seen: set[str] = set()


def is_secret(key: object, value: object) -> bool:
    """Whether `value`, filed under `key`, is a credential."""
    if not isinstance(key, str) or not isinstance(value, (str, int, float)) or isinstance(value, bool) or value == "":
        return False
    flat = key.lower().replace("-", "_")
    if flat.replace("_", "").endswith(_SECRET_ENDINGS):
        return True
    if flat.endswith("token"):
        words = re.findall("[a-z0-9]+", flat[: -len("token")])
        return not words or (isinstance(value, str) and words[-1] not in _VOCABULARY)
    return False


def mask(value: Any, key: object = None) -> Any:
    """A copy of plain data without its secrets. They are remembered, so that `mask_text` finds them in messages."""
    if is_secret(key, value):
        return _hide(str(value))
    if isinstance(value, Mapping):
        return {name: mask(item, name) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [mask(item, key) for item in value]
    return _mask_patterns(value) if isinstance(value, str) else value


def mask_argv(argv: Sequence[str]) -> list[str]:
    """A command line without the values of its secret flags."""
    flags = ["", *(word if word.startswith("-") and "=" not in word else "" for word in argv)]
    return [
        _hide(word) if not word.startswith("--") and is_secret(flag.rpartition(":")[2], word) else _mask_patterns(word)
        for flag, word in zip(flags, argv, strict=False)
    ]


def mask_text(text: str) -> str:
    """A message without passwords in URLs, `key=secret` pairs, or any secret that was masked before."""
    for secret in sorted(_seen, key=len, reverse=True):
        if secret in text:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
    return _mask_patterns(text)


def _mask_patterns(text: str) -> str:
    if "://" in text and "@" in text:
        text = re.sub(_URL_PASSWORD, lambda found: f"{found[1]}{_hide(found[2])}@", text)
    if "=" in text or '"' in text or "'" in text:
        text = re.sub(_ASSIGNMENT, _mask_assignment, text)
    return text


def _mask_assignment(found: re.Match[str]) -> str:
    key, sign, value = found.groups()
    if is_secret(key, value):
        return f"{key}{sign}{_hide(value)}"
    # The value may be a URL with a query of its own.
    return f"{key}{sign}{re.sub(_ASSIGNMENT, _mask_assignment, value)}" if value.count("=") < 32 else found[0]


def _hide(secret: str) -> str:
    if len(secret) >= _SHORTEST_TRACKED:
        _seen.add(secret)
    return MASK
