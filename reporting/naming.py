"""What a metric's name suggests: its phase, its goal and its importance. No other module has a rule about these.

It also says which hyperparameters are seeds, and how a metric is named in a pattern that chooses it, and as a column.
"""

import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from .errors import ReportingError
from .records import stream_of

TIMINGS = frozenset(
    {"samples_per_sec", "tokens_per_sec", "updates_per_sec", "epoch_time", "resumed_at", "slowest_rank_lag"}
)
"""The metrics that a meter adds to a record."""

STEP_NAMES = (
    "global_step", "train/global_step", "trainer/global_step", "step", "time/total_timesteps", "training_iteration",
    "iteration", "iter", "num_updates",
)  # fmt: skip
"""What programs call their count of steps. Of several, the earliest here is the best."""

COUNTERS = (*STEP_NAMES, "epoch")
"""The names of values that only count steps or epochs, in the same order."""

RECORD_FIELDS = ("seq", "time", "phase", "tick_type", "tick")
"""The columns before the metrics in an exported run."""

_NAMES_KEPT = 1 << 16


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


@lru_cache(_NAMES_KEPT)
def snake_case(name: str) -> str:
    """`outputDir` and `output-dir` are `output_dir`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))


# The phase

_PHASES = {
    **dict.fromkeys(("train", "training"), "Train"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "evaluation", "dev"), "Valid"),
    **dict.fromkeys(("test", "testing"), "Test"),
}
_WORD = "|".join(_PHASES)
_PHASE_FIRST = re.compile(rf"({_WORD})[-_/. ](.+)", re.IGNORECASE | re.DOTALL)
_PHASE_AS_FOLDER = re.compile(rf"(.+?)/({_WORD})(/.+)?", re.IGNORECASE | re.DOTALL)
_PHASE_LAST = re.compile(rf"(.+)[-_. ]({_WORD})", re.IGNORECASE | re.DOTALL)
_PHASE_WITHIN = re.compile(rf"(.+?[-_/. ])({_WORD})[-_ ](.+)", re.IGNORECASE | re.DOTALL)
_DETECTION_RESULT = re.compile(r"(bbox|segm|keypoints)/A[PR].*|(sem_seg|panoptic_seg|coco)/.+")
_ULTRALYTICS_RESULT = re.compile(r"metrics/(.+\([BMP]\)|mAP_0\.5.*)")
_TRAINER_PHASES = {"eval": "Valid", "test": "Test", "predict": "Test"}


def phase_named(word: object) -> str | None:
    """The phase that a `word` such as `val` means."""
    return _PHASES.get(word.strip().lower()) if isinstance(word, str) else None


def split_phase(name: str, others: Collection[str] = ()) -> tuple[str | None, str]:
    """The phase that `name` suggests, if any, and the name without it: `val_loss` and `loss/val` are Valid and `loss`.

    `others` are the names reported with it. They decide an ambiguous name: `gap_val` is Valid beside `gap_train`.
    """
    phase, short = _split_phase(name)
    if phase is None and (found := _PHASE_LAST.fullmatch(name)) and f"{found[1]}_train" in others:
        return phase_named(found[2]), found[1]
    if phase is None and name.startswith("metrics/") and any(other.startswith("val/") for other in others):
        return "Valid", name.removeprefix("metrics/")  # as Ultralytics has them
    return phase, short


@lru_cache(_NAMES_KEPT)
def _split_phase(name: str) -> tuple[str | None, str]:
    if (found := _PHASE_FIRST.fullmatch(name)) and (found[1].lower() != "dev" or _goal_by_name(found[2])):
        return phase_named(found[1]), found[2]
    if found := _PHASE_AS_FOLDER.fullmatch(name):
        return phase_named(found[2]), found[1] + (found[3] or "")
    # `max_val` is a value, `std_dev` a deviation and `n_test` a count, but `acc_val` is a score.
    if (found := _PHASE_LAST.fullmatch(name)) and (_goal_by_name(found[1]) or phase_named(found[2]) == "Train"):
        return phase_named(found[2]), found[1]
    if (found := _PHASE_WITHIN.fullmatch(name)) and _goal_by_name(found[3]):
        return phase_named(found[2]), found[1] + found[3]
    if found := _ULTRALYTICS_RESULT.fullmatch(name):
        return "Valid", found[1]
    return "Valid" if _DETECTION_RESULT.fullmatch(name) else None, name


def by_phase(metrics: Mapping[Any, Any], default: str) -> dict[str, dict[str, Any]]:
    """Group `metrics` into phases by their names: `{"val_loss": 1}` gives `{"Valid": {"loss": 1}}`.

    `default` is the phase of a name that suggests none. A metric whose short name is taken keeps its long one.
    """
    names = dict.fromkeys(map(str, metrics))
    suggested = {name: split_phase(name, names) for name in names}
    bare = {(default, name) for name, (phase, _) in suggested.items() if phase is None}
    phases: dict[str, dict[str, Any]] = {}
    for key, value in metrics.items():
        phase, name = suggested[str(key)]
        named = phases.setdefault(phase or default, {})
        if name in named or (phase, name) in bare:
            name = str(key)
        while name in named:
            name += "_"
        named[name] = value
    return phases


def by_phase_apart(metrics: Mapping[str, Any], owners: dict[str, str]) -> dict[str, dict[str, Any]]:
    """`by_phase` for one row of many, where `val/acc` and `eval/acc` must not come to share a curve.

    `owners` maps each curve of the run to the reported name that it belongs to, and is updated in place.
    """
    phases: dict[str, dict[str, Any]] = {}
    for phase, names in by_phase({name: name for name in metrics}, "Train").items():
        for short, name in names.items():
            usual = _split_phase(name)[1]
            short = usual if owners.get(f"{phase}/{usual}") == name else short
            while owners.setdefault(f"{phase}/{short}", name) != name:
                short = name if len(short) < len(name) else f"{short}_"
            phases.setdefault(phase, {})[short] = metrics[name]
    return phases


def timed_prefix(logs: Mapping[str, Any]) -> str | None:
    """The `metric_key_prefix` of a Hugging Face evaluation's `logs`, which the Trainer puts on its timings."""
    timed = [str(key).removesuffix("_runtime") for key in logs if str(key).endswith("_runtime")]
    return next((prefix for prefix in timed if f"{prefix}_steps_per_second" in logs), None)


