"""What goes into an answer, and telling the user what does not."""

from collections import Counter
from collections.abc import Sequence

from ..._text.messages import counted
from ...experiments.liveness import status_of
from ...experiments.model import FINISHED, Experiment
from ...experiments.ranking import Ranking, metric_names, ranking_of, whole_events
from ...naming import no_best_without_goal, order_without_goal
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
    """By `sort`, else the first metric asked for, else the first of `names` whose goal is known."""
    candidates = metric_names(experiments, [sort]) if sort is not None else wanted[:1] or names or [""]
    ranking = ranking_of(experiments, candidates, goal)
    if ranking.goal is None and pick == "best" and names:
        raise no_best_without_goal(ranking.metric)
    return ranking


def remark_on_missing_ranks(experiments: list[Experiment]) -> None:
    if count := sum(len(each.events) - len(whole_events(each.events)) for each in experiments):
        remark(f"Ranks are missing in {counted(count, 'event')}. No such event is in these figures.")


def remark_on_order(ranking: Ranking, rows: int) -> None:
    if ranking.goal is None and rows > 1:
        remark(order_without_goal(ranking.metric))


def remark_on_pooling(experiments: list[Experiment], pick: str, phase: str) -> None:
    if pick == "all" and any(
        len(each.events) > 1 and each.events[0].tick != each.events[-1].tick for each in experiments
    ):
        remark(
            f"These figures pool all {phase} epochs of each run, as the old tool does, so they are not what a model "
            "reached. For that, add --pick best or --pick last."
        )
