"""What can be asked of a stored run beyond its records."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .summary import Summary


class RunQueries:
    """The derived views of the run in `dir`. Each loads its code when it is first used, so a job pays for none."""

    dir: Path
    info: dict[str, Any]

    @property
    def status(self) -> str:
        raise NotImplementedError

    @property
    def tags(self) -> list[str]:
        """Those of `Reporter(tags=...)`, as `reporting tag` has changed them."""
        from .tags import tags_of

        return tags_of(self)

    def to_pandas(self) -> Any:
        """A DataFrame with a row a record: `seq`, `time`, `phase`, `tick_type`, `tick`, and a column a metric."""
        from .frames import RecordColumns

        columns = RecordColumns()
        columns.add(self)
        return columns.to_pandas()

    def _repr_html_(self) -> str:
        from .notebook import html_table

        metrics = list(self.summary().named().items())[:100]
        rows = [
            [name, each.marked_last, each.best, each.best_tick if each.best is not None else None]
            for name, each in metrics
        ]
        return html_table(f"{self.dir.name}: {self.status}", ["metric", "last", "best", "at tick"], rows)

    def summary(self, until_seq: int | None = None) -> "Summary":
        """Each metric's last and best value, without superseded records; with `until_seq`, only up to that record."""
        from .summary_cache import SummaryCache

        return SummaryCache(self).load(until_seq)
