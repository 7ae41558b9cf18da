"""What a metric's name suggests. The names are those that well-known trainers log, model-labelled."""

import json

import pytest
from click.testing import CliRunner

from reporting import Reporter, Table, metric_matches, read_run
from reporting.adapters import by_phase
from support.commands import reporting_command

GOALS = {
    "min": """fid50k_full
        loss avg_loss dice_loss loss_dice decode.loss_ce losses/value_loss loss/total Loss/0 MSELoss mlogloss ppl
        top5_error reward_prediction_error word_error_rate sparse_categorical_crossentropy cross_entropy bits_per_byte
        neg_log_likelihood negative_elbo brier_score fid_score FID-50k lpips abs_rel MeanSquaredError wiki/loss""",
    "max": """AverageEpRet mean_io_u aucroc combined_score lddt
        acc acc1 acc@5 top1 top_5 acc_norm aAcc MulticlassF1Score BinaryAUROC f1/class_7 accuracy/cifar
        bbox/AP50 mIoU MeanIoU dice_coef error_detection_f1 exact_match rougeL bleu4 pass@1 R@10 hits@3 ndcg@10
        mAP50-95(B) r_k score
        matthews_correlation charts/episodic_return rollout/ep_rew_mean env_runners/episode_return_mean success_rate
        win_rate losses/explained_variance rewards/margins rewards/format/accuracy_reward/mean neg_mean_squared_error
        neg_log_loss neg_brier_score log_likelihood si_sdr average_precision""",
    None: """lr grad_norm loss_scale loss_weight reward_std std_reward acc_stderr losses/entropy losses/alpha
        losses/approx_kl losses/qf1_values Loss/learning_rate rewards/rejected reward/std accuracy/threshold f1/support
        episodic_length neg_loss negative_recall mixed_precision grad_acc z_score top_k codebook_perplexity num_errors
        overshoot""",
}


def summary_of(metrics, **options):
    with Reporter(**options) as reporter:
        for phase, named in by_phase(metrics, "Train").items():
            reporter.step(named, 1, phase)
    return read_run(reporter.run.dir).summary()


@pytest.mark.parametrize("goal", GOALS)
def test_the_goal_follows_the_metrics_own_name(goal):
    summary = summary_of(dict.fromkeys(GOALS[goal].split(), 1.0))
    assert len(list(summary)) == len(GOALS[goal].split())
    assert {metric.name: metric.goal for metric in summary if metric.goal != goal} == {}


def test_a_goal_may_be_declared_under_the_name_that_was_reported():
    assert summary_of({"val_overshoot": 1.0}, goals={"val_overshoot": "min"}).named()["Valid/overshoot"].goal == "min"


@pytest.mark.parametrize(
    ("name", "phase", "short"),
    [
        ("val_loss", "Valid", "loss"),
        ("Loss/val", "Valid", "Loss"),
        ("acc_val", "Valid", "acc"),
        ("dev.f1", "Valid", "f1"),
        ("perplexity-test", "Test", "perplexity"),
        ("metrics/test/acc", "Test", "metrics/acc"),
        ("charts/eval_return", "Valid", "charts/return"),
        ("avg_val_loss", "Valid", "avg_loss"),
        ("metrics/mAP50(B)", "Valid", "mAP50(B)"),
        ("bbox/AP", "Valid", "bbox/AP"),
        ("training/lr", "Train", "lr"),
        *((name, "Train", name) for name in ("max_val", "std_dev", "n_test", "value_loss", "dev_memory", "bbox/loss")),
    ],
)
def test_a_name_tells_its_phase_and_still_chooses_its_metric(name, phase, short):
    assert by_phase({name: 1}, "Train") == {phase: {short: 1}}
    assert metric_matches(name, phase, "STEP", short)


def test_a_sibling_settles_a_doubtful_name():
    assert by_phase({"gap_val": 1, "gap_train": 2}, "Train") == {"Valid": {"gap": 1}, "Train": {"gap": 2}}


@pytest.mark.parametrize(
    "names",
    [
        "losses/value_loss losses/explained_variance charts/SPS charts/episodic_length charts/episodic_return",
        "train/loss train/explained_variance rollout/ep_rew_mean eval/mean_ep_length eval/mean_reward",
        "train/acc test/acc eval/runtime eval/loss",
        "val_loss val_precision val_f1/class_1 val_f1",
        "val_loss val_acc5 val_top5 val_acc1",
        "val/box_loss metrics/precision(B) metrics/mAP50(B) metrics/mAP50-95(B)",
        "val_loss val_wer",
        "lr loss_box_reg loss_cls total_loss",
        "episode_reward_max episode_reward_min episode_reward_mean",
    ],
)
def test_the_default_metric_is_the_one_that_a_practitioner_would_pick(names):
    metrics = {name: float(place) for place, name in enumerate(names.split())}
    summary_of(metrics)
    (group,) = json.loads(CliRunner().invoke(reporting_command, ["compare", "--format", "json"]).stdout)
    assert next(iter(group["metrics"].values()))["mean"] == len(metrics) - 1


def test_step_files_names_under_their_phase_unless_it_is_given_one():
    with Reporter() as reporter:
        reporter.step({"loss": 1.0})
        reporter.step({"loss": 2.0})
        reporter.step({"val": {"loss": 4.0, "rows": Table([[1]])}, "train/loss": 3.0, "ranks_covered": 2})
        reporter.step({"Loss/test": 5.0})
        reporter.step({"val_acc": 6.0}, 7, tick_type="EPOCH")
        reporter.step({"val_acc": 8.0}, 9, "Train")
    records = read_run(reporter.run.dir).records()
    assert [(it.phase, it.tick_type, it.tick, it.metrics, list(it.media), it.ranks_covered) for it in records] == [
        ("Train", "STEP", 1, {"loss": 1.0}, [], None),
        ("Train", "STEP", 2, {"loss": 2.0}, [], None),
        ("Train", "STEP", 3, {"loss": 3.0}, [], 2),
        ("Valid", "STEP", 3, {"loss": 4.0}, ["rows"], 2),
        ("Test", "STEP", 3, {"Loss": 5.0}, [], None),
        ("Valid", "EPOCH", 7, {"acc": 6.0}, [], None),
        ("Train", "STEP", 9, {"val_acc": 8.0}, [], None),
    ]
