import re

import pytest

from reporting import Reporter


@pytest.fixture
def console():
    """Makes a reporter with the console, in this process."""

    def make(options=None, **same):
        return Reporter(["console"], options={"console": options or {}}, strict=True, **{"name": "r", **same})

    return make


@pytest.fixture
def said(capsys):
    """Returns the lines written since the last call, less their time stamps, and with one space between words."""

    def read(squeeze=True):
        lines = capsys.readouterr().out.splitlines()
        assert all(re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \S", line) for line in lines)
        return [" ".join(line[20:].split()) if squeeze else line[20:] for line in lines]

    return read
