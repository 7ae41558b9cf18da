"""The same calls on torch's writer and on ours, read back with TensorBoard's reader."""

import inspect
import io
import json
import math
from pathlib import Path

import pytest

from reporting import SummaryWriter, read_run
from support import needs

needs("torch", "tensorboard", "tensorboardX", "onnx", "matplotlib")

import numpy as np  # noqa: E402
import PIL.Image  # noqa: E402
import tensorboardX  # noqa: E402
import torch  # noqa: E402
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader  # noqa: E402
from tensorboard.compat.proto.graph_pb2 import GraphDef  # noqa: E402
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData  # noqa: E402
from tensorboard.util.tensor_util import make_ndarray  # noqa: E402
from torch.utils.tensorboard import SummaryWriter as TorchWriter  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def shown(folder):
    """Each event, by subfolder, in a form that leaves out how it is encoded."""
    found = {}
    for path in sorted(Path(folder).rglob("*tfevents*")):
        for event in LegacyEventFileLoader(str(path)).Load():
            if event.WhichOneof("what") != "file_version":
                given_time = event.wall_time if not 1.5e9 < event.wall_time < 1e10 else None
                found.setdefault(str(path.parent.relative_to(folder)), []).append(
                    (event.step, given_time, content(event))
                )
    return found


def content(event):
    if event.graph_def:
        return GraphDef.FromString(event.graph_def)
    return [decoded(value) for value in event.summary.value] or str(getattr(event, event.WhichOneof("what")))


def decoded(value):
    kind, plugin = value.WhichOneof("value"), value.metadata.plugin_data
    if plugin.plugin_name == "hparams":
        return value.tag, HParamsPluginData.FromString(plugin.content)
    if kind == "image":
        picture = PIL.Image.open(io.BytesIO(value.image.encoded_image_string))
        held = (value.image.width, value.image.height, value.image.colorspace, picture.size, picture.tobytes())
    elif kind == "tensor":
        held = (value.tensor.dtype, make_ndarray(value.tensor).tolist())
    else:
        held = str(getattr(value, kind))
    return value.tag, str(value.metadata), held


def scalars(w):
    values = [0.1, 3, True, np.float32(0.3), np.array([[2.5]]), torch.tensor(1.5, requires_grad=True), "0.5"]
    for step, value in enumerate([*values, math.nan, -math.inf, 1e300, torch.tensor([2.0], dtype=torch.bfloat16)]):
        w.add_scalar("Loss/train", value, step)
        w.add_scalar("val acc (é)" + "x" * 200, value, step, walltime=1000.0 + step)
    for step in (None, 2**28 - 1, 2**28, 2**40, -3, 2.9, np.int64(7), torch.tensor(8)):
        w.add_scalar("steps", 1.0, step)
    w.add_scalar("steps", 1.0, 9, walltime=1.7e12)
    w.add_scalar("new", 0.1, 1, new_style=True)
    w.add_scalar("double", 0.1, 1, 5, True, True)


def several_scalars(w):
    for step in range(3):
        w.add_scalars("a/Loss", {"train": step / 3, "val": torch.tensor(step), "x/y": 1}, step, walltime=5.0)


def hparams(w):
    params = {"lr": 0.1, "optim": "adam", "bn": True, "none": None, "depth": torch.tensor([3.0]).double()}
    w.add_hparams(params, {"hparam/acc": 0.9}, {"optim": ["adam", "sgd"], "lr": [0.1, 0.2]}, run_name="one")
    w.add_hparams({"lr": 0.2}, {"hparam/acc": 0.8, "loss": 1}, run_name="two", global_step=4)
    w.add_hparams({}, {}, run_name="empty")


def histograms(w):
    values = torch.randn(50, 20)
    w.add_histogram("default", values, 1)
    w.add_histogram("zeros", np.zeros(3), 1, walltime=3.0)
    w.add_histogram("one", 4, 1)
    for max_bins in (None, 4, 7):
        for bins in ("tensorflow", "auto", 30, [-1, 0, 0.5, 1]):
            w.add_histogram("bins", values, 2, bins, max_bins=max_bins)
    w.add_histogram_raw("raw", 0, 3, 6, 9, 20, [1, 2, 3], [1, 2, 3], 5)


