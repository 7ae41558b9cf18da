"""Everything that a release made public is still there. A release's list is never edited; a new one is added."""

import hashlib
import re
from pathlib import Path

import pytest

from releases import surface
from support import needs

CHECKSUMS = {
    "965547f": "fd80adaf920b2cddf5fbb079c605c251b0fa67fe1970d9f38067156e77581b79",
    "d12cb29": "13642c75a273eba55f825c2f60003b38262ae22abaa0e07566ed538d7c8e6b33",
}
ADAPTER = "reporting.integrations."


def released(release):
    return set(Path(__file__).with_name(f"surface-{release}.txt").read_text().splitlines())


def promised(release):
    """Without the breaks that the changelog gives an upgrade step for."""
    breaks = Path(__file__).with_name("breaks.txt").read_text().splitlines()
    gone = [re.compile(re.escape(line) + r"(?!\w)") for line in breaks if not line.startswith("#")]
    return {line for line in released(release) if not any(start.match(line) for start in gone)}


def owner(line):
    """The function or command that a line is about."""
    return re.split(r"\(\w| --| argument ", line)[0]


def broken(then, now):
    """What is gone, and what an old call or command would now have to give."""
    gone = {line for line in then - now if not line.endswith(" required")}
    owners = set(map(owner, then))
    demanded = {line for line in now - then if line.endswith(" required") and owner(line) in owners}
    return sorted(gone | demanded)


@pytest.mark.parametrize("release", CHECKSUMS)
def test_a_list_is_as_it_was_released(release):
    assert hashlib.sha256("\n".join(sorted(released(release))).encode()).hexdigest() == CHECKSUMS[release]


@pytest.mark.parametrize("release", CHECKSUMS)
def test_names_commands_and_options(release):
    assert not broken({line for line in promised(release) if not line.startswith(ADAPTER)}, surface.of_core())


@pytest.mark.parametrize("framework", surface.ADAPTERS)
def test_adapters(framework, monkeypatch):
    needs(framework)
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    then = {line for release in CHECKSUMS for line in promised(release) if line.startswith(f"{ADAPTER}{framework}.")}
    assert then
    assert not broken(then, set(surface.of_module(ADAPTER + framework)))


def test_a_removal_and_a_new_required_argument_are_breaks_and_an_addition_is_none():
    then = {"f", "f(a) at 1", "f(a) required", "g"}
    assert not broken(then, {"f", "f(a) at 1", "f(a) default 1", "f(b) default 2", "g", "h", "h(x) required"})
    assert broken(then, {"f", "f(a) at 2", "f(a) required", "f(b) required"}) == ["f(a) at 1", "f(b) required", "g"]
