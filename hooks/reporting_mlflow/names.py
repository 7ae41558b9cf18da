"""Names and values in the forms that MLflow takes."""

import hashlib
import json
import re
from typing import Any

_LONGEST_NAME, _LONGEST_VALUE = 250, 5000


def accepted_name(name: str) -> str:
    """A name that MLflow takes. One that it refuses, or that looks mapped itself, gets a hash of the original."""
    parts = name.split("/")
    plain = all(re.fullmatch(r"[\w. -]+", part) and not part.startswith("..") and part != "." for part in parts)
    if plain and len(name) <= _LONGEST_NAME and name == name.strip() and not re.search(r"__[0-9a-f]{10}$", name):
        return name
    readable = "/".join(re.sub(r"[^\w-]", "_", part) or "_" for part in parts)
    return f"{readable[: _LONGEST_NAME - 12]}__{hashlib.sha1(name.encode(), usedforsecurity=False).hexdigest()[:10]}"


def accepted_text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."
