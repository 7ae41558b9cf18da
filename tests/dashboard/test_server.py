"""`reporting ui` without a browser: whom it answers, what it reads, and what it leaves alone."""

import json
import math
import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import numpy as np
import pytest

from reporting import Image, Reporter, read_run
from support import cli, eventually, needs, run, script
from support.commands import reporting_without

QUESTION = json.dumps({"subject": ["news"], "options": {}})


def snapshot(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in Path(folder).rglob("*")}


def test_only_its_own_page_with_the_token_is_answered(serve, train):
    train("private-name", [1.0])
    ui = serve()
    assert ui.url.startswith("http://127.0.0.1:") and ui.runs()
    refused = [{"path": path} for path in ("/", "/?token=", "/?token=%ff", ui.path[:-1])]
    refused += [{"Host": name} for name in ("other.invalid", f"localhost.other.invalid:{ui.port}", "[", "")]
    refused += [{"Origin": origin, "Sec_Fetch_Site": "same-site"} for origin in ("null", "http://127.0.0.1:1")]
    for request in refused:
        for method, body in (("GET", None), ("POST", QUESTION)):
            response = ui.request(method, body=body, **request)
            assert response.status == 403 and b"private-name" not in response.content, request
    page = ui.request()
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert not any(name.lower().startswith(("access-control", "set-cookie")) for name in page.headers)
    assert [ui.request(*each).status for each in (["PUT"], ["POST", None, "{"], ["POST", None, "[]"])] == [
        405,
        400,
        400,
    ]
    assert "refusal" in ui.ask("curves", None) and ui.runs()


def test_it_answers_through_a_tunnel_and_a_proxy(serve, train):
    train("r", [1.0])
    ui = serve("--allow-host", "hub.invalid")
    tunnel = {"Host": "localhost:9", "Origin": "http://localhost:9"}
    keeps_host = {"Host": "hub.invalid", "Origin": "https://hub.invalid", "path": f"/node/n1/7117{ui.path}"}
    changes_host = {"Origin": "https://hub.invalid", "Sec_Fetch_Site": "same-origin"}
    assert [ui.request("POST", body=QUESTION, **each).status for each in (tunnel, keeps_host, changes_host)] == [
        200
    ] * 3


def test_only_a_runs_media_is_served_and_no_link_is_followed(serve):
    with Reporter(name="r") as reporter:
        reporter.step({"image": Image(np.eye(4))})
    (image,) = Path("runs/r/media").iterdir()
    Path("outside.png").write_bytes(content := image.read_bytes())
    Path("runs/r/attempts/1/output.log").symlink_to(Path("outside.png").absolute())
    ui = serve()
    ui.runs()
    found = ui.request(path=f"{ui.path}&run=0&file=media/{image.name}")
    assert (found.status, found.headers["Content-Type"]) == (200, "image/png")
    assert "sandbox" in found.headers["Content-Security-Policy"]
    image.unlink()
    image.symlink_to(Path("outside.png").absolute())
    for file in (f"media/{image.name}", "run.json", "../../outside.png", Path("outside.png").absolute(), "media/%00"):
        response = ui.request(path=f"{ui.path}&run=0&file={file}")
        assert response.status == 404 and content not in response.content
    assert ui.ask("output", 0, 1) == ""


def test_a_port_in_use_and_a_missing_folder_are_named():
    needs("starlette", "uvicorn")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("ui", "--no-browser", "--port", port := taken.getsockname()[1])
    assert result.returncode == 1 and f"Port {port} is in use" in result.stderr and "--port" in result.stderr
    assert "Cannot list nowhere" in cli("ui", "--no-browser", "nowhere").stderr
    assert "[ui]" in run([*reporting_without("uvicorn"), "ui"]).stderr


def test_ctrl_c_ends_it_quietly(serve, capfd):
    ui = serve()
    ui.request()
    ui.process.send_signal(signal.SIGINT)
    assert ui.process.wait() == 0 and "Traceback" not in capfd.readouterr().err


