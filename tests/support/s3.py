"""moto's S3 server on loopback, behind a relay that can be cut and that counts what passes."""

import os
import re
import socket
import subprocess
import sys
import threading
import urllib.parse
from contextlib import suppress

import pytest

from support import eventually, needs
from support.servers import Port, listens

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_DEFAULT_REGION": "us-east-1"}
_REQUEST = re.compile(rb"\b(GET|PUT|POST|HEAD|DELETE) (\S+) HTTP/1\.1\r\n")


class S3Server:
    """`fs` reaches it directly. `prefix` is a command to run it under, and `host` the address to bind."""

    def __init__(self, host="127.0.0.1", prefix=()):
        needs("moto", "s3fs")
        self._port = Port()
        self.port = self._port.number
        self.endpoint = f"http://{host}:{self.port}"
        command = [*prefix, sys.executable, "-m", "moto.server", "-H", host, "-p", str(self.port)]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    @property
    def fs(self):
        import s3fs

        return s3fs.S3FileSystem(endpoint_url=self.endpoint, key="testing", secret="testing", use_listings_cache=False)

    def close(self):
        self._process.kill()
        self._process.wait()
        self._port.close()


class Bucket:
    """An empty bucket at `url`, which the product reaches at `endpoint`. While it `is_down`, connections are cut."""

    def __init__(self, server):
        self.fs, self.name = server.fs, f"bucket-{os.urandom(4).hex()}"
        self.fs.mkdir(self.name)
        self.url = f"s3://{self.name}/team"
        self.is_down = False
        self.bytes_sent = 0
        self.requests = []  # (method, path)
        self._server_port = server.port
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.endpoint = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def objects(self, below=""):
        return self.fs.find(f"{self.url}/{below}")

    def fetched(self, folder):
        """The objects that were read from a run's `folder`, such as "journal"."""
        return [path for method, path in self.requests if method == "GET" and f"/{folder}/" in path.partition("?")[0]]

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._server_port))
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, target, is_request):
        with suppress(OSError), source:
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 16)) and not self.is_down:
                if is_request:
                    self.bytes_sent += len(data)
                    found = _REQUEST.findall(data)
                    self.requests += [(method.decode(), urllib.parse.unquote(path.decode())) for method, path in found]
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="session")
def s3_server():
    server = S3Server()
    eventually(lambda: listens(server.port))
    yield server
    server.close()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    import s3fs

    made = Bucket(s3_server)
    for name, value in {**CREDENTIALS, "AWS_ENDPOINT_URL": made.endpoint, "AWS_MAX_ATTEMPTS": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    s3fs.S3FileSystem.clear_instance_cache()  # each holds the endpoint that it was made with
    yield made
    made.close()
