"""The manual's examples run as printed, and its links lead somewhere."""

import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

import reporting
from support import ROOT, run, script

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def run_python(block):
    """A block that starts with `# NAME.py` is saved, one with `# from PATH` is an excerpt, and any other is run."""
    first, *lines = block.splitlines()
    if excerpt := re.fullmatch(r"# from (\S+\.py)", first):
        source = {line.strip() for line in (ROOT / excerpt[1]).read_text().splitlines()}
        assert {line.strip() for line in lines} <= source
    elif saved := re.fullmatch(r"# (\w+\.py)", first):
        Path(saved[1]).write_text(block)
    else:
        result = run(script(block, "example.py"))
        assert result.returncode == 0, f"{block}\n{result.stderr}"
        assert "reporting: the hook" not in result.stderr


def run_commands(block):
    """Each `$ command` succeeds and prints the lines below it, where `...` is any text. `Killed` is a SIGKILL."""
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        result = run(["bash", "-c", f"{command}\nexit $?"])
        printed = " ".join((result.stdout + result.stderr).split())
        assert result.returncode == (128 + signal.SIGKILL if shown == "Killed\n" else 0), f"{command}\n{printed}"
        assert "reporting: the hook" not in printed
        for line in shown.splitlines():
            assert re.search(".*".join(map(re.escape, " ".join(line.split()).split("..."))), printed), command


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name_of)
def test_examples(page, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    shutil.copytree(ROOT / "settings", "settings")
    for language, block in blocks(page):
        {"python": run_python, "console": run_commands}[language](block)


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs/reference/api.md").read_text()
    explained = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)))
    assert set(reporting.__all__) <= set(re.findall(r"^::: reporting\.(\S+)", page, re.MULTILINE)) & set(explained)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
        anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(link)
    assert not broken
