"""What an image and a histogram cost in the call, beside torch's SummaryWriter and wandb; and disk and memory."""

import io
import socket
import time
from statistics import median

from .harness import figure, measure, table

WRITERS = {"ours": "reporting-hooks", "summary_writer": "torch SummaryWriter", "wandb_offline": "wandb, offline"}
CALLS = 20


def main(rounds):
    runs = {name: [] for name in WRITERS}
    for _ in range(rounds):
        for name in WRITERS:
            runs[name].append(measure(time_calls, name))
    costs = {name: [median(column) for column in zip(*results, strict=True)] for name, results in runs.items()}
    table(
        "Media, median ms in the call",
        ["", "a 3x512x512 float image of noise", "a histogram of a million values"],
        [[title, *costs[name]] for name, title in WRITERS.items()],
    )
    image, histogram = (
        figure(theirs / own) for theirs, own in zip(costs["summary_writer"], costs["ours"], strict=True)
    )
    print(f"\n{image}x faster than add_image, and {histogram}x faster than add_histogram.")
    print(f"A finished run's images take {measure(size_on_disk):.3f} of the bytes of Pillow's PNGs.")
    first, last = measure(memory_with_the_server_down, 10_000)
    print(f"With visdom down, the job has {first:.0f} MB after 1,000 images and {last:.0f} MB after 10,000.")


def ours():
    from reporting import Histogram, Image, Reporter

    reporter = Reporter(["tensorboard"], timeout=300)
    return (
        lambda tensor, n: reporter.step({"image": Image(tensor)}, n),
        lambda tensor, n: reporter.step({"histogram": Histogram(tensor)}, n),
        reporter.done,
    )


def summary_writer():
    from torch.utils.tensorboard import SummaryWriter

    writer = SummaryWriter("tb")
    return (
        lambda tensor, n: writer.add_image("image", tensor, n),
        lambda tensor, n: writer.add_histogram("histogram", tensor, n),
        writer.close,
    )


def wandb_offline():
    import wandb

    run = wandb.init(mode="offline", settings=wandb.Settings(x_disable_stats=True, console="off"))
    return (
        lambda tensor, n: run.log({"image": wandb.Image((tensor * 255).byte())}),
        lambda tensor, n: run.log({"histogram": wandb.Histogram(tensor.numpy())}),
        run.finish,
    )


def time_calls(name):
    """Each call has new content, and follows a pause as long as a step of training."""
    import torch

    image, histogram, close = globals()[name]()
    costs = []
    for report, make in ((image, lambda: torch.rand(3, 512, 512)), (histogram, lambda: torch.randn(1_000_000))):
        times = []
        for n in range(CALLS):
            tensor = make()
            time.sleep(0.05)
            started = time.perf_counter()
            report(tensor, n)
            times.append(time.perf_counter() - started)
        costs.append(1000 * median(times))
    close()
    return costs


def size_on_disk():
    import numpy as np
    import PIL.Image

    from reporting import Image, Reporter

    ordinary = 0
    with Reporter(timeout=300) as reporter:
        for n in range(1, 21):
            waves = np.sin(np.outer(np.arange(256), np.arange(256)) / (500 * n))
            pixels = (127 + 127 * np.dstack([waves, waves.T**2, -waves])).astype(np.uint8)
            reporter.step({"image": Image(pixels)})
            PIL.Image.fromarray(pixels).save(output := io.BytesIO(), "PNG")
            ordinary += output.tell()
    return sum(path.stat().st_size for path in (reporter.run.dir / "media").iterdir()) / ordinary


def memory_with_the_server_down(count):
    import numpy as np
    import psutil

    from reporting import Image, Reporter

    random, sizes = np.random.default_rng(0), []
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))  # and nothing listens
        reporter = Reporter(["visdom"], options={"visdom": {"server": f"127.0.0.1:{port.getsockname()[1]}"}}, timeout=1)
        for n in range(1, count + 1):
            reporter.step({"loss": 1 / n, "image": Image(random.random((64, 64, 3)))})
            if n in (count // 10, count):
                sizes.append(psutil.Process().memory_info().rss / 1e6)
        reporter.done()
    return sizes
