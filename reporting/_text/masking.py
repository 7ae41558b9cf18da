"""Keeps secrets out of everything that is stored, sent or printed."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .secret_names import holds_secrets, is_secret, is_wording

MASK = "***"

# A secret that shows by its form: the words that must be in the text, and a pattern whose group `secret` is masked.
# Patterns are compiled on first use, which most runs never reach.
_REST = r"""(?P<secret>[^\s"'<>]+)"""
_FORMS = {
    ("@",): [
        r"(?i)https?://(?P<secret>[^\s/:@?#\"']{1,4096})(:|:x-oauth-basic)?@",
        # After http's host, digits and a slash are a port, and an @ that follows is in the path.
        r"""(?i)(https?://[^\s/:@]{0,256}:(?!\d+[/?])|(?<!http)(?<!https)://[^\s/:@]{0,256}:)(?!\d+[,"'])"""
        r"(?P<secret>\S{1,4096})@",
    ],
    ("://",): [
        r"""(?i)[?&](key|code|sig|[\w-]{0,32}signature)=(?P<secret>[^\s&"']+)""",
        r"(?i)://(hooks\.[\w.-]+/(services/)?|hc-ping\.com/|api\.telegram\.org/bot"
        rf"|[^\s\"']{{1,200}}?/(webhook\w*|hooks?(?=/[\w-]{{20}}))/){_REST}",
        rf"\b(slack|discord|tgram|msteams|workflows|gchat|pover|pbul|ntfys?|gotifys?|mmosts?|pagerduty)://{_REST}",
    ],
    ("Bearer ", "bearer "): [r"\b[Bb]earer (?![a-z]{1,14}\b)(?P<secret>[\w.~+/=-]{6,})"],
    ("-u ", "--user"): [rf"""(?<!\S)(-u|--user)[ =]["']?[\w.@-]+:(?!\d+\b|//){_REST}"""],
    ("PRIVATE KEY-",): [r"PRIVATE KEY-----(?P<secret>(?s:.+?))(-----END[A-Z ]*PRIVATE KEY-----|\Z)"],
    ("sk-", "hf_", "ghp_", "gho_", "ghs_", "_pat_", "glpat-", "xox", "AKIA", "AIza", "eyJ", "wandb_v1_"): [
        r"(?<![\w-])(sk-|hf_|gh[pos]_|github_pat_|glpat-|xox[abps]-|AKIA|AIza|eyJ|wandb_v1_)"
        r"(?=[\w-]{0,64}[A-Za-z\d]{16})(?P<secret>[\w-]+(\.[\w-]{10,})*)"
    ],
}
_VALUE = r"""(?:"([^"]{1,4096})"|'([^']{1,4096})'|((?:(?:Basic|Bearer|Token) )?[^\s&"'|`]+))"""
# What stands between a name and a quoted value in source code.
_IN_CODE = "|".join(
    [
        r"""(?:["']\]|: [\w\[\]| ]{1,40}?)? {0,40}:?= {0,40}""",  # environ["NAME"] = and name: str =
        r"""["'] ?: ?""",
        r"""(?<=[A-Z]{3})["'], ?(?=["'][^"']{1,4096}["']\))""",  # getenv("NAME", "default")
        r"""["'],.{0,80}?\bdefault ?= ?""",  # add_argument("--name", default=
    ]
)
_ASSIGNED = rf"""(?<![\w-])([\w-]{{1,64}})(?:(?:{_IN_CODE})(?=["'])|=| {{1,40}}= )"""
# A flag, or a header or a line of YAML. In a sentence, what follows may be just the next word.
_FOLLOWED = r"""(?m)(?<!\S)(--[\w:.-]{1,64}) +(?!-)|(?:^ *|["'{]|, )([\w-]{1,64}): ?(?!//)"""
# The same within a line, as after a logger's prefix. `key` and `token` take their meaning from the word before.
_LABELLED = r"(?<![^\s:\]])((?:\w{1,20} (?=(?i:key|token)\b))?[\w-]{1,64}) {0,40}: {1,40}"
_TABULATED = r"(?<=\|) *[`*]*([\w.-]{1,64})[`*]* *\|[ `]*"  # a row of a Markdown table
_ANY_SECRET = "Xq7" * 12  # it fits every form above
_SHORTEST_TRACKED = 4
_SHORTEST_DISTINCT = 12  # no ordinary word is likely to equal a secret this long

_seen: set[str] = set()
_declared: set[str] = set()


def mask(value: Any, key: object = None) -> Any:
    """A copy of the plain data `value`, filed under `key`, without its secrets. `mask_text` remembers them."""
    variables = _secret_variables()
    _seen.update(variables.values())
    return _mask(value, key, False, variables)


def declare_secrets(secrets: Iterable[str]) -> None:
    """From now on, mask these values under any name and in any text, whatever their form."""
    _declared.update(secret for secret in secrets if len(secret) >= _SHORTEST_TRACKED and MASK not in secret)
    _seen.update(_declared)


def known_secrets() -> set[str]:
    """The secrets that `mask_text` remembers, for another process to declare."""
    return _seen.copy()


def mask_argv(argv: Sequence[str]) -> list[str]:
    """The command line `argv` without the values of its secret flags."""
    return list(mask(list(argv)))


def mask_text(text: str, *, is_code: bool = False) -> str:
    """The message `text` without the secrets that show by their name or form, or that were masked before.

    With `is_code`, for source or a program's output, a short value as in `password=None` is not masked elsewhere too.
    """
    for secret in sorted(_seen, key=len, reverse=True):
        if secret in text:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
    return _mask_inside(text, is_sentence=True, tracked=_SHORTEST_DISTINCT if is_code else _SHORTEST_TRACKED)


def mask_metrics(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Plain `metrics` without the secrets in their text."""
    return {name: _mask_reported(value, name) for name, value in metrics.items()}


def mask_cells(columns: Sequence[str], row: Sequence[Any]) -> list[Any]:
    """A table's `row` without secrets. A cell is named by its column, or in a table of settings by the cell before."""
    masked = []
    for column, before, cell in zip(columns, [None, *row], row, strict=False):
        is_named = isinstance(cell, str) and isinstance(before, str) and len(before) <= 64 and holds_secrets(before)
        masked.append(_mask_reported(cell, before if is_named else column))
    return masked


def was_masked(value: Any, key: object = None) -> bool:
    """Whether the stored `value`, filed under `key`, has lost a secret. A `***` that someone typed doesn't count."""
    import json

    text = json.dumps(value)
    if MASK not in text:
        return False
    again = json.dumps(mask(json.loads(text.replace(MASK, _ANY_SECRET)), key))
    return MASK in again or f"{MASK}$" in text


def _mask_reported(value: Any, name: object) -> Any:
    """Mask the text in a reported value. Ordinary words, such as a model's output, stay even under `token`."""
    if type(value) is not str:
        return [_mask_reported(item, name) for item in value] if type(value) is list else value
    return _hide(value) if is_secret(name, value) and not is_wording(value) else mask_text(value)


def _mask(value: Any, key: object, all_secret: bool, variables: dict[str, str]) -> Any:
    if is_secret(key, value):
        return _hide(str(value))
    if isinstance(value, Mapping):
        all_secret = all_secret or (key is not None and holds_secrets(key))
        # As in Kubernetes: {"name": "HF_TOKEN", "value": ...}
        label = next((item for name, item in value.items() if str(name).lower() in ("name", "key")), None)
        keys = {name: label for name, item in value.items() if str(name).lower() == "value" and is_secret(label, item)}
        return {
            name: item if keys and item is label else _mask(item, keys.get(name, name), all_secret, variables)
            for name, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [
            _mask(item, before if _is_value_of(before, item) else key, all_secret, variables)
            for before, item in zip([None, *value], value, strict=False)
        ]
    if not isinstance(value, str) or not value:
        return value
    if all_secret:
        return _hide(value, _SHORTEST_DISTINCT)
    name, sign, rest = value.partition("=")
    if value in _declared:
        return MASK
    if " " not in name and "://" not in name and (rest in _declared or is_secret(name, rest)):
        return name + sign + _hide(rest)
    for secret in sorted(_declared, key=len, reverse=True):
        value = value.replace(secret, MASK) if len(secret) >= _SHORTEST_DISTINCT else value
    value = _mask_inside(value, is_sentence=False)
    for variable, secret in variables.items():
        value = value.replace(secret, f"{MASK}${variable}")
    return value


def _is_value_of(before: object, item: object) -> bool:
    """Whether a list's `item` is a secret that the one `before` names. `["token", "label"]` are only columns."""
    if not isinstance(before, str) or "=" in before or " " in before or str(item).startswith("--"):
        return False
    is_flag = before.startswith("-")
    if not is_secret(before, item) or (not is_flag and holds_secrets(item) and str(item).isupper() == before.isupper()):
        return False
    is_compound = not before.isalpha() and (before.isupper() or "." in before or holds_secrets(before))
    return is_flag or is_compound or before.lower() == "authorization"


def _mask_inside(text: str, is_sentence: bool, tracked: int = _SHORTEST_TRACKED) -> str:
    for clues, patterns in _FORMS.items():
        for pattern in patterns if any(clue in text for clue in clues) else ():
            text = re.sub(pattern, _without_secret, text)
    if "=" in text or '"' in text or "'" in text:
        text = _mask_values(text, _ASSIGNED, tracked, spare_words=False)
    if " " in text and (":" in text or "--" in text):
        text = _mask_values(text, _FOLLOWED, tracked, spare_words=is_sentence)
    if ": " in text and re.search(r"(?i)(pass|secret|token|key|auth|cred)\w{0,20} {0,40}: ", text):
        text = _mask_values(text, _LABELLED, tracked, spare_words=True)
    if "|" in text:
        text = _mask_values(text, _TABULATED, tracked, spare_words=True)
    return text


def _without_secret(found: re.Match[str]) -> str:
    start, end = found.span("secret")
    return found.string[found.start() : start] + _hide(found["secret"]) + found.string[end : found.end()]


def _mask_values(text: str, names: str, tracked: int, spare_words: bool) -> str:
    """Mask the value after each match of the pattern `names` that is a secret's name."""
    parts, position = [], 0
    for found in re.finditer(names, text):
        name = found[found.lastindex or 0]
        if found.end() <= position or not is_secret(name, _ANY_SECRET):
            continue
        if names is _LABELLED and not holds_secrets(name):  # as in "Missing key: fc.weight" or "forward pass: 12ms"
            continue
        value = re.compile(_VALUE).match(text, found.end())
        if not value or not value.lastindex or not is_secret(name, secret := value[value.lastindex]):
            continue
        if not (spare_words and re.fullmatch(r"([A-Za-z][a-z]*|[A-Z_]+)\W?", secret)):
            parts += [text[position : value.start(value.lastindex)], _hide(secret, tracked)]
            position = value.end(value.lastindex)
    return "".join([*parts, text[position:]])


def _secret_variables() -> dict[str, str]:
    """The environment's secrets, which a config may have copied under any name."""
    names = [name for name in os.environ if re.search("TOKEN|KEY|SECRET|PASS|ALERTS_TO", name)]
    values = {name: os.environ.get(name, "") for name in names}
    return {
        name: value
        for name, value in values.items()
        if len(value) >= _SHORTEST_DISTINCT and not value.startswith("/") and is_secret(name, value)
    }


def _hide(secret: str, shortest_tracked: int = _SHORTEST_TRACKED) -> str:
    if len(secret) >= shortest_tracked and MASK not in secret:
        _seen.add(secret)
    return MASK
