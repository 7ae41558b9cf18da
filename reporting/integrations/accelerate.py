"""A tracker for Hugging Face's accelerate. Importing this module makes `log_with="reporting"` work."""

import sys
from collections.abc import Mapping
from typing import Any

from accelerate import tracking

from reporting import Image, Reporter
from reporting.adapters import LazyReporter

__all__ = ["ReportingTracker"]


class ReportingTracker(tracking.GeneralTracker):  # type: ignore[misc]
    """Reports what an Accelerator logs. Only the main process makes a run.

    Args:
        project: What `init_trackers` passes to a tracker that it makes by name. It is the run's default `task`.
        reporter: A Reporter to use, which is then yours to end.
        **reporter_arguments: Or the arguments for one.
    """

    name = "reporting"
    requires_logging_directory = False

    def __init__(
        self, project: str | Reporter | None = None, reporter: Reporter | None = None, **reporter_arguments: Any
    ) -> None:
        super().__init__()
        if isinstance(project, str):
            reporter_arguments = reporter_arguments if reporter else {"task": project, **reporter_arguments}
        elif project is not None:  # the other adapters take a Reporter first
            reporter = project
        self._lazy = LazyReporter("ReportingTracker", reporter, reporter_arguments, shared=True)

    @property
    def reporter(self) -> Reporter:
        """The reporter, for what accelerate has no call for, such as `rewind` and `note`."""
        return self._lazy.current()

    tracker = reporter

    def start(self) -> None:
        """Begin the run, so that a mistake in the set-up raises before training. Unnamed, each start is a new run."""
        if self._lazy.reporter is None:
            self._lazy.next_run()
        self._lazy.open().is_cut_short, self._lazy.has_trained = False, True

    def store_init_configuration(self, values: Any) -> None:
        """Add `values` to the run's hyperparameters."""
        if self._lazy.owns:
            self._lazy.add_params(values)
        else:
            self.reporter.update_params(values)

    def log(self, values: Mapping[str, Any], step: Any = None, **kwargs: Any) -> None:
        """Report `values` as a STEP at the tick `step`. A prefix such as `eval_` chooses the phase."""
        if type(step) is int and step > self.reporter.updates:  # so that a rewind knows when an evaluation was made
            self.reporter.updates = step
        self.reporter.step(values, step)

    def log_images(self, values: Mapping[str, Any], step: Any = None, dataformats: Any = None, **kwargs: Any) -> None:
        """`log` at `step` for `values` that are each a batch or a list of images, with `dataformats` such as "NHWC"."""
        self.log({key: Image(images, layout=dataformats) for key, images in values.items()}, step)

    def finish(self) -> None:
        """End the run. In a `finally` or `except` block, the exception gives its status."""
        if self._lazy.owns:
            self._lazy.end(sys.exc_info()[1])
        else:
            self._lazy.flush()


if hasattr(tracking, "register_tracker_class"):  # older releases take only an object
    tracking.register_tracker_class(ReportingTracker)
