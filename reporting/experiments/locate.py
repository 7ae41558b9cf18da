"""Opens the database that the user has named: a SQLite file, a MongoDB, or an xpctl server."""

import os
import re
from pathlib import Path
from typing import Any

from .._text.masking import mask
from .._text.messages import warn
from .._values.paths import local_path
from ..errors import ReportingError, install_hint, suggestion
from ..settings.documents import Document, origin_of, read_document
from ..settings.options import typed
from .store import ExperimentSink

VARIABLE = "XPCTL_DB"
_MONGO_SCHEMES = ("mongodb://", "mongodb+srv://")
_CRED_SUFFIXES = (".json", ".jsonc", ".yml", ".yaml")
_CRED_KEYS = {"dbhost": str, "dbport": int, "dbtype": str, "user": str, "passwd": str, "host": str}


def open_sink(db: str | Path | None = None, cred: Document | None = None, host: str | None = None) -> ExperimentSink:
    """The database that the options name, else $XPCTL_DB, else the default SQLite file. It is not connected to yet."""
    if db and (cred or host):
        raise ReportingError(f"Both db and {'host' if host else 'cred'} name a database. Give one of them.")
    if host:
        return _server(host)
    if cred:
        return _from_cred(cred)
    return open_named(str(db or os.environ.get(VARIABLE, "").strip() or "~/.xpctl/"))


def open_named(name: str) -> ExperimentSink:
    """The database that `name` stands for: a mongodb:// URI, a cred file, a SQLite file, or a folder for one."""
    if name.startswith(_MONGO_SCHEMES) or name.lower().endswith(_CRED_SUFFIXES):
        return _from_cred(name)
    if re.search(r"(^|/)(mongodb(\+srv)?|https?|postgres(ql)?|sqlite):/", name):  # an option's path keeps one slash
        raise ReportingError("db takes a file's path. Give a mongodb:// URI as cred, and an xpctl server as host.")
    from .sqlite import SqliteStore

    path = Path(os.path.abspath(local_path(name, "db")))
    return SqliteStore(path / "xpctl.db" if name.endswith("/") or os.path.isdir(path) else path)


def _from_cred(cred: Document) -> ExperimentSink:
    if isinstance(cred, str) and cred.strip().startswith(_MONGO_SCHEMES):
        return _mongo(cred.strip())
    origin = origin_of(cred, "cred")
    given = _checked(read_document(cred, "credentials", untyped=True), origin)
    if "dbhost" not in given:
        if "host" not in given:
            raise ReportingError(f"{origin} names no database. Give dbhost for MongoDB, or host for an xpctl server.")
        return _mongo(given["host"]) if given["host"].startswith(_MONGO_SCHEMES) else _server(given["host"])
    if given.get("dbtype", "mongo").lower() not in ("mongo", "mongodb"):
        raise ReportingError(f"{origin}: dbtype is '{given['dbtype']}', and only 'mongo' is supported.")
    if ("user" in given) != ("passwd" in given):
        raise ReportingError(f"{origin} has only one of user and passwd. Give both, or neither.")
    login = {"username": given["user"], "password": given["passwd"], "authSource": "test"} if "user" in given else {}
    return _mongo(given["dbhost"], port=given.get("dbport"), **login)


def _checked(cred: dict[str, Any], origin: str) -> dict[str, Any]:
    """The keys that have a value, in lower case, each with its type."""
    checked: dict[str, Any] = {}
    for spelled, value in cred.items():
        key = str(spelled).strip().lower()
        if key.startswith(("_", "#", "//", "$")) or key == "comment":
            continue
        if key not in _CRED_KEYS:
            hint = " Did you mean 'passwd'?" if key == "password" else suggestion(key, _CRED_KEYS)
            message = f"{origin}: unknown key '{spelled}'.{hint} The keys are {', '.join(_CRED_KEYS)}."
            if hint:
                raise ReportingError(message)
            warn(f"{message} It is ignored.")
            continue
        if key in checked:
            raise ReportingError(f"{origin}: the key '{key}' is there twice. Remove one.")
        if value is None or value == "":
            continue
        try:
            value = typed(value, _CRED_KEYS[key])
        except ValueError as error:
            raise ReportingError(f"{origin}: {key} must be {error}.") from None
        mask(value, key)  # so that no message repeats it
        checked[key] = value.strip() if isinstance(value, str) and key != "passwd" else value
    if not 0 < checked.get("dbport", 1) < 65536:
        raise ReportingError(f"{origin}: dbport must be from 1 to 65535.")
    return {key: value for key, value in checked.items() if value != ""}


def _mongo(host: str, **options: Any) -> ExperimentSink:
    try:
        from .mongo.store import MongoStore
    except ImportError:
        raise ReportingError(f"MongoDB needs the package pymongo, which is missing. {install_hint('mongo')}") from None
    return MongoStore(host, **options)


def _server(host: str) -> ExperimentSink:
    from .server import XpctlServer

    return XpctlServer(host)
