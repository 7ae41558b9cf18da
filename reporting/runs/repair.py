"""Checks the fields of `run.json`, and replaces those that are missing or hold what no writer would have put there."""

import re
from collections.abc import Callable
from typing import Any

from ..records import LATEST_TIME

LONGEST_NAME = 200
UNKNOWN_STATUS = "damaged"


def is_name(name: object) -> bool:
    """Whether `name` is valid as a single folder's name."""
    return (
        isinstance(name, str)
        and name.strip() not in ("", ".", "..")
        and "/" not in name
        and "\\" not in name
        and name.isprintable()
        and len(name.encode()) <= LONGEST_NAME
    )


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_time(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < LATEST_TIME


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**31


def _is_hex(length: int) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and bool(re.fullmatch(f"[0-9a-f]{{{length}}}", value))


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _is_place(value: Any) -> bool:
    path = value.get("path") if isinstance(value, dict) else None
    return isinstance(path, str) and path.isprintable() and type(value.get("inode")) is int


_REQUIRED: dict[str, Callable[[Any], bool]] = {
    "format": lambda value: type(value) is int and value > 0,
    "id": _is_hex(24),
    "name": is_name,
    "task": _is_text,
    "status": lambda value: value in ("running", "finished", "failed", "interrupted", "crashed", "unknown"),
    "created": _is_time,
    "started": _is_time,
    "ended": lambda value: value is None or _is_time(value),
    "host": _is_text,
    "pid": _is_count,
    "first_pid": _is_count,
    "user": _is_text,
    "cwd": lambda value: isinstance(value, str) and "\0" not in value,
    "argv": _is_texts,
    "git_commit": lambda value: value is None or _is_text(value),
    "sha1": _is_hex(40),
    "config": lambda value: isinstance(value, dict),
    "goals": lambda value: isinstance(value, dict) and all(goal in ("min", "max") for goal in value.values()),
    # A hook's name is also that of its cursor's file.
    "hooks": lambda value: isinstance(value, dict) and all(is_name(n) and isinstance(value[n], dict) for n in value),
}
_OPTIONAL: dict[str, Callable[[Any], bool]] = {
    "folder": _is_place,
    "copy_of": lambda value: isinstance(value, dict) and _is_hex(24)(value.get("id")) and is_name(value.get("name")),
    "last_seq": lambda value: type(value) is int,
    "finished_seq": lambda value: type(value) is int,
    "signatures": lambda value: isinstance(value, dict),
    "tags": _is_texts,
    "initial": lambda value: isinstance(value, dict) and all(_REQUIRED[k](value.get(k)) for k in ("config", "sha1")),
    "error": lambda value: isinstance(value, dict) and all(_is_text(value.get(key)) for key in ("type", "message")),
    "fingerprints": lambda value: isinstance(value, dict),
    "attempt": lambda value: _has_right(value, "number", "first_seq", "trained"),
    "before": lambda value: _has_right(value, "status", "ended", "host") and len(value) == 3,
    "number": lambda value: _is_count(value) and value > 0,
    "first_seq": lambda value: type(value) is int,
    "trained": lambda value: type(value) is bool,
}


def wrong_fields(info: dict[str, Any]) -> list[str]:
    wrong = [key for key, fits in _REQUIRED.items() if key not in info or not fits(info[key])]
    wrong += ["before"] * ("before" in info and not isinstance(info.get("attempt"), dict))
    return wrong + [key for key, fits in _OPTIONAL.items() if info.get(key) is not None and not fits(info[key])]


def repaired(found: dict[str, Any], backup: dict[str, Any], name: str, created: float) -> dict[str, Any]:
    """`found`, with its wrong fields taken from the `backup` copy, or else made up from the folder's name and age."""
    import hashlib

    stand_in = hashlib.sha1(ascii((name, created)).encode(), usedforsecurity=False).hexdigest()
    defaults = {
        "format": 1, "id": f"{int(created):08x}{stand_in}"[:24], "name": name if is_name(name) else "run",
        "task": "default", "status": UNKNOWN_STATUS, "created": created, "started": created, "ended": None, "host": "",
        "pid": 0, "first_pid": 0, "user": "", "cwd": "", "argv": [], "git_commit": None, "sha1": stand_in, "config": {},
        "goals": {}, "hooks": {"log": {}},
    }  # fmt: skip
    info = {**defaults, **right_fields(backup), **right_fields(found)}
    return {key: value for key, value in info.items() if key != "before" or info.get("attempt")}


def _has_right(value: Any, *keys: str) -> bool:
    """Whether `value` is a dict with these keys and no wrong field."""
    return isinstance(value, dict) and all(key in value for key in keys) and right_fields(value) == value


def right_fields(info: dict[str, Any]) -> dict[str, Any]:
    wrong = wrong_fields(info)
    return {key: value for key, value in info.items() if key not in wrong}
