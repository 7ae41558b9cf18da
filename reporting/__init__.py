"""The reporting layer for training jobs. Only the names here, and those of the documented submodules, are public."""

from .arguments import split_args
from .errors import HookUnavailable, ReportingError
from .meters.meter import Meter
from .parsers import add_argparse_flags, add_click_flags
from .record_file import RecordFile
from .records import Progress, Record, Rewind
from .registry.base import EpochReportingHook, ReportingHook, StepReportingHook, register_reporting
from .reporter import Reporter
from .runs.run import Run
from .runs.stored import read_run

__all__ = [
    "EpochReportingHook",
    "HookUnavailable",
    "Meter",
    "Progress",
    "Record",
    "RecordFile",
    "Reporter",
    "ReportingError",
    "ReportingHook",
    "Rewind",
    "Run",
    "StepReportingHook",
    "add_argparse_flags",
    "add_click_flags",
    "read_run",
    "register_reporting",
    "split_args",
]
