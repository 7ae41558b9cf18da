import re
import sys
import traceback
from pathlib import Path

import pytest

from reporting import Image, Reporter, ReportingError, Table, read_run
from support import cli, run, script


def info_of(**arguments):
    with Reporter(**arguments) as reporter:
        return read_run(reporter.run.dir).info


def as_alerts(texts):
    with Reporter() as reporter:
        for text in texts:
            reporter.alert(text)
    return [alert.text for alert in read_run(reporter.run.dir).alerts()]


def asked_for_by_replay(options):
    """Those of a hook's `options` that its run knows to have lost a secret."""
    script("def init(**options): ...\ndef step(metrics): ...", "reporting_any.py")
    script(f"import reporting\nreporting.Reporter(['any'], options={{'any': {options!r}}}, name='a').step({{}})")
    assert run([sys.executable, "job.py"]).returncode == 0
    return re.findall(r"--any:(\w+)", cli("replay", "a", "--reporting", "any", "--again").stderr)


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
    assert stored.info["config"]["max_tokens"] == 5
    assert info_of(config=config)["sha1"] == stored.info["sha1"] != info_of(config=stored.info["config"])["sha1"]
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
def test_a_secret_is_masked_whole(word, masked, monkeypatch):
    monkeypatch.setattr(sys, "argv", [word])
    assert info_of()["argv"] == [masked]


def test_no_secret_is_stored_as_text_in_a_metric_a_caption_or_a_table(monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "hush-hush-hush")
    words = {"token": "cat", "sample": "The key: a token is a word | not | a secret", "tokens": ["a", "token", "b"]}
    with Reporter(["csv"], params={"db_password": "hush-1"}) as reporter:
        reporter.step({"a": "we use hush-1", "b": ["id hush-hush-hush"], "api_key": "hush-2x", "c": "--api-key hush-3"})
        reporter.step({"t": Table([["lr", "0.1"], ["wandb_api_key", "hush-4x"]]), "u": Table({"secret": ["hush-5x"]})})
        reporter.step({"i": Image([[0.5]], caption="by hush-1")})
        with reporter.meter() as meter:
            meter.set({"d": "hush-1"})
            meter.update({"e": "hush-1", "loss": 1.0})
        reporter.step(words)
    assert b"hush" not in b"".join(path.read_bytes() for path in reporter.run.dir.rglob("*") if path.is_file())
    assert list(read_run(reporter.run.dir).records())[-1].metrics == words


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


def test_the_names_of_machine_learning_are_no_secrets():
    keys = ["max_tokens", "pad_token", "eos_token", "tokenizer", "pad_token_id", "loss_per_token", "key"]
    assert info_of(params=dict.fromkeys(keys, "<s>"))["config"] == dict.fromkeys(keys, "<s>")


def test_text_without_a_secret_is_untouched_even_if_it_is_about_one():
    texts = [
        "http://host:8097/a@b", "git@host:repo", "eta=0.1 max_tokens=5", "user@host", "http://h:8097?u=a@b.com",
        "max_token=512", "--db:password needs a value.", "Add --db:api_key API_KEY.", "token: expected text",
        "the pad token: [PAD]", "INFO sort key: created_at", "wrong password: try again", "def f(token: torch.Tensor)",
        "Missing key: model.layers.0.weight", "Epoch 3 forward pass: 12.3ms", "unit tests pass: 12/20",
    ]  # fmt: skip
    assert as_alerts(texts) == texts


def test_a_labelled_secret_is_masked_anywhere_in_a_line():
    labels = ["INFO:root:api_key: ", "09:00 INFO db_password: ", "hub_token   : ", "api_key:    ", "Using API key: "]
    assert as_alerts([f"{label}Zq81hush{n}x" for n, label in enumerate(labels)]) == [f"{it}***" for it in labels]


