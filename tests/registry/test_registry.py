import sys
import textwrap
import threading
from pathlib import Path

import pytest

from reporting import EpochReportingHook, Reporter, ReportingError, ReportingHook, StepReportingHook
from support import run, script


@pytest.fixture(autouse=True)
def _forget_plugins():
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        if name.startswith(("reporting_mine", "addons")):
            del sys.modules[name]


def plugin(code, path="reporting_mine.py"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(textwrap.dedent(code))


def marker(text):
    return f"def step(metrics): print({text!r})"


def one_step(capsys, *argv, **arguments):
    with Reporter.from_args(["--reporting", "mine", *argv], **arguments) as reporter:
        reporter.step({"a": 1}, 5, "Valid")
    return capsys.readouterr().out.splitlines()


def one_step_apart(*argv, **arguments):
    """In another process, since a class that is registered stays so."""
    job = f"import reporting\nreporting.Reporter.from_args(**{arguments}).step({{'a': 1}}, 5, 'Valid')"
    result = run([*script(job), *argv])
    return (result.stdout or result.stderr).splitlines()


SHAPES = {
    "functions": """
        def init(size=1): print("init", size)
        def step(metrics, tick, phase, tick_type): print(metrics, tick)
        def done(): print("done")
    """,
    "constructor": """
        from collections import OrderedDict
        class Helper: pass
        class Mine:
            def __init__(self, size=1): print("init", size)
            def step(self, metrics, tick): print(metrics, tick)
            def done(self): print("done")
    """,
    "init method": """
        from reporting import ReportingHook
        class Mine(ReportingHook):
            def init(self, size: int): print("init", size)
            def step(self, metrics, *, tick): print(metrics, tick)
            def done(self, status): print("done")
    """,
    "factory": """
        class A:
            def step(self, *given): print(*given[:2])
            def done(self): print("done")
        class B(A): pass
        class C(A): pass
        def create_reporting_hook(**kwargs):
            print("init", kwargs["size"])
            return B()
    """,
    "mead's": """
        from reporting import EpochReportingHook, register_reporting
        class Other(EpochReportingHook): pass
        @register_reporting(name="mine")
        class Chosen(EpochReportingHook):
            def __init__(self, **kwargs):
                super().__init__(**kwargs)
                print("init", kwargs["size"])
            def _step(self, metrics, tick, phase, tick_type=None, **kwargs): print(metrics, tick)
            def done(self): print("done")
    """,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape(shape):
    plugin(SHAPES[shape])
    assert one_step_apart("--reporting", "mine", "--mine:size", "3") == ["init 3", "{'a': 1} 5", "done"]


def test_the_ways_of_discovery_in_their_order(capsys, monkeypatch, tmp_path):
    plugin(marker("cwd"))
    assert one_step(capsys) == ["cwd"]
    del sys.modules["reporting_mine"]

    plugin(marker("entry point"), "site/addons_packaged.py")
    plugin("Name: mine\nVersion: 1\n", "site/mine-1.dist-info/METADATA")
    plugin("[reporting.hooks]\nmine = addons_packaged\n", "site/mine-1.dist-info/entry_points.txt")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert one_step(capsys) == ["entry point"]

    plugin(marker("sys.path"), "lib/reporting_mine.py")
    monkeypatch.syspath_prepend(tmp_path / "lib")
    assert one_step(capsys) == ["sys.path"]

    plugin(marker("modules"), "listed/reporting_mine.py")
    plugin("raise SystemExit('a model, which must not be imported')", "addons_model.py")
    config = {"modules": ["addons_model", "listed/reporting_mine.py"]}
    assert one_step(capsys, config=config) == ["modules"]

    plugin(marker("option"), "named/anything.py")
    assert one_step(capsys, "--mine:module", "named/anything.py", config=config) == ["option"]


def test_a_listed_module_may_register_the_hook_under_any_file_name():
    plugin(SHAPES["mead's"], "addons.py")
    assert one_step_apart("--reporting=mine", "--mine:size=1", config={"modules": ["addons"]})[1] == "{'a': 1} 5"


@pytest.mark.parametrize("listed", ["addons", "addons.py"])
def test_a_listed_module_may_register_a_computed_name(listed):
    plugin("raise SystemExit('imported')  # @register_reporting(name='other')", "addons_other.py")
    plugin("NAME = 'MINE'.lower()\n" + textwrap.dedent(SHAPES["mead's"]).replace('"mine"', "NAME"), "addons.py")
    config = {"modules": ["addons_other", listed]}
    assert one_step_apart("--reporting=mine", "--mine:size=1", config=config)[1] == "{'a': 1} 5"
    assert "no hook 'mien'" in one_step_apart("--reporting=mien", config={"modules": [listed]})[-1]


def test_a_built_in_hook_that_is_named_by_its_module_shadows_nothing(caplog):
    Reporter(["csv"], options={"csv": {"module": "reporting_csv"}}, config={"modules": ["reporting_log"]}).done()
    assert not caplog.text


def test_only_active_hooks_are_imported_and_a_shadow_is_pointed_out():
    plugin("raise SystemExit('imported')", "reporting_idle.py")
    plugin(marker("my own log"), "reporting_log.py")
    result = run([*script("import reporting; reporting.Reporter.from_args().step({})"), "--idle:size", "1"])
    assert (result.returncode, result.stdout) == (0, "my own log\n")
    assert "shadows the built-in" in result.stderr
    assert "'idle' is not active" in result.stderr


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\nimport no_such_package", r"failed to import: ModuleNotFoundError.*reporting_mine.py, line 2"),
        ("def step(:", r"failed to import: SyntaxError.*line 1"),
        ("def done(): pass", "has no step"),
        ("def step(a, b, c, d, e): pass", "step of the hook 'mine' can't be called"),
        ("async def step(metrics): pass", "is async"),
        ("class A:\n def step(s, m): pass\nclass B:\n def step(s, m): pass", "several classes with a step: A, B"),
        ("def create_reporting_hook(): pass", "returned None"),
        ("def init(size): pass\ndef step(m): pass", "needs the option 'size'"),
        ("def init(): raise KeyError('oops')\ndef step(m): pass", "can't start: KeyError: 'oops'"),
    ],
)
def test_a_faulty_plugin_stops_the_set_up_and_leaves_no_run(code, message):
    plugin(code)
    with pytest.raises(ReportingError, match=message):
        Reporter(["mine"], name="a")
    assert not Path("runs/a").exists()