def phase_and_set(prefix: str, default: str) -> tuple[str, str]:
    """Split the `prefix` "eval_wiki" into Valid and "wiki/". Without a phase, it names a data set of `default`."""
    first, _, rest = prefix.partition("_")
    if first not in _TRAINER_PHASES:
        return default, f"{prefix}/"
    return "Test" if default == "Test" else _TRAINER_PHASES[first], rest and f"{rest}/"


# The goal

_LOSSES = _vocabulary("loss losses nll ce bce xent crossentropy perplexity ppl bpc bpb bpd cost hinge huber")
_ERRORS = _vocabulary(
    "error errors err merror mse rmse nmse nrmse mae mape smape wape mase msle rmsle rmsd crps deviance brier ece "
    "wer cer ter der eer mcd fid kid fvd fad lpips niqe brisque epe ade fde minade minfde mpjpe chamfer hausdorff hd95 "
    "absrel sqrel silog fpr fnr regret editdistance levenshtein fid50k kid50k emd"
)
_SCORES = _vocabulary(
    "acc aacc macc accuracy accuracies top1 f1 fscore mfscore fmeasure fbeta auc auroc auprc aupr aucpr rocauc prauc "
    "ap map miou iou dice mdice dsc jaccard pq pck nds mota hota idf1 mcc matthews kappa qwk r2 cindex concordance "
    "pearson pearsonr spearman spearmanr kendall bleu sacrebleu chrf meteor rouge rougel rougelsum cider spice bleurt "
    "bertscore clipscore inceptionscore em exactmatch mrr ndcg hits hitrate passat psnr ssim msssim pesq stoi sdr "
    "sisdr sisnr nmi ari silhouette elo winrate passrate solverate success aucroc combinedscore tmscore lddt vmaf mos"
)
_RETURNS = _vocabulary("reward rewards rew return returns eprewmean epret")
_LIKELIHOODS = _vocabulary("likelihood loglikelihood loglik elbo")
_SIDE_SCORES = _vocabulary("precision recall sensitivity specificity tpr ar top3 top5 top10 explainedvariance")
_HIGHER = _SCORES | _RETURNS | _LIKELIHOODS | _SIDE_SCORES
_MEASURES = _LOSSES | _ERRORS | _HIGHER

