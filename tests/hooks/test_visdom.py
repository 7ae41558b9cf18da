import json
import math
import shutil
from contextlib import closing

import pytest

from reporting import Reporter, ReportingError, Table
from support import cli, eventually
from support.mlflow_server import Proxy
from support.servers import traces

LOSS = "(Train - STEP) loss"


def reporter_for(visdom, name="run", resume=False, timeout=120, **options):
    options = {"visdom": {"server": visdom.url, **options}}
    return Reporter(["visdom"], options=options, name=name, resume=resume, timeout=timeout)


def steps(reporter, ticks, scale=1):
    for tick in ticks:
        reporter.step({"loss": scale / tick}, tick)


def curve(ticks, scale=1):
    return [(tick, scale / tick) for tick in ticks]


def said(caplog):
    return [message for message in caplog.messages if "visdom" in message]


def test_runs_compare_in_one_window_with_true_ticks_and_the_environment_is_saved(visdom):
    visdom.start()
    first, second = (reporter_for(visdom, name) for name in ("first", "second"))
    for reporter, scale in ((first, 1), (second, 2)):
        steps(reporter, [10, 20], scale)
        assert reporter.flush()
        steps(reporter, [30], scale)
        reporter.step({"acc": 0.5, "name": "text"}, 1, "Valid")
        assert reporter.flush()
    expected = {
        LOSS: {"first": curve([10, 20, 30]), "second": curve([10, 20, 30], 2)},
        "(Valid - EPOCH) acc": {"first": [(1, 0.5)], "second": [(1, 0.5)]},
    }
    assert visdom.curves() == expected

    assert first.done() and second.done()
    visdom.kill()
    assert visdom.start().curves() == expected


def test_odd_values_are_gaps_and_names_stay_text(visdom):
    visdom.start()
    options = {"visdom": {"server": visdom.url, "name": "team/a b"}}
    with Reporter(["visdom"], options=options, name="<i>run") as reporter:
        for value in (1.0, math.nan, math.inf, 2):
            reporter.step({"<b>loss</b>": value})
    (window,) = visdom.windows("team_a b")[0].values()
    assert traces(window) == {"&lt;i&gt;run": [(1, 1.0), (2, None), (3, None), (4, 2)]}
    assert window["content"]["layout"]["title"]["text"] == "(Train - STEP) &lt;b&gt;loss&lt;/b&gt;"


def test_a_long_series_is_thinned_and_keeps_its_spikes(visdom):
    visdom.start()
    values = {tick: {7_777: 50.0, 23_001: -50.0}.get(tick, math.sin(tick)) for tick in range(1, 30_001)}
    with reporter_for(visdom) as reporter:
        for tick, value in values.items():
            reporter.step({"loss": value}, tick)
    shown = dict(visdom.curves()[LOSS]["run"])
    assert 300 < len(shown) <= 2000
    assert shown.items() <= values.items()
    assert {1, 7_777, 23_001, 30_000} <= shown.keys()


def test_login_and_base_url(visdom):
    visdom.start(base_url="/plots", login=("ada", "s3cret-word"))
    with pytest.raises(ReportingError, match="refuses the login of 'ada'"):
        eventually(
            lambda: reporter_for(visdom, None, timeout=0, base_url="plots", username="ada", password="no").done()
        )
    with reporter_for(visdom, base_url="plots", username="ada", password="s3cret-word") as reporter:
        steps(reporter, [1, 2])
    assert visdom.curves() == {LOSS: {"run": curve([1, 2])}}
    assert not any(b"s3cret" in path.read_bytes() for path in reporter.run.dir.rglob("*") if path.is_file())


def test_down_at_the_start_then_restarted_empty(visdom, caplog):
    with reporter_for(visdom) as reporter:
        steps(reporter, range(1, 101))
        eventually(lambda: said(caplog))
        visdom.start()
        assert reporter.flush()
        assert [message.split(" (")[0] for message in said(caplog)] == [
            "reporting: visdom is unreachable",
            "reporting: visdom is back.",
        ]
        visdom.kill()
        visdom.start("empty")
        eventually(lambda: len(said(caplog)) == 4)  # with no new record to show it the way
        assert visdom.curves() == {LOSS: {"run": curve(range(1, 101))}}
        steps(reporter, range(101, 201))
    assert visdom.curves() == {LOSS: {"run": curve(range(1, 201))}}


