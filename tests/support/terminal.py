"""A child process on a real pty, and the screen that a person would see."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time

import pyte

_AMBIENT = ("COLUMNS", "LINES", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE", "PYTHONUNBUFFERED")


class Terminal:
    """Standard input is a pipe, so a job can wait in `sys.stdin.readline()` until the test calls `release`."""

    def __init__(self, command, columns=100, rows=60, **env):
        self.screen = pyte.Screen(columns, rows)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self._master, slave = pty.openpty()
        self.resize(columns, rows)
        inherited = {name: value for name, value in os.environ.items() if name not in _AMBIENT}
        env = {**inherited, "TERM": "xterm-256color", "PYTHONIOENCODING": "utf-8", **env}
        self.process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=slave, stderr=slave, env=env
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        os.close(self._master)

    @property
    def lines(self):
        """Those that are not blank."""
        return [line.rstrip() for line in self.screen.display if line.strip()]

    @property
    def text(self):
        return "\n".join(self.lines)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def look_of(self, text):
        """The attributes of the first character of `text`, where it last appears."""
        row, line = [(row, line) for row, line in enumerate(self.screen.display) if text in line][-1]
        return self.screen.buffer[row][line.index(text)]

    def wait_for(self, text):
        deadline = time.monotonic() + 60
        while text not in self.text:
            assert self._read(1) and time.monotonic() < deadline, f"{text!r} never showed:\n{self.text}"
        while select.select([self._master], [], [], 0.02)[0] and self._read(0):  # the rest of that frame
            pass
        return self

    def release(self):
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def finish(self):
        """Read to the end, and return the exit status."""
        self.process.stdin.close()
        while self._read(1):
            pass
        return self.process.wait()

    def _read(self, seconds):
        if not select.select([self._master], [], [], seconds)[0]:
            return True
        try:
            data = os.read(self._master, 1 << 16)
        except OSError:
            return False
        self.raw += data
        self._stream.feed(data)
        return bool(data)