def test_a_spike_has_its_true_step_at_every_zoom_and_no_run_is_changed(serve, train):
    train("r", [50.0 if tick == 77_777 else math.nan if tick == 123 else 1 / tick for tick in range(1, 100_001)])
    shutil.rmtree("runs/r/cache")
    before, ui = snapshot("."), serve()
    for window in (None, [70_000, 90_000], [77_000, 78_000.5], [77_770, 77_780]):
        curve = ui.curve("r", points=60, window=window, smoothing=0.9)
        assert len(curve["x"]) <= 60 and (77_777, 50) in zip(curve["x"], curve["y"], strict=True)
        assert all(y == 1 / x for x, y in zip(curve["x"], curve["y"], strict=True) if x not in (123, 77_777))
    assert curve["x"] == list(range(77_769, 77_782))
    assert ui.curve("r")["marks"] == [{"x": 123, "kind": "nan", "text": "NaN at 123"}]
    assert snapshot(".") == before


def test_a_cache_that_a_run_lacks_is_saved_in_the_viewers_own_folder(serve, train):
    train("r", [1.0] * 1000)
    shutil.rmtree("runs/r/cache")
    assert serve().curve("r")["x"][-1] == 1000
    assert any(path.is_file() for path in Path.home().glob(".cache/reporting-hooks/viewed/**/*"))
    assert not Path("runs/r/cache").exists()


def test_restarts_alerts_and_what_was_superseded_lie_where_they_happened(serve):
    with pytest.raises(MemoryError), Reporter(name="r") as reporter:
        for tick in range(1, 7):
            reporter.step({"loss": 1.0, "tokens": 100 * tick, "f1": [tick, -tick]}, tick)
        raise MemoryError("no room")
    with Reporter(name="r", resume=True) as reporter:
        reporter.rewind(4)
        for tick in range(5, 9):
            reporter.step({"loss": 2.0, "tokens": 100 * tick, "f1": [tick, -tick]}, tick)
            if tick == 7:
                reporter.alert("It spiked")
    ui = serve()
    curve = ui.curve("r", superseded=True)
    assert curve["y"] == [1] * 4 + [2] * 4 and curve["superseded"] == [{"x": [5, 6], "y": [1, 1]}]
    assert {mark["kind"]: mark["x"] for mark in curve["marks"]} == {"restart": 4, "warning": 7}
    assert ui.ask("contents", runs=[0])["axes"] == ["Train/tokens"]
    by_tokens = ui.curve("r", "Train/STEP/f1/1", x="Train/tokens")
    assert (by_tokens["x"], by_tokens["y"]) == (list(range(100, 900, 100)), list(range(-1, -9, -1)))
    first, second = ui.ask("run", 0)["attempts"]
    assert first["why"] == "MemoryError: no room" and "raise MemoryError" in first["traceback"]
    assert "redone" in first["cost"][0] and second["cost"][0].startswith("resumed from tick 4")


def test_runs_come_grow_die_and_go_and_keep_their_numbers(serve, train):
    ui = serve()
    assert ui.ask("news")["runs"] == []
    train("first", [1.0])
    with Reporter(name="second", params={"max_steps": 8}) as reporter:
        reporter.step({"loss": 1.0}, 1)
        assert ui.runs(2)["second"]["status"] == "running"
        reporter.step({"loss": math.nan}, 2)
        row = eventually(lambda: (it := ui.runs()["second"])["attention"] and it)
        assert row["attention"] == "Train/loss is NaN" and row["progress"]["share"] == 0.25 and row["progress"]["left"]
    eventually(lambda: ui.runs()["second"]["status"] == "finished")
    shutil.rmtree("runs/first")
    assert eventually(lambda: len(runs := ui.runs()) == 1 and runs)["second"]["number"] == row["number"]
    run(script("import os, reporting; reporting.Reporter(name='third').step({'loss': 1}); os.kill(os.getpid(), 9)"))
    eventually(lambda: ui.runs(2)["third"]["attention"] == "crashed")
    eventually(lambda: list(ui.ask("news", cursor=ui.ask("news")["cursor"])) == ["cursor"])


def test_the_runs_of_base_dirs_below_the_folder_are_shown_too(serve, train):
    train("own", [1.0])
    ui = serve()
    for count, name in enumerate(("first", "second"), 2):
        Reporter(name=name, base_dir="sweep/monday").done()
        assert name in ui.runs(count)


