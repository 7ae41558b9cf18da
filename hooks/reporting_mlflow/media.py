"""Media as MLflow's artifacts. Its own `log_image` and `log_table` add an item again each time that it is sent."""

import hashlib
import io
import json
import math
import re
import tempfile
from pathlib import Path
from typing import Any

from reporting import MediaFile, Record, ReportingError, Run
from reporting.media import Bins

_IMAGES_TAG, _TABLES_TAG = "mlflow.loggedImages", "mlflow.loggedArtifacts"
_LONGEST_KEY, _LONGEST_TAG = 120, 5000
_THUMBNAIL = (256, 256)
_CHART = (512, 256)


def log_item(client: Any, run_id: str, record: Record, key: str, run: Run) -> None:
    """Upload one media item. Its key and tick give the artifact's name, so a repeat or a redone step overwrites it."""
    name, item = _artifact_name(f"{record.phase}/{record.tick_type}/{key}"), record.media[key]
    try:
        files = _files(name, record.tick, int(run.info["created"] * 1000), item.within(run.dir))
    except ReportingError as error:
        run.warn(f"MLflow lacks an item of '{key}': {error}.")
        return
    with tempfile.TemporaryDirectory() as folder:
        for path, data in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(data)
        client.log_artifacts(run_id, folder)
    if any(path.startswith("images/") for path in files):
        client.set_tag(run_id, _IMAGES_TAG, True, synchronous=True)
    if item.kind == "table":
        _list_table(client, run_id, next(iter(files)))


def _files(name: str, tick: float, timestamp: int, item: MediaFile) -> dict[str, bytes]:
    step, exact = math.floor(tick), re.sub(r"\W", "_", str(tick))
    stem = f"{item.kind}/{name}/step-{step}-{exact}"
    # MLflow's page finds the key and the step in an image's name.
    image_stem = f"images/{name}+step+{step}+timestamp+{timestamp}+{exact}"
    if item.kind == "table":
        cells = item.read_cells()
        return {f"{stem}.json": json.dumps({"columns": cells.columns, "data": cells.rows}).encode()}
    data = item.read_bytes()
    files = _image_files(image_stem, data) if item.kind == "image" else {stem + item.path.suffix: data}
    if item.kind == "histogram":
        files.update(_image_files(image_stem, _chart(item.read_bins(), item.summary())))
    if item.caption:
        files[f"captions/{name}/step-{step}-{exact}.txt"] = item.caption.encode()
    return files


def _image_files(stem: str, data: bytes) -> dict[str, bytes]:
    """The files that MLflow's page wants for an image: a PNG, and a thumbnail for its grid."""
    import PIL.Image

    image = PIL.Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP"])
    is_png, image = image.format == "PNG", image.convert("RGBA" if image.has_transparency_data else "RGB")
    whole = data if is_png else _encoded(image, "PNG")
    image.thumbnail(_THUMBNAIL)
    return {f"{stem}.png": whole, f"{stem}+compressed.webp": _encoded(image, "WEBP")}


def _chart(bins: Bins, about: str) -> bytes:
    """MLflow has no histograms, so one is drawn."""
    import PIL.Image
    import PIL.ImageDraw

    width, height = _CHART
    image = PIL.Image.new("RGB", _CHART, "white")
    draw, floor, tallest = PIL.ImageDraw.Draw(image), height - 24, max(bins.counts, default=1)
    for count, (left, right) in zip(bins.counts, bins.spans(), strict=True):
        if count:
            draw.rectangle((left * (width - 1), floor * (1 - 0.95 * count / tallest), right * width, floor), "#4c78a8")
    draw.text((4, floor + 6), about, "black")
    return _encoded(image, "PNG")


def _encoded(image: Any, form: str) -> bytes:
    output = io.BytesIO()
    image.save(output, form)
    return output.getvalue()


def _list_table(client: Any, run_id: str, path: str) -> None:
    """List `path` in the tag that makes the page show it as a table. A tag is short, so the oldest entries drop out."""
    listed = json.loads(client.get_run(run_id).data.tags.get(_TABLES_TAG, "[]"))
    if (entry := {"path": path, "type": "table"}) not in listed:
        listed.append(entry)
        while len(json.dumps(listed)) > _LONGEST_TAG:
            del listed[0]
        client.set_tag(run_id, _TABLES_TAG, json.dumps(listed), synchronous=True)


def _artifact_name(key: str) -> str:
    """One part of a path, with `~` for `/` as in MLflow. A key that needs other changes gets a hash appended."""
    name = re.sub(r"[^\w. /-]", "_", key, flags=re.ASCII).replace("..", "__")[:_LONGEST_KEY]
    suffix = "" if name == key else "__" + hashlib.sha1(key.encode(), usedforsecurity=False).hexdigest()[:10]
    return name.replace("/", "~") + suffix
