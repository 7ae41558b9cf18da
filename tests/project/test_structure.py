"""Rules for the source that no linter holds."""

import ast
import importlib
import inspect
import re
from collections import Counter

from reporting.runs.stored import StoredRun
from support import ROOT

PACKAGE = ROOT / "reporting"
SOURCES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text())
    for folder in ("reporting", "hooks")
    for path in sorted((ROOT / folder).rglob("*.py"))
}
PUBLIC_MODULES = [
    "reporting",
    *(f"reporting.{name}" for name in ("adapters", "alerts", "display", "experiments", "media", "testing", "thinning")),
]


def nodes(kinds, under=""):
    found = ((path, node) for path, tree in SOURCES.items() if path.startswith(under) for node in ast.walk(tree))
    return [(path, node) for path, node in found if isinstance(node, kinds)]


def public_callables():
    modules = map(importlib.import_module, PUBLIC_MODULES)
    items = {name: getattr(module, name) for module in modules for name in module.__all__}
    for name, item in {**items, "StoredRun": StoredRun}.items():
        if callable(item):
            yield name, item
        for key, member in inspect.getmembers(item) if inspect.isclass(item) else ():
            function = member.fget if isinstance(member, property) else member
            if not key.startswith("_") and inspect.isroutine(function) and is_ours(function):
                yield f"{name}.{key}", function


def is_ours(item):
    return (getattr(item, "__module__", None) or "").startswith("reporting")


def test_few_modules_are_loose():
    assert len([path for path in PACKAGE.glob("*.py") if not path.stem.startswith("__")]) <= 10


def test_every_class_has_a_docstring():
    assert not [f"{path}: {node.name}" for path, node in nodes(ast.ClassDef) if not ast.get_docstring(node)]


def test_no_two_classes_share_a_name():
    counts = Counter(node.name.lstrip("_") for _, node in nodes(ast.ClassDef))
    # Each trainer's adapter has the name that its users look for.
    assert {name for name, count in counts.items() if count > 1} <= {"ReportingCallback"}


def test_help_explains_every_public_name_and_argument():
    unexplained = []
    for name, item in public_callables():
        text = inspect.getdoc(item) or ""
        if inspect.isclass(item) and is_ours(item.__init__):
            text += item.__init__.__doc__ or ""
        takes_arguments = not inspect.isclass(item) or is_ours(item.__init__)
        takes_arguments &= not name.startswith("SummaryWriter.")  # those are torch's, which its own help explains
        arguments = set(inspect.signature(item).parameters) - {"self"} if takes_arguments else ()
        unexplained += [f"{name}({key})" for key in arguments if not re.search(rf"\b{key}\b", text)]
        unexplained += [name] * (not text)
    assert not unexplained, unexplained


def test_built_in_hooks_use_only_public_names():
    private = []
    for path, node in nodes((ast.Import, ast.ImportFrom), "hooks/"):
        for alias in node.names:
            module = getattr(node, "module", alias.name) or ""
            if module.partition(".")[0] == "reporting" and not getattr(node, "level", 0):
                names = importlib.import_module(module).__all__ if module in PUBLIC_MODULES else ()
                private += [f"{path}: {module}.{alias.name}"] * (alias.name not in (*names, *PUBLIC_MODULES))
    for path, node in nodes(ast.Attribute, "hooks/"):
        if re.search(r"\b_?(run|record|progress|rewind|alert)\._[a-z]\w*$", ast.unparse(node)):
            private.append(f"{path}: {ast.unparse(node)}")
    assert not private


def test_each_package_has_a_folder_of_tests():
    packages = {path.parent.name.lstrip("_") for path in PACKAGE.glob("*/__init__.py")}
    assert packages <= {path.parent.name.lstrip("_") for path in (ROOT / "tests").glob("*/test_*.py")}


def test_the_prefix_of_a_clashing_metric_is_written_once():
    holders = {path for path, node in nodes(ast.Constant) if node.value == "metric/"}
    assert holders == {"reporting/runs/metric_names.py"}
