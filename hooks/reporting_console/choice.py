"""Which metrics the console shows, and in what order."""

from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache

from reporting import MetricSummary, Run, metric_matches
from reporting.display import is_timing, prominence

RATES = {
    "samples_per_sec": "samples/s",
    "tokens_per_sec": "tokens/s",
    "updates_per_sec": "updates/s",
    "samples_per_second": "samples/s",
    "steps_per_second": "steps/s",
}
TIMINGS = frozenset({*RATES, "epoch_time", "runtime", "resumed_at"})
"""What meters and trainers add to a record. They are no results, and go in a line of their own."""

_MOST_OF_A_PREFIX = 6


class MetricChoice:
    """Those that `patterns` name, in their order. Without patterns all, the most telling first."""

    def __init__(self, run: Run, patterns: list[str]) -> None:
        self.patterns = patterns
        self.unmatched = dict.fromkeys(patterns)
        self._run = run
        self._rank, self._sorted = cache(self._rank_of), lru_cache(16)(self._sort)

    def of(self, phase: str, tick_type: str, names: Iterable[str]) -> list[str]:
        return self._sorted(phase, tick_type, tuple(names))

    def _sort(self, phase: str, tick_type: str, names: tuple[str, ...]) -> list[str]:
        ranks = {name: rank for name in names if (rank := self._rank(phase, tick_type, name))}
        return sorted(ranks, key=ranks.__getitem__)

    def among(self, metrics: Iterable[MetricSummary]) -> list[MetricSummary]:
        """Hugging Face times each of several evaluation sets, as in `wiki/runtime`, and those are left out too."""
        metrics = [it for it in metrics if self.patterns or "/" not in it.name or not is_timing(it.name)]
        ranked = [(rank, it) for it in metrics if (rank := self._rank(it.phase, it.tick_type, it.name))]
        return [metric for _, metric in sorted(ranked, key=lambda pair: pair[0])]

    def without_details(self, metrics: list[MetricSummary]) -> list[MetricSummary]:
        """Of many that have no goal and share a prefix, as each layer's `gradient_norm/...` does, only the first."""
        prefixes = [(it.phase, it.name.partition("/")[0]) if "/" in it.name and not it.goal else None for it in metrics]
        counts = Counter(() if self.patterns else filter(None, prefixes))
        return [
            metric
            for place, (metric, prefix) in enumerate(zip(metrics, prefixes, strict=True))
            if not prefix or counts[prefix] <= _MOST_OF_A_PREFIX or prefixes.index(prefix) == place
        ]

    def _rank_of(self, phase: str, tick_type: str, name: str) -> tuple[int, int] | None:
        """Sorts metrics; None for one that is not shown."""
        matching = [pattern for pattern in self.patterns if metric_matches(pattern, phase, tick_type, name)]
        for pattern in matching:
            self.unmatched.pop(pattern, None)
        if name == "ranks_covered":  # it qualifies the other numbers, so it is never left out
            return -1, 0
        if (self.patterns and not matching) or (name in TIMINGS and name not in matching):
            return None
        return self.patterns.index(matching[0]) if matching else 0, prominence(name, self._run.goal(name))
