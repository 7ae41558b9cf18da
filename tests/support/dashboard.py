"""A real `reporting ui` on loopback, and the data in a report."""

import base64
import http.client
import json
import re
import struct
import subprocess
import sys
from array import array
from pathlib import Path
from urllib.parse import urlsplit

from support import eventually, needs


class Dashboard:
    def __init__(self, *words, python=sys.executable):
        needs("starlette", "uvicorn", "numpy")
        command = [python, "-m", "reporting", "ui", "--port", "0", "--no-browser", *map(str, words)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        address = urlsplit(self.url)
        self.port, self.path = address.port, f"/?{address.query}"

    def request(self, method="GET", path=None, body=None, **headers):
        """The response, with its `content` read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, path or self.path, body, {key.replace("_", "-"): it for key, it in headers.items()})
        response = connection.getresponse()
        response.content = response.read()
        connection.close()
        return response

    def ask(self, *subject, **options):
        content = self.request("POST", body=json.dumps({"subject": subject, "options": options})).content
        end = 8 + int(struct.unpack_from("<d", content)[0])
        return _decoded(content[8:end], content[end:])

    def runs(self, count=1):
        """Each run's row of the overview by its name, once there are so many."""
        news = eventually(lambda: len((it := self.ask("news"))["runs"]) >= count and not it["unread"] and it)
        return {run["name"]: run for run in news["runs"]}

    def curve(self, name, metric="Train/STEP/loss", x="tick", smoothing=0, points=500, **options):
        found = self.ask("curves", metric, x, smoothing, runs=[self.runs()[name]["number"]], points=points, **options)
        return found[0] if found else None

    def close(self):
        self.process.terminate()
        self.process.wait()
        self.process.stdout.close()


def answers_in(path):
    """A report's answers, by their subjects."""
    text, arrays = (
        re.search(f'<script id="{name}".*?>(.*?)</script>', Path(path).read_text())[1] for name in ("report", "arrays")
    )
    return {tuple(subject): answer for subject, answer in _decoded(text, base64.b64decode(arrays))["answers"]}


def _decoded(text, arrays):
    def numbers(value):
        start, count = value.get("float64", (0, None))
        return value if count is None else array("d", arrays[start : start + 8 * count]).tolist()

    return json.loads(text, object_hook=numbers)
