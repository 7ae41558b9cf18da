"""Embeddings for TensorBoard's projector, which reads files beside the events."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig

from .._os.files import read_inside, replace_inside
from ..media.arrays import to_numpy
from .pictures import picture_of, png_of

_CONFIG_FILE = "projector_config.pbtxt"


def write_embedding(
    folder: Path, tag: str, step: int, points: Any, labels: Any, header: Sequence[str] | None, images: Any
) -> None:
    """Add an embedding to those in `folder`, in the place of one with the same `tag` and `step`."""
    points = to_numpy(points)
    if points.ndim != 2 or any(given is not None and len(given) != len(points) for given in (labels, images)):
        raise ValueError(f"its mat has the shape {points.shape}. Pass a row for each point, label and image")
    config = ProjectorConfig()
    with suppress(FileNotFoundError, text_format.ParseError):
        text_format.Parse(read_inside(folder, _CONFIG_FILE), config)
    name = f"{tag}:{step:05d}"
    entry = next((entry for entry in config.embeddings if entry.tensor_name == name), None) or config.embeddings.add()
    entry.Clear()
    subfolder = f"{step:05d}/" + re.sub(r"[%/\\]", lambda found: f"%{ord(found[0]):02x}", tag)

    def write(file: str, parts: Iterable[bytes]) -> str:
        replace_inside(folder, f"{subfolder}/{file}", parts)
        return f"{subfolder}/{file}"

    entry.tensor_name, entry.tensor_path = name, write("tensors.tsv", (_line(row.tolist()) for row in points))
    if labels is not None:
        rows = [header, *labels] if header else [[label] for label in labels]
        entry.metadata_path = write("metadata.tsv", map(_line, rows))
    if images is not None:
        images = to_numpy(images)
        across, (height, width) = math.ceil(math.sqrt(len(images))), images.shape[2:]
        grid = picture_of(images, "NCHW", across)
        side = max(grid.size)  # the projector wants a square
        entry.sprite.image_path = write("sprite.png", [png_of(grid.crop((0, 0, side, side)))])
        entry.sprite.single_image_dim.extend([width, height])
    replace_inside(folder, _CONFIG_FILE, [text_format.MessageToString(config).encode()])


def _line(cells: Iterable[Any]) -> bytes:
    """A tab or a line break in a label would shift all labels after it."""
    plain = (cell.item() if getattr(cell, "ndim", None) == 0 else cell for cell in cells)
    texts = (re.sub(r"[\t\r\n]", " ", cell) if isinstance(cell, str) else str(cell) for cell in plain)
    return "\t".join(texts).encode(errors="backslashreplace") + b"\n"
