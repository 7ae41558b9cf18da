"""The page, which is one document for the server and for a report; and the form in which data reaches it."""

import base64
import hashlib
import json
import posixpath
import re
import struct
from importlib import resources
from typing import Any

import numpy as np

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async )?(?:function|const|class) (\w+))", re.MULTILINE)
_STYLES = ("base", "controls", "frame", "charts", "media", "run", "narrow")
_ICON = (
    "%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='-3 -3 22 22'%3E%3Crect x='-3' y='-3' width='22' height='22' "
    "rx='5' fill='%230a63b0'/%3E%3Cpath d='M1.5 3c2 6.5 3.5 8 5.5 8.5L8.5 5l1.3 7l4.7.7' fill='none' stroke='%23fff' "
    "stroke-width='2' stroke-linejoin='round'/%3E%3C/svg%3E"
)
_DOCUMENT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>reporting</title>
<link rel="icon" href="data:image/svg+xml,{icon}">
<style>{style}</style>
<script id="report" type="application/json">{text}</script>
<script id="arrays" type="application/octet-stream">{arrays}</script>
<script type="module">{script}</script>
<body><noscript>This page needs JavaScript.</noscript></body>
</html>
"""


def document(report: dict[str, Any] | None = None) -> tuple[str, str]:
    """The page, with the data of a `report` if there is one; and its content policy.

    Under that policy the browser runs no script but ours, turns no text into markup, and asks no other server.
    """
    modules: dict[str, str] = {}
    _bundle("main.js", modules)
    script = "".join(["const modules = {};\n", *modules.values()])
    style = "".join(_static(f"styles/{name}.css") for name in _STYLES)
    source = "data:" if report else "'self' data:"
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src {source}; "
        f"media-src {source}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    ) + ("" if report else "; connect-src 'self'")
    text, arrays = _encoded(report)
    data = {"text": text.replace("<", "\\u003c"), "arrays": base64.b64encode(arrays).decode()}
    return _DOCUMENT.format(policy=policy, icon=_ICON, style=style, script=script, **data), policy


def packed(answer: Any) -> bytes:
    """An answer as the server sends it: the length of its JSON, that JSON, and its arrays."""
    text, arrays = _encoded(answer)
    text += " " * (-len(text) % 8)
    return struct.pack("<d", len(text)) + text.encode() + arrays


def _encoded(answer: Any) -> tuple[str, bytes]:
    """JSON in ASCII, and the arrays that it points to, each distinct one once.

    As bytes, an array keeps every digit and each NaN, and the browser need not parse it.
    """
    offsets: dict[bytes, int] = {}
    size = 0

    def pointer(array: Any) -> dict[str, list[int]]:
        nonlocal size
        data = np.asarray(array, "<f8").tobytes()
        if data not in offsets:
            offsets[data], size = size, size + len(data)
        return {"float64": [offsets[data], len(array)]}

    return json.dumps(answer, default=pointer, separators=(",", ":"), allow_nan=False), b"".join(offsets)


def _bundle(name: str, modules: dict[str, str]) -> None:
    """Add the module `name`, after those that it imports, as a function that gives its exports."""

    def imported(found: re.Match[str]) -> str:
        other = posixpath.normpath(posixpath.join(posixpath.dirname(name), found[2]))
        if other not in modules:
            _bundle(other, modules)
        return f'const {found[1]} = modules["{other}"];'

    code = _IMPORT.sub(imported, _static(name))
    exports = ", ".join(_EXPORT.findall(code))
    modules[name] = f'modules["{name}"] = (() => {{\n{_EXPORT.sub("", code)}return {{ {exports} }};\n}})();\n'


def _static(name: str) -> str:
    return (resources.files(__package__) / "static" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