def test_an_unknown_hook_gets_a_suggestion():
    with pytest.raises(ReportingError, match=r"no hook 'tensorbord'\. Did you mean 'tensorboard'"):
        Reporter(["tensorbord"])


def test_init_gets_the_context_that_it_asks_for():
    got = {}

    class Open:
        def init(self, **kwargs):
            got["open"] = kwargs

        def step(self, metrics): ...

    class Named(Open):
        def init(self, run, task):
            got["named"] = (run.name, task)

    with Reporter([Open(), Named], config={"password": "as-read"}, task="t", name="a"):
        pass
    context = {"config_file": {"password": "as-read"}, "task": "t", "base_dir": str(Path.cwd())}
    assert got == {"open": context, "named": ("a", "t")}


@pytest.mark.parametrize("inline", [False, True])
def test_all_of_a_hooks_calls_run_on_one_thread(inline):
    threads = set()

    class Hook:
        def __init__(self):
            threads.add(threading.current_thread())

        def step(self, metrics):
            self.__init__()

        flush = done = __init__

    with Reporter([Hook], options={"hook": {"inline": inline}}) as reporter:
        reporter.step({})
    (thread,) = threads
    assert (thread is threading.current_thread()) == inline


def test_plain_functions_and_arguments_by_name():
    calls = []

    class ByName:
        def step(self, metrics, phase):
            calls.append(phase)

    hooks = [lambda metrics, global_step, extra="kept": calls.append((global_step, extra)), ByName()]
    with Reporter(hooks) as reporter:
        reporter({"a": 1}, 7)
    assert sorted(calls, key=str) == [(7, "kept"), "Train"]


def test_meads_base_classes_filter_by_tick_type():
    calls = []

    class Epochs(EpochReportingHook):
        def _step(self, metrics, tick, phase, tick_type):
            calls.append((type(self).__name__, phase, tick_type))

    class Steps(StepReportingHook):
        _step = Epochs._step

    with Reporter([Epochs, Steps]) as reporter:
        for phase in ("Train", "Valid", "Export"):
            reporter.step({}, 1, phase)
    assert sorted(calls) == [("Epochs", "Valid", "EPOCH"), ("Steps", "Train", "STEP")]
    assert ReportingHook._infer_tick_type("Test", None) == "EPOCH"