def test_a_meters_plan_gives_progress_and_time_left(serve):
    ui = serve()
    with Reporter(name="r") as reporter:
        with reporter.epoch(1, total=2, epochs=4) as epoch:
            epoch.update({"loss": 1.0})
            epoch.update({"loss": 1.0})
        progress = eventually(lambda: ui.runs()["r"]["progress"])
    assert progress["share"] == 0.25 and progress["left"] > 0


def test_a_damaged_run_is_shown_as_such_and_spoils_no_other(serve, train):
    for name in ("whole", "torn", "no-journal", "bad-info", "later"):
        train(name, [3.0, 2.0, 1.0], lr=len(name))
    journal = Path("runs/torn/journal.jsonl")
    journal.write_bytes(journal.read_bytes().replace(b'"loss":2.0', b"\0\0\0"))
    Path("runs/no-journal/journal.jsonl").unlink()
    Path("runs/bad-info/run.json").write_text("{")
    Path("runs/later/run.json").write_text(json.dumps({**read_run("runs/later").info, "format": 99}))
    ui = serve()
    runs = ui.runs(5)
    assert [name for name, row in runs.items() if not row["attention"]] == ["whole"]
    assert (runs["torn"]["status"], runs["later"]["status"]) == ("damaged", "unreadable")
    numbers = [row["number"] for row in runs.values()]
    curves = {
        curve["run"]: curve["y"] for curve in ui.ask("curves", "Train/STEP/loss", "time", 0, runs=numbers, points=50)
    }
    assert curves[runs["whole"]["number"]] == [3, 2, 1] and curves[runs["torn"]["number"]] == [3, 1]
    assert all(ui.ask("run", runs[name]["number"])["damage"] for name in ("torn", "no-journal", "bad-info"))
    assert "refusal" not in ui.ask("ranking", runs=numbers)


def test_runs_of_one_name_are_told_apart_and_a_mirror_is_read(serve):
    needs("fsspec")
    url = Path("bucket").absolute().as_uri()
    for base_dir in ("a", url):
        with Reporter(name="r", base_dir=base_dir) as reporter:
            reporter.step({"loss": float(len(base_dir)), "image": Image(np.eye(4))})
    ui = serve("a", url)
    runs = ui.runs(2)
    assert sorted(ui.curve(name)["y"][0] for name in runs) == [1, len(url)]
    for strip in ui.ask("media", "Train/STEP/image", runs=[0, 1], most=2):
        assert ui.request(path=f"{ui.path}&run={strip['run']}&file={strip['items'][0]['file']}").status == 200


def test_tensorboards_logs_are_followed_unchanged_and_sent_nowhere(serve, monkeypatch):
    needs("tensorboard")
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    def add(step):
        summary = {"value": [{"tag": "train/loss", "simple_value": 1 / step}]}
        writer.add_event(Event(wall_time=1e9 + step, step=step, summary=summary))
        writer.flush()

    Path("config.json").write_text('{"reporting": [{"name": "csv"}]}')
    monkeypatch.setenv("MEAD_CONFIG", "config.json")
    writer = EventFileWriter("logs/first")
    add(1)
    ui = serve("logs")
    assert eventually(lambda: ui.curve("first"))["y"] == [1]
    add(2)
    writer.close()
    before = snapshot(".")
    eventually(lambda: ui.curve("first")["y"] == [1, 0.5])
    ui.close()
    assert snapshot(".") == before and not list(Path.home().rglob("*.csv"))
    assert all(not folder.stat().st_mode & 0o077 for folder in Path.home().glob(".cache/*/viewed/*"))
    assert eventually(lambda: serve("logs").curve("first"))["y"] == [1, 0.5]


def test_the_browser_gets_the_token_in_no_command_line(monkeypatch):
    needs("starlette", "uvicorn")
    opener = """
        import os, shutil, signal, sys, time
        shutil.copy(sys.argv[1].removeprefix("file://"), "opened.html")
        time.sleep(1)
        os.kill(os.getppid(), signal.SIGINT)
    """
    monkeypatch.setenv("BROWSER", " ".join([*script(opener), "%s"]))
    url = run([sys.executable, "-m", "reporting", "ui", "--port", "0"], env=os.environ).stdout.strip()
    assert "token=" in url and url in Path("opened.html").read_text()
