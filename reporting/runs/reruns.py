"""A training that starts again from the beginning, in a run that has ever finished, goes into a run of its own.

That is `<name>-rerun-<n>`. A job that is killed in it, and asks to resume `<name>`, finds it by that name.
"""

import copy
import glob
import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any

from .._os.files import read_inside, replace_inside
from .._values.config import dotted
from ..journal.lines import note_line
from ..journal.rewinding import restore
from ..journal.scanning import records_between
from ..journal.writer import Journal
from ..naming import is_seed, training_curves
from ..records import TRAIN_EPOCH, Stream, Tick
from .attempts import is_training, own_facts
from .info_file import info_if_any
from .run import is_run

_RECORDS_COMPARED = 2000  # from the start of each training
_LONGEST_STEM = 180  # bytes


def latest_rerun(folder: Path, home: Path, fetch: Callable[[Path], object] = id) -> Path:
    """The run in `folder`, or the last of its reruns in `home`. `fetch` may bring a run from a mirror."""
    fetch(folder)
    if not (first := info_if_any(folder)):
        return folder
    latest = folder
    for number in count(_last_number(home, folder.name) or 1):
        later, info = home / f"{_stem(folder.name)}{number}", info_if_any(latest)
        if is_run(later) or info.get("status") == "finished" or info.get("finished_seq"):
            fetch(later)
        if info_if_any(later).get("created", -1) < first["created"]:  # none, or one of an earlier run of this name
            break
        latest = later
    return latest


def free_folders(home: Path, name: str) -> Iterator[Path]:
    """Where the next rerun of the run `name` can go."""
    return (home / f"{_stem(name)}{number}" for number in count(_last_number(home, name) + 1))


class FinishedTraining:
    """Decides whether a new attempt continues the finished training in `journal`, or starts it again.

    `info` is the run's, and `earlier` is the run's info from before the attempt.
    """

    def __init__(self, journal: Journal, info: dict[str, Any], earlier: dict[str, Any]) -> None:
        self.is_in_doubt, self._has_begun_again = True, False
        self._journal, self._info = journal, info
        self._info_then = {**copy.deepcopy(info), "goals": earlier["goals"], "tags": earlier.get("tags")}
        self._state, self._offset = journal.current_state(), journal.extent()[0]
        self._went_back_to: dict[tuple[Stream, str], Tick] = {}
        old, new = dotted(earlier["config"]), dotted(own_facts(info)["config"])
        seeds = filter(is_seed, old.keys() & new.keys()) if earlier["status"] == "finished" else ()
        self._has_new_seed = any(new[key] != old[key] for key in seeds)

    def is_begun_again(self, metrics: Mapping[str, Any], tick: Tick | None, stream: Stream) -> bool:
        """Whether this record starts one of the training's curves again. Only a metric's own ticks show that."""
        if not self.is_in_doubt:
            return False
        numbers = ((stream, name) for name, value in metrics.items() if isinstance(value, (int, float)))
        known = [curve for curve in numbers if curve in self._first_ticks]
        self.is_in_doubt = self._journal.state.seq < self._state.seq + _RECORDS_COMPARED or bool(self._went_back_to)
        if tick is None:  # the journal counts on, and only an epoch's number could tell
            self.is_in_doubt &= not known or stream != TRAIN_EPOCH
            return False
        for curve in known:
            is_behind = tick <= (self._state.ticks.get(stream, 0) if self._has_new_seed else self._first_ticks[curve])
            # A job that reports less often than before shows by its second tick that it has counted from 0.
            if is_behind or tick >= 2 * self._went_back_to.get(curve, math.inf):
                self._has_begun_again = True
                return True
            if curve in self._went_back_to or tick > self._state.ticks.get(stream, 0):
                self.is_in_doubt = False
            self._went_back_to[curve] = tick
        return False

    def is_at_start(self, tick: Tick | None, epoch: Tick | None) -> bool:
        """Whether a job that goes on from this step, or from the end of this epoch, has trained nothing yet."""
        if not self.is_in_doubt:
            return False
        if tick is None:
            epochs = [first for (stream, _), first in self._first_ticks.items() if stream == TRAIN_EPOCH]
            self._has_begun_again = (epoch or 0) < min(epochs, default=1)
        else:
            self._has_begun_again = tick <= 0
        return self._has_begun_again

    def undo(self) -> list[dict[str, Any]]:
        """If the attempt has begun again, leave the run as it was, and return the lines that it has reported."""
        if self._has_begun_again:
            self._info.update(self._info_then)
            for key in self._info.keys() - self._info_then.keys():
                del self._info[key]
            with suppress(OSError):
                return self._take_back(self._info["started"])
        return []

    def _take_back(self, since: float) -> list[dict[str, Any]]:
        journal, then, offset = self._journal, self._state, self._offset
        lines: list[dict[str, Any]] = []
        end = journal.extent()[0]
        while chunk := journal.lines_at(offset, end):
            lines += map(json.loads, chunk.splitlines())
            offset += len(chunk)
        new = [line for line in lines if line["kind"] in ("step", "note", "alert") and line["time"] >= since]
        restore(journal, then, [line["seq"] for line in new if line["kind"] == "step" and "from" in line])
        if changed := {name: value for name, value in then.notes.items() if journal.state.notes.get(name) != value}:
            journal.append_line(note_line(changed, journal.warnings))
        unique = {(line["kind"], line["time"]): line for line in new if "from" not in line}  # a rewind repeats some
        return [{key: value for key, value in line.items() if key != "check"} for line in unique.values()]

    @cached_property
    def _first_ticks(self) -> dict[tuple[Stream, str], Tick]:
        """The first tick of each curve that can show a restart: training curves that advance, and epochs."""
        firsts: dict[tuple[Stream, str], Tick] = {}
        moving = set()
        with suppress(OSError):
            records = records_between(self._journal, 1, self._info["finished_seq"], self._state.superseded)
            for record in islice(records, _RECORDS_COMPARED):
                for name in () if record.extra else record.metrics:
                    if firsts.setdefault((record.stream, name), record.tick) != record.tick:
                        moving.add((record.stream, name))
        curves = [curve for curve in firsts if is_training(curve[0][0], self._state)] or list(moving)
        epochs = [curve for curve in curves if curve[0] == TRAIN_EPOCH]
        curves = [curve for curve in curves if curve in moving] or curves
        progress_metrics = training_curves({name for _, name in curves}, with_returns=False)  # episodes end at any step
        return {curve: firsts[curve] for curve in (*curves, *epochs) if curve[1] in progress_metrics or curve in epochs}


def carry_over(lines: list[dict[str, Any]], source: Path, journal: Journal) -> None:
    """Append what `undo` has returned in the run at `source` to the rerun's `journal`."""
    for line in lines:
        for item in line.get("media", {}).values():
            with suppress(OSError):
                replace_inside(journal.path.parent, item["file"], [read_inside(source, item["file"])])
        journal.append_line({key: value for key, value in line.items() if key != "updates"})


def _stem(name: str) -> str:
    return f"{name.encode()[:_LONGEST_STEM].decode(errors='ignore')}-rerun-"


def _last_number(home: Path, name: str) -> int:
    ends = (each.removeprefix(_stem(name)) for each in glob.glob(f"{glob.escape(_stem(name))}*", root_dir=home))
    return max((int(end) for end in ends if end.isdecimal()), default=0)
