"""What can be asked of a stored run beyond its records."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .summary import Summary


class RunQueries:
    """The derived views of the run in `dir`. Each loads its code when it is first used, so a job pays for none."""

    dir: Path
    info: dict[str, Any]

    def summary(self, until_seq: int | None = None) -> "Summary":
        """Each metric's last and best value, without superseded records; with `until_seq`, only up to that record."""
        from .summary_cache import SummaryCache

        return SummaryCache(self).load(until_seq)
