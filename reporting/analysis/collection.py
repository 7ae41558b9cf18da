"""Many runs at once, for a notebook or a script."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from typing import Any, overload

from .._text.messages import warn
from .._text.tables import as_html
from ..display import format_value
from ..errors import ReportingError, library
from ..mirror.remote_folder import MirrorUnreachable, NoRunThere, RemoteFolder
from .comparison import compare
from .conditions import rows_where
from .finding import Folder, open_run, run_folders
from .frames import StepTable, frame_of
from .hyperparameters import differing_keys
from .mirrored_run import MirroredRow, MirroredRun
from .rows import RunRow, summaries_by_metric, telling_metrics
from .stored import StoredRun

Place = str | os.PathLike[str] | StoredRun


class Runs(Sequence[StoredRun]):
    """A sequence of `runs`, as `read_runs` returns it. Index it by position, by slice or by a run's name.

    Attributes:
        unreadable: The folders of runs that could not be opened, such as those of a later release, each with why.
    """

    def __init__(self, runs: Iterable[StoredRun], unreadable: dict[Folder, str] | None = None) -> None:
        self._runs = list(runs)
        self.unreadable = unreadable or {}

    def __len__(self) -> int:
        return len(self._runs)

    @overload
    def __getitem__(self, index: int | str) -> StoredRun: ...

    @overload
    def __getitem__(self, index: slice) -> "Runs": ...

    def __getitem__(self, index: int | str | slice) -> "StoredRun | Runs":
        if isinstance(index, str):
            return {row.name: row.run for row in rows_of(self)}[index]
        return Runs(self._runs[index]) if isinstance(index, slice) else self._runs[index]

    def __repr__(self) -> str:
        names = [_name_of(run) for run in self._runs[:5]]
        return f"<Runs: {len(self)} {[*names, '...'] if len(self) > 5 else names}>"

    def where(self, *conditions: str) -> "Runs":
        """The runs that meet all `conditions`, such as "lr<0.01", "status=finished", "tag=baseline"."""
        return Runs(row.run for row in rows_where(rows_of(self), conditions))

    def to_pandas(self) -> Any:
        """A DataFrame, one row per run: `name`, `status`, `tags`, ..., `params.lr`, `Valid/acc`, `best.Valid/acc`."""
        pd = library("pandas", "pandas")
        rows = [row.as_dict() for row in rows_of(self)]
        headings = dict.fromkeys(["name", "status", "tags", "started", *(heading for row in rows for heading in row)])
        in_order = sorted(
            headings, key=lambda name: (name.startswith("best."), "/" in name, "." in name and "/" not in name)
        )
        frame = frame_of(rows, in_order)
        frame["started"] = pd.to_datetime(frame["started"], unit="s", utc=True)
        return frame

    def history(self, *metrics: str) -> Any:
        """A DataFrame with one row per step: `run`, `phase`, `tick_type`, `tick`, `time`, and the metrics.

        `metrics` are names or patterns such as "Valid/acc" or "loss"; only the steps that have one are given. Without
        any, all steps are.
        """
        rows = rows_of(self)
        chosen = list(summaries_by_metric(rows, metrics).values()) if rows else []
        table = StepTable(("run", "phase", "tick_type", "tick", "time"))
        for place, row in enumerate(rows):
            own = {(metric.phase, metric.tick_type, metric.name) for column in chosen if (metric := column[place])}
            table.add(row.run.cache, row.name, own if metrics else None)
        return table.to_pandas()

    def compare(
        self,
        *metrics: str | Sequence[str],
        over: str | Sequence[str] = (),
        by: str | Sequence[str] = (),
        pick: str = "last",
        goal: str | None = None,
        at: float | None = None,
        last: int = 1,
        x: str = "tick",
        baseline: str | Sequence[str] = (),
        unfinished: bool = False,
    ) -> Any:
        """The table of `reporting compare` as a DataFrame, with the columns of its CSV. The arguments are its options.

        The command's remarks are in the frame's `attrs["remarks"]`.
        """
        if not self:
            raise ReportingError("There are no runs to compare.")
        names = [name for each in metrics for name in _as_list(each)]
        comparison = compare(
            rows_of(self), names, over=_as_list(over), by=_as_list(by), pick=pick, goal=goal, unfinished=unfinished,
            at=at, last=last, x=x, baseline=_as_list(baseline),
        )  # fmt: skip
        rows = comparison.as_rows()
        frame = frame_of(rows, rows[0])
        frame.attrs["remarks"] = comparison.remarks
        if not comparison.ranked and len(rows) > 1:
            warn("these groups are not ranked. Name a metric, and give goal='min' or goal='max'.")
        return frame

    def _repr_html_(self) -> str:
        rows = rows_of(self)
        shown = rows[-50:]
        keys = differing_keys([row.params for row in rows])[:12]
        names = list(telling_metrics(shown))[:12]
        cells = [
            [row.name, row.status, ", ".join(row.tags), *(str(row.params.get(key, "")) for key in keys)]
            + [row.metrics[name].marked_last if name in row.metrics else "" for name in names]
            for row in shown
        ]
        caption = f"{len(rows):,} runs, the last 50" if len(rows) > 50 else f"{len(rows):,} runs"
        return as_html(["name", "status", "tags", *keys, *names], (map(format_value, row) for row in cells), caption)


def read_runs(*places: Place | Iterable[Place]) -> Runs:
    """The runs in `places`, oldest first: base_dirs, runs folders, runs, or patterns such as "sweep/*/runs/lr*".

    Each may be a URL. By default, those of the working directory. Raises ReportingError for a place that doesn't exist.
    """
    runs = open_runs(_flat_places(places or ["."]))
    for reason in runs.unreadable.values():
        warn(reason)
    return runs


def open_runs(places: Iterable[Place]) -> Runs:
    """`read_runs` without its warnings, for a caller that reports unreadable runs itself."""
    runs: dict[str, StoredRun] = {}
    unreadable: dict[Folder, str] = {}
    for place in places:
        folders = [_folder_of(place)] if isinstance(place, StoredRun) else run_folders(os.fspath(place))
        for folder, run in zip(folders, open_all(folders), strict=True):
            if isinstance(run, StoredRun):
                runs.setdefault(run.location if isinstance(folder, RemoteFolder) else os.path.realpath(folder), run)
            elif not isinstance(run, NoRunThere):
                unreadable[folder] = str(run)
    return Runs(sorted(runs.values(), key=lambda run: (run.info.get("created") or 0, _name_of(run))), unreadable)


def rows_of(runs: Sequence[StoredRun]) -> list[RunRow]:
    """A row for each run, named after its folder; where two share a name, by as much of the path as differs."""
    names = list(map(_name_of, runs))
    counts = Counter(names)
    alike = [run.location.split("/")[:-1] for run, name in zip(runs, names, strict=True) if counts[name] > 1]
    shared = takewhile(lambda parts: len(set(parts)) == 1, zip(*alike, strict=False))
    common = "".join(f"{parts[0]}/" for parts in shared)
    return [
        row_of(run, name if counts[name] == 1 else run.location.removeprefix(common))
        for run, name in zip(runs, names, strict=True)
    ]


def row_of(run: StoredRun, name: str) -> RunRow:
    return MirroredRow(run, name) if isinstance(run, MirroredRun) else RunRow(run, name)


def _as_list(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _name_of(run: StoredRun) -> str:
    return run.location.rpartition("/")[2]


def _folder_of(run: StoredRun) -> Folder:
    return run.fetcher.remote if isinstance(run, MirroredRun) else run.dir


def open_all(folders: Sequence[Folder]) -> list[StoredRun | ReportingError]:
    """Each folder's run, or its error. Remote ones open in parallel; an unreachable store raises, to leave no gaps."""

    def attempt(folder: Folder) -> StoredRun | ReportingError:
        try:
            return open_run(folder)
        except MirrorUnreachable:
            raise
        except ReportingError as error:
            return error

    if not folders or not isinstance(first := folders[0], RemoteFolder):
        return list(map(attempt, folders))
    with ThreadPoolExecutor(first.at_once) as pool:
        return list(pool.map(attempt, folders))


def _flat_places(places: Iterable[Any]) -> Iterator[Place]:
    for place in places:
        if isinstance(place, (str, os.PathLike, StoredRun)):
            yield place
        elif isinstance(place, Iterable) and not isinstance(place, bytes):
            yield from _flat_places(place)
        else:
            raise ReportingError(f"read_runs takes paths, patterns and runs, not a {type(place).__name__}.")
