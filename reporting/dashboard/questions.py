"""The questions that the pages ask. `static/types.js` has the shapes of the answers."""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from .._text.masking import mask_text
from ..errors import ReportingError, describe
from . import contents, curves, details, media, overview, ranking
from .catalog import Catalog

_AT_ONCE = threading.Semaphore(2)  # more would only contend for the interpreter, each with a long curve in memory
_ANSWERERS: dict[str, Callable[..., Any]] = {
    "news": overview.news,
    "differing": overview.differing,
    "contents": contents.contents,
    "curves": curves.curves,
    "means": curves.means,
    "groups": ranking.groups,
    "ranking": ranking.ranking,
    "diff": ranking.diff,
    "run": details.details,
    "output": details.output,
    "media": media.strips,
    "histogram": media.histogram,
    "table": media.cells,
}


def answer(catalog: Catalog, subject: Sequence[Any], options: dict[str, Any]) -> Any:
    """Answer `subject`, a question's name and its leading arguments. An error becomes the answer's "refusal"."""
    try:
        with _AT_ONCE if subject[0] != "news" else nullcontext():
            return _ANSWERERS[subject[0]](catalog, *subject[1:], **options)
    except Exception as error:
        return {"refusal": why(error)}


def why(error: Exception) -> str:
    return mask_text(str(error) if isinstance(error, ReportingError) else describe(error))
