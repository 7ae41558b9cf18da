"""A refusal is not an outage: a plugin's errors are sorted by what they mean, whichever library raises them."""

import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from reporting import LoginRefused, Refused, Reporter, ReportingError
from reporting.testing import RecordingHook
from support import eventually, needs


@pytest.fixture
def server():
    """Keeps the numbers that are posted to it, unless `answer(numbers)` gives another status than 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            numbers = list(map(int, self.rfile.read(int(self.headers["Content-Length"])).split()))
            self.send_response(status := server.answer(numbers))
            server.kept += numbers * (status == 200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.kept, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def post(library, url, ticks):
    data = " ".join(map(str, ticks)).encode()
    if library == "urllib":
        urllib.request.urlopen(url, data).close()
    else:
        needs(library)
        __import__(library).post(url, data=data).raise_for_status()


def uploader(library, url, buffers=False):
    class Uploader:
        def steps(self, records):
            post(library, url, [record.tick for record in records])

    class Buffering:
        def connect(self):
            self.ticks = []

        def step(self, metrics, tick):
            self.ticks.append(tick)

        def flush(self):
            ticks, self.ticks = self.ticks, []
            post(library, url, ticks)

    return Buffering if buffers else Uploader


def report(hook, count=40, **arguments):
    reporter = Reporter([hook], **arguments)
    for _ in range(count):
        reporter.step({})
    return reporter


@pytest.mark.parametrize("buffers", [False, True])
@pytest.mark.parametrize(("library", "status"), [("urllib", 413), ("requests", 403), ("requests", 400)])
def test_a_refused_item_is_told_once_and_skipped(server, library, status, buffers, caplog):
    server.answer = lambda ticks: status if {3, 30} & set(ticks) else 200
    assert not report(uploader(library, server.url, buffers)).done()
    assert server.kept == [tick for tick in range(1, 41) if tick not in (3, 30)]
    told, last = caplog.messages
    assert "refused a record" in told and str(status) in told and "missed 2 records" in last


def test_a_batch_that_is_only_too_large_arrives_in_parts(server, caplog):
    server.answer = lambda ticks: 413 if len(ticks) > 5 else 200
    assert report(uploader("urllib", server.url, buffers=True)).done()
    assert server.kept == list(range(1, 41)) and not caplog.messages


@pytest.mark.parametrize(("library", "status"), [("urllib", 503), ("requests", 429), ("requests", 404)])
def test_an_outage_loses_nothing(server, library, status, caplog):
    statuses = [status] * 2
    server.answer = lambda ticks: statuses.pop() if statuses else 200
    assert report(uploader(library, server.url)).done()
    assert server.kept == list(range(1, 41)) and "is unreachable" in caplog.messages[0]


@pytest.mark.parametrize("library", ["urllib", "requests"])
def test_a_server_that_is_down_is_an_outage_in_any_library(library, closed_port, caplog):
    assert not report(uploader(library, closed_port.url), timeout=0.5).done()
    assert "is unreachable" in caplog.messages[0]


def test_a_refused_login_is_told_as_such_and_the_records_wait_without_holding_the_program(server, caplog):
    server.answer = lambda ticks: 401
    reporter = report(uploader("urllib", server.url), timeout=1000)
    assert not reporter.flush() and "refuses the login" in caplog.messages[0]
    server.answer = lambda ticks: 200
    eventually(reporter.flush)
    assert server.kept == list(range(1, 41))
    server.answer = lambda ticks: 401
    reporter.step({})
    assert not reporter.done() and "missed 1 record" in caplog.messages[-1]


@pytest.mark.parametrize("error", [LoginRefused, Refused])
def test_a_refusal_in_the_constructor_stops_the_set_up(error):
    class Locked(RecordingHook):
        def __init__(self):
            raise error("check the token")

    with pytest.raises(ReportingError, match=r"can't start: .*check the token"):
        Reporter([Locked])


def test_a_hook_that_cannot_connect_is_given_no_record_to_lose(caplog):
    class Broken(RecordingHook):
        def connect(self):
            raise ValueError("no such project")

    assert not report(hook := Broken(), timeout=1000).done()
    assert not hook.records and "can't connect" in caplog.messages[0] and "missed 40" in caplog.messages[1]