# `std_reward` and `loss_scale` describe a quality measure, but are not quality measures themselves.
_ABOUT_ANYWHERE = _vocabulary(
    "std stdev stddev stderr sem var num n count delta diff gap drop change improvement reduction lambda coef coeff "
    "threshold thresh patience grad gradient mixed codebook baseline"
)
_ABOUT_AFTER = _ABOUT_ANYWHERE | _vocabulary(
    "variance scale scaler scaling weight weights factor multiplier coefficient alpha gamma lr time seconds sec ms len "
    "length size steps support prob temperature ratio clip spike spikes rejected ci"
)
# These say which value of a measure it is, so `f1/macro` and `loss/total` take the goal of their folder.
_QUALIFIERS = _vocabulary(
    "mean avg average median total overall all macro micro weighted min max best last final epoch step batch episode "
    "class raw ema smoothed running margins"
) | frozenset(_PHASES)
_SPELLINGS = {
    r"\bcross entropy\b": "crossentropy",
    r"\bbits per (byte|char|character|dim)\b": "bpb",
    r"\b(exact match|explained variance|edit distance|(abs|sq) rel|(win|hit|pass|solve) rate|ep ret|io u|top \d+"
    r"|(clip|bert|inception|combined|tm) score|f (1|score|measure|beta)|c index)\b": lambda it: it[0].replace(" ", ""),
    r"\bexplained var\b": "explainedvariance",
    r"\baverage precision\b": "ap",
    r"\b(pass at|pass(?= @))": "passat",
    r"\b(r(?= @)|r k$)": "recall",
    r"\bp(?= @)": "precision",
    r"\b(hr|hit)(?= @)": "hits",
    r"\b(r squared|rsquared)\b": "r2",
    r"\b(dice|jaccard|matthews|pearson|spearman|silhouette|corr|correlation) coef\w*": r"\1",
    r"\b\w{2,}loss\b": "loss",
    r"(?<=map)(50| 0 5) (0 )?95\b": "",
}


def goal_of(metric: str, goals: Mapping[str, str] | None = None) -> str | None:
    """Which way `metric` is better: "min", "max", or None if neither `goals` nor its name says."""
    if goals:
        for name in (metric, metric.rpartition("/")[2]):
            if name in goals:
                return goals[name]
        for name, goal in goals.items():  # given as it was reported, with its phase
            if _split_phase(name)[1] == metric:
                return goal
    return _goal_by_name(metric)


def _goal_by_name(metric: str) -> str | None:
    measure, words = _measure_of(metric)
    if measure is None:
        return None
    if "neg" not in words and "negative" not in words:
        return "max" if measure in _HIGHER or measure == "score" else "min"
    if measure in _LIKELIHOODS:
        return "min"
    # scikit-learn negates errors, but `neg_loss` and `negative_recall` may be those of the negative examples.
    return "max" if measure in _ERRORS or {"log", "loss"} <= set(words) or "logloss" in metric else None


@lru_cache(_NAMES_KEPT)
def _measure_of(metric: str) -> tuple[str | None, tuple[str, ...]]:
    """The word that says what `metric` measures, if one does, and the words of the metric's own name."""
    folder, _, own = metric.rpartition("/")
    words = _words(own)
    known = [word if word in _MEASURES else word.rstrip("0123456789") for word in words]
    places = [place for place, word in enumerate(known) if word in _MEASURES]
    if places:
        place = next((place for place in places if known[place] == "loss"), places[-1])  # `loss_dice` is a loss
        is_about = _ABOUT_ANYWHERE.intersection(words[:place]) or _ABOUT_AFTER.intersection(words[place + 1 :])
        return None if is_about else known[place], words
    rest = [word for word in known if word and word not in _QUALIFIERS]
    if rest in (["score"], ["game", "score"], ["normalized", "score"]):
        return "score", words
    if folder:
        measure, above = _measure_of(folder)
        # A folder of losses or rewards holds diagnostics too. One named `accuracy` holds its classes or data sets.
        if not rest or (measure in _SCORES | _SIDE_SCORES and len(above) == 1 and not _ABOUT_AFTER.intersection(words)):
            return measure, (*above, *words)
    return None, words


