"""Puts a page together: a template, its data, the style, the scripts and plotly.js, all in one file."""

import base64
import dataclasses
import hashlib
import json
import time
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from ..drawn_files import write_drawn_file
from ..line_charts import COLOURS

_SCRIPTS = (
    "common.js",
    "tables.js",
    "traces.js",
    "curves.js",
    "hyperparameters.js",
    "media.js",
    "system.js",
    "main.js",
)


def save_page(path: Path, template: str, script_data: dict[str, Any], **context: Any) -> None:
    """`context` is for the template, which escapes all of it, and `script_data` for the scripts."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_function"] = _json_text
    scripts = [get_plotlyjs(), "\n".join(['"use strict";', *map(_static, _SCRIPTS)])]
    page = environment.get_template(template).render(
        context,
        data=script_data | {"colours": COLOURS},
        style=_static("style.css"),
        scripts=scripts,
        policy=_content_policy(scripts),
        made=time.strftime("%Y-%m-%d %H:%M %Z"),
    )
    write_drawn_file(path, page.encode(errors="backslashreplace"))


def _content_policy(scripts: list[str]) -> str:
    """The browser itself then refuses any request, and any script but these."""
    hashes = " ".join(f"'sha256-{_base64(hashlib.sha256(script.encode()).digest())}'" for script in scripts)
    return f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data:; media-src data:"


def _static(name: str) -> str:
    return (resources.files(__package__) / "static" / name).read_text(encoding="utf-8")


def _json_text(data: Any, **_: Any) -> str:
    return json.dumps(data, default=_plain, separators=(",", ":"), allow_nan=False)


def _plain(value: Any) -> Any:
    """An array goes as its bytes, which keep every digit and each NaN in less room than text would take."""
    if isinstance(value, np.ndarray):
        return {"float64": _base64(value.astype("<f8").tobytes())}
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
