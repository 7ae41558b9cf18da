"""What a built-in hook needs, a stranger's plugin needs too."""

import ast
import importlib
import re

from support import ROOT

SOURCES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text())
    for folder in ("reporting", "hooks")
    for path in sorted((ROOT / folder).rglob("*.py"))
}
PUBLIC_MODULES = [
    "reporting",
    "reporting.tfevents",
    *(f"reporting.{name}" for name in ("adapters", "alerts", "display", "experiments", "media", "testing", "thinning")),
]


def nodes(kinds, under=""):
    found = ((path, node) for path, tree in SOURCES.items() if path.startswith(under) for node in ast.walk(tree))
    return [(path, node) for path, node in found if isinstance(node, kinds)]


def test_built_in_hooks_use_only_public_names():
    private = []
    for path, node in nodes((ast.Import, ast.ImportFrom), "hooks/"):
        for alias in node.names:
            module = getattr(node, "module", alias.name) or ""
            if module.partition(".")[0] == "reporting" and not getattr(node, "level", 0):
                names = importlib.import_module(module).__all__ if module in PUBLIC_MODULES else ()
                is_public = alias.name in (*names, *PUBLIC_MODULES) or f"{module}.{alias.name}" in PUBLIC_MODULES
                private += [f"{path}: {module}.{alias.name}"] * (not is_public)
    for path, node in nodes(ast.Attribute, "hooks/"):
        if re.search(r"\b_?(run|record|progress|rewind|alert)\._[a-z]\w*$", ast.unparse(node)):
            private.append(f"{path}: {ast.unparse(node)}")
    assert not private
