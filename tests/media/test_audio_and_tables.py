import itertools
import math
import wave

import numpy as np
import pytest

from reporting import Audio, Histogram, Image, Table
from support import needs

STEREO = np.array([[0, 1], [0.5, -1], [-0.5, 0]])
AS_INT16 = np.array([[0, 32767], [16384, -32767], [-16384, 0]], np.int16)


@pytest.mark.parametrize(
    ("data", "expected"),
    [(STEREO, AS_INT16), (STEREO.T, AS_INT16), (AS_INT16.T, AS_INT16), (STEREO[None, :, 0], AS_INT16[:, :1])],
)
def test_samples_become_a_wav(stored, data, expected):
    item = stored(Audio(data, sample_rate=np.int64(6)))
    with wave.open(str(item.path)) as sound:
        assert (sound.getframerate(), sound.getnchannels()) == (6, expected.shape[1])
        assert sound.readframes(9) == expected.tobytes()
    assert item.summary() == "0.5 s, 6 Hz"
    assert stored(Audio(item.path)) == item


def test_a_sound_file_keeps_its_format(stored):
    item = stored(Audio(b"fLaC" + bytes(40)))
    assert (item.path.suffix, item.read_bytes()) == (".flac", b"fLaC" + bytes(40))


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ([[1, "x"], (np.int64(2), None)], ["a", "b"]),
        (iter([{"a": 1, "b": "x"}, {"a": 2}]), None),
        ([{"b": "x", "c": 0, "a": 1}, {"a": 2}], ["a", "b"]),
        ({"a": np.array([1, 2]), "b": ["x", None]}, None),
    ],
)
def test_each_form_of_a_table_gives_its_cells(stored, rows, columns):
    cells = stored(Table(rows, columns=columns)).read_cells()
    assert (cells.columns, cells.rows) == (["a", "b"], [[1, "x"], [2, None]])


def test_odd_cells_and_no_rows(stored):
    cells = stored(Table([[math.nan, -math.inf, 2**70, "\ud800", [1, 2], True]])).read_cells()
    assert cells.rows == [["NaN", "-Infinity", 2**70, "\\ud800", "[1, 2]", True]]
    assert cells.columns == list("012345")
    assert stored(Table([], columns=["a"])).summary() == "0 rows, 1 columns"


def test_a_data_frame_keeps_its_types_and_an_index_that_says_something(stored):
    needs("pandas")
    import pandas

    frame = pandas.DataFrame({"n": [2**60 + 1, 2], "x": [0.5, 1.5], "gap": pandas.array([1, None], "Int64")})
    assert stored(Table(frame)).read_cells().rows == [[2**60 + 1, 0.5, 1], [2, 1.5, None]]
    assert stored(Table(frame.set_axis(["cat", "dog"]))).read_cells().rows[1] == ["dog", 2, 1.5, None]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Audio([0.5]), "sample_rate=16000"),
        (lambda: Audio([2.0, 0], sample_rate=8), "outside -1..1"),
        (lambda: Audio([math.nan, 0], sample_rate=8), "NaN"),
        (lambda: Audio([1, 2], sample_rate=8), "or int16"),
        (lambda: Audio(np.zeros((9, 99)), sample_rate=8), "Pass one sound"),
        (lambda: Audio("missing.wav"), "cannot read missing.wav"),
        (lambda: Audio(b""), "none of the formats"),
        (lambda: Table([]), "it is empty"),
        (lambda: Table([[1, 2], [3]]), "row 1 has 1 cells for 2 columns"),
        (lambda: Table(["ab", "cd"]), "Pass rows"),
        (lambda: Table([{"a": 1}], columns=["b"]), "no column 'b'"),
        (lambda: Table({"a": [1], "b": [1, 2]}), "differ in length"),
        (lambda: Table([[Histogram([1])]]), "a cell holds media"),
        (lambda: Table(itertools.repeat([1])), "1,000,000 cells"),
    ],
)
def test_bad_input_raises_nothing_and_keeps_its_cause(make, words):
    assert words in make().problem


def test_an_item_shows_itself_in_a_notebook_and_text_stays_text(stored):
    text = "<script>&"
    for value, tag in (
        (Image(np.eye(2), caption=text), '<img style="'),
        (Audio([0.0, 1.0], sample_rate=8, caption=text), "<audio controls"),
        (Table([[text]], columns=[text]), "<table"),
        (Histogram([1, 2]), "<rect"),
    ):
        for page in (value._repr_html_(), stored(value)._repr_html_()):
            assert tag in page and "<script" not in page
            assert ("&lt;script&gt;&amp;" in page) == (value.kind != "histogram")
    assert Image(None)._repr_html_() is None and "NoneType" in repr(Image(None))
