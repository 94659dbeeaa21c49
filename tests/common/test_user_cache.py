import os
import stat

import pytest

from blicket.common import user_cache
from blicket.common.user_cache import cached_bytes


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(user_cache, "user_cache_path", lambda name: tmp_path / name)
    return tmp_path / "blicket"


def kept(key, content, most=10):
    return cached_bytes("things", key, lambda: content, most)


def test_each_key_is_computed_once_and_kept_in_private(home):
    assert [kept("a", b"1"), kept("b", b"2"), kept("a", b"3")] == [b"1", b"2", b"1"]
    assert stat.S_IMODE((home / "things").stat().st_mode) == 0o700


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda old: old[:-1], lambda old: old[:-1] + b"!", lambda old: old[32:]]
)
def test_a_damaged_result_is_replaced(home, damage):
    kept("a", b"first")
    (file,) = (home / "things").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [kept("a", b"second"), kept("a", b"third")] == [b"second", b"second"]


def test_a_result_under_another_name_is_not_believed(home):
    kept("a", b"1"), kept("b", b"2")
    one, other = (home / "things").iterdir()
    one.write_bytes(other.read_bytes())
    assert [kept("a", b"1"), kept("b", b"2")] == [b"1", b"2"]


def test_the_oldest_make_room(home):
    for key in range(25):
        kept(key, b"old")
        for file in (home / "things").iterdir():
            os.utime(file, (0, file.stat().st_mtime - 1))
    assert len([*(home / "things").iterdir()]) == 10
    assert [kept(key, b"new") for key in (24, 15, 14)] == [b"old", b"old", b"new"]


def test_it_computes_where_nothing_can_be_written(home):
    """A file stands where the folder would go, since no permission stops root."""
    home.touch()
    assert [kept("a", b"1"), kept("a", b"2")] == [b"1", b"2"]
