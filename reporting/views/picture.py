"""Charts as a PNG or SVG file, drawn by matplotlib."""

import importlib.util
import math
import warnings
from collections.abc import Sequence
from pathlib import Path

from ..errors import ReportingError, install_hint
from .charts import Chart

_ACROSS = 3
_FEW_POINTS = 40


def check_picture(path: Path) -> None:
    """Raise now what would otherwise come after a long read."""
    if path.suffix.lower() not in (".png", ".svg"):
        raise ReportingError(f"--output makes a PNG or an SVG, so end its name in .png or .svg; got {path}.")
    if not path.parent.is_dir():
        raise ReportingError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    if importlib.util.find_spec("matplotlib") is None:
        raise ReportingError(f"--output needs matplotlib, which is missing. {install_hint('plot')}")


def save_picture(charts: Sequence[Chart], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    if not charts:
        raise ReportingError("There is no curve to draw: no number changes in these records. Name one with --metric.")
    across = 2 if len(charts) == 4 else min(_ACROSS, len(charts))
    down = math.ceil(len(charts) / across)
    # A dollar sign in a name is no formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "axes.formatter.useoffset": False}):
        figure = Figure(figsize=(5 * across, 3.4 * down), layout="constrained")
        for number, chart in enumerate(charts, 1):
            axes = figure.add_subplot(down, across, number, title=chart.title, xlabel=chart.unit)
            lines = []
            for curve in chart.curves:
                xs, ys = zip(*curve.points, strict=True)
                marker = "." if len(xs) <= _FEW_POINTS or curve.remark else ""
                lines += axes.plot(xs, ys, color=f"C{curve.hue}", marker=marker, linewidth=1.2)
            labels = [f"{curve.label} ({curve.remark})" if curve.remark else curve.label for curve in chart.curves]
            axes.legend(lines, labels, fontsize="small")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.grid(alpha=0.3)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")
                figure.savefig(path, dpi=130)
        except OSError as error:
            raise ReportingError(f"Cannot write {path}: {error.strerror}. Choose another --output.") from None
        except (ValueError, OverflowError) as error:
            raise ReportingError(f"matplotlib can't draw these values ({error}). Pick others with --metric.") from None
