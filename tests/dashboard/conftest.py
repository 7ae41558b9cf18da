from pathlib import Path

import pytest
from click.testing import CliRunner

from reporting import Reporter
from support.browser import Browser
from support.commands import reporting_command
from support.dashboard import Dashboard


@pytest.fixture
def serve():
    started = []
    yield lambda *words: started.append(Dashboard(*words)) or started[-1]
    for dashboard in started:
        dashboard.close()


@pytest.fixture(scope="session")
def _chromium():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def browser(_chromium, serve):
    """One for all the tests. It leaves its page before the servers stop."""
    _chromium.resize()
    yield _chromium
    _chromium.leave()


@pytest.fixture
def command():
    def invoke(*words):
        result = CliRunner().invoke(reporting_command, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke


@pytest.fixture(params=["live", "report"])
def page(request, browser, serve, command):
    """Opens a view, from the server or from a command's report. At the end it has had no error, and asked no other."""
    origins = []

    def open_page(view, *words):
        if request.param == "report":
            command(*words, "-o", "report.html")
        origins.append(serve().url if request.param == "live" else Path("report.html").absolute().as_uri())
        return browser.open(f"{origins[-1]}#{view}")

    yield open_page
    assert browser.errors() == []
    assert all(url.startswith(origins[-1]) for url in browser.requests())


@pytest.fixture
def train():
    def make(name, losses, status=None, **params):
        reporter = Reporter(name=name, params=params, on_nan="ignore")
        for tick, loss in enumerate(losses, 1):
            reporter.step({"loss": loss}, tick)
        reporter.done(status)

    return make
