"""What the job prints."""

import os

from reporting import Hook, OutputCapture, Record, ReportingError, Run


class OutputHook(Hook):
    """Keeps what the job prints on both streams, with secrets masked, as its attempt's `output`.

    Of more than `megabytes`, it keeps the start and the end.
    """

    resume_from = "now"

    def __init__(self, run: Run, megabytes: float = 10.0) -> None:
        if not 0 < megabytes <= 1000:
            raise ReportingError(f"megabytes must be above 0 and at most 1000, not {megabytes}.")
        self._capture: OutputCapture | None = None
        if (run.info["pid"], run.attempt.status) == (os.getpid(), "running"):  # a replay is not the job
            try:
                self._capture = OutputCapture(run, round(megabytes * 1e6))
            except OSError as error:
                run.warn(f"what the job prints is not kept in {run.dir} ({error.strerror}).")

    def steps(self, records: list[Record]) -> None:
        """Records are no part of the output."""

    def heartbeat(self) -> None:
        if self._capture:
            self._capture.share_secrets()

    def update_params(self, params: dict[str, object]) -> None:
        self.heartbeat()

    def done(self) -> None:
        if self._capture:
            self._capture.close()
