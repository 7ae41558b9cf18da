"""The library's two exceptions."""

from collections.abc import Iterable

from ._text.masking import mask_text


class ReportingError(Exception):
    """A mistake in the set-up. The message names the cause and the fix, and holds no secret."""

    def __init__(self, message: object = "") -> None:
        super().__init__(mask_text(str(message)))


class HookUnavailable(Exception):
    """Raised by a hook whose destination is unreachable. The same records are retried, with back-off."""


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a slip for."""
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
    """Raise unless the `modules` of that `extra` are there, which `what` needs. None is imported."""
    from importlib.util import find_spec

    if missing := [module for module in modules if find_spec(module) is None]:
        raise ReportingError(f"{what} needs {missing[0]}, which is missing. {install_hint(extra)}")
