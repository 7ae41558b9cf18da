import sys
import traceback

import pytest

from reporting import Reporter, ReportingError, read_run
from reporting._text.masking import mask, mask_argv, mask_text
from reporting._values.config import config_sha1


def test_no_secret_is_stored_or_said_and_the_hook_gets_its_own(monkeypatch, caplog, capsys):
    config = {"db": {"Passwd": "hush-1", "uri": "mongodb://me:hush@2@host/db"}, "hub_token": "hush-3", "max_tokens": 5}
    argv = ["--leaky:api-key", "hush-4", "--wandb_api_key=hush-5", "--url", "http://host/?a=1&token=hush-6"]
    monkeypatch.setattr(sys, "argv", ["train.py", *argv])
    got = {}

    class Leaky:
        def __init__(self, api_key, config_file):
            got.update(key=api_key, config=config_file)

        def step(self, metrics):
            raise ValueError(f"the key {got['key']} and the password {got['config']['db']['Passwd']} are refused")

    with Reporter.from_args(
        hooks=[Leaky, "console", "csv"], config=config, options={"log": {"notes": True}}
    ) as reporter:
        reporter.note(password="hush-7", mirror="ftp://me:hush-8@host")
        reporter.step({"token": 3})

    assert got == {"key": "hush-4", "config": config}
    stored = read_run(reporter.run.dir)
    assert (stored.info["sha1"], stored.info["config"]["max_tokens"]) == (config_sha1(config), 5)
    assert [record.metrics for record in stored.records()] == [{"token": 3}]
    files = b"".join(path.read_bytes() for path in reporter.run.dir.rglob("*") if path.is_file())
    assert "the key *** and the password *** are refused" in caplog.text
    assert "hush" not in files.decode() + caplog.text + "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("word", "masked"),
    [
        ("--visdom:password=&Xy9 long", "--visdom:password=***"),
        ("Login(user='me', password='two words')", "Login(user='me', password='***')"),
        ('{"Authorization": "Bearer sk-abc"}', '{"Authorization": "***"}'),
        ("--use_auth_token=True", "--use_auth_token=True"),
    ],
)
def test_a_secret_is_masked_whole(word, masked):
    assert mask_argv([word]) == [masked]


def test_a_traceback_holds_no_secret():
    class Refused:
        def __init__(self, url):
            raise ValueError(url)

        def step(self): ...

    options = {"refused": {"url": "postgres://me:hush-10@host"}}
    with pytest.raises(ReportingError) as raised:
        Reporter([Refused], options=options)
    assert "hush" not in "".join(traceback.format_exception(raised.value))


def test_a_set_up_error_holds_no_secret():
    with pytest.raises(ReportingError) as raised:
        Reporter(["visdom"], options={"visdom": {"server": "ftp://me:hush-9@127.0.0.1"}})
    assert "ftp://me:***@127.0.0.1" in str(raised.value)


@pytest.mark.parametrize(
    "key", ["max_tokens", "pad_token", "eos_token", "tokenizer", "pad_token_id", "loss_per_token", "key"]
)
def test_the_names_of_machine_learning_are_no_secrets(key):
    assert mask({key: "<s>"}) == {key: "<s>"}


@pytest.mark.parametrize(
    "text",
    [
        "http://host:8097/a@b",
        "git@host:repo",
        "eta=0.1 max_tokens=5",
        "user@host",
        "http://h:8097?u=a@b.com",
        "max_token=512",
    ],
)
def test_text_without_a_secret_is_untouched(text):
    assert mask_text(text) == text
