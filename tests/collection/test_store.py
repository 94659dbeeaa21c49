import itertools
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import blicket
from blicket import BlicketError
from blicket.collection.index import Broken, DamagedIndex, Index, Part
from blicket.collection.manifest import MANIFEST
from blicket.collection.shards import Shard
from blicket.collection.stamps import Stamp
from blicket.collection.store import Store
from blicket.collection.writer import MAX_SMALL_SHARDS, Writer
from blicket.engine.scene import PictureScene
from tests.collection import made_up


def scene(number):
    count = number % 3
    rows = count + count * (number % 2)  # every other one has spare regions
    features = np.full((rows, 4), number, np.float32) + np.arange(rows, dtype=np.float32)[:, None]
    regions = PictureScene(((0.25, 0, 5, number),) * rows, 0, features, "e", (), f"{number:064}", (9, number))
    return regions.split(count, prominent=count // 2)


def entry(number, name=None):
    return name or f"{number}.jpg", Stamp(number, 10**18 + number), scene(number)


def described(scene):
    spare = scene.spare and (scene.spare.boxes, scene.spare.features.tolist())
    return scene.boxes, scene.prominent, scene.features.tolist(), scene.picture_hash, scene.size, spare


@pytest.fixture(scope="module")
def knowledge(tmp_path_factory):
    with blicket.Reasoner.open(tmp_path_factory.mktemp("store") / "a.kb", "tabletop") as reasoner:
        yield reasoner._state.knowledge


@pytest.fixture
def store(knowledge):
    store = Store(knowledge, SimpleNamespace)
    store.embed = lambda features: features[:, :2]
    yield store
    shutil.rmtree(store.root, ignore_errors=True)


@pytest.fixture
def folder(store, tmp_path):
    """Its index has two shards."""
    with store.writing(tmp_path / "pictures", "detr") as writer:
        writer.add([entry(1), entry(2)])
        writer.add([entry(4)])
    return tmp_path / "pictures"


NAMES = st.sampled_from([*"abcdefgh", "é/\udcff\n.jpg"])
CHANGES = st.tuples(st.sampled_from(["add", "add", "add", "break", "remove"]), st.lists(NAMES, max_size=4))


@settings(max_examples=15)
@given(runs=st.lists(st.lists(CHANGES, max_size=8), min_size=1, max_size=2))
def test_an_index_holds_the_last_word_on_each_file(store, tmp_path, monkeypatch, runs):
    monkeypatch.setattr("blicket.collection.writer.FULL_SHARD", 12)
    monkeypatch.setattr("blicket.collection.writer.MERGE_FACTOR", 2)
    store.drop(tmp_path)
    pictures, broken, numbers = {}, {}, itertools.count(1)
    for changes in runs:
        with store.writing(tmp_path, "detr") as writer:
            for change, names in changes:
                for name in names:
                    pictures.pop(name, None), broken.pop(name, None)
                if change == "add":
                    writer.add(entries := [entry(next(numbers), name) for name in names])
                    pictures |= {name: rest for name, *rest in entries}
                elif change == "break":
                    broken |= dict.fromkeys(names, Broken(Stamp(0, 0), "cut short"))
                    writer.add([], {name: broken[name] for name in names})
                else:
                    writer.remove(names)
        index = store.index(tmp_path)
        assert index.stamps() == {name: stamp for name, (stamp, _) in pictures.items()}
        assert {name: described(s) for name, s in index.scenes()} == {n: described(s) for n, (_, s) in pictures.items()}
        assert sorted(name for chunk in index.chunks(2) for name in chunk.names) == sorted(pictures)
        for chunk in index.chunks(2):
            for row, name in enumerate(chunk.names):
                assert described(chunk.scene(row, index.encoder)) == described(pictures[name][1])
        assert index.broken == broken
        assert len([*index.directory.iterdir()]) == 2 + 6 * len(index.parts)


def test_a_picture_is_rewritten_only_a_few_times(store, tmp_path, monkeypatch):
    written, write = [], Shard.write
    monkeypatch.setattr(Shard, "write", lambda shard, stem: written.append(len(shard)) or write(shard, stem))
    monkeypatch.setattr("blicket.collection.writer.FULL_SHARD", 32)
    with store.writing(tmp_path, "detr") as writer:
        for number in range(48):
            writer.add([entry(1, f"{number}.jpg")])
    assert sum(written) <= 4 * 48
    assert max(written) < 32
    assert len(store.index(tmp_path).parts) <= 96 / 32 + MAX_SMALL_SHARDS


@pytest.mark.parametrize("steps", [0, 5, 6, 7, 8, 14, 15])
def test_a_writer_that_dies_at_any_step_leaves_a_whole_index(store, folder, monkeypatch, steps):
    """Eight files are put in place for the batch, and eight for the merge."""
    calls, replace = itertools.count(), Path.replace

    def dying(draft, target):
        if next(calls) == steps:
            shutil.copy(draft, draft.with_name(".left.draft"))
            raise KeyboardInterrupt
        return replace(draft, target)

    with pytest.raises(KeyboardInterrupt), store.writing(folder, "detr") as writer, monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        patch.setattr("blicket.collection.writer.MAX_SMALL_SHARDS", 1)
        writer.add([entry(5, "1.jpg")])
        writer.compact()
        raise KeyboardInterrupt
    assert [stamp.size for _, stamp in sorted(store.index(folder).stamps().items())] == [1 if steps < 7 else 5, 2, 4]
    with store.writing(folder, "detr") as writer:
        assert len([*writer.index.directory.iterdir()]) == 2 + 6 * len(writer.index.parts)


def test_one_writer_at_a_time_while_readers_go_on(store, folder):
    before = store.index(folder)
    with store.writing(folder, "detr") as writer:
        writer.remove(["1.jpg", "2.jpg"])
        writer.compact()
        assert [*store.index(folder).stamps()] == ["4.jpg"]
        for change in (store.writing(folder, "detr").__enter__, lambda: store.drop(folder)):
            with pytest.raises(BlicketError, match="another run"):
                change()
    assert described(dict(before.scenes())["2.jpg"]) == described(scene(2))


def test_a_reader_starts_again_if_its_shards_are_merged_away(store, folder, monkeypatch):
    opening = Part.open

    def overtaken(*arguments):
        monkeypatch.setattr(Part, "open", opening)
        with store.writing(folder, "detr") as writer:
            writer.remove(["1.jpg"])
        return opening(*arguments)

    monkeypatch.setattr(Part, "open", overtaken)
    assert sorted(store.index(folder).stamps()) == ["2.jpg", "4.jpg"]


@pytest.mark.parametrize("column", ["names.json", "pictures.npy", "features.npy", "points.npy", None])
@pytest.mark.parametrize("harm", [lambda data: b"", lambda data: data[:-3], lambda data: b"[]", None])
def test_damage_is_told_and_mended(store, folder, column, harm):
    (directory,) = (path for path in store.root.iterdir() if path.is_dir())
    first = json.loads((directory / MANIFEST).read_text())["shards"][0]["id"]
    file = directory / (f"{first}.{column}" if column else MANIFEST)
    file.write_bytes(harm(file.read_bytes())) if harm else file.unlink()
    with pytest.raises(DamagedIndex, match=f"blicket index {folder}"):
        store.searchable()
    with store.writing(folder, "detr") as writer:
        lost = {"1.jpg", "2.jpg", "4.jpg"} - writer.index.stamps().keys()
    assert lost == (set() if column in (None, "points.npy") else {"1.jpg", "2.jpg"})
    assert (len(store.searchable()), store.problems()) == (1, [])


def test_a_flipped_bit_is_always_told_and_mending_keeps_only_what_is_right(store, folder):
    def held(index):
        return {name: (index.stamps()[name], described(own)) for name, own in index.scenes()}

    before, directory, random = held(store.index(folder)), store.index(folder).directory, np.random.default_rng(0)
    files = {file: file.read_bytes() for file in sorted(directory.iterdir())}
    for file, content in [*files.items()] * 3:
        flipped = bytearray(content)
        flipped[random.integers(12 * (file.name == MANIFEST), len(content))] ^= 1 << random.integers(8)
        file.write_bytes(flipped)
        (problem,) = store.problems()
        assert f"blicket index {folder}" in problem
        with store.writing(folder, "detr"):
            pass
        after = held(store.index(folder))
        assert (after.items() <= before.items(), store.problems()) == (True, [])
        assert len(after) >= (3 if any(word in file.name for word in ("manifest", "points", "scales")) else 1)
        for file, content in files.items():
            file.write_bytes(content)


def test_a_wrong_bit_in_one_pictures_features_costs_only_that_picture(store, folder):
    part = store.index(folder).parts[0]
    file = store.index(folder).directory / f"{part.id}.features.npy"
    file.write_bytes(file.read_bytes()[:-1] + b"\x01")
    with pytest.raises(DamagedIndex, match=r"features\.npy has a wrong checksum"):
        next(store.index(folder).chunks())
    with store.writing(folder, "detr") as writer:
        assert sorted(writer.index.stamps()) == ["1.jpg", "4.jpg"]


def test_a_newer_format_is_refused_untouched(store, folder):
    directory = store.index(folder).directory
    (directory / MANIFEST).write_text('{"format": 4}')
    files = {file: file.read_bytes() for file in directory.iterdir()}
    for action in (store.indexes, store.writing(folder, "detr").__enter__, lambda: store.drop(folder)):
        with pytest.raises(BlicketError, match=r"format 4.*Upgrade"):
            action()
    assert {file: file.read_bytes() for file in directory.iterdir()} == files


def test_a_stale_index_is_noticed_and_begun_anew(store, folder):
    with store.writing(folder, "proposals", searchable=False) as writer:
        assert (writer.index.stamps(), writer.index.searchable) == ({}, True)
        writer.add([entry(1)])
    store.encoder = lambda: "another"
    with pytest.raises(BlicketError, match="another encoder"):
        store.searchable()
    with store.writing(folder, "proposals") as writer:
        assert writer.index.stamps() == {}


def test_other_heads_need_no_new_features(kb, tmp_path):
    with blicket.Reasoner.open(kb, "tabletop") as reasoner:
        scenes = made_up.scenes(reasoner, [[["red", shape]] for shape in ("sphere", "cube")], noise=0.1)
        old = Store(reasoner._state.knowledge, SimpleNamespace)
        old.heads, old.embed = lambda: "older", lambda features: features[:, :7]
        tmp_path /= "away"
        with old.writing(tmp_path, "detr") as writer:
            writer.add([(name, Stamp(0, 0), scene) for name, scene in zip("ab", scenes, strict=True)])
        (found,) = reasoner.find("a cube", limit=1)
        assert Path(found.picture).name == "b"
        with reasoner._store.writing(tmp_path, "detr"):
            pass
        assert [part.heads for part in reasoner._store.index(tmp_path).parts] == [reasoner._store.heads()]
        assert reasoner.find("a cube", limit=1)[0].probability == pytest.approx(found.probability, abs=1e-3)


def test_dropping(store, folder):
    assert [index.folder for index in store.indexes()] == [folder]
    assert (store.drop(folder), store.drop(folder), store.indexes()) == (True, False, [])
    assert not [*store.root.glob("*/*")]


def test_format_1_opens():
    index = Index.open(Path(__file__).parents[1] / "fixtures" / "index-1")
    assert (index.folder, index.encoder, index.detector) == (Path("/pictures"), "an encoder", "a detector")
    assert index.stamps() == {"été/two.jpg": Stamp(10, 20), "none.png": Stamp(30, 40)}
    assert index.broken == {"cut.jpg": (Stamp(5, 6), "It is cut short.")}
    boxes, features = ((0, 2, 30, 40), (1.5, 2, 30, 40)), [[0, 1, 2], [3, 4, 5]]
    assert described(dict(index.scenes())["été/two.jpg"]) == (boxes, 1, features, "ab" * 32, (64, 48), None)
    (chunk,) = index.chunks()
    np.testing.assert_allclose(chunk.points * chunk.scales[:, None], [[0, 1], [3, 4]], atol=1e-3)


@pytest.mark.parametrize(("version", "stamp"), [(2, Stamp(10, 20)), (3, Stamp(10, 20, 21, 2**64 - 1))])
def test_later_formats_open(version, stamp):
    index = Index.open(Path(__file__).parents[1] / "fixtures" / f"index-{version}")
    assert (index.stamps(), index.objects) == ({"two.jpg": stamp, "none.png": Stamp(30, 40)}, 2)
    assert index.is_outdated == (version < 3)
    assert all(part.scene(row, "") is not None for part, row in index.places.values())
    scenes, boxes = dict(index.scenes()), ((0, 2, 30, 40), (1.5, 2, 30, 40))
    spare = ((4, 4, 9, 9), (0, 0, 64, 48)), [[6, 7, 8], [9, 10, 11]]
    assert described(scenes["two.jpg"]) == (boxes, 1, [[0, 1, 2], [3, 4, 5]], "ab" * 32, (64, 48), spare)
    assert (len(scenes["none.png"]), scenes["none.png"].spare) == (0, None)
    (chunk,) = index.chunks()
    np.testing.assert_allclose(chunk.points * chunk.scales[:, None], [[0, 1], [3, 4], [6, 7], [9, 10]], atol=1e-3)


def test_an_index_of_format_1_takes_new_pictures(tmp_path):
    directory = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "index-1", tmp_path / "index")
    index, new = Index.open(directory), replace(scene(2), features=np.eye(2, 3, dtype=np.float32)).split(1, 0)
    expected = {name: described(own) for name, own in [*index.scenes(), ("new.jpg", new)]}
    writer = Writer(index, index.parts[0].heads, lambda features: features[:, :2])
    assert not index.broken  # they are to be tried again
    writer.add([("new.jpg", Stamp(1, 1), new)])
    assert {name: described(own) for name, own in Index.open(directory).scenes()} == expected
    writer._merge(index.parts)
    assert {name: described(own) for name, own in Index.open(directory).scenes()} == expected


def test_stamps_are_read_without_torch():
    code = (
        "import sys, pathlib, blicket.collection.store, blicket.collection.index as s\n"
        "assert s.Index.open(pathlib.Path(sys.argv[1])).stamps() and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, Path(__file__).parents[1] / "fixtures" / "index-1"], check=True)