SHAPED = "aB3dE5gH7jK9mN1pQ2rS4tU6"
SECRET_FORMS = [
    *({key: "Hush-1x9"} for key in ["ANTHROPIC_KEY", "groq_key", "ACME_KEY", "acme_key", "smtp_pass", "PGPASSWORD"]),
    *({key: "hush"} for key in ["pwd", "clientSecret", "GITHUB_TOKEN_RO", "password2", "SECRET_KEY_BASE", "auth"]),
    *({"acme_token": value} for value in ["Hush-1x9", "hushhushhushhushhush", "hush-made-up-value"]),
    "|param|value|\n|-|-|\n| `api_key` | hush-1x9 |",
    {"hf_tokens": ["hush"]},
    {"credentials": {"team": {"login": "hush"}}},
    {"alert_webhook_url": "https://chat.example/hush"},
    {"env": [{"Name": "DB_PASSWORD", "Value": "hush"}]},
    {"headers": [["Authorization", "Basic hush"], "X-Api-Key: hush"]},
    ["--opts", "WANDB_API_KEY", "hush", "db.password", "hush", "--acme-key", "Hush-1x9", "+hub.token=hush"],
    "curl -u me:hush -H 'Authorization: Token hush' -H \"Cookie: id=hush\"",
    "python fit.py --api_key 'hush hush' --lr 0.1",
    "host: db\npassword: hush",
    "Server=db;Pwd=hush",
    "mysql://me:42/hush@db/x",
    "https://me:42#hush@db/x",
    f"https://aws:{'hush' * 300}@index.example/simple",
    "git+https://hush@git.example/a.git",
    "https://store.example/a?X-Goog-Signature=hush&sv=1&sig=hush&key=hush",
    "https://discord.example/api/webhooks/1/hush",
    "https://hooks.slack.com/services/T/B/hush",
    "https://api.telegram.org/bot1:hush/sendMessage",
    "tgram://1:hush/2",
    "-----BEGIN RSA PRIVATE KEY-----\nhush\n-----END RSA PRIVATE KEY-----",
    *(f"use {prefix}hush{SHAPED}" for prefix in ["sk-proj-", "hf_", "ghp_", "xoxb-1-", "eyJ"]),
]


def test_a_secret_in_a_common_form_is_masked_and_known_to_be():
    forms = {f"form{n}": value for n, value in enumerate(SECRET_FORMS)}
    masked = info_of(params=forms)["config"]
    assert [value for value in masked.values() if "hush" in str(value).lower()] == []
    assert info_of(params=masked)["config"] == masked
    assert asked_for_by_replay(forms) == list(forms)


def test_a_secret_of_the_environment_is_masked_under_any_name(monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "hush-hush-hush")
    config = {"header": "id hush-hush-hush"}
    assert info_of(params=config)["config"] == {"header": "id ***$ACME_TOKEN"}
    assert asked_for_by_replay(config) == ["header"]


def test_the_settings_of_an_experiment_are_kept():
    config = {
        "sort_key": "Length", "INPUT_KEY": "text", "pixel_key": "pixel_values", "metric_key": "Valid/mAP50",
        "cache_key": SHAPED, "num_passes": 3, "forward_pass": "fused", "bypass": "all", "pass_at_k": "1,10",
        "key_dim": 64, "keys": ["a"], "token_pattern": r"\w+", "token_type": "bpe", "special_tokens": ["[X]"],
        "think_token": "[THINK]", "token": {"kind": "bpe"}, "password_file": "/run/pw", "api_key_env": "MY_KEY",
        "columns": ["token", "label", "password", "email"], "PWD": "/home/me", "author": "me", "signature": "f(x)",
        "repo": "ssh://git@host/a.git", "data": "abfss://box@account/x", "model": "hf_bert_base_uncased_finetuned",
        "command": "fit.py --max_tokens 5 --sort-key length --use_auth_token --lr 1", "label": "best *** so far",
        "initializer_token": "golden_retriever", "rare_token": "ohwx", "magic_token": "toy car", "my_token": "猫",
        "DEPTH_KEY": "depth", "session_key": "session_id", "render_pass": "beauty", "secret_loss": "bce",
        "env": [{"name": "LR", "value": "0.1"}], "max_session_tokens": 9, "source": "https://x.example/hooks/a.py",
    }  # fmt: skip
    assert info_of(params=config)["config"] == config
    assert asked_for_by_replay({"settings": config, "password": "hush"}) == ["password"]


def test_a_secret_in_printed_source_code_is_masked_and_other_code_is_untouched():
    secret = [
        'os.environ["WANDB_API_KEY"] = "hush0123456781"',
        "os.environ.setdefault('HF_TOKEN', 'hush0123456782')",
        'token = os.getenv("HF_TOKEN", "hush0123456783")',
        'password: str | None = "hush0123456784"',
        'parser.add_argument("--api-key", type=str, default="hush0123456785")',
        "password     = hush0123456786",
        'wandb.login(key="0123456789abcdef0123456789abcdef0hush789")',
    ]
    plain = [
        'names = ["HF_TOKEN", "WANDB_API_KEY"]',
        'names = ["password", "user"]',
        'pad_token: str = "<pad>"',
        'parser.add_argument("--pad-token", default="<pad>")',
    ]
    job = script("import reporting\nwith reporting.Reporter(['output'], name='a'): print(open(0).read())")
    assert run(job, input="\n".join(plain + secret)).returncode == 0
    lines = Path("runs/a/attempts/1/output.log").read_text().splitlines()
    assert lines[: len(plain)] == plain
    assert ["***" in line and "hush" not in line for line in lines[len(plain) :]] == [True] * len(secret)
