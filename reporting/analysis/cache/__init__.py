"""The one cache: a run's records by column, and their summaries. It is derived from the journal, and safe to delete."""

from .run_cache import RunCache, RunLike, SummaryCache, journal_stamp, open_journal

__all__ = ["RunCache", "RunLike", "SummaryCache", "journal_stamp", "open_journal"]
