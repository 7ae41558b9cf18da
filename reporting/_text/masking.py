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
_URL_PASSWORD = r"""(://[^\s/:@]{0,256}:)(?!\d+[/?#,"'])(\S{1,256})@"""
_KEY = r"""(?<![\w-])([\w-]{1,64})(?:=|["'] ?: ?(?=["']))"""
_VALUE = r""""([^"]{1,4096})"|'([^']{1,4096})'|([^\s&"']+)"""
_SHORTEST_TRACKED = 4

_seen: set[str] = set()


def is_secret(key: object, value: object) -> bool:
    """Whether `value`, filed under `key`, is a credential."""
    if not isinstance(key, str) or not isinstance(value, (str, int, float)) or isinstance(value, bool) or value == "":
        return False
    flat = re.split("[:/.]", key.lower().replace("-", "_"))[-1]
    if flat.replace("_", "").endswith(_SECRET_ENDINGS):
        return True
    if flat.endswith("token"):
        words = re.findall("[a-z0-9]+", flat[: -len("token")])
        is_setting = re.fullmatch(r"(?i)true|false|none|-?\d{1,7}", str(value)) or str(value).startswith("<")
        return not words or (isinstance(value, str) and not is_setting and words[-1] not in _VOCABULARY)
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
    masked = []
    for before, word in zip(["", *argv], argv, strict=False):
        key, sign, value = word.partition("=")
        if before.startswith("-") and "=" not in before and not word.startswith("--") and is_secret(before, word):
            masked.append(_hide(word))
        else:
            masked.append(key + sign + _hide(value) if is_secret(key, value) else _mask_patterns(word))
    return masked


def mask_text(text: str) -> str:
    """A message without passwords in URLs, `key=secret` pairs, or any secret that was masked before."""
    for secret in sorted(_seen, key=len, reverse=True):
        if secret in text:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
    return _mask_patterns(text)


def _mask_patterns(text: str) -> str:
    if "://" in text and "@" in text:
        text = re.sub(_URL_PASSWORD, lambda found: f"{found[1]}{_hide(found[2])}@", text)
    if "=" not in text and '"' not in text and "'" not in text:
        return text
    parts, position = [], 0
    for key in re.finditer(_KEY, text):
        value = (
            re.compile(_VALUE).match(text, key.end()) if key.start() >= position and is_secret(key[1], "x") else None
        )
        if value and value.lastindex and is_secret(key[1], value[value.lastindex]):
            parts += [text[position : value.start(value.lastindex)], _hide(value[value.lastindex])]
            position = value.end(value.lastindex)
    return "".join([*parts, text[position:]])


def _hide(secret: str) -> str:
    if len(secret) >= _SHORTEST_TRACKED:
        _seen.add(secret)
    return MASK
