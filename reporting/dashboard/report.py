"""The report: the dashboard's pages, with their data in one file."""

from typing import Any

from ..errors import ReportingError


def save_report(*_: Any, **__: Any) -> None:
    raise ReportingError("The report is being moved to the dashboard's pages.")