def _words(name: str) -> tuple[str, ...]:
    """`BinaryF1Score` and `binary_f1_score` have the same words. `mAP` and `mIoU` are one each."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z][A-Z\d])(?=[A-Z][a-z]{2})", " ", name)
    text = " ".join(re.findall(r"[^\W_]+|@", spaced.lower()))
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)  # type: ignore[call-overload]
    return tuple(text.replace("@", "").split())


def ranking_key(value: object, goal: str | None) -> tuple[int, float]:
    """A sort key: the best value first, then NaN, then non-numbers. Without a goal, higher counts as better."""
    if not isinstance(value, (int, float)):
        return 2, 0
    return (1, 0) if value != value else (0, value if goal == "min" else -value)


def no_best_without_goal(metric: str) -> ReportingError:
    return ReportingError(f"Nothing tells which way '{metric}' is better. Add --goal min or --goal max.")


def checked_goals(goals: object) -> dict[str, str]:
    if goals is None:
        return {}
    if not isinstance(goals, Mapping) or not all(str(way).lower() in ("min", "max") for way in goals.values()):
        raise ReportingError(f"goals must map metrics to 'min' or 'max', as in {{'wer': 'min'}}; got {goals!r}.")
    return {str(metric): str(way).lower() for metric, way in goals.items()}


# The importance

_TIMING = re.compile(r"(.*[/_])?(\w+_per_sec(ond)?|runtime|epoch_time|model_preparation_time|fps|sps)", re.IGNORECASE)
_MEASURED = re.compile(
    r"\b(time|times|timing|timer|timestamp|walltime|runtime|wall|clock|elapsed|duration|latency|lag|remaining|eta|[mun]s|"
    r"secs?|seconds?|millis|milliseconds|minutes|hours|speed|throughput|[fistw]ps|[mh]fu|[tg]?flops|per s|per min|"
    r"mem|memory|rss|vram|[mg]i?b|util|utili[sz]ation|cpu|gpu|power|pid|perf)\d*\b|. s$"
)
_SEED = re.compile(r"(.*_)?(?<!num_)(?<!\bn_)(seed|seed_everything|seed_value|random_state)")
_SIDE_WORDS = _vocabulary("min max best class 5 acc5 top5 ap50 ap75 map50 map75 50 75")


class Metric(Protocol):
    """A metric in a run, such as a MetricSummary."""

    phase: str
    tick_type: str
    name: str
    goal: str | None


_Metric = TypeVar("_Metric", bound=Metric)


@lru_cache(_NAMES_KEPT)
def is_timing(name: str) -> bool:
    """Whether the metric is a speed or a duration that meters and trainers add, and so not a result."""
    return name in TIMINGS or bool(_TIMING.fullmatch(name))


@lru_cache(_NAMES_KEPT)
def measures_machine(name: str) -> bool:
    """Whether the metric may be a time, a rate or a resource's use, which a second training would not reproduce."""
    return is_timing(name) or bool(_MEASURED.search(snake_case(name).replace("_", " ")))


def is_loss(name: str) -> bool:
    """Whether training minimises the metric, so that a NaN in it means that the model is broken."""
    return _measure_of(name)[0] in _LOSSES and _goal_by_name(name) == "min"


def results_among(metrics: Sequence[_Metric]) -> list[_Metric]:
    """The `metrics` that say how good a model is.

    Auxiliary Train losses, such as a critic's, are left out. In a run with an RL return, all Train losses are.
    """
    has_return = any(_measure_of(metric.name)[0] in _RETURNS for metric in metrics if metric.goal)

    def is_diagnostic(name: str, goal: str | None) -> bool:
        is_loss_or_fit = is_loss(name) or (has_return and _measure_of(name)[0] == "explainedvariance")
        return is_loss_or_fit and (has_return or prominence(name, goal) > 0)

    return [it for it in metrics if it.goal and not (it.phase == "Train" and is_diagnostic(it.name, it.goal))]


def is_score(name: str) -> bool:
    """Whether the metric judges a model and is not a loss, so that an evaluation may report it for any checkpoint."""
    return _goal_by_name(name) is not None and not is_loss(name)


def training_curves(names: Collection[str], with_returns: bool = True) -> set[str]:
    """The metrics among `names` that only training reports, so that their ticks show how far it has come.

    In a run with a loss, scores are left out: any checkpoint may be scored later. RL returns stay if `with_returns`.
    """
    curves = {name for name in names if name not in COUNTERS} or set(names)
    if not any(map(is_loss, curves)):
        return curves
    return {name for name in curves if not is_score(name) or (with_returns and _measure_of(name)[0] in _RETURNS)}


