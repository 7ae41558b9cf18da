"""The manual's examples run as printed, and its links lead somewhere."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from support import ROOT, run, script

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name_of)
def test_examples(page):
    """A block that starts with `# NAME.py` is saved, one with `# from PATH` is an excerpt, and any other is run."""
    shutil.copytree(ROOT / "settings", "settings")
    for block in blocks(page):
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


def test_the_ten_line_plugin_works_as_printed():
    plugin = blocks(ROOT / "docs/guides/write-a-hook.md")[0]
    Path("reporting_worst.py").write_text(plugin)
    job = script("import reporting\nr = reporting.Reporter.from_args()\nfor x in (1, 3, 2): r.step({'loss': x})")
    assert run([*job, "--reporting", "worst", "--worst:metric", "loss"]).stdout == "worst: (3, 2, 'Train')\n"


def test_the_training_script_of_getting_started_takes_the_flags_shown():
    Path("train.py").write_text(blocks(ROOT / "docs/guides/getting-started.md")[0])
    result = run([sys.executable, "train.py", "--reporting", "console", "csv", "--log:file", "train.log"])
    assert result.returncode == 0, result.stderr
    assert Path("train.log").stat().st_size and list(Path("runs").glob("*/metrics.csv"))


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
