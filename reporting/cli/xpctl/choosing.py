"""What goes into an answer, and telling the user what does not."""

from collections import Counter
from collections.abc import Sequence

from ..._text.messages import counted
from ...experiments.liveness import status_of
from ...experiments.model import FINISHED, Event, Experiment
from ...experiments.ranking import Ranking, has_diverged, metric_names, ranking_of, result_events, whole_events
from ...naming import no_best_without_goal
from ..output import remark


def finished_only(experiments: list[Experiment], mend: str = "") -> list[Experiment]:
    statuses = Counter(status_of(each) for each in experiments if each.status != FINISHED)
    if statuses:
        kinds = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
        remark(f"Left out {counted(statuses.total(), 'unfinished run')} ({kinds}).{mend}")
    return [each for each in experiments if each.status == FINISHED]


def chosen_ranking(
    experiments: list[Experiment],
    names: list[str],
    wanted: Sequence[str],
    sort: str | None,
    goal: str | None,
    pick: str,
) -> Ranking:
    """By `sort`, else the first metric asked for, else the most telling of `names`."""
    candidates = metric_names(experiments, [sort]) if sort is not None else wanted[:1] or names or [""]
    ranking = ranking_of(experiments, candidates, goal)
    if ranking.goal is None and pick == "best" and names:
        raise no_best_without_goal(ranking.metric)
    return ranking


def counted_events(experiments: list[Experiment], pick: str, ranking: Ranking) -> dict[str, list[Event]]:
    """The events of each run that go into a mean, by its id. A run that is left out has no entry, and is told of."""
    if count := sum(len(each.events) - len(whole_events(each.events)) for each in experiments):
        remark(f"Ranks are missing in {counted(count, 'event')}. No such event is in these figures.")
    found = {each.eid: result_events(each.events, pick, ranking) for each in experiments}
    if pick == "best" and (count := sum(not events for events in found.values())):
        remark(f"No '{ranking.metric}' to pick the best by in {counted(count, 'run')}; --metric chooses another.")
    diverged = {eid for eid, events in found.items() if has_diverged(events, ranking)}
    if diverged:
        remark(f"Left out {counted(len(diverged), 'run')} whose result is NaN or infinite.")
    return {eid: events for eid, events in found.items() if events and eid not in diverged}


def remark_on_order(ranking: Ranking, rows: int) -> None:
    if ranking.goal is None and rows > 1:
        remark(f"These are not ranked. {no_best_without_goal(ranking.metric)}")
