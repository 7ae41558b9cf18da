"""What a URL as `base_dir`, and the `mirror` hook, add to a job's start."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._text.masking import mask
from .._values.paths import as_url
from ..errors import ReportingError
from ..registry.discovery import PluginSource
from ..settings.plans import HookPlan

MIRROR = "mirror"


def with_mirror(options: Any, url: str) -> Any:
    """A Reporter's `options`, with `url` as the mirror's. Options of a wrong shape are left for their own check."""
    options = {} if options is None else options
    if not isinstance(options, Mapping) or not isinstance(own := options.get(MIRROR) or {}, Mapping):
        return options
    return {**options, MIRROR: {"to": url, **own}}


def settle_mirror(plans: Sequence[HookPlan], base_url: str | None) -> dict[str, Any] | None:
    """The options of the mirror among `plans`, if there is one. Raises ReportingError unless it goes to `base_url`."""
    plan = next((p for p in plans if p.name == MIRROR and p.plugin.origin.source == PluginSource.BUILT_IN), None)
    url = as_url(plan.given["to"]) if plan else None
    if base_url and (url or "").rstrip("/") != base_url.rstrip("/"):
        other = f"goes to {mask(url)}" if url else "is switched off or replaced"
        raise ReportingError(
            f"base_dir is {mask(base_url)}, which needs the mirror hook, and that {other}. "
            "Leave the hook's own option out, or give a local base_dir."
        )
    if plan and url and url.startswith("memory://"):  # each process has its own
        plan.asked_own_process = False
    return plan.options if plan else None
