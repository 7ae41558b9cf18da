"""The adapters use only what anyone's adapter can."""

import ast

import pytest

import reporting
from reporting import Reporter, Run, adapters
from reporting.adapters import LazyReporter, PassTimer
from support import ROOT

# The bridge to mead is part of how hooks are found, and SummaryWriter a second way to write a run.
ADAPTERS = [path for path in sorted(ROOT.glob("reporting/integrations/*.py")) if "mead" not in path.name]
ADAPTERS += sorted(ROOT.glob("reporting/wandb/*.py"))
OWN = ("self", "other")  # objects of the adapter's own class
PUBLIC = {
    "reporting": reporting.__all__,
    "reporting.adapters": adapters.__all__,
    "reporting.integrations.torch": ["watch"],
}


def private_members():
    with Reporter() as reporter:
        objects = [reporter, reporter.run, LazyReporter("", None, {}), PassTimer(reporter, "Train", 1, 1), Run]
    return {name for each in objects for name in dir(each) if name.startswith("_") and not name.endswith("__")}


@pytest.mark.parametrize("path", ADAPTERS, ids=lambda path: path.name)
def test_an_adapter_uses_only_public_names(path):
    private, used = private_members(), []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            used += [alias.name for alias in node.names if alias.name.startswith("reporting.")]
        elif isinstance(node, ast.ImportFrom) and (node.level > 1 or f"{node.module}.".startswith("reporting.")):
            public = PUBLIC.get(node.module, ())
            used += [f"{node.module}.{alias.name}" for alias in node.names if alias.name not in public]
        elif isinstance(node, ast.Attribute) and node.attr in private and ast.unparse(node.value) not in OWN:
            used.append(ast.unparse(node))
    assert not used
