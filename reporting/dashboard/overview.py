"""The overview: a row for each run, and what is new since the page last asked."""

import math
import time
import zlib
from bisect import bisect_left
from collections.abc import Sequence

from .._text.masking import mask_text
from ..analysis.conditions import rows_where
from ..analysis.grouping import group_runs
from ..analysis.hyperparameters import flattened
from ..analysis.mirrored_run import MirroredRun
from ..analysis.rows import RunRow
from ..display import format_duration, format_tick, is_non_finite
from ..errors import ReportingError
from ..naming import is_loss
from ..records import TRAIN_STEP, Alert
from ..runs.progress import Outlook, read_outlook
from ..views.cells import reached_text
from ..views.health import is_stalled
from ..views.listing import usual_metrics, usual_settings
from .catalog import Catalog, Entry, Unreadable
from .cells import Json, finite, last_cell, param_cell, value_cell
from .details import alert_facts, printed_size

_MAIN_METRICS = 4
_LENGTH_SETTINGS = {  # the settings that give a training's planned length, and their tick types
    **dict.fromkeys(("max_steps", "total_steps", "num_steps", "train_steps", "steps", "max_iters"), "STEP"),
    **dict.fromkeys(("max_epochs", "num_epochs", "num_train_epochs", "n_epochs", "epochs"), "EPOCH"),
}
_LEAST_SILENCE, _SILENCE_IN_RECORDS = 600, 10  # seconds; times the usual wait for a record
_ORDINARY = ("running", "finished", "interrupted")


def news(catalog: Catalog, cursor: str = "", columns: Sequence[str] = (), where: Sequence[str] = ()) -> Json:
    """The runs' rows, with the metrics `columns`. With an earlier answer's `cursor`, only those changed since."""
    revision, entries, unreadable = catalog.revision, [*catalog.entries.values()], catalog.unreadable
    since, known_columns, known_question = cursor.split() if cursor else ("0", "", "")
    if (since, known_question) == (str(revision), question := _digest([columns, where])):
        return {"cursor": cursor}
    rows = [entry.row for entry in entries]
    main = usual_metrics(rows)[:_MAIN_METRICS]
    names = [*main, *columns]
    first = int(since) + 1 if known_columns == _digest(names) else 0
    answer = {
        "cursor": f"{revision} {_digest(names)} {question}",
        "runs": [_run(each, names) for each in entries if each.revision >= first]
        + [_unreadable_run(*each) for each in unreadable.items()],
        "present": [*(each.number for each in entries), *unreadable],
        "matching": None,
        "problem": "",
        "main": main,
        "places": catalog.places,
        "remarks": list(filter(None, catalog.remarks.values())),
        "unread": sum(catalog.unread.values()),
        "now": time.time(),
    }
    try:
        matching = set(rows_where(rows, where))
    except ReportingError as error:
        return answer | {"problem": f"{error} The conditions are not applied."}
    return answer | {"matching": [each.number for each in entries if each.row in matching] if where else None}


def differing(catalog: Catalog, runs: Sequence[int]) -> list[str]:
    """The hyperparameters that tell the `runs` apart."""
    rows = [entry.row for entry in catalog.among(runs)]
    return usual_settings(rows, group_runs(rows))


def run_facts(row: RunRow, version: int = 0) -> Json:
    """A run's facts for the overview, whichever columns are chosen. The `version` changes with its journal."""
    summary = row.summary
    # The journal of a mirror is fetched only when someone looks at its run.
    is_here = not isinstance(row.run, MirroredRun) or row.status == "running"
    alert = row.alerts[-1] if is_here and row.alerts else None
    steps = summary.streams.get(TRAIN_STEP)
    reached = format_tick("STEP", steps.tick) if steps and row.status != "finished" else reached_text(summary)
    return {
        "version": version,
        "shape": f"{len(row.keys)} {summary.count.bit_length()}" if row.status == "running" else str(version),
        "status": row.status,
        "attention": _attention(row, alert),
        "owner": row.owner or "",
        "host": row.run.info.get("host") or "",
        "task": row.task,
        "tags": row.tags,
        "started": finite(row.started),
        "duration": finite(row.duration),
        "seen": finite(row.last_seen or None),
        "printed": printed_size(row.run) if row.status == "running" else 0,
        "reached": {"text": reached, "number": finite(steps.tick) if steps else None},
        "progress": _progress(row) if is_here and row.status != "finished" else None,
        "alert": alert and alert_facts(alert),
        "params": {key: param_cell(key, value) for key, value in flattened(row.params).items()},
    }


def _attention(row: RunRow, alert: Alert | None) -> str:
    """Why someone should look at the run, in a few words."""
    info = row.run.info
    if row.damage:
        return row.damage[0]
    if row.status not in _ORDINARY:
        return mask_text("{type}: {message}".format_map(info["error"])) if info.get("error") else row.status
    if broken := next((it for it in row.summary if is_non_finite(it.last) and is_loss(it.name)), None):
        return f"{broken.phase}/{broken.name} is {value_cell(broken.last)['text']}"
    if row.status != "running":
        return ""
    silence = time.time() - max(row.summary.time, info["started"])
    usual = (row.summary.time - row.started) / row.summary.count if row.summary.count else math.inf
    if is_stalled(row) or silence > max(_LEAST_SILENCE, _SILENCE_IN_RECORDS * usual):
        return f"no progress for {format_duration(silence)}"
    return "has an alert" if alert and alert.time >= info["started"] and alert.level != "info" else ""


def _progress(row: RunRow) -> Json | None:
    """The run's progress, from its meter or trainer; or else from a setting such as `max_steps`, which is named."""
    outlook, basis = read_outlook(row.run.dir, row.run.info["started"]), ""
    for key, length in () if outlook else row.params.items():
        unit = _LENGTH_SETTINGS.get(key.rpartition(".")[2], "")
        stream = row.summary.streams.get(("Train", unit))
        if stream and type(length) is int and 0 < stream.tick <= length:
            outlook, basis = Outlook(stream.tick / length, None), f" of {key}"
            if row.status == "running":  # at the pace of this attempt
                points = row.run.cache.column("Train", unit, next(iter(stream.metrics), ""))
                first = bisect_left(points.times, row.run.info["started"])
                if first < len(points.times):
                    outlook = Outlook.between(*((points.times[n], points.ticks[n] / length) for n in (first, -1)))
    left = outlook.left if outlook and row.status == "running" else None
    return outlook and {"share": outlook.share, "left": finite(left), "basis": basis}


def _run(entry: Entry, names: Sequence[str]) -> Json:
    metrics = entry.row.metrics
    values = {name: last_cell(metrics[name]) for name in names if name in metrics}
    for name in names:
        if name.startswith("best.") and (metric := metrics.get(name.removeprefix("best."))):
            values[name] = value_cell(metric.best)
    return {**entry.facts, "number": entry.number, "name": entry.row.name, "values": values}


def _unreadable_run(number: int, run: Unreadable) -> Json:
    texts = dict.fromkeys(("shape", "owner", "host", "task"), "")
    nothing = {**texts, "version": 0, "tags": [], "reached": {"text": ""}, "params": {}, "values": {}}
    return nothing | {"number": number, "name": run.name, "status": "unreadable", "attention": run.why}


def _digest(value: object) -> str:
    return f"{zlib.crc32(ascii(value).encode()):x}"