def test_a_frozen_server_holds_nothing_up_and_gets_each_point_once(visdom, caplog):
    visdom.start()
    with Reporter(
        ["visdom"], options={"visdom": {"server": visdom.url, "timeout": 2}}, name="run", timeout=120
    ) as reporter:
        steps(reporter, range(1, 11))
        assert reporter.flush()
        visdom.freeze()
        steps(reporter, range(11, 501))
        eventually(lambda: said(caplog))
        visdom.thaw()
        assert reporter.flush()
        assert visdom.curves() == {LOSS: {"run": curve(range(1, 501))}}
    assert len(said(caplog)) == 2


def test_resume_and_rewind_leave_one_clean_curve(visdom):
    visdom.start()
    with reporter_for(visdom) as reporter:
        steps(reporter, range(1, 21))
        reporter.step({"acc": 0.1}, 1, "Valid")
    for checkpoint, end in ((15, 25), (12, 14)):
        with reporter_for(visdom, resume=True) as reporter:
            reporter.rewind(checkpoint)
            steps(reporter, range(checkpoint + 1, end + 1), scale=checkpoint)
    assert visdom.curves() == {LOSS: {"run": curve(range(1, 13)) + curve([13, 14], 12)}, "(Valid - EPOCH) acc": {}}


def test_a_rewind_brings_back_a_spike_that_a_superseded_one_hid(visdom):
    visdom.start()
    with reporter_for(visdom, max_points=50) as reporter:
        for tick in range(1, 1001):
            reporter.step({"loss": {500: 7.0, 502: 9.0}.get(tick, 1.0)}, tick)
        assert reporter.flush()
        reporter.rewind(501)
    shown = visdom.curves()[LOSS]["run"]
    assert (500, 7.0) in shown
    assert shown[-1] == (501, 1.0)


def test_what_an_absent_server_missed_is_sent_by_the_command_in_the_last_message(visdom, caplog):
    reporter = reporter_for(visdom, timeout=1)
    steps(reporter, range(1, 8))
    assert not reporter.done()
    assert "visdom missed 7 records" in caplog.messages[-1]
    visdom.start()
    result = cli(*caplog.messages[-1].partition("To send the rest: reporting ")[2].split())
    assert result.returncode == 0, result.stderr
    assert visdom.curves() == {LOSS: {"run": curve(range(1, 8))}}
    assert json.loads((reporter.run.dir / "cursors/visdom.json").read_text())["seq"] == 7


@pytest.mark.parametrize("server", ["ftp://127.0.0.1", "http://", "http://127.0.0.1:port"])
def test_a_server_that_is_no_url_is_a_set_up_mistake(server):
    with pytest.raises(ReportingError, match="must be a URL"):
        Reporter(["visdom"], options={"visdom": {"server": server}})


def test_a_run_never_replaces_the_curves_of_another_with_its_name(visdom, caplog):
    visdom.start()
    with reporter_for(visdom) as first:
        steps(first, [1, 2])
    shutil.rmtree(first.run.dir)
    for ticks in ([3], [4]):
        with reporter_for(visdom, resume=True) as second:
            steps(second, ticks, 2)
    assert visdom.curves() == {LOSS: {"run": curve([1, 2]), f"run ({second.run.id[-4:]})": curve([3, 4], 2)}}
    assert len(said(caplog)) == 1


@pytest.mark.parametrize("item", [{"sample": Table([["unwanted"]])}, {"unwanted": 1.0}])
def test_an_item_that_a_proxy_refuses_is_told_once_and_the_curves_arrive(visdom, caplog, item):
    with closing(Proxy(visdom.start())) as proxy:
        proxy.refuse = lambda request: 413 if b"unwanted" in request else None
        with reporter_for(proxy) as reporter:
            for tick in (1, 2):
                reporter.step({**item, "loss": 1 / tick}, tick)
                assert reporter.flush()
    assert visdom.curves()[LOSS]["run"] == curve([1, 2])
    assert ["status 413" in message for message in said(caplog)] == [True]
