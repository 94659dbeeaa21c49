import json
import tracemalloc
from codecs import BOM_UTF8

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blicket import BlicketError
from blicket.common.streams import stream_json, stream_json_items

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e30, 1e30) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("streams") / "data.json"


@given(content=st.dictionaries(st.text(max_size=4), VALUES, max_size=4), start=st.sampled_from([b"", BOM_UTF8]))
def test_a_stream_gives_what_was_written(path, content, start):
    rows = [*content.values()]
    path.write_bytes(start + json.dumps({"info": {"rows": content}, "rows": rows}, ensure_ascii=False).encode())
    assert repr([*stream_json(path, "rows")]) == repr(rows)
    assert repr(dict(stream_json_items(path, "info.rows"))) == repr(content)


def test_the_whole_file(path):
    path.write_text('{"a": [1]}')
    assert [*stream_json_items(path, "")] == [("a", [1])]
    path.write_text("[1.5]")
    assert [*stream_json(path, "")] == [1.5]


def test_a_file_that_is_cut_anywhere_is_called_cut_short(path):
    content = '{"info": {}, "rows": [{"name": "grün", "x": -1.5e3, "seen": true}]}'.encode()
    for end in range(len(content)):
        path.write_bytes(content[:end])
        with pytest.raises(BlicketError, match=r"data\.json.*cut short"):
            list(stream_json(path, "rows"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html>", "not valid JSON in UTF-8"),
        ('{"rows": ["grün"]}'.encode("latin-1"), "not valid JSON in UTF-8"),
        ('{"rows": []}'.encode("utf-16"), "not valid JSON in UTF-8"),
        (b'{"rows": [{"area": NaN}]}', "near .*area"),
        (b'{"rows": [1]} 2', "not valid JSON in UTF-8"),
        (b'{"info": {"rows": []}}', 'no key "rows"'),
        (b'{"rows": {"item": 1}}', 'list under "rows"'),
    ],
)
def test_unusable_files(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(BlicketError, match=f"data.json.*{cause}"):
        list(stream_json(path, "rows"))


def test_a_missing_file(tmp_path):
    with pytest.raises(BlicketError, match=r"Cannot read .*none\.json"):
        list(stream_json_items(tmp_path / "none.json", ""))


def test_memory_does_not_hold_the_file(path):
    path.write_text(json.dumps({"rows": [{"text": "word " * 400}] * 4000}))
    tracemalloc.start()
    try:
        assert sum(1 for _ in stream_json(path, "rows")) == 4000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 10
    finally:
        tracemalloc.stop()
