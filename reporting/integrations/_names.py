"""Trainers put the phase in a metric's name, and here it belongs to the record."""

import re
from collections.abc import Mapping
from typing import Any

_PREFIX = re.compile(r"(train|training|val|valid|validation|eval|test)[_/ ](.+)", re.IGNORECASE | re.DOTALL)
_PHASES = {"tr": "Train", "va": "Valid", "ev": "Valid", "te": "Test"}


def by_phase(metrics: Mapping[Any, Any], default: str) -> dict[str, dict[str, Any]]:
    """The metrics of each phase, without their prefixes. One whose short name is taken keeps its long one."""
    phases: dict[str, dict[str, Any]] = {}
    matches = [(str(key), value, _PREFIX.fullmatch(str(key))) for key, value in metrics.items()]
    bare = {key for key, _, match in matches if not match}
    for key, value, match in matches:
        phase = _PHASES[match[1][:2].lower()] if match else default
        named = phases.setdefault(phase, {})
        if match and match[2] not in named and not (phase == default and match[2] in bare):
            key = match[2]
        while key in named:
            key += "_"
        named[key] = value
    return phases
