"""Posting to an xpctl server, played by one that records requests and answers as the captured one did."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from reporting import Reporter
from support import cli, mead_file


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            httpd.requests.append((self.command, self.path, json.loads(body or "null")))
            reply = {"code": 250, "message": f"id{len(httpd.requests)}", "response_type": httpd.outcome}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_GET

        def log_message(self, *arguments): ...

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.requests, httpd.outcome, httpd.host = [], "success", f"127.0.0.1:{httpd.server_port}/v2"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def reporter_for(host, **arguments):
    options = {"xpctl": {"host": host, **arguments.pop("options", {})}}
    return Reporter(["xpctl"], config={"task": "t", "dataset": "d"}, options=options, **arguments)


def test_the_request_is_the_captured_one(server):
    captured = json.loads(mead_file("put-result.request.http").read_text().partition("\n\n")[2])
    Path("cred.json").write_text(json.dumps({"host": server.host}))
    options = {"xpctl": {"cred": "cred.json", "user": "user1"}}
    with Reporter(["xpctl"], config=json.loads(captured["config"]), options=options) as reporter:
        for result in captured["train_events"] + captured["valid_events"] + captured["test_events"]:
            reporter.step({result["metric"]: result["value"]}, result["tick"], result["phase"], result["tick_type"])
    assert server.requests == [("POST", "/v2/put/classify", {**captured, "hostname": reporter.run.info["host"]})]


def test_a_failed_run_is_posted_marked_and_its_resume_replaces_it(server):
    with pytest.raises(ValueError), reporter_for(server.host, name="r", options={"label": "x"}) as reporter:
        reporter.step({"acc": 1}, 1, "Valid")
        raise ValueError
    for _ in range(2):
        with reporter_for(server.host, name="r", resume=True, options={"label": "x"}) as reporter:
            if len(server.requests) == 1:
                reporter.step({"acc": 2}, 2, "Valid")
    failed, finished, withdrawn = server.requests
    assert (failed[2]["label"], finished[2]["label"]) == ("x [failed]", "x")
    assert [result["value"] for result in finished[2]["valid_events"]] == [1, 2]
    assert withdrawn[:2] == ("GET", "/v2/delete/t/id1")


@pytest.mark.parametrize("forgery", ["edited", "unsigned", "another run's"])
def test_a_receipt_that_is_not_the_readers_own_deletes_nothing(server, forgery):
    for name in ("mine", "theirs"):
        with reporter_for(server.host, name=name) as reporter:
            reporter.step({"acc": len(name)}, 1, "Valid")
    path = Path("runs/theirs/xpctl.json")
    ((key, receipt),) = (item for item in json.loads(path.read_text()).items() if isinstance(item[1], dict))
    forged = {
        "edited": {key: {**receipt, "eid": "id1", "digest": ""}},
        "unsigned": {key: {"eid": "id1"}},
        "another run's": json.loads(Path("runs/mine/xpctl.json").read_text()),
    }
    path.write_text(json.dumps(forged[forgery]))
    result = cli("replay", "theirs", "--again", "--reporting", "xpctl", "--xpctl:host", server.host)
    assert result.returncode == 0 and "as id1" in result.stderr and "nothing was deleted" in result.stderr
    assert [method for method, _, _ in server.requests] == ["POST"] * 3


def test_the_model_is_recorded_and_what_the_server_cannot_take_is_named(server, caplog):
    Path("model.pt").write_text("weights")
    with reporter_for(server.host, options={"save_model": True, "checkpoint": "model.pt"}) as reporter:
        reporter.step({"acc": 1, "sample": "text"}, 0, "Test")
    url = urlsplit(server.requests[1][1])
    assert (url.path, parse_qs(url.query)["prop"]) == ("/v2/update/t/id1/", ["checkpoint"])
    assert Path(parse_qs(url.query)["value"][0]).is_file()
    assert "takes only numbers" in caplog.text


def test_a_refusal_is_reported_and_a_replay_sends_the_run(server, caplog):
    server.outcome = "error"
    Path("cred.json").write_text(json.dumps({"host": server.host}))
    reporter = Reporter(["xpctl"], name="r", options={"xpctl": {"cred": "cred.json"}})
    reporter.step({"acc": 1}, 0, "Test")
    assert not reporter.done()
    assert "reporting replay" in caplog.text
    server.outcome = "success"
    assert cli("replay", "r", cwd="runs").returncode == 0
    assert server.requests[0] == server.requests[1]


def test_ticks_are_posted_whole(server, caplog):
    with reporter_for(server.host) as reporter:
        for tick in (0.5, 1.25, 1.75, 2.0):
            reporter.step({"acc": tick}, tick, "Valid")
    posted = [(result["tick"], result["value"]) for result in server.requests[0][2]["valid_events"]]
    assert repr(posted) == "[(0, 0.5), (1, 1.75), (2, 2.0)]"
    assert "only whole ticks" in caplog.text


@pytest.fixture
def impatient(monkeypatch):
    """No option shortens the 3 seconds for which each refused connection is tried again."""
    monkeypatch.setattr("reporting.experiments.server._WAITS", (0.01,))


def test_a_server_that_is_down_does_not_stop_training(closed_port, impatient, caplog):
    assert not reporter_for(closed_port.url).done()
    assert "does not answer" in caplog.text


@pytest.mark.parametrize("host", ["{}/v2", "http://{}/v2/", "{}"])
def test_a_servers_scheme_and_path_may_be_missing(server, host):
    assert reporter_for(host.format(f"127.0.0.1:{server.server_port}")).done()
    assert [path for _, path, _ in server.requests] == ["/v2/put/t"]


def test_putresult_posts_and_queries_say_what_to_use_instead(server, xpctl):
    files = mead_file("trec-config.json"), mead_file("reporting-8290.log")
    assert xpctl("--host", server.host, "putresult", "a b", *files, "--label", "x").stdout == "id1\n"
    assert (server.requests[0][1], server.requests[0][2]["label"]) == ("/v2/put/a%20b", "x")
    assert "Name the MongoDB behind it" in xpctl("--host", server.host, "results", "t", "d", status=1).stderr
    assert len(server.requests) == 1


def test_updated_hyperparameters_are_posted(server):
    with reporter_for(server.host) as reporter:
        assert reporter.flush()
        reporter.update_params({"lr": 0.03})
    ((_, _, body),) = server.requests
    assert json.loads(body["config"])["lr"] == 0.03
