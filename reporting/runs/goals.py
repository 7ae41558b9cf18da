"""Which way a metric is better."""

import re
from collections.abc import Mapping
from functools import lru_cache

from ..errors import ReportingError

_LOWER = frozenset("loss losses error errors err perplexity ppl nll mse rmse mae mape bpc bpb wer cer fid".split())  # noqa: SIM905
_HIGHER = frozenset(
    "acc accuracy f1 fscore precision recall auc auroc auprc bleu chrf meteor rouge rouge1 rouge2 rougel rougelsum "  # noqa: SIM905
    "map mrr ndcg iou miou dice mcc r2 psnr ssim reward pearson spearman spearmanr".split()
)
# `loss_scale` and `reward_std` are about a metric, and are no metric of that kind themselves.
_NEUTRAL = frozenset("scale weight coef coeff std var variance count time".split())  # noqa: SIM905


def goal_of(metric: str, goals: Mapping[str, str] | None = None) -> str | None:
    """ "min", "max", or None where neither `goals` nor the metric's name tells."""
    if goals:
        for name in (metric, metric.rpartition("/")[2]):
            if name in goals:
                return goals[name]
    return _goal_by_name(metric)


@lru_cache(maxsize=4096)
def _goal_by_name(metric: str) -> str | None:
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z]{2})(?=[A-Z])", "_", metric).lower())
    if _NEUTRAL.intersection(words):
        return None
    if _LOWER.intersection(words):  # `dice_loss` is a loss
        return "min"
    return "max" if _HIGHER.intersection(words) or metric == "r_k" else None


def ranking_key(value: object, goal: str | None) -> tuple[int, float]:
    """Sorts the best first, then NaN, then what is no number. Without a goal, higher counts as better."""
    if not isinstance(value, (int, float)):
        return 2, 0
    return (1, 0) if value != value else (0, value if goal == "min" else -value)


def no_best_without_goal(metric: str) -> ReportingError:
    return ReportingError(f"Nothing tells which way '{metric}' is better. Add --goal min or --goal max.")


def order_without_goal(metric: str) -> str:
    return f"Nothing tells which way '{metric}' is better, so the highest is first; --goal min turns that."


def checked_goals(goals: object) -> dict[str, str]:
    if goals is None:
        return {}
    if not isinstance(goals, Mapping) or not all(str(way).lower() in ("min", "max") for way in goals.values()):
        raise ReportingError(f"goals must map metrics to 'min' or 'max', as in {{'wer': 'min'}}; got {goals!r}.")
    return {str(metric): str(way).lower() for metric, way in goals.items()}
