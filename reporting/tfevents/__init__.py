"""TensorBoard's format, on its own protos: for the hook, SummaryWriter and the importer. It needs the extra.

The names here load neither numpy nor Pillow. The modules that make summaries of arrays do.
"""

from .files import frame_summary, header, read_events, scalar_packer
from .hparams import hparams_in, trial_start
from .summaries import audio, histogram, image, scalar, text
from .tags import TagNames

__all__ = [
    "TagNames",
    "audio",
    "frame_summary",
    "header",
    "histogram",
    "hparams_in",
    "image",
    "read_events",
    "scalar",
    "scalar_packer",
    "text",
    "trial_start",
]
