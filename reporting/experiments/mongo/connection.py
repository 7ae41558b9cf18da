"""A connection to MongoDB whose every call is bounded, and whose failures are ReportingErrors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pymongo
from bson.errors import BSONError
from dns.exception import DNSException
from dns.resolver import NXDOMAIN, NoAnswer
from pymongo import errors
from pymongo.database import Database

from ..._text.masking import mask
from ...errors import LoginRefused, Refused, ReportingError
from ..store import StoreUnreachable

DATABASE = "reporting_db"
_BAD_LOGIN = (13, 18)  # Unauthorized, AuthenticationFailed
_TOO_LARGE = (10334, 17419, 17420)
_SECONDS_TO_CONNECT = 3.0


class _BadLogin(ReportingError, LoginRefused):
    pass


class _TooLarge(ReportingError, Refused):
    pass


class MongoConnection:
    """A client that connects when it is first used, and turns pymongo's errors into ours."""

    def __init__(self, host: str, **options: Any) -> None:
        mask(host)  # so that no message repeats a URI's password
        self._host, self._options = host, options
        self._client: pymongo.MongoClient[Any] | None = None
        self._answered = False
        place = re.split("[/?]", host.rpartition("@")[2].rpartition("://")[2])[0]
        port = options.get("port")
        self.name = f"MongoDB at {place}{f':{port}' if port and ':' not in place else ''}"

    @contextmanager
    def database(self, seconds: float) -> Iterator[Database[Any]]:
        """The database, for one operation, whose calls have `seconds` in all once the server has answered a ping."""
        try:
            client = self._client = self._client or self._new_client()
            if not self._answered:
                with pymongo.timeout(_SECONDS_TO_CONNECT):
                    client.admin.command("ping")
            self._answered = False
            with pymongo.timeout(seconds):
                yield client[DATABASE]
            self._answered = True
        except (errors.PyMongoError, BSONError, OverflowError, UnicodeError) as error:
            raise self._failure(error) from None

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with pymongo.timeout(0.5):  # it says goodbye to the server, which may be down
                client.close()

    def _new_client(self) -> "pymongo.MongoClient[Any]":
        options = dict(self._options)
        if self._host.startswith("mongodb+srv:") and "connecttimeoutms" not in self._host.lower():
            options["connectTimeoutMS"] = _SECONDS_TO_CONNECT * 1000  # the only bound on its DNS look-ups
        try:
            return pymongo.MongoClient(self._host, journal=True, connect=False, **options)
        except (errors.ConfigurationError, ValueError, TypeError) as error:
            if _is_dns_outage(error):
                raise
            # The text of an error in a URI may quote a piece of its password.
            cause = "check its form, and percent-encode the user and password" if "@" in self._host else error
            raise ReportingError(f"The address of {self.name} is not valid: {cause}.") from None

    def _failure(self, error: Exception) -> ReportingError:
        code = error.code if isinstance(error, errors.OperationFailure) else None
        if code in _TOO_LARGE or isinstance(error, errors.DocumentTooLarge):
            return _TooLarge(f"{self.name} has no room for so large a config and notes.")
        if code in _BAD_LOGIN:
            return _BadLogin(
                f"{self.name} refused the login or the operation. Check user and passwd, and that the user may read "
                f"and write {DATABASE}. A cred file's user belongs to the database 'test'."
            )
        cause = re.split(r" \(configured timeouts|, Timeout: |, full error: ", str(error))[0][:300]
        if isinstance(error, errors.ConnectionFailure) or getattr(error, "timeout", False) or _is_dns_outage(error):
            return StoreUnreachable(f"{self.name} does not answer: {cause}")
        return ReportingError(f"{self.name} refused the operation: {cause}.")


def _is_dns_outage(error: Exception) -> bool:
    """Whether DNS failed to answer. pymongo calls any failed mongodb+srv look-up a bad address, even an outage."""
    return isinstance(error.__context__, DNSException) and not isinstance(error.__context__, (NXDOMAIN, NoAnswer))
