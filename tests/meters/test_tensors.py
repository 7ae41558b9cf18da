import gc
import weakref

import pytest

import support

support.needs("torch")
torch = pytest.importorskip("torch")


class Reads(torch.overrides.TorchFunctionMode):
    """Counts the calls that would wait for a device."""

    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        reading = ("item", "tolist", "numpy", "cpu", "__float__", "__int__", "__bool__", "__index__", "__array__")
        self.count += getattr(function, "__name__", "") in reading
        return function(*args, **(kwargs or {}))


def test_tensors_are_read_only_for_a_report_and_in_one_transfer(reporter, reported):
    with Reads() as reads, reporter.meter(every=4) as meter:
        for n in range(1, 9):
            meter.set({"lr": torch.tensor(0.5)})
            metrics = {"loss": torch.tensor(float(n), dtype=torch.bfloat16), "hits": torch.tensor([n, 0])}
            meter.update(metrics, samples=torch.tensor(n), tokens=torch.tensor(10))
            assert reads.count == n // 4
    assert reported()[4].items() >= {"loss": 3.0, "hits": [3.0, 0.0], "lr": 0.5}.items()


def test_a_tensors_graph_is_let_go_and_a_later_change_is_not_seen(reporter):
    with reporter.meter("Valid") as meter:
        activation = torch.ones(3, requires_grad=True)
        alive, loss = weakref.ref(activation), (activation * activation).sum()
        meter.update({"loss": loss})
        loss.detach().zero_()
        del activation, loss
        gc.collect()
        assert alive() is None
    assert meter.metrics == {"loss": 3.0}


def test_every_type_is_read_exactly(reporter):
    values = {
        torch.float8_e4m3fn: 0.25, torch.float16: -1.5, torch.bfloat16: 2.0**100, torch.float64: 0.1, torch.bool: True,
        torch.uint8: 255, torch.uint16: 65535, torch.int64: 2**60 + 1,
    }  # fmt: skip
    with reporter.meter("Valid") as meter:
        meter.set({str(kind): torch.tensor(value, dtype=kind) for kind, value in values.items()})
    assert repr(meter.metrics) == repr({str(kind): value for kind, value in values.items()})


def test_plain_and_tensor_values_keep_their_order(reporter):
    with reporter.meter("Valid") as meter:
        meter.set({"lr": torch.tensor(1.0)})
        meter.update({"loss": torch.tensor(1.0)})
        meter.set({"lr": 2.0})
        meter.update({"loss": 3.0})
    assert meter.metrics == {"loss": 2.0, "lr": 2.0}


def test_a_long_pass_holds_a_bounded_number_of_tensors(reporter):
    batches = [{f"loss{n}": torch.tensor(value) for n in range(100)} for value in (1.0, 3.0)]
    with reporter.meter("Valid") as meter:
        for n in range(499):
            meter.update(batches[n % 2])
        with Reads() as reads:
            meter.update(batches[1])  # which makes 50,000
            meter.update(batches[0])
            meter.update(batches[1])
        assert reads.count == 1
    assert meter.metrics["loss0"] == 2.0


def test_an_unreadable_tensor_costs_only_itself(reporter, caplog):
    with reporter.meter("Valid") as meter:
        meter.update({"loss": torch.tensor(2.0), "meta": torch.empty((), device="meta"), "image": torch.ones(3, 3)})
    assert meter.metrics == {"loss": 2.0}
    assert "'meta' is left out" in caplog.text
    assert "'image' is left out" in caplog.text


def test_numpy_and_jax_values(reporter, reported):
    support.needs("jax")
    import jax.numpy as jnp
    import numpy as np

    with reporter.meter(every=2) as meter:
        for n in (1, 3):
            metrics = {"np": np.float32(n), "jax": jnp.asarray(n, jnp.bfloat16)}
            meter.update(metrics, samples=np.int64(n), updates=np.True_)
    assert reported()[2].items() >= {"np": 2.5, "jax": 2.5}.items()


def test_a_jax_value_that_is_donated_later_still_counts(reporter):
    support.needs("jax")
    import jax

    triple, scale = jax.jit(lambda x: 3 * x, donate_argnums=0), jax.numpy.ones(())
    with reporter.meter(every=3) as meter:
        for _ in range(3):
            meter.update({"scale": (scale := triple(scale))})
    assert meter.metrics == {"scale": 13.0}


def test_a_cuda_tensor_is_read_after_the_stream_that_makes_it(reporter, monkeypatch):
    class OnCuda(torch.Tensor):
        is_cuda = True

    class Stream:
        def synchronize(self):
            reads_before.append(reads.count)

    reads_before = []
    with Reads() as reads, reporter.meter("Valid") as meter, monkeypatch.context() as side_stream:
        side_stream.setattr(torch.cuda, "current_stream", lambda device: Stream())
        meter.update({"loss": torch.tensor(2.0).as_subclass(OnCuda)})
    assert (reads_before, meter.metrics) == ([0], {"loss": 2.0})
