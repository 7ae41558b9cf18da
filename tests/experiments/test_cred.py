"""Cred files and addresses as people write them. Nothing here connects."""

import sys
from pathlib import Path

import pytest

from reporting import ReportingError
from reporting.experiments import locate


@pytest.fixture
def mongo_arguments(monkeypatch):
    monkeypatch.setattr(locate, "_mongo", lambda host, **options: (host, options))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("c.json", b'{"dbhost": "box", "dbport": 27018, "user": "me", "passwd": "007", "dbtype": "mongo"}'),
        ("c.json", b'\xef\xbb\xbf// ours\r\n{"DBHost": " box", "dbport": "27018", "user": "me", "passwd": "007",}\r\n'),
        ("c.json", '{"dbhost": "box", "dbport": 27018.0, "user": "me", "passwd": "007"}'.encode("utf-16")),
        ("c.yml", b"dbhost: box\ndbport: 27018\nuser: me\npasswd: 007\n"),
    ],
)
def test_ordinary_files_give_the_same_login(mongo_arguments, name, data):
    Path.home().joinpath(name).write_bytes(data)
    login = {"port": 27018, "username": "me", "password": "007", "authSource": "test"}
    assert locate.open_sink(cred=f"~/{name}") == locate.open_named(f"~/{name}") == ("box", login)


def test_a_key_that_is_no_slip_is_ignored_with_a_warning(mongo_arguments, caplog):
    assert locate.open_sink(cred={"dbhost": "box", "remarks": "ours"}) == ("box", {"port": None})
    assert "unknown key 'remarks'" in caplog.text


def test_an_empty_login_is_none(mongo_arguments):
    assert locate.open_sink(cred={"dbhost": "box", "user": "", "passwd": None}) == ("box", {"port": None})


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
        locate.open_sink(cred="cred.json")


@pytest.mark.parametrize("host", ["box:5310/v2", "http://box:5310/v2/", "box:5310"])
def test_a_servers_scheme_and_path_may_be_missing(host):
    assert locate.open_sink(cred={"host": host}).name == "the xpctl server at http://box:5310/v2"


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
        locate.open_sink(**options)


def test_without_pymongo_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "reporting.experiments.mongo.store", None)
    with pytest.raises(ReportingError, match=r"pip install '\.\[mongo\]'"):
        locate.open_sink(cred="mongodb://box")
