"""wandb's media and table types, with the arguments that wandb's take."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import import_module
from typing import Any

import reporting

_LONGEST_ARRAY = 32  # wandb makes a histogram of a longer one
_DEEPEST = 16


class Image(reporting.Image):
    """A picture, with its channels first in a torch tensor and last in an array. Masks and boxes are not kept."""

    def __init__(self, data_or_path: Any, mode: object = None, caption: str | None = None, **unused: object) -> None:
        data_or_path = data_or_path.gcf() if _is_pyplot(data_or_path) else data_or_path
        layout, shape = "CHW" if hasattr(data_or_path, "detach") else "HWC", getattr(data_or_path, "shape", ())
        fits = len(shape) == len(layout) and shape[layout.index("C")] in (1, 3, 4)
        super().__init__(data_or_path, caption=caption, layout=layout if fits else None)


class Audio(reporting.Audio):
    def __init__(self, data_or_path: Any, sample_rate: int | None = None, caption: str | None = None) -> None:
        super().__init__(data_or_path, sample_rate=sample_rate, caption=caption)


class Video(reporting.Video):
    def __init__(self, data_or_path: Any, caption: str | None = None, fps: float | None = None, format: object = None):
        layout = {4: "TCHW", 5: "NTCHW"}.get(getattr(data_or_path, "ndim", 0))
        super().__init__(data_or_path, fps=fps or 4, caption=caption, layout=layout)


class Histogram(reporting.Histogram):
    def __init__(self, sequence: Any = None, np_histogram: Any = None, num_bins: int = 64) -> None:
        if np_histogram is None:
            super().__init__(sequence, bins=num_bins)
        else:
            vars(self).update(vars(self.from_bins(list(np_histogram[1]), list(np_histogram[0]))))


class Table:
    """Rows that may still grow. Each `log` keeps them as they are then."""

    def __init__(
        self, columns: Iterable[Any] | None = None, data: Any = None, rows: Any = None, dataframe: Any = None,
        **unused: object,
    ) -> None:  # fmt: skip
        given: Any = next((each for each in (dataframe, data, rows) if each is not None), [])
        if hasattr(given, "itertuples"):
            columns, given = given.columns, given.itertuples(index=False)
        self.columns = ["Input", "Output", "Expected"] if columns is None else list(columns)
        self.data = [list(row) for row in given]

    def add_data(self, *row: Any) -> None:
        self.data.append(list(row))

    add_row = add_data

    def add_column(self, name: Any, data: Iterable[Any], optional: object = False) -> None:
        cells = list(data)
        self.columns.append(name)
        self.data = [[*row, cell] for row, cell in zip(self.data or [[]] * len(cells), cells, strict=False)]

    def get_column(self, name: Any) -> list[Any]:
        return [row[self.columns.index(name)] for row in self.data]

    def get_dataframe(self) -> Any:
        return import_module("pandas").DataFrame(self.data, columns=self.columns)

    def iterrows(self) -> Iterator[tuple[int, list[Any]]]:
        return enumerate(self.data)


class _NotKept:
    """Takes any arguments and any call, so that training goes on."""

    def __init__(self, *arguments: object, **named: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("shape", "dtype", "ndim"):
            raise AttributeError(name)
        return lambda *arguments, **named: self


class Artifact(_NotKept):
    """Nothing is uploaded, and logging it says so."""

    def __init__(self, name: str, type: str = "", description: str | None = None, metadata: Any = None, **_: object):
        self.name, self.type, self.description, self.metadata = name, type, description, dict(metadata or {})

    def new_file(self, name: str, mode: str = "w", encoding: str | None = None) -> Any:
        import tempfile

        return tempfile.TemporaryFile(mode.replace("x", "w"), encoding=encoding)


class _Plots:
    """`wandb.plot`. A chart of a table is kept as that table."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda table=None, *arguments, **named: table if isinstance(table, Table) else _NotKept()


Html = Molecule = Object3D = Plotly = _NotKept
plot = _Plots()
_MEDIA = (reporting.Image, reporting.Audio, reporting.Video, reporting.Histogram, reporting.Table)


def is_media(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, _MEDIA)


def _is_pyplot(value: object) -> bool:
    return value is sys.modules.get("matplotlib.pyplot", ...)


def reportable(data: Any, warn: Callable[[str], None], depth: int = 0) -> Any:
    """`data`, with the values that only wandb knows turned into those that a reporter takes."""
    if not isinstance(data, Mapping) or depth > _DEEPEST:
        return data
    values = dict(data)
    for key, value in data.items():
        if ndim := getattr(value, "ndim", None):
            if (
                not hasattr(value, "columns")
                and (ndim > 1 or len(value) > _LONGEST_ARRAY)
                and math.prod(value.shape) > 1
            ):
                values[key] = reporting.Histogram(value)
        elif ndim == 0 or isinstance(value, float | int | str):
            continue
        elif _is_pyplot(value):
            values[key] = Image(value)
        elif isinstance(value, Table):
            rows = [[type(cell).__name__ if is_media(cell) else cell for cell in row] for row in value.data]
            values[key] = reporting.Table(rows, columns=value.columns)
        elif isinstance(value, _NotKept):
            warn(f"'{key}' is left out: wandb's charts, HTML and 3D objects are not kept. Log an Image or a Table.")
            del values[key]
        else:
            values[key] = reportable(value, warn, depth + 1)
    return values
