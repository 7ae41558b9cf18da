"""Arrays and layouts as `Summary.Value` messages, with the content that torch's writer gives them."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.util.tensor_util import make_tensor_proto

from ..media.arrays import to_numpy
from . import summaries
from .summaries import of_plugin

_MOST_THRESHOLDS = 127


def tensor(tag: str, values: Any) -> Any:
    return of_plugin("tensor", tag, make_tensor_proto(to_numpy(values)))


def histogram(tag: str, values: Any, bins: Any, max_bins: int | None) -> Any:
    """A histogram of `values`, without NaN and the infinities."""
    values = values.astype(float).ravel()
    if not (values := values[np.isfinite(values)]).size:
        raise ValueError("none of its values is finite")
    counts, edges = np.histogram(
        values, _tensorflow_edges() if isinstance(bins, str) and bins == "tensorflow" else bins
    )
    if max_bins is not None and len(counts) > max_bins:
        starts = np.arange(0, len(counts), len(counts) // max_bins)
        counts, edges = np.add.reduceat(counts, starts), np.append(edges[starts], edges[-1])
    if not counts.any():
        raise ValueError("none of its values lies within its bins")
    first, last = np.flatnonzero(counts)[[0, -1]]
    # TensorBoard takes right edges only, so an empty bin stands before the first to give its left edge.
    limits, counts = edges[first : last + 2], [0, *counts[first : last + 1]]
    moments = (values.min(), values.max(), len(values), values.sum(), values.dot(values))
    return summaries.histogram(tag, moments, limits, counts)


def pr_curve(tag: str, labels: Any, predictions: Any, thresholds: int, weights: Any) -> Any:
    thresholds = min(thresholds, _MOST_THRESHOLDS)
    positive, weights = to_numpy(labels).astype(float), 1.0 if weights is None else to_numpy(weights)
    passed = np.floor(to_numpy(predictions) * (thresholds - 1))  # the highest threshold that each one passes

    def at_or_above(amounts: Any) -> Any:
        return np.histogram(passed, thresholds, (0, thresholds - 1), weights=amounts)[0][::-1].cumsum()[::-1]

    true, false = at_or_above(positive * weights), at_or_above((1 - positive) * weights)
    precision, recall = true / np.maximum(true + false, 1e-7), true / max(true[0], 1e-7)
    return raw_pr_curve(tag, [true, false, false[0] - false, true[0] - true, precision, recall], thresholds)


def raw_pr_curve(tag: str, rows: Sequence[Any], thresholds: int) -> Any:
    """`rows` are the true and false positives, the true and false negatives, the precision and the recall."""
    from tensorboard.plugins.pr_curve.plugin_data_pb2 import PrCurvePluginData

    about = PrCurvePluginData(num_thresholds=min(thresholds, _MOST_THRESHOLDS)).SerializeToString()
    return of_plugin("pr_curves", tag, _floats(np.stack([to_numpy(row) for row in rows])), about)


def mesh(tag: str, vertices: Any, colors: Any, faces: Any, config: Mapping[str, Any] | None) -> list[Any]:
    from tensorboard.plugins.mesh import metadata
    from tensorboard.plugins.mesh.plugin_data_pb2 import MeshPluginData

    given = {MeshPluginData.VERTEX: vertices, MeshPluginData.FACE: faces, MeshPluginData.COLOR: colors}
    parts = {kind: to_numpy(part) for kind, part in given.items() if part is not None}
    if any(part.ndim != 3 for part in parts.values()):
        raise ValueError("its vertices, colors and faces must each have the shape (batch, count, 3)")
    kinds, settings = metadata.get_components_bitmask(list(parts)), json.dumps(config or {}, sort_keys=True)
    return [
        Summary.Value(
            tag=metadata.get_instance_name(tag, kind),
            tensor=_floats(part),
            metadata=metadata.create_summary_metadata(tag, None, kind, kinds, part.shape, json_config=settings),
        )
        for kind, part in parts.items()
    ]


def custom_scalars(layout: Mapping[str, Mapping[str, Sequence[Any]]]) -> Any:
    from tensorboard.plugins.custom_scalar.layout_pb2 import Layout

    def chart(title: str, kind: str, tags: Sequence[str]) -> dict[str, Any]:
        if kind != "Margin":
            return {"title": title, "multiline": {"tag": tags}}
        if len(tags) != 3:
            raise ValueError(f"the margin chart '{title}' needs three tags: the value, the lower and the upper bound")
        return {"title": title, "margin": {"series": [dict(zip(("value", "lower", "upper"), tags, strict=True))]}}

    categories = [
        {"title": category, "chart": [chart(title, *content) for title, content in charts.items()]}
        for category, charts in layout.items()
    ]
    encoded = make_tensor_proto(Layout(category=categories).SerializeToString())
    return of_plugin("custom_scalars", "custom_scalars__config__", encoded)


@cache
def _tensorflow_edges() -> Any:
    """TensorFlow's default bin edges: each 10% further from 0 than the last, from 1e-12 to 1e20."""
    rising = np.cumprod([1e-12, *[1.1] * 800])
    rising = rising[rising < 1e20]
    return np.concatenate([-rising[::-1], [0], rising])


def _floats(array: Any) -> Any:
    return summaries.tensor("float", array.ravel().tolist(), array.shape)
