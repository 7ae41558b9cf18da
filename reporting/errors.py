"""The library's exceptions, and what any other library's exception means for a hook."""

import errno
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

from ._text.masking import mask_text

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
"""What reading stored data raises if the data is damaged, or was written by another program."""

_OUTAGES = (errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH, errno.ENETDOWN, errno.ENOSPC, errno.EDQUOT)


class ReportingError(Exception):
    """A mistake in the set-up. The message names the cause and the fix, and holds no secret."""

    def __init__(self, message: object = "") -> None:
        super().__init__(mask_text(str(message)))


class HookUnavailable(Exception):
    """Raised by a hook whose destination is unreachable. The same records are retried, with back-off."""


class LoginRefused(HookUnavailable):
    """Raised by a hook whose login is not accepted. In its constructor it stops the set-up. Later, records wait."""


class Refused(Exception):
    """Raised by a hook whose destination will never take this item. It is skipped, and the rest goes on."""


def error_for_status(status: int, message: str) -> HookUnavailable | Refused:
    """The exception, with `message`, for a request that got the HTTP `status`.

    A 404 counts as an outage, since that is what a proxy answers while its server restarts.
    """
    if status in (401, 407):
        return LoginRefused(message)
    if 400 <= status < 500 and status not in (404, 408, 421, 423, 425, 429):
        return Refused(message)
    return HookUnavailable(message)


def meaning_of(error: BaseException) -> HookUnavailable | Refused | None:
    """Classify any library's `error` as an outage or a refusal, by its HTTP status or the system error behind it.

    None if it is neither: then it is a fault in the code.
    """
    if isinstance(error, HookUnavailable | Refused):
        return error
    text = describe(error).partition("\n")[0][:300]
    for cause in _causes(error):
        if status := _status_of(cause):
            return error_for_status(status, text)
        is_outage = isinstance(cause, OSError) and (cause.errno in _OUTAGES or type(cause).__name__ == "gaierror")
        if is_outage or isinstance(cause, ConnectionError | TimeoutError):
            return HookUnavailable(text)
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """An exception and the chain of its causes. `from None` ends the chain, as does a ReportingError."""
    for _ in range(10):
        if error is None or isinstance(error, ReportingError):
            return
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _status_of(error: BaseException) -> int | None:
    """The HTTP error status of an exception from requests, httpx, botocore, urllib or aiohttp."""
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    else:
        status = getattr(response, "status_code", None) or getattr(error, "status", None)
    return status if isinstance(status, int) and 400 <= status < 600 else None


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a typo for."""
    import difflib

    return next(iter(difflib.get_close_matches(word.lower(), sorted(known), n=1, cutoff=0.7)), None)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about an unknown word, or nothing."""
    match = closest(word, known)
    return f" Did you mean '{match}'?" if match else ""


def describe(error: BaseException) -> str:
    """An exception's type and text, even if its `__str__` is broken."""
    try:
        text = str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def install_hint(extra: str) -> str:
    return f"Install the extra: pip install '.[{extra}]' in a checkout of reporting-hooks."


def check_installed(what: str, extra: str, *modules: str) -> None:
    """Raise unless the `modules` of the pip `extra` are installed, without importing them. `what` needs them."""
    from importlib.util import find_spec

    if missing := [module for module in modules if find_spec(module) is None]:
        raise ReportingError(f"{what} needs {missing[0]}, which is missing. {install_hint(extra)}")


def library(name: str, extra: str, what: str = "This") -> Any:
    """Import the module `name` of the pip `extra`. If it is missing, the error says that `what` needs it."""
    try:
        return import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise ReportingError(f"{what} needs the package {package}, which is missing. {install_hint(extra)}") from None