def tick_type_of(axis: str) -> str:
    """The tick type, such as "STEP", for records whose tick is the value of the metric `axis`."""
    if re.search(r"step|iter|update|batch", axis, re.IGNORECASE):
        return "STEP"
    return "EPOCH" if "epoch" in axis.lower() else axis.rpartition("/")[2].upper()


def is_seed(key: str) -> bool:
    """Whether the hyperparameter with this dotted `key` seeds random numbers. `num_seed` is a setting."""
    return bool(_SEED.fullmatch(snake_case(key.rstrip("0123456789.").rpartition(".")[2])))


def importance(phase: str, tick_type: str, name: str, goal: str | None) -> tuple[int, ...]:
    """A sort key that puts first the metric by which a practitioner would judge a run.

    Metrics with a goal come first, and timings last. Then Valid comes before Test and Train, a score before a loss, and
    `f1` before `f1/class_7`.
    """
    measure, words = _measure_of(name)
    if goal is None:
        return 1 + is_timing(name), phase_order(phase), 0, 0, 0, by_preference(tick_type)
    if goal != _goal_by_name(name):  # the program has declared it
        kind = 0
    elif measure in _LOSSES or measure in _LIKELIHOODS or measure == "explainedvariance":
        kind = 4 if measure == "loss" else 5
    else:
        kind = 1 if measure in _RETURNS else 3 if measure in _SIDE_SCORES else 2
    is_side = bool(_SIDE_WORDS.intersection(words))
    details = sum(word not in _QUALIFIERS for word in words)
    return 0, phase_order(phase), kind, is_side, details, by_preference(tick_type)


def prominence(name: str, goal: str | None) -> int:
    """A rank for display: 0 for a headline such as `loss` or `acc`, and 1 for any other with a goal.

    Without a goal it is 2, or 3 for a detail such as one layer's `gradient_norm/fc1`, or 4 for a timing.
    """
    if goal is None:
        folder, _, own = name.rpartition("/")
        return 4 if is_timing(name) else 3 if folder and own not in _QUALIFIERS else 2
    return 0 if goal != _goal_by_name(name) or len(_measure_of(name)[1]) == 1 else 1


def by_importance(metrics: Iterable[_Metric]) -> list[_Metric]:
    """`metrics`, the most important first. The first is a run's default metric, if it has a goal."""
    return sorted(metrics, key=lambda metric: importance(metric.phase, metric.tick_type, metric.name, metric.goal))


def phase_order(phase: str) -> int:
    """A sort key for phases, the best for model selection first: Valid, a phase of the program's own, Test, Train."""
    return {"Valid": 0, "Test": 2, "Train": 3}.get(phase, 1)


def by_preference(tick_type: str) -> int:
    """A sort key for the tick types that `Valid/acc` may mean: EPOCH, then STEP, then any other."""
    return {"EPOCH": 0, "STEP": 1}.get(tick_type, 2)


# Patterns and columns

_COLUMN_PREFIX = "metric/"


def metric_matches(pattern: str, phase: str, tick_type: str, name: str) -> bool:
    """Whether `pattern` names the metric `name` in the records of `phase` and `tick_type`.

    A pattern is `acc`, `Valid/acc`, `Valid/STEP/acc` or the name as it was reported, such as `val_acc`. In it, `*`
    matches any text. Train, Valid and Test, and their tick types, may be in any letter case.
    """
    first, _, rest = pattern.partition("/")
    second, _, last = rest.partition("/")
    suggested, short = _split_phase(pattern)
    return (
        _fits(name, pattern)
        or _fits(f"{phase}/{name}", pattern)
        or _fits(f"{phase}/{name}", f"{stream_of(first)[0]}/{rest}")
        or (suggested == phase and _fits(name, short))
        or (pattern.count("/") > 1 and _fits(f"{phase}/{tick_type}/{name}", pattern))
        or (stream_of(first, second) == (phase, tick_type) and _fits(name, last))
    )


def _fits(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def metric_column(name: str, fields: Container[str], others: Container[str] | None = None) -> str:
    """The heading for the metric `name` in a row that also has `fields`, such as `tick`: `metric/tick`.

    `others` are the row's metrics. Where they are given, only a name among `fields` changes, and it avoids them.
    Without them, a name that begins with `metric/` gets that again, so that no later metric can take its heading.
    """
    if others is None:
        return _COLUMN_PREFIX + name if name in fields or name.startswith(_COLUMN_PREFIX) else name
    if name in fields:
        while name in fields or name in others:
            name = _COLUMN_PREFIX + name
    return name
