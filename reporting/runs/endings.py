"""What the exception that ended a run says about it: the status, and the error that a failed run keeps."""

from typing import Any

from .._foreign import is_instance
from .._os.exits import UnseenEnd, is_success
from .._os.lifecycle import Terminated
from .._text.masking import mask_text
from ..errors import describe

STATUSES = ("finished", "failed", "interrupted")

# By package and class, so that no framework is imported. Each means "stop here", and not "something went wrong".
_STOP_REQUESTS = {
    ("builtins", "KeyboardInterrupt"),
    ("asyncio", "CancelledError"),
    ("trio", "Cancelled"),
    ("click", "Abort"),
    ("typer", "Abort"),
    ("optuna", "TrialPruned"),
    ("lightning", "SIGTERMException"),
    ("pytorch_lightning", "SIGTERMException"),
    ("torch", "SignalException"),
}
_COMMAND_EXITS = {("click", "Exit"), ("typer", "Exit")}
_STOP_CODES = (130, 143)  # what a program exits with after SIGINT and SIGTERM
_LONGEST_MESSAGE = 4_000
_LONGEST_TRACEBACK = 32_000


def status_after(error: BaseException | None) -> str:
    """The status of a run that `error` has ended."""
    if error is None or isinstance(error, GeneratorExit | StopIteration):
        return "finished"
    if isinstance(error, Terminated | UnseenEnd) or _is_stop_request(error):
        return "interrupted"
    if _is_one_of(error, _COMMAND_EXITS) and not getattr(error, "exit_code", 0):
        return "finished"
    if isinstance(error, SystemExit) and (is_success(error) or error.code in _STOP_CODES):
        return "interrupted" if error.code else "finished"
    return "interrupted" if _is_stop_request(_behind_exit(error)) else "failed"


def error_info(error: BaseException, rank: int) -> dict[str, Any]:
    """`type`, `message`, `traceback` and `rank`, masked and of a bounded length."""
    import traceback

    error = _behind_exit(error)
    name = type(error).__name__
    message = describe(error).removeprefix(name).removeprefix(": ")
    return {
        "type": name,
        "message": _shortened(mask_text(message), _LONGEST_MESSAGE),
        "traceback": _shortened(mask_text("".join(traceback.format_exception(error))), _LONGEST_TRACEBACK),
        "rank": rank,
    }


def _behind_exit(error: BaseException) -> BaseException:
    """The exception behind an exit, or `error`. Hydra, click and Lightning catch one and call `sys.exit(1)`."""
    is_exit = isinstance(error, SystemExit) or _is_one_of(error, _COMMAND_EXITS)
    return error.__context__ if is_exit and error.__context__ is not None else error


def _is_stop_request(error: Any) -> bool:
    if is_instance(error, "builtins", "BaseExceptionGroup"):
        return all(map(_is_stop_request, error.exceptions))
    return _is_one_of(error, _STOP_REQUESTS)


def _is_one_of(error: BaseException, classes: set[tuple[str, str]]) -> bool:
    return any(is_instance(error, *each) for each in classes)


def _shortened(text: str, longest: int) -> str:
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]} [{len(text) - longest:,} characters left out] {text[-longest // 2 :]}"
