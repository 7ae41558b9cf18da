"""Real servers on loopback, as fixtures."""

import json
import os
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request

import pytest

from support import SERVICES, eventually, missing, needs, run

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Port:
    """A port that stays this test's own. While no server listens there, connections are refused."""

    def __init__(self):
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", 0))
        self.number = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.number}"

    def close(self):
        self._socket.close()


class Visdom:
    def __init__(self, version, folder):
        self._python = SERVICES / f"visdom-{version}" / "bin" / "python"
        if not self._python.exists():
            missing(f"visdom {version}")
        self._folder = folder
        self._port = Port()
        self._process = None
        self._client = {}
        self.url = self._port.url

    def start(self, env_path="envs", base_url=None, login=None):
        (self._folder / env_path).mkdir(exist_ok=True)
        command = [self._python, "-c", "from visdom.server.run_server import main; main()", "-bind_local"]
        command += ["-port", str(self._port.number), "-env_path", self._folder / env_path]
        variables = {**os.environ, "HOME": str(self._folder)}
        self._client = {"server": "http://127.0.0.1", "port": self._port.number, "use_incoming_socket": False}
        if base_url:
            command += ["-base_url", base_url]
            self._client["base_url"] = base_url
        if login:
            (self._folder / ".visdom").mkdir(exist_ok=True)
            command.append("-enable_login")
            variables.update(VISDOM_USE_ENV_CREDENTIALS="1", VISDOM_COOKIE="c" * 32)
            variables.update(VISDOM_USERNAME=login[0], VISDOM_PASSWORD=login[1])
            self._client.update(username=login[0], password=login[1])
        self._process = subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        eventually(lambda: listens(self._port.number))
        return self

    def windows(self, *environments):
        """Each environment's windows by title, read with visdom's own client."""
        code = (
            "import json, sys, visdom; client = visdom.Visdom(**json.loads(sys.argv[1]), raise_exceptions=True)\n"
            "print(json.dumps([client.get_window_data(env=env) for env in sys.argv[2:]]))"
        )
        result = run([self._python, "-c", code, json.dumps(self._client), *environments])
        assert result.returncode == 0, result.stderr
        answers = json.loads(result.stdout.splitlines()[-1])
        return [{window["title"]: window for window in json.loads(answer).values()} for answer in answers]

    def curves(self, environment="main"):
        """`{title: {trace: [(x, y), ...]}}`"""
        windows = self.windows(environment)[0].items()
        return {title: traces(window) for title, window in windows if _holds_curves(window)}

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def close(self):
        self.kill()
        self._port.close()


def _holds_curves(window):
    return window["type"] == "plot" and all(trace["type"] == "scatter" for trace in window["content"]["data"])


def traces(window):
    return {trace["name"]: list(zip(trace["x"], trace["y"], strict=True)) for trace in window["content"]["data"]}


class TensorBoard:
    def __init__(self, folder):
        needs("tensorboard")
        self._port = Port()
        self.url = self._port.url
        command = [sys.executable, "-m", "tensorboard.main", "--logdir", folder, "--reload_interval", "1"]
        command += ["--host", "127.0.0.1", "--port", str(self._port.number), "--samples_per_plugin", "scalars=100000"]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        eventually(lambda: listens(self._port.number))

    def get(self, route, body=None, **query):
        url = f"{self.url}/data/{route}?{urllib.parse.urlencode(query)}"
        request = urllib.request.Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
        try:
            with _DIRECT.open(request, timeout=30) as response:
                return json.load(response)
        except urllib.error.HTTPError:
            return []

    def scalars(self, run_name, tag):
        return [(step, value) for _, step, value in self.get("plugin/scalars/scalars", run=run_name, tag=tag)]

    def close(self):
        self._process.terminate()
        self._process.wait()
        self._port.close()


def event_scalars(folder, tag):
    """A tag's points, read from the files with TensorBoard's own reader."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    return [(event.step, event.value) for event in events.Scalars(tag)] if tag in events.Tags()["scalars"] else []


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def closed_port():
    port = Port()
    yield port
    port.close()


@pytest.fixture(params=["0.2.4", "0.3.1"])
def visdom(request, tmp_path_factory):
    """A visdom server of each version, not yet started."""
    server = Visdom(request.param, tmp_path_factory.mktemp("visdom"))
    yield server
    server.close()


@pytest.fixture
def tensorboard(tmp_path):
    """A running TensorBoard that watches the test's folder."""
    server = TensorBoard(tmp_path)
    yield server
    server.close()
