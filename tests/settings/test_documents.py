"""Configs and settings as people write them."""

import codecs
import contextlib
import json
import math
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from reporting import Reporter, ReportingError

CLEAN = {"url": "http://h/#a // é", "eta": 0.001, "sizes": [2, 3], "train": {"on": True}}
TEXTS = {
    "c.json": """
        // a comment
        {"url": "http://h/#a // é", /* another,
        */ "eta": 1e-3,  # and another

         "sizes": [2, 3,], "train": {"on": true, },
        }
    """,
    "c.YAML": """\
# a comment
---
url: "http://h/#a // é"

eta: 1e-3
sizes: [2, 3,]
train:
  on: True
""",
}
SAVED = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
}


def read(text, name):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return Reporter(config=name, rank=1).config  # which writes no run


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", TEXTS)
def test_an_ordinary_file_reads_as_a_clean_one(name, saved):
    assert read(SAVED[saved](TEXTS[name]), name) == read(SAVED[saved](TEXTS[name]), "no-suffix") == CLEAN


def test_a_path_may_start_with_a_tilde_and_an_empty_file_is_pointed_out(caplog):
    (Path.home() / "c.json").write_text("")
    assert Reporter(config="~/c.json", rank=1).config == {}
    assert "c.json is empty" in caplog.text


@pytest.mark.parametrize(
    ("text", "value"),
    [("1e-3", 0.001), ("5E+2", 500.0), ("1_000", 1000), ("-.inf", -math.inf), ("0x10", 16), ("1:30", "1:30"),
     ("2024-01-02", "2024-01-02"), ("'no'", "no"), ("~", None), ("!!str 5", "5"), ("1.2.3", "1.2.3"),
     ("!!python/tuple [1, 2]", [1, 2])],
)  # fmt: skip
def test_yaml_values(text, value, caplog):
    assert repr(read(f"a: {text}", "c.yml")["a"]) == repr(value)
    assert not caplog.messages


def test_a_number_with_a_leading_zero_is_text_and_is_pointed_out(caplog):
    assert read("\na: 010", "c.yml") == {"a": "010"}
    assert "c.yml, line 2: 010 is read as text" in caplog.text


def test_no_and_off_are_false_except_for_an_option_that_is_text():
    got = {}

    class Uploader:
        def __init__(self, language: str, by_land: dict[str, str], **options):
            got.update(options, language=language, **by_land)

        def step(self): ...

    options = "{language: no, by_land: {norway: no}, public: no, loud: On, quoted: 'no'}"
    Path("c.yml").write_text(
        f"amp: off\nlayers: [{{bias: No}}, yes, 'no']\non: none\nreporting: {{uploader: {options}}}"
    )
    with Reporter.from_args(["--config", "c.yml", "--uploader:wait", "off"], hooks=[Uploader]) as reporter:
        expected = {"amp": False, "layers": [{"bias": False}, True, "no"], "on": "none"}
        assert reporter.config.items() >= expected.items()
    assert got.items() >= {"language": "no", "public": False, "loud": True, "quoted": "no", "wait": False}.items()
    assert got["norway"] == "no"


