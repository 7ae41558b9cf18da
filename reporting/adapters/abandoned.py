"""Ends the runs that adapters have built and the program has let go of, as a search does with each trial's."""

import gc
import weakref

from ..recording.recorder import Recorder
from ..reporter import Reporter

_built: dict[Recorder, "weakref.ref[Reporter]"] = {}


def remember(reporter: Reporter) -> None:
    _built[reporter._recorder] = weakref.ref(reporter)


def end_abandoned() -> None:
    """Left open, they would use up the process's files, and a later trial's exception would fail them all."""
    if any(recorder.session for recorder in list(_built)):
        gc.collect()  # a trainer and its callbacks refer to each other
    for recorder, reporter in list(_built.items()):
        if reporter() is None or recorder.session is None:
            _built.pop(recorder, None)
            if recorder.session:
                recorder.end_after(None)
