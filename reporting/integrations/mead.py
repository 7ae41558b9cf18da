"""Makes mead report through this library always: `mead-train --modules reporting.integrations.mead`.

Without this module, that happens only for a job with a hook that mead lacks, such as `xpctl`.
"""

from ._mead_bridge import connect_to_mead

__all__: list[str] = []

connect_to_mead(always=True)
