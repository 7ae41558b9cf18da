"""Cred files and addresses as people write them."""

import json
from pathlib import Path

import pytest

from reporting import Reporter, ReportingError
from support import run
from support.commands import command_after
from support.mongo import Mongod

PASSWORD = "p@ss/w:rd 007"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A mongod that lets in only `me` and `team`."""
    with Mongod(tmp_path_factory.mktemp("mongod"), auth=True) as server:
        with server.client() as client:
            client.admin.command("createUser", "root", pwd="root", roles=["root"])
        with server.client(username="root", password="root") as client:
            for user, password in {"me": "007", "team": PASSWORD}.items():
                client.test.command(
                    "createUser", user, pwd=password, roles=[{"role": "readWrite", "db": "reporting_db"}]
                )
        yield server


def report(task="t", **options):
    with Reporter(["xpctl"], task=task, options={"xpctl": options}) as reporter:
        reporter.step({"acc": 0.5}, 0, "Test")
    return reporter.run.id


def test_authentication_by_cred_file_and_by_uri(guarded, xpctl, caplog):
    cred = {"dbhost": "127.0.0.1", "dbport": guarded.port, "user": "team", "passwd": PASSWORD}
    Path("cred.json").write_text(json.dumps(cred))
    for given in ("cred.json", cred, f"mongodb://team:p%40ss%2Fw%3Ard%20007@127.0.0.1:{guarded.port}/test"):
        report("team", cred=given)
    listed = xpctl("--config", "cred.json", "lbsummary", "--task", "team", "--format", "json")
    assert json.loads(listed.stdout)[0]["num_exps"] == 3

    for wrong in ({**cred, "passwd": "not-the-one"}, guarded.uri):
        with pytest.raises(ReportingError, match="refused the login") as refusal:
            report(cred=wrong)
        assert "not-the-one" not in str(refusal.value)
    written = caplog.text + "".join(path.read_text() for path in Path("runs").rglob("*") if path.is_file())
    assert PASSWORD not in written
    assert "p%40ss" not in written


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("c.json", '{"dbhost": "HOST", "dbport": PORT, "user": "me", "passwd": "007", "dbtype": "mongo"}', "utf-8"),
        ("c.json", '// ours\r\n{"DBHost": " HOST", "dbport": "PORT", "user": "me", "passwd": "007",}\r\n', "utf-8-sig"),
        ("c.json", '{"dbhost": "HOST", "dbport": PORT.0, "user": "me", "passwd": "007"}', "utf-16"),
        ("c.yml", "dbhost: HOST\ndbport: PORT\nuser: me\npasswd: 007\n", "utf-8"),
    ],
)
def test_ordinary_files_give_the_same_login(guarded, xpctl, name, text, encoding):
    Path.home().joinpath(name).write_text(
        text.replace("HOST", "127.0.0.1").replace("PORT", str(guarded.port)), encoding
    )
    eid = report(cred=f"~/{name}")
    assert "0.500000" in xpctl("--db", f"~/{name}", "experiment", "t", eid).stdout


def test_a_key_that_is_no_slip_is_ignored_with_a_warning(mongod, mongo, caplog):
    eid = report(cred={"dbhost": f"127.0.0.1:{mongod.port}", "remarks": "ours"})
    assert [each.eid for each in mongo.experiments()] == [eid]
    assert "unknown key 'remarks'" in caplog.text


def test_an_empty_login_is_none(mongod, mongo):
    eid = report(cred={"dbhost": f"127.0.0.1:{mongod.port}", "user": "", "passwd": None})
    assert [each.eid for each in mongo.experiments()] == [eid]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{}", "names no database"),
        ('{"dbport": 1}', "names no database"),
        ('{"dbhots": "box"}', "Did you mean 'dbhost'"),
        ('{"dbhost": "box", "password": "x"}', "Did you mean 'passwd'"),
        ('{"dbhost": "box", "dbport": "abc"}', "dbport must be a whole number"),
        ('{"dbhost": "box", "dbport": 0}', "dbport must be from 1"),
        ('{"dbhost": "box", "user": "me"}', "only one of user and passwd"),
        ('{"dbhost": "box", "dbtype": "postgresql"}', "only 'mongo'"),
        ('{"dbhost": "a", "DBHOST": "b"}', "there twice"),
        ('{\n"dbhost" "box"}', "line 2"),
    ],
)
def test_a_faulty_file_is_named_with_the_cause(text, message):
    Path("cred.json").write_text(text)
    with pytest.raises(ReportingError, match=f"cred.json.*{message}"):
        report(cred="cred.json")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"db": "a.db", "cred": "c.json"}, "Give one of them"),
        ({"db": "/data/mongodb:/box"}, "as cred"),
        ({"host": "ftp://box"}, "server's address"),
        ({"host": "box:port"}, "server's address"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(ReportingError, match=message):
        report(**options)


def test_without_pymongo_the_message_names_the_extra(closed_port):
    xpctl = command_after("sys.modules['pymongo'] = None", "xpctl")
    result = run([*xpctl, "--cred", f"mongodb://127.0.0.1:{closed_port.number}", "lbsummary"])
    assert "pip install '.[mongo]'" in result.stderr
