import math
import pickle

import pytest

from reporting import Reporter, ReportingError, read_run
from support import needs

needs("torch")

import torch  # noqa: E402

from reporting.integrations.torch import watch  # noqa: E402


@pytest.fixture
def model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Linear(4, 1))


def backward(model):
    model(torch.randn(8, 3)).square().mean().backward()


def train(reporter, model, ticks, *optimizers):
    optimizers = optimizers or [torch.optim.SGD(model.parameters(), 0.1)]
    for tick in ticks:
        model.zero_grad()
        backward(model)
        for optimizer in optimizers:
            optimizer.step()
        reporter.step({"loss": 0.5}, tick)


def reports(reporter):
    return [record for record in read_run(reporter.run.dir).records() if record.media]


def test_it_reports_what_the_optimizer_sees_after_accumulation_and_unscaling(model):
    model[0].bias.requires_grad_(False)
    optimizer, scaler = torch.optim.SGD(model.parameters(), 0.1), torch.amp.GradScaler("cpu")
    with Reporter() as reporter:
        watch(reporter, model, every=1)
        for _ in range(2):
            scaler.scale(model(torch.randn(8, 3)).mean()).backward()
        weight, gradient = model[0].weight.detach().clone(), model[0].weight.grad / scaler.get_scale()
        total = torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad]).norm() / scaler.get_scale()
        scaler.step(optimizer)
    (record,) = reports(reporter)
    assert set(record.media) == {
        f"{kind}/{name}" for kind in ("weights", "gradients") for name in ("0.weight", "1.weight", "1.bias")
    }
    assert record.media["gradients/0.weight"].read_bins().max == gradient.max()
    names = ("weight_norm/0.weight", "gradient_norm/0.weight", "gradient_norm/total")
    assert [record.metrics[name] for name in names] == pytest.approx(
        [x.item() for x in (weight.norm(), gradient.norm(), total)]
    )


def test_the_loops_own_ticks_stay_and_a_rewind_leaves_each_report_once(model):
    with Reporter(name="a") as reporter:
        watch(reporter, model, every=3)
        train(reporter, model, [None] * 7)
    with Reporter(name="a", resume=True) as reporter:
        watch(reporter, model, every=3)
        reporter.rewind(5)
        train(reporter, model, [None] * 4)
        reporter.rewind(8)
        train(reporter, model, [None] * 4)
    assert [record.tick for record in reports(reporter)] == [3, 6, 9, 12]
    assert [record.tick for record in read_run("runs/a").records() if not record.media] == list(range(1, 13))


def test_with_a_meter_a_closure_and_no_other_report(model):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with Reporter() as reporter, reporter.meter(every=5) as meter:
        watch(reporter, model, every=2)
        for _ in range(4):
            model.zero_grad()
            optimizer.step(lambda: backward(model))
            meter.update({"loss": 0.5})
    assert [(record.tick, "gradients/1.bias" in record.media) for record in reports(reporter)] == [(2, True), (4, True)]


def test_only_the_models_own_optimizers_count_and_each_update_once(model):
    class Subclass(torch.optim.SGD):
        def step(self):
            return super().step()

    optimizers = [torch.optim.SGD(part.parameters(), 0.1) for part in (torch.nn.Linear(1, 1), model[0])]
    optimizers.append(Subclass(model[1].parameters(), 0.1))
    with Reporter() as reporter:
        watch(reporter, model, every=1)
        watcher = watch(reporter, model, every=2, prefix="g.")
        train(reporter, model, range(1, 5), *optimizers)
        watcher.remove()
        train(reporter, model, range(5, 9), *optimizers)
    assert [(record.tick, "weights/g.0.bias" in record.media) for record in reports(reporter)] == [(2, True), (4, True)]


def test_between_reports_it_touches_no_tensor_and_the_model_stays_as_it_was(model):
    def operations():
        with torch.profiler.profile() as profile:
            train(reporter, model, [None] * 3)
        return [event.name for event in profile.events()]

    with Reporter() as reporter:
        before, pickled = operations(), len(pickle.dumps(model))
        watch(reporter, model)
        assert (operations(), len(pickle.dumps(model))) == (before, pickled)


def test_a_nan_gradient_shows_and_the_watch_ends_with_the_run(model, caplog):
    with Reporter() as reporter:
        watcher = watch(reporter, model, every=1)
        backward(model)
        model[0].weight.grad[0, 0] = math.nan
        watcher.report(7)
        with pytest.raises(ReportingError, match="every must be"):
            watch(reporter, model, every=0)
    (record,) = reports(reporter)
    assert record.tick == 7 and math.isnan(record.metrics["gradient_norm/total"])
    assert record.media["gradients/0.weight"].details["nan"] == 1
    caplog.clear()
    torch.optim.SGD(model.parameters(), 0.1).step()
    assert not caplog.messages


def test_the_console_gives_a_watched_model_one_line_and_its_two_total_norms(capsys):
    model = torch.nn.Sequential(torch.nn.Linear(3, 3), *(torch.nn.Linear(3, 3) for _ in range(12)))
    with Reporter("console") as reporter:
        watch(reporter, model, every=2)
        train(reporter, model, range(1, 7))
    progress, _, closing = capsys.readouterr().out.partition("Finished")
    assert progress.count("(histogram)") == 2 and progress.count("Media") == 1
    assert [word for word in closing.split() if "_norm/" in word] == ["weight_norm/total", "gradient_norm/total"]
    assert "and 52 more" in closing


def test_it_is_not_compiled_with_the_optimizer(model):
    def graphs_compiled(reporter):
        torch.compiler.reset()
        graphs, optimizer = [], torch.optim.SGD(model.parameters(), 0.1)
        optimizer.step = torch.compile(optimizer.step, backend=lambda graph, _: graphs.append(graph) or graph.forward)
        train(reporter, model, range(1, 7), optimizer)
        return len(graphs)

    with Reporter() as plain, Reporter() as watched:
        before = graphs_compiled(plain)
        watch(watched, model, every=2)
        assert graphs_compiled(watched) <= before
    assert [record.tick for record in reports(watched)] == [2, 4, 6]


def test_parameters_that_deepspeed_has_partitioned_are_named_and_make_no_total(model, caplog):
    model[0].weight.ds_numel, model[0].weight.data = 12, torch.empty(0)
    with Reporter() as reporter:
        watch(reporter, model).report(1)
    (record,) = reports(reporter)
    assert set(record.metrics) == {"weight_norm/0.bias", "weight_norm/1.weight", "weight_norm/1.bias"}
    assert "sharded over ranks, such as 0.weight" in caplog.text
