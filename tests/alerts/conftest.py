import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reporting import Reporter


class Receiver(ThreadingHTTPServer):
    """A webhook on loopback. `got` has what apprise posted, and `status` is the answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.got, self.status = [], 200
        self.url = f"json://127.0.0.1:{self.server_port}/s3cr3tpath"

    @property
    def texts(self):
        return [message["message"].splitlines()[0] for message in self.got]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        if status == 200:
            self.server.got.append(message)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def _serve():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


receiver = pytest.fixture(_serve, name="receiver")
second_receiver = pytest.fixture(_serve, name="second_receiver")


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("REPORTING_ALERTS_TO", raising=False)


@pytest.fixture
def alerting(receiver):
    """Makes a reporter whose alerts go to `receiver`, from a thread, which starts sooner than a process."""

    def make(resume=False, **options):
        options = {"to": [receiver.url], **options}
        return Reporter(["alerts"], options={"alerts": {"own_process": False, **options}}, name="r", resume=resume)

    return make
