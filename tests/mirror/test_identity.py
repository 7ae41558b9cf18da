"""The mirror knows whose run it holds, whatever the store answers and whoever else has the name."""

import os
import shutil
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError, SummaryWriter, Table, read_run
from support import ROOT, cli, needs
from support.mirrors import losses, mirrored, train


@pytest.fixture
def answers(bucket, s3_server, monkeypatch):
    """A proxy before the store. `answers[n] = 404` is its answer to request n from now on, and `["*"]` to all.

    With `answers["large"]`, that is its answer to a body of over 30 kB.
    """
    planned, count = {}, iter(range(10**6))

    class Proxy(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            del self.headers["Expect"]
            self.headers["Content-Type"] = "application/octet-stream"
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            kind = "large" if len(body or b"") > 30_000 else "*"
            if status := planned.get(kind) or (planned and planned.pop(next(count), None)):
                code = {403: "AccessDenied", 404: "NoSuchKey", 413: "TooLarge"}[status]
                headers, data = {}, f"<Error><Code>{code}</Code></Error>".encode()
            else:
                request = urllib.request.Request(
                    s3_server.endpoint + self.path, body, dict(self.headers), method=self.command
                )
                try:
                    answer = urllib.request.urlopen(request)
                except urllib.error.HTTPError as error:
                    answer = error
                status, headers, data = answer.status, answer.headers, answer.read()
            self.send_response(status)
            self.send_header("Content-Length", headers.get("Content-Length", len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_PUT = do_HEAD = do_DELETE = do_GET

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        yield planned
        server.shutdown()


@pytest.fixture
def store(node):
    pytest.importorskip("fsspec")
    return Path("store").absolute().as_uri()


@pytest.mark.parametrize("request_number", range(8))
def test_one_404_never_starts_a_second_history_or_costs_a_record(bucket, node, answers, request_number):
    with mirrored(bucket.url) as first:
        train(first, 1, 3)
    node("b")
    answers[request_number] = 404
    with mirrored(bucket.url, resume=True) as second:
        train(second, 4, 5)
    assert not answers and second.done() and second.run.id == first.run.id
    assert losses(f"{bucket.url}/runs/job") == losses(second.run.dir) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("name", ["job", None])
def test_a_missing_or_forbidden_bucket_is_an_error_before_training(bucket, node, answers, name):
    with pytest.raises(ReportingError, match="is in no bucket"):
        mirrored("s3://mistyped/team", name=name)
    answers["*"] = 403
    with pytest.raises(ReportingError, match="is forbidden"):
        mirrored(bucket.url, name=name)


@pytest.mark.parametrize("status", [403, 413])
def test_an_item_that_the_store_refuses_is_told_once_and_the_rest_arrives(bucket, node, answers, status, caplog):
    answers["large"] = status
    with mirrored(bucket.url) as reporter:
        for tick in (1, 2):
            reporter.step({"loss": tick, "small": Table([[tick]]), "large": Table([[os.urandom(20_000).hex()]])}, tick)
            reporter.flush()
    assert losses(f"{bucket.url}/runs/job") == [1, 2] and len(bucket.objects("runs/job/media")) == 2
    assert ["lacks some media" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(("method", "folder"), [("ls", "media"), ("cat_file", "media"), ("pipe_file", "manifests")])
def test_one_wrong_answer_costs_no_media_and_no_ending(store, node, monkeypatch, method, folder):
    from fsspec.implementations.local import LocalFileSystem

    def fail_once(self, path, *arguments, **named):
        if f"/{folder}" not in path:
            return real(self, path, *arguments, **named)
        monkeypatch.setattr(LocalFileSystem, method, real)
        raise FileNotFoundError(path)

    real = getattr(LocalFileSystem, method)
    with mirrored(store) as reporter:
        reporter.step({"table": Table([[1]])})
        reporter.flush()
        monkeypatch.setattr(LocalFileSystem, method, fail_once)
    assert reporter.done() and read_run(f"{store}/runs/job").status == "finished"
    node("b")
    with mirrored(store, resume=True) as reporter:
        assert next(read_run(reporter.run.dir).records()).media["table"].path.exists()
    assert getattr(LocalFileSystem, method) is real


def test_two_experiments_of_one_folder_name_never_merge(store):
    options = {"mirror": {"to": store, "own_process": False}}
    with SummaryWriter("resnet/seed0", hooks=["mirror"], options=options) as writer:
        writer.add_scalar("loss", 1.0, 1)
    shutil.rmtree("resnet")
    with pytest.raises(ReportingError, match="holds another experiment"):
        SummaryWriter("vit/seed0", hooks=["mirror"], options=options)
    Reporter("mirror", options=options, base_dir="cnn", name="a", params={"model": "cnn"}).done("interrupted")
    shutil.rmtree("cnn")  # as on another machine
    with pytest.raises(ReportingError, match="holds another experiment"):
        Reporter("mirror", options=options, base_dir="rnn", name="a", params={"model": "rnn"}, resume=True)
    assert losses(f"{store}/runs/seed0") == [1.0]


def test_a_node_with_other_paths_resumes_the_same_experiment(store):
    options = {"mirror": {"to": store, "own_process": False}}
    for tick, scratch in enumerate(["one", "two"], 1):
        params = {"model": "cnn", "data": f"/scratch/{scratch}"}
        with Reporter("mirror", options=options, base_dir=scratch, name="a", params=params, resume=True) as reporter:
            train(reporter, tick, tick)
    assert losses(f"{store}/runs/a") == [1, 2]


@pytest.mark.parametrize("source", ["fetched", "the job's"])
def test_a_copy_that_went_its_own_way_never_overwrites_its_original(store, source):
    with mirrored(store) as original:
        train(original, 1, 3)
    shutil.copytree(read_run(f"{store}/runs/job").dir if source == "fetched" else original.run.dir, "mine/runs/job")
    shutil.rmtree(original.run.dir)
    with Reporter(base_dir="mine", name="job", resume=True) as copy:
        copy.rewind(1)
        train(copy, 2, 2, value=7)
    assert cli("replay", copy.run.dir, "--reporting", "mirror", "--mirror:to", store).returncode == 1
    assert losses(f"{store}/runs/job") == [1, 2, 3]


def test_an_older_attempt_does_not_take_the_mirror_back(store, node):
    with mirrored(store) as old:
        train(old, 1, 2)

    class SlowToStart:
        def __init__(self):
            assert "has taken over" in cli("replay", old.run.dir, "--again").stderr

        def step(self): ...

    node("b")
    with mirrored(store, [SlowToStart], resume=True) as new:
        train(new, 3, 3)
    assert new.done() and losses(f"{store}/runs/job") == [1, 2, 3]


def test_no_file_of_the_users_is_sent(store):
    with mirrored(store) as reporter:
        for name in ("args.json", "alerts.json", "attempts/1/notes.txt"):
            (reporter.run.dir / name).parent.mkdir(parents=True, exist_ok=True)
            (reporter.run.dir / name).write_text('{"mine": 1}')
        train(reporter, 1, 1)
    assert not [path for path in read_run(f"{store}/runs/job").dir.rglob("*.*") if b'"mine"' in path.read_bytes()]


def test_a_mirror_of_the_first_layout_opens_and_resumes(store):
    shutil.copytree(ROOT / "tests/fixtures/mirror-layout-1", "store")

    def seen():
        run = read_run(f"{store}/runs/job")
        (picture,) = (record.media["picture"].read_bytes()[:4] for record in run.records() if record.media)
        assert (run.tags, run.notes, run.damage, picture) == (["first"], {"size": 7}, [], b"\x89PNG")
        return list(run.to_pandas()["loss"].dropna())

    assert seen() == [1, 2, 3, 4, 5]
    with mirrored(store, resume=True) as reporter:
        train(reporter, 6, 6)
    assert reporter.done() and seen() == [1, 2, 3, 4, 5, 6]


def test_lightning_says_when_its_checkpoints_stay_on_the_node(store, caplog):
    needs("lightning")
    import lightning
    import torch

    from reporting.integrations.lightning import ReportingLogger

    class Line(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch):
            return self.weight.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    for folder, is_told in ((f"{store}/models", False), (None, True)):
        logger = ReportingLogger(base_dir=store, options={"mirror": {"own_process": False}})
        saver = lightning.pytorch.callbacks.ModelCheckpoint(folder)
        lightning.Trainer(logger=logger, max_epochs=1, callbacks=[saver]).fit(Line(), torch.utils.data.DataLoader([1]))
        logger.reporter.done()
        assert ("is lost with this machine" in caplog.text) == is_told
