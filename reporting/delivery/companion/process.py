"""Starts the companion process."""

import os
import subprocess
import sys
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

_PROGRAM = (
    "import sys; fd, *sys.path = sys.argv[1:]; del sys.argv[1:]; "
    "from reporting.delivery.companion.main import main; main(int(fd))"
)


class Launcher:
    """Starts each companion with the environment, working directory and `sys.path` that the job has now."""

    def __init__(self) -> None:
        self._environment = dict(os.environ)
        self._path = [*(entry for entry in sys.path if isinstance(entry, str)), str(Path(__file__).parents[3])]
        try:
            self._cwd: str | None = os.getcwd()
        except OSError:
            self._cwd = None

    def launch(self) -> tuple["subprocess.Popen[bytes]", Connection]:
        """Raises OSError. It has its own session, so that Ctrl-C and a kill of the job's group miss it."""
        if not sys.executable or getattr(sys, "frozen", False):
            raise OSError("this program has no Python executable")
        ours, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *self._path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd=self._cwd,
                env=self._environment,
                start_new_session=True,
            )
        return process, ours
