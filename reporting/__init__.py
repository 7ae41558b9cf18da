"""The reporting layer for training jobs. Only the names here, and those of the documented submodules, are public."""

import sys
from typing import TYPE_CHECKING, Any

if sys.platform == "win32":
    raise ImportError(
        "reporting-hooks needs a POSIX system, for its locks and signals. On Windows, run your job under WSL: "
        "type `wsl --install`, and install the package there."
    )

from .errors import HookUnavailable, LoginRefused, Refused, ReportingError, error_for_status, meaning_of
from .hookspec import Hook
from .records import Alert, Progress, Record, Rewind
from .registry.base import EpochReportingHook, ReportingHook, StepReportingHook, register_reporting
from .reporter import Reporter
from .runs.hook_files.record_file import RecordFile
from .runs.run import Attempt, Run
from .runs.state_file import StateFile
from .settings.arguments import split_args
from .settings.parsers import add_argparse_flags, add_click_flags

if TYPE_CHECKING:
    from .analysis.cache import SummaryCache
    from .analysis.collection import Runs, read_runs
    from .analysis.finding import read_run
    from .analysis.mirrored_run import MirrorWriter
    from .analysis.steps import by_step
    from .analysis.summary import MetricSummary, Summary
    from .attached import attach
    from .integrations.summary_writer import SummaryWriter
    from .media import Audio, Histogram, Image, MediaFile, Table, Video
    from .meters.meter import Meter
    from .naming import TIMINGS, metric_column, metric_matches
    from .output.capture import OutputCapture

__all__ = [
    "TIMINGS",
    "Alert",
    "Attempt",
    "Audio",
    "EpochReportingHook",
    "Histogram",
    "Hook",
    "HookUnavailable",
    "Image",
    "LoginRefused",
    "MediaFile",
    "Meter",
    "MetricSummary",
    "MirrorWriter",
    "OutputCapture",
    "Progress",
    "Record",
    "RecordFile",
    "Refused",
    "Reporter",
    "ReportingError",
    "ReportingHook",
    "Rewind",
    "Run",
    "Runs",
    "StateFile",
    "StepReportingHook",
    "Summary",
    "SummaryCache",
    "SummaryWriter",
    "Table",
    "Video",
    "add_argparse_flags",
    "add_click_flags",
    "attach",
    "by_step",
    "error_for_status",
    "meaning_of",
    "metric_column",
    "metric_matches",
    "read_run",
    "read_runs",
    "register_reporting",
    "split_args",
]

if "mead.tasks" in sys.modules:  # mead is importing a hook's `module`, and is about to build its hooks
    from .integrations._mead_bridge import connect_to_mead

    connect_to_mead()


_LOADED_ON_USE = {
    "Meter": ".meters.meter",
    **dict.fromkeys(("Runs", "read_runs"), ".analysis.collection"),
    **dict.fromkeys(("TIMINGS", "metric_column", "metric_matches"), ".naming"),
    "MirrorWriter": ".analysis.mirrored_run",
    "OutputCapture": ".output.capture",
    "attach": ".attached",
    "read_run": ".analysis.finding",
    "SummaryWriter": ".integrations.summary_writer",
    "SummaryCache": ".analysis.cache",
    "by_step": ".analysis.steps",
    **dict.fromkeys(("MetricSummary", "Summary"), ".analysis.summary"),
    **dict.fromkeys(("Audio", "Histogram", "Image", "MediaFile", "Table", "Video"), ".media"),
}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'reporting' has no attribute {name!r}")
    from importlib import import_module

    value = globals()[name] = getattr(import_module(_LOADED_ON_USE[name], __name__), name)
    return value