def images(w):
    w.add_image("chw", torch.rand(3, 5, 7) * 2 - 0.5, 1)
    w.add_image("grey", torch.rand(1, 5, 7), 1, 12.0)
    w.add_image("alpha", torch.rand(4, 5, 7).half())
    w.add_image("hw", torch.randint(0, 3, (5, 7)), 1, dataformats="HW")
    w.add_image("whc", torch.randint(0, 256, (5, 7, 3), dtype=torch.uint8).numpy(), 1, dataformats="WHC")
    w.add_image("mask", torch.rand(5, 7) > 0.5, 1, dataformats="hw")
    w.add_images("batch", torch.rand(11, 3, 4, 5), 2)
    w.add_images("grey batch", torch.rand(3, 4, 5, 1), 2, dataformats="NHWC")
    boxes = torch.tensor([[2, 3, 30, 20], [10, 10, 38, 28]])
    w.add_image_with_boxes("boxes", torch.rand(3, 30, 40), boxes, 1, labels=["cat", "dog"])
    w.add_image_with_boxes("scaled", torch.rand(3, 30, 40), boxes + 0.5, 1, rescale=2, labels="one of two")
    w.add_image_with_boxes("no boxes", torch.rand(3, 30, 40), torch.zeros(0, 4))


def figures(w):
    from matplotlib import pyplot

    drawn = [pyplot.figure(figsize=(1, 1)) for _ in range(3)]
    drawn[0].gca().plot([1, 3, 2])
    w.add_figure("one", drawn[0], 1, close=False)
    w.add_figure("all", drawn, 2)
    assert not any(pyplot.fignum_exists(figure.number) for figure in drawn)


def audio_text_and_tensors(w):
    w.add_audio("sound", torch.randn(1, 100), 1, sample_rate=8000)
    w.add_audio("quiet", np.linspace(-0.5, 0.5, 30))
    w.add_text("config", "**bold** é\n\n| a |", 3, 7.0)
    for dtype in (torch.float32, torch.float64, torch.int64, torch.bool):
        w.add_tensor("tensor", (torch.rand(2, 3) * 5).to(dtype), 1)


def curves_and_meshes(w):
    labels, scores = torch.rand(200) > 0.5, torch.rand(200)
    w.add_pr_curve("pr", labels, scores, 1)
    w.add_pr_curve("weighted", labels.numpy(), scores.numpy(), 1, 11, weights=torch.rand(200).numpy())
    w.add_pr_curve("many", labels, scores, 1, 500, 2.0)
    w.add_pr_curve_raw("raw", [3, 1], [2, 0], [0, 2], [0, 2], [0.6, 1], [1, 0.3], 2, 2)
    points = torch.rand(1, 4, 3)
    w.add_mesh("cloud", points)
    w.add_mesh("mesh", points, (points * 255).int(), [[[0, 1, 2]]], {"camera": {"fov": 75}}, 3)


def layouts(w):
    w.add_custom_scalars({"A": {"lines": ["Multiline", ["a", "b"]], "band": ["Margin", ["a", "b", "c"]]}})
    w.add_custom_scalars_multilinechart(["a", "b"])
    w.add_custom_scalars_marginchart(["a", "b", "c"], "B", "band")


def graphs(w):
    from onnx import TensorProto, helper, save

    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name, shape in (("x", [2]), ("y", []))]
    save(helper.make_model(helper.make_graph([helper.make_node("Elu", ["x"], ["y"], alpha=2.0)], "g", *ends)), "m.onnx")
    w.add_onnx_graph("m.onnx")
    w.add_graph(torch.nn.Linear(2, 3), torch.rand(1, 2))


def closing(w):
    w.add_scalar("a", 1, 1)
    w.close()
    w.close()
    w.flush()
    w.add_scalar("a", 2, 2)


def lightnings_way(w):
    for summary in torch.utils.tensorboard.summary.hparams({"lr": 1}, {"hp_metric": -1}):
        w._get_file_writer().add_summary(summary, 3)


def on_both(calls, other=TorchWriter, **arguments):
    for kind, folder in ((other, "theirs"), (SummaryWriter, "ours")):
        torch.manual_seed(0)
        with kind(folder, **arguments) as writer:
            calls(writer)


