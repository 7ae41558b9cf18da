"""A real `mlflow server` on loopback, behind a proxy that can refuse requests."""

import http.client
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import eventually
from .servers import Port


class MlflowServer:
    def __init__(self, folder):
        self._port = Port()
        self.url = self._port.url
        command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(self._port.number)]
        command += ["--workers", "1", "--backend-store-uri", f"sqlite:///{folder}/server.db"]
        variables = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        with (folder / "server.log").open("wb") as log:
            self._process = subprocess.Popen(
                command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log, start_new_session=True
            )
        try:
            eventually(self._is_healthy, 200)
        except BaseException:
            self.close()
            raise

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._port.close()

    def _is_healthy(self):
        assert self._process.poll() is None, "mlflow server has ended; see server.log"
        with suppress(OSError):
            return _request(self.url, "GET", "/health")[0] == 200


class Proxy(ThreadingHTTPServer):
    """Passes requests on, unless `refuse(request)` gives a status to answer with. That has the path, login and body."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.upstream = upstream
        self.refuse = lambda body: None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Forwarder(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{self.path} {self.headers.get('Authorization')} ".encode() + body
        status, answer = self.server.refuse(request), b'{"message": "refused"}'
        if self.path.endswith("scim/v2/Me"):  # as Databricks has it
            status, answer = 200, b'{"userName": "ana@example.com"}'
        elif status is None:
            status, answer = _request(self.server.upstream.url, self.command, self.path, body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_POST = do_PUT = do_GET

    def log_message(self, *arguments):
        pass


def _request(url, method, path, body=None):
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        connection.request(method, path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()
