"""Hyperparameters as the `Summary.Value` messages of TensorBoard's HParams table, and back."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from tensorboard.plugins.hparams.api_pb2 import STATUS_SUCCESS
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from .summaries import of_plugin

START_TAG = "_hparams_/session_start_info"


def trial_start(params: Mapping[str, Any], name: str = "", started: float = 0.0) -> Any:
    """The row of the trial `name`, which `started` then, with the flat `params`."""
    cells = {key: _cell(value) for key, value in params.items()}
    return _value("session_start_info", hparams=cells, group_name=name, start_time_secs=started)


def trial(params: Mapping[str, Any], metrics: Sequence[str], domains: Mapping[str, Sequence[Any]]) -> list[Any]:
    """The table's columns, a trial's start and its end, as torch has them: a boolean is a number, and None absent."""

    def plain(value: Any) -> Any:
        return int(value) if isinstance(value, bool) else value

    params = {key: plain(value) for key, value in params.items() if value is not None}
    columns = [
        {
            "name": key,
            "type": "DATA_TYPE_FLOAT64" if "number_value" in _cell(value) else "DATA_TYPE_STRING",
            "domain_discrete": {"values": [_cell(plain(each)) for each in domains[key]]} if key in domains else None,
        }
        for key, value in params.items()
    ]
    table = _value("experiment", hparam_infos=columns, metric_infos=[{"name": {"tag": tag}} for tag in metrics])
    return [table, trial_start(params), _value("session_end_info", status=STATUS_SUCCESS)]


def hparams_in(value: Any) -> dict[str, Any] | None:
    """The hyperparameters in `value`, if it is a trial's start. A whole number comes back as an int."""
    if value.tag != START_TAG:
        return None
    given = HParamsPluginData.FromString(value.metadata.plugin_data.content).session_start_info.hparams
    found = {name: getattr(item, item.WhichOneof("kind") or "string_value") for name, item in sorted(given.items())}
    whole = {name for name, item in found.items() if type(item) is float and item.is_integer() and abs(item) <= 2**53}
    return {name: int(item) if name in whole else item for name, item in found.items()}


def _cell(value: Any) -> dict[str, Any]:
    """The table holds finite doubles, so a long seed, an infinity and NaN go as JSON text, as a list does."""
    if isinstance(value, bool):
        return {"bool_value": value}
    if (isinstance(value, int) and abs(value) <= 2**53) or (isinstance(value, float) and math.isfinite(value)):
        return {"number_value": value}
    return {"string_value": value if isinstance(value, str) else json.dumps(value)}


def _value(part: str, **fields: Any) -> Any:
    about = HParamsPluginData(**{part: fields}).SerializeToString()
    return of_plugin("hparams", f"_hparams_/{part}", None, about)