@pytest.mark.parametrize(
    "calls",
    [
        scalars, several_scalars, hparams, histograms, images, figures, audio_text_and_tensors, curves_and_meshes,
        layouts, graphs, closing, lightnings_way,
    ],
)  # fmt: skip
def test_the_events_are_torchs(calls, caplog):
    on_both(calls)
    ours, theirs = shown("ours"), shown("theirs")
    assert ours.keys() == theirs.keys() != set()
    for folder, events in theirs.items():
        for our_event, event in zip(ours[folder], events, strict=True):
            assert our_event == event
    assert "leaves out" not in caplog.text
    assert read_run("ours").damage == [] and read_run("ours").status == "finished"


def test_a_purge_is_torchs():
    on_both(scalars)
    on_both(closing, purge_step=2)
    ours, theirs = (set(map(repr, shown(folder)["."])) for folder in ("ours", "theirs"))
    assert ours == theirs


def test_embeddings_are_torchs_files():
    def calls(w):
        w.add_embedding(torch.rand(5, 3).double(), list("abcde"), torch.rand(5, 3, 4, 4), 7, "a/b")
        w.add_embedding(torch.rand(2, 3), [["a", 1], ["b", 2]], metadata_header=["word", "count"])

    on_both(calls)
    files = [path.relative_to("theirs") for path in Path("theirs").rglob("*.*") if "tfevents" not in path.name]
    assert len(files) == 6
    for name in files:
        assert Path("ours", name).read_bytes() == Path("theirs", name).read_bytes(), name


def test_a_video_has_torchs_frames():
    """torch's own writer makes no GIF with today's moviepy, so this compares with the frames that it would encode."""
    from torch.utils.tensorboard._utils import _prepare_video

    for batch in (1, 3, 8):
        clips = (torch.rand(batch, 4, 1, 6, 5) > 0.5).float()
        with SummaryWriter(f"ours{batch}") as writer:
            writer.add_video("clip", clips, 2, fps=10)
        (file,) = Path(writer.log_dir).glob("*tfevents*")
        _, event = LegacyEventFileLoader(str(file)).Load()
        gif = PIL.Image.open(io.BytesIO(event.summary.value[0].image.encoded_image_string))
        assert (event.step, event.summary.value[0].tag, gif.n_frames, gif.info["duration"]) == (2, "clip", 4, 100)
        for number, frame in enumerate(_prepare_video(clips.numpy())):
            gif.seek(number)
            assert np.array_equal(gif.convert("L"), frame[:, :, 0] * 255)


@pytest.mark.parametrize("other", [TorchWriter, tensorboardX.SummaryWriter])
def test_it_has_every_method_and_argument(other):
    for name, method in inspect.getmembers(other, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            theirs, ours = (list(inspect.signature(each).parameters) for each in (method, getattr(SummaryWriter, name)))
            assert set(theirs) - {"kwargs"} <= set(ours), name
            assert other is not TorchWriter or ours[: len(theirs)] == theirs, name


def test_what_only_tensorboardx_has():
    def calls(w):
        w.add_scalar("a", 1, 1, display_name="A", summary_description="The first")
        w.add_scalar("a", 2, 2, 4.0, "A", "The first")
        with w.use_metadata(global_step=5, walltime=9.0):
            w.add_scalar("a", 3)
            w.add_text("text", "hello")
        w.add_images("list", [torch.rand(3, 2, 2), torch.rand(3, 2, 2)], 1, dataformats="CHW")
        w.add_image_with_boxes("boxes", torch.rand(9, 8, 3), torch.tensor([[1, 1, 5, 5]]), 1, None, "HWC")

    on_both(calls, tensorboardX.SummaryWriter)
    assert shown("ours") == shown("theirs")

    with SummaryWriter(logdir="x") as writer:
        writer.add_hparams({"lr": 1}, {"acc": 0.5}, "trial", 3)
        for step in (1, 2):
            writer.add_scalars("loss", {"a": 0.5}, step, 7.0)
            writer.export_scalars_to_json("scalars.json")
            assert json.loads(Path("scalars.json").read_text()) == {"x/loss_a": [[7.0, step, 0.5]]}
        layers = '<layer id="0" name="in" type="Parameter"/><layer id="1" name="out" type="ReLU"/>'
        Path("m.xml").write_text(
            f'<net><layers>{layers}</layers><edges><edge from-layer="0" to-layer="1"/></edges></net>'
        )
        writer.add_openvino_graph("m.xml")
    assert shown(writer.logdir)["trial"][-1][0] == 3
    assert [(node.name, node.input) for node in shown("x")["."][0][2].node] == [("in", []), ("out", ["in"])]