def test_yaml_anchors_and_merges():
    config = read("base: &b {x: 1, y: [2]}\nrun: {<<: *b, x: 3}", "c.yml")
    assert config["run"] == {"x": 3, "y": [2]}
    assert config["run"]["y"] is not config["base"]["y"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("!!python/object:argparse.Namespace {width: 8}", {"_tag_": "!!python/object:argparse.Namespace", "width": 8}),
        ("!name:torch.optim.Adam {lr: !ref <lr>}", {"_tag_": "!name:torch.optim.Adam", "lr": "!ref <lr>"}),
        ("!!python/name:torch.nn.ReLU ''", "!!python/name:torch.nn.ReLU"),
        ("!!python/object/apply:os.mkdir [made]", {"_tag_": "!!python/object/apply:os.mkdir", "_items_": ["made"]}),
    ],
)
def test_a_yaml_tag_is_kept_as_text_and_nothing_is_run(text, value):
    assert read(f"a: {text}", "c.yml") == {"a": value}
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("c.yml", "1: a\nnull: b\n0x10: c\n'<<': <<", {"1": "a", "null": "b", "0x10": "c", "<<": "<<"}),
        ("c.yml", "<<: {a: 1}\n<<: [{a: 2, b: 2}, {b: 3, c: 3}]", {"b": 2, "c": 3, "a": 2}),
        ("c.yml", "---\n---\na:\t[!!float 5, !!int '5', ! 5, TRUE, 0xf]\n---\n", {"a": [5.0, 5, 5, True, 15]}),
        ("c.json", '{"a": [1.0, NaN, ",]", /* " */], # "b": 1,\n}', {"a": [1.0, math.nan, ",]"]}),
    ],
)
def test_the_corners_that_stored_hashes_rest_on(name, text, value):
    assert repr(read(text, name)) == repr(value)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.json", '{"a": 1,\n "b": {"a": 1},\n "\\u0061": 2}', 'line 3: the key "a" is also on line 1'),
        ("c.json", "{\n'a': 1}", "line 2: .*double quotes"),
        ("c.json", '{\n"a": "C:\\data"}', "line 2: .*backslash"),
        ("c.json", '{"a": 1\n"b": 2}', "line 2: Expecting ','"),
        ("c.json", '{"a": [,]}', "line 1: Expecting value"),
        ("c.json", "{}\n/* open", "line 2: .*this comment never ends"),
        ("c.json", "[" * 100_000, "nests more than 64 deep"),
        ("c.json", "[1]", "holds keys and values"),
        ("c.json", b'{\n"a": "caf\xe9"}', "line 2: this is not UTF-8"),
        ("c.json", b" " * (17 << 20), "over 16 MB"),
        ("c.yml", "a: 1\nb: 2\na: 3", "line 3: the key 'a' is also on line 1"),
        ("c.yml", "a:\n\tb: 1", "line 2: .*not tabs"),
        ("c.yml", "a: [1,\nb: 2", "line [23]: "),
        ("c.yml", "a: 1\n---\nb: 2", "line 3: a second document"),
        ("c.yml", "a:\n  b:\u00a01", "line 2: there is a no-break space"),
        ("c.yml", "a: &a [*a]", "refers to itself"),
        ("c.yml", "a: &x 1\nb: &x 2", "line 2: .*duplicate anchor"),
        ("c.yml", "a: !!int x", "does not fit its type"),
        ("c.yml", "a: *b", "line 1: .*nothing above it"),
        ("c.json", b"\n" * 20_000 + b'{"a": "caf\xe9"}', "line 20001: this is not UTF-8"),
        ("c.yml", "a: 1\nb: \x01", "line 2: there is a control character"),
        ("c.yml", "a: " + "[" * 70 + "]" * 70, "nests more than 64 deep"),
        ("c.yml", "a: " + "[" * 100_000, "line 1: .*nest"),
        ("c.yml", BOMB, "passes 1,000,000 values"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_fault_is_named_with_its_file_and_line(name, text, message):
    with pytest.raises(ReportingError, match=f"^{name}.*{message}"):
        read(text, name)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3)
)


@given(st.dictionaries(st.text(), VALUES, max_size=4), st.booleans())
def test_any_json_reads_back(config, escaped):
    assert read(json.dumps(config, ensure_ascii=escaped, indent=1), "c.json") == config


@given(st.dictionaries(st.text("abc: #", min_size=1), st.lists(st.integers() | st.floats(allow_nan=False) | st.none())))
def test_yaml_that_pyyaml_wrote_reads_back(config):
    assert read(yaml.safe_dump(config), "c.yml") == config


@given(
    st.sampled_from(list(TEXTS)),
    st.integers(0, 150),
    st.integers(0, 4),
    st.binary(max_size=4) | st.text("{}[]\"':,&*!-#/\\\n <_", max_size=4).map(str.encode),
)
def test_a_damaged_file_gives_a_mapping_or_a_message(name, at, removed, inserted):
    data = TEXTS[name].encode()
    with contextlib.suppress(ReportingError):
        assert isinstance(read(data[:at] + inserted + data[at + removed :], name), dict)
