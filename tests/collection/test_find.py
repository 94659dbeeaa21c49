import shutil
from dataclasses import replace
from pathlib import Path
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import blicket
from blicket import BlicketError, Program
from blicket.collection import finding, scanning, search
from blicket.collection.finding import search_reading
from blicket.collection.query import Query
from blicket.collection.reports import Found
from blicket.collection.scanning import Linear, highest
from blicket.collection.shards import quantised
from blicket.engine.exact import conditioning, solving
from blicket.engine.scene import PictureScene
from tests.collection import made_up

TABLE = [["red", "blue", "green"], ["cube", "sphere", "cylinder"], ["small", "large"], ["metal", "rubber"]]
PHOTOS = [["man", "woman", "hat", "dog", "horse", "table"], ["red", "white"]]
PLACES = ["beach", "dog", "table"]  # what a whole picture is of


def collection(file, model, choices, count):
    reasoner, random = blicket.Reasoner.open(file, model), np.random.default_rng(0)
    things = [[[str(random.choice(words)) for words in choices] for _ in range(n % 7)] for n in range(count)]
    if reasoner._state.model().has_regions:
        parts = [[[str(random.choice(words)) for words in choices] for _ in range(n % 4)] for n in range(count)]
        scenes = [
            made_up.photograph(reasoner, objects, spare, [PLACES[seed % 3]], seed)
            if objects
            else made_up.scenes(reasoner, [[]], seed)[0]
            for seed, (objects, spare) in enumerate(zip(things, parts, strict=True))
        ]
    else:
        scenes = made_up.scenes(reasoner, things)
    named = {f"{number:03}.png": scene for number, scene in enumerate(scenes)}
    made_up.index(reasoner, file.parent / "pictures", named)
    return reasoner, named


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    reasoner, named = collection(tmp_path_factory.mktemp("table") / "a.kb", "tabletop", TABLE, 120)
    with reasoner:
        reasoner.teach("A brick is a red cube.")
        yield reasoner, named


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Its own words are taught after the indexing."""
    reasoner, named = collection(tmp_path_factory.mktemp("photos") / "a.kb", "photos", PHOTOS, 80)
    with reasoner:
        wug, dax, other, pair = made_up.scenes(
            reasoner, [[["dog"]], [["horse"]], [["dog", "red"]], [["man"], ["table"]]], 1
        )
        reasoner.teach("This is a white-eyed wug. It is a kind of animal.", wug)
        reasoner.teach("This is a dax. It is a kind of animal.", dax)
        reasoner.teach("This is not a dax.", other)
        reasoner.teach("The leftmost thing is guarding the rightmost thing.", pair)
        yield reasoner, named


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """So that a few pictures are enough for some to be passed over."""
    monkeypatch.setattr(search, "FIRST_BATCH", 16)
    monkeypatch.setattr(search, "SIFTED", 4)


def asked(reasoner, question, scenes):
    """The probabilities of yes. Of two regions that nearly tie, rounding picks one, so it is done as in an index."""

    def rounded(features):
        points, scales = quantised(embed(features).numpy(force=True))
        return torch.tensor(points * scales[:, None], device=model.device)

    model = reasoner._state.model()
    embed = model.embed
    with patch.object(model, "embed", rounded if model.has_regions else embed):
        answers = reasoner.ask_many([(question, scene) for scene in scenes])
    return [answer.probability if answer.value else 1 - answer.probability for answer in answers]


SEARCHES = [
    ("table", "a red cube left of a sphere"),
    ("table", "a cube and a sphere"),
    ("table", "two cubes"),
    ("table", "at least two small things"),
    ("table", "no cubes"),
    ("table", "a cube that is not red"),
    ("table", "a cube or a red sphere"),
    ("table", "a brick behind a thing near a cylinder"),
    ("table", "a cube with the same color as a sphere"),
    ("table", "a cube left of a sphere and above a cylinder"),
    ("table", "more cubes than spheres"),
    ("table", "a leftmost thing that is red"),
    ("table", "a thing"),
    ("table", "a red cube and a red thing"),
    ("table", "a small cube left of a small sphere"),
    ("table", "a cube near a thing near a cube"),
    ("photos", "a man wearing a hat"),
    ("photos", "a dog behind a person"),
    ("photos", "a white-eyed wug larger than a dax"),
    ("photos", "a red animal"),
    ("photos", "a man guarding a table"),
    ("photos", "a dog on a beach"),
    ("photos", "at least two hats"),
]


@pytest.mark.parametrize(("model", "text"), SEARCHES)
def test_find_gives_the_probabilities_of_ask_and_its_limit_loses_nothing(request, model, text):
    reasoner, named = request.getfixturevalue(model)
    found = reasoner.find(text, limit=None)
    assert sorted(Path(one.picture).name for one in found) == [*named]
    question = reasoner.parse(f"Is there {text}?").program
    expected = asked(reasoner, question, [named[Path(one.picture).name] for one in found])
    probabilities = [one.probability for one in found]
    assert probabilities == pytest.approx(expected, abs=2e-3)
    assert probabilities == sorted(probabilities, reverse=True)
    assert probabilities[0] > 10 * probabilities[-1]
    best = reasoner.find(text, limit=3)
    assert [one.probability for one in best] == pytest.approx(probabilities[:3], rel=1e-3)


@pytest.mark.parametrize(("model", "text"), SEARCHES)
def test_no_picture_is_above_its_bounds(request, model, text):
    check_bounds(request.getfixturevalue(model)[0], text)


def test_a_words_pass_over_the_index_is_made_once_for_its_forms(photos, monkeypatch):
    reasoner, passes = photos[0], []
    monkeypatch.setattr(
        scanning, "highest", lambda shard, forms, *rest: passes.append(forms) or highest(shard, forms, *rest)
    )
    scanning.recent.clear()
    afresh = reasoner.find("a dog left of a car", limit=3)
    scanning.recent.clear()
    reasoner.find("a dog", limit=3)
    passes.clear()
    assert reasoner.find("a dog left of a car", limit=3) == afresh
    assert {len(forms.starts) - 1 for forms in passes} == {1}  # the car alone


def check_bounds(reasoner, text):
    searched = search.Searched(reasoner._store, reasoner._store.searchable(), reasoner._state.model().has_regions)
    run = search.Search(
        reasoner._state.knowledge, reasoner._state.model(), searched, search_reading(reasoner._state, text).program
    )
    run.best(None)
    bounds = search.scan(searched.shards, [*run._words.values()], reasoner._state.model().device)
    pictures = np.flatnonzero(run._odds > -1000)  # below that, all is impossible alike
    for relate in (None, search.partial(run._relate, pictures)):
        with reasoner._state.knowledge.transaction():
            assert (run._bounds(pictures, bounds, relate) >= run._odds[pictures]).all()


NOUNS = st.sampled_from(["man", "hat", "dog", "table", "beach"])
THINGS = st.tuples(NOUNS, st.sampled_from(PHOTOS[1]))
PHOTOGRAPHS = st.tuples(st.lists(THINGS, min_size=1, max_size=3), st.lists(THINGS, max_size=5), THINGS)
FRAMES = ["a {}", "a red {}", "a {} left of a {}", "a {} on a {}", "two {}s", "a {} or a {}", "a {} and no {}"]


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    with blicket.Reasoner.open(tmp_path_factory.mktemp("blank") / "a.kb") as reasoner:
        yield reasoner


@settings(max_examples=20)
@given(
    st.lists(PHOTOGRAPHS, min_size=3, max_size=8),
    st.builds(str.format, st.sampled_from(FRAMES), st.sampled_from(["hat", "dog", "table"]), NOUNS),
    st.integers(1, 3),
    st.floats(0.01, 0.99),
)
def test_with_spare_regions_a_limit_or_a_threshold_loses_nothing(blank, tmp_path, pictures, text, limit, threshold):
    named = {f"{seed}.png": made_up.photograph(blank, *parts, seed) for seed, parts in enumerate(pictures)}
    blank._store.drop(tmp_path)
    made_up.index(blank, tmp_path, named)
    everything = blank.find(text, limit=None)
    question = search_reading(blank._state, text).program
    expected = asked(blank, question, [named[Path(one.picture).name] for one in everything])
    assert [one.probability for one in everything] == pytest.approx(expected, abs=2e-3)
    likely = [one for one in everything if one.probability >= threshold]
    for most, least, wanted in (limit, 0, everything[:limit]), (None, threshold, likely), (1, threshold, likely[:1]):
        found = blank.find(text, limit=most, threshold=least)
        assert [(one.picture, one.boxes) for one in found] == [(one.picture, one.boxes) for one in wanted]
        assert [one.probability for one in found] == pytest.approx([one.probability for one in wanted], rel=1e-3)


def random_search(draw):
    """With few words, so that most facts are used twice."""

    def objects(depth):
        word, relation = draw.choice(["red", "cube", "small"]), draw.choice(["left", "near"])
        if not depth:
            return f"Filter(Scene(), {word})"
        a, b = objects(depth - 1), objects(draw.randrange(depth))
        related = f"RelateAny({a}, {relation})"
        forms = [f"Filter({a}, {word})", f"Filter({related}, {word})", f"Intersection({b}, {related})"]
        return draw.choice([*forms, f"Union({a}, {b})", f"Exclude({a}, {b})", f"Extreme({a}, left)"])

    a, b = objects(draw.randint(1, 2)), objects(draw.randint(0, 1))
    forms = [f"Exist({a})", f"AtLeast(Count({a}), 2)", f"CountGreaterThan({a}, {b})", f"And(Exist({a}), Exist({a}))"]
    return Program.parse(draw.choice([*forms, f"And(Exist({a}), Exist({b}))", f"Or(Exist({a}), Exist({b}))"]))


@pytest.fixture(scope="module")
def doubtful(tmp_path_factory):
    file, random = tmp_path_factory.mktemp("doubtful") / "a.kb", np.random.default_rng(1)
    things = [[[str(random.choice(words)) for words in TABLE] for _ in range(2 + n % 3)] for n in range(30)]
    with blicket.Reasoner.open(file, "tabletop") as reasoner:
        named = {f"{n:02}.png": scene for n, scene in enumerate(made_up.scenes(reasoner, things, noise=2))}
        made_up.index(reasoner, file.parent / "pictures", named)
        yield reasoner, named


@pytest.mark.parametrize("seed", range(24))
def test_where_facts_are_shared_the_bounds_hold_and_find_agrees_with_ask(doubtful, seed):
    (reasoner, named), question = doubtful, random_search(Random(seed))
    everything = reasoner.find(question, limit=None)
    probabilities = [one.probability for one in everything]
    expected = asked(reasoner, question, [named[Path(one.picture).name] for one in everything])
    assert probabilities == pytest.approx(expected, abs=3e-3)
    assert [one.picture for one in reasoner.find(question, limit=4)] == [one.picture for one in everything[:4]]
    check_bounds(reasoner, question)


def test_a_doubtful_anchor_counts_once(doubtful, tmp_path):
    reasoner, named = doubtful
    boxes = (*((0.0, 50.0 * row, 40.0, 50.0 * row + 40) for row in range(3)), (300.0, 0.0, 340.0, 40.0))
    anchors = [scene.only([0]) for scene in named.values()]
    chances = asked(reasoner, "Is there a sphere?", anchors)
    chance, sphere = min(zip(chances, anchors, strict=True), key=lambda pair: abs(pair[0] - 0.5))
    (cubes,) = made_up.scenes(reasoner, [[["red", "cube", "small", "metal"]] * 4], noise=0)
    scene = replace(cubes, boxes=boxes, features=np.concatenate([cubes.features[:3], sphere.features]))
    with blicket.Reasoner.open(tmp_path / "a.kb", "tabletop") as other:
        made_up.index(other, tmp_path / "pictures", {"a.png": scene})
        (found,) = other.find("a cube left of a sphere")
    assert 0.1 < chance < 0.9
    assert (found.probability, found.approximation) == (pytest.approx(chance, abs=3e-3), None)


def test_an_approximate_search_says_so(doubtful, monkeypatch):
    monkeypatch.setattr(conditioning, "MOST_CASES", 1)
    monkeypatch.setattr(solving, "FEW_OBJECTS", 0)
    found = doubtful[0].find("a cube left of a sphere", limit=None)
    count = sum(bool(one.approximation) for one in found)
    assert 1 < count < len(found) and f"approximate in {count} pictures" in found.notes[0]
    assert "doubtful facts" in doubtful[0].ask("How many pictures have a cube left of a sphere?").approximation


def test_a_spare_region_is_found_by_its_name_and_is_otherwise_no_thing(blank, tmp_path):
    scene = made_up.photograph(blank, [["dog"], ["man"]], [["hat"]], ["beach"], noise=0)
    other = made_up.photograph(blank, [["dog"], ["man"]], [["table"]], ["table"], noise=0)
    with blicket.Reasoner.open(tmp_path / "a.kb") as reasoner:
        made_up.index(reasoner, tmp_path / "pictures", {"a.png": other, "b.png": scene})
        for text, box in zip(("a hat", "a beach"), scene.spare.boxes, strict=True):
            (found,) = reasoner.find(text, limit=1)
            assert (Path(found.picture).name, found.boxes) == ("b.png", (box,))
            answer = reasoner.ask(f"Is there {text}?", scene)
            assert (answer.value, answer.probability) == (True, pytest.approx(found.probability, abs=2e-3))
        assert {*reasoner.find("a thing")[0].boxes} == {*scene.boxes}


def test_a_threshold_that_many_pictures_reach_takes_one_search(table, monkeypatch):
    searches, best = [], search.Search.best
    monkeypatch.setattr(finding, "FIRST_RANKED", 2)
    monkeypatch.setattr(search.Search, "best", lambda *arguments: searches.append(arguments) or best(*arguments))
    assert len(table[0].find("a cube", limit=None, threshold=0.5)) > 2
    assert len(searches) == 1


def test_most_pictures_are_never_run(table, monkeypatch):
    counts, run = [], search.Search._run
    monkeypatch.setattr(search.Search, "_run", lambda *given: (counts.append(len(given[1])), run(*given)))
    table[0].find("a red cube left of a sphere", limit=2)
    assert sum(counts) < len(table[1]) / 2


def test_the_boxes_are_those_that_fit(table):
    reasoner, named = table
    for found in reasoner.find("a cube left of a sphere", limit=None)[::7]:
        scene = named[Path(found.picture).name]
        chances = reasoner.ask("Is there a cube left of a sphere?", scene).trace[-2].objects
        fitting = dict(zip(scene.boxes, chances, strict=True))
        assert found.box_probabilities == pytest.approx([fitting[box] for box in found.boxes], abs=2e-3)
        assert [*found.box_probabilities] == sorted(found.box_probabilities, reverse=True)
        assert len(found.boxes) == max(sum(chance >= 0.5 for chance in chances), bool(chances))
    assert reasoner.find("no cubes")[0].boxes == ()


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("red cube", "a red cube"),
        ("  Red cubes. ", "a red cube"),
        ("the red blocks", "a red cube"),
        ("bricks", "a red cube"),
        ("Show me pictures of a red cube", "a red cube"),
        ("there is a red cube", "a red cube"),
        ("Is there a red cube?", "a red cube"),
        ("Filter(Filter(Scene(), red), block)", "a red cube"),
        (Program.parse("Exist(Filter(Filter(Scene(), red), cube))"), "a red cube"),
        ("the largest cube", "a largest cube"),
        ("the cube and the sphere", "a cube and a sphere"),
        ("cube left of the sphere", "a cube left of a sphere"),
        ("pictures without cubes", "no cubes"),
        ("a cube but no sphere", "And(Exist(Filter(Scene(), cube)), Not(Exist(Filter(Scene(), sphere))))"),
        ("a cube without a sphere", "a cube and no spheres"),
        ("a cube and not a sphere", "a cube but no sphere"),
        ("cube NOT sphere", "a cube but no sphere"),
        ("cube -sphere", "a cube but no sphere"),
        ("Is there a cube but no sphere?", "a cube but no sphere"),
        ("no cube but a sphere", "And(Not(Exist(Filter(Scene(), cube))), Exist(Filter(Scene(), sphere)))"),
        ("a cube but not red", "a cube that is not red"),
        ("non-red cubes", "a cube that is not red"),
        ("cube, sphere", "a cube and a sphere"),
        ("a cube; two spheres", "a cube and two spheres"),
        ("a small, red cube", "a small red cube"),
        ("find all red cubes", "a red cube"),
        ("Which pictures have a red cube?", "a red cube"),
        (
            "a cube or a sphere and a cylinder",
            "And(Exist(Union(Filter(Scene(), cube), Filter(Scene(), sphere))), Exist(Filter(Scene(), cylinder)))",
        ),
        (
            "a cube between a sphere and a cylinder",
            "Filter(Between(Union(Some(Filter(Scene(), sphere)), Some(Filter(Scene(), cylinder)))), cube)",
        ),
        ("cube between sphere and red cylinder", "a cube between the sphere and the red cylinder"),
    ],
)
def test_ways_to_say_it(table, text, meaning):
    first, second = (Query.of(search_reading(table[0]._state, each).program) for each in (text, meaning))
    assert first == second


@pytest.mark.parametrize("name", ["White_eyed_Wug", "white eyed wugs", '"white-eyed wug"'])
def test_a_name_in_any_spelling(photos, name):
    assert (
        search_reading(photos[0]._state, name).program == search_reading(photos[0]._state, "a white-eyed wug").program
    )


@pytest.mark.parametrize("text", ["two cubes and a sphere", "Are all the cubes red?", "a thing nearest to the cube"])
def test_what_is_presumed_must_be_there(table, text):
    reasoner, named = table
    cubes = reasoner.ask_many([("How many cubes are there?", scene) for scene in named.values()])
    counts = {name: answer.value for name, answer in zip(named, cubes, strict=True)}
    likely = [counts[Path(one.picture).name] for one in reasoner.find(text, limit=None) if one.probability > 0.9]
    assert likely
    assert set(likely) <= ({2} if text.startswith("two") else set(range(1, 7)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "nothing to search for"),
        ("a red cubee", r'Unknown word "cubee".*\n  a red cubee\n {8}\^{5}'),
        ("a cube left of of", "Cannot understand this search:\n  a cube left of of\n"),
        ("a cube without a sphre", r'Unknown word "sphre".*\n  a cube without a sphre\n {19}\^{5}'),
        ("no cubes and spheres", 'Write "or" if neither'),
        ("a cube with no sphere left of it", "cannot point back"),
        ("How many cubes are there?", "asks for a number"),
        ("Is a cube a kind of shape?", "asks about words"),
        (None, "Expected a sentence"),
    ],
)
def test_what_cannot_be_read(table, text, message):
    with pytest.raises(BlicketError, match=message):
        table[0].find(text)


@pytest.mark.parametrize("limit", [0, -1, 2.5, "3"])
def test_a_wrong_limit(table, limit):
    with pytest.raises(BlicketError, match="whole number"):
        table[0].find("a cube", limit=limit)


def test_pictures_without_objects(kb, tmp_path):
    with blicket.Reasoner.open(kb, "tabletop") as reasoner:
        empty, _ = made_up.scenes(reasoner, [[], [["red"]]])
        made_up.index(reasoner, tmp_path, {"b.png": empty, "a.png": empty})
        for text in ("a cube left of a sphere", "a cube with the same color as a sphere", "a thing nearest to a cube"):
            assert reasoner.find(text, limit=1) == [Found(str(tmp_path / "a.png"), 0, (), ())]
        assert reasoner.find("no cubes", limit=1)[0].probability == 1


def test_words_that_are_boxes(kb, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "format-2.kb", kb)
    with blicket.Reasoner.open(kb) as reasoner:
        width, random = reasoner._state.model()._heads["projection"].mean.numel(), np.random.default_rng(0)
        named = {
            f"{n}.png": PictureScene(
                ((0, 0, 9, 9),), 0, row, reasoner._state.model().fingerprint, (b"",), f"{n}", (9, 9)
            )
            for n, row in enumerate(random.normal(size=(40, 1, width)).astype(np.float32))
        }
        made_up.index(reasoner, tmp_path, named)
        reasoner.teach("This is a florp.", named["7.png"])
        answers = reasoner.ask_many([("Is there a florp?", scene) for scene in named.values()])
        best = sorted(answer.probability if answer.value else 1 - answer.probability for answer in answers)[::-1]
        assert [one.probability for one in reasoner.find("a florp", limit=8)] == pytest.approx(best[:8], abs=5e-3)
        assert best[0] > best[-1] + 0.1


@given(st.integers(1, 100), st.lists(st.integers(1, 11), min_size=1, max_size=3), st.integers(0, 2**31))
def test_the_scan_is_just_above_each_words_best_form(dim, counts, seed):
    random = np.random.default_rng(seed)
    words = [[torch.tensor(random.normal(size=shape), dtype=torch.float32) for shape in ((n, dim), n)] for n in counts]
    points, scales = quantised(np.vstack([random.normal(size=(5, dim)), words[0][0][:1], np.zeros((1, dim))]))
    bounds = np.zeros((len(words), len(points)), np.float32)
    highest(SimpleNamespace(points=points, scales=scales), Linear.of(words), bounds, 0)
    exact = [(points * scales[:, None] @ weights.numpy().T + biases.numpy()).max(1) for weights, biases in words]
    assert (bounds - exact > -1e-3).all()
    assert (bounds - exact < 0.1).all()


def test_which_indexes_are_searched(kb, tmp_path):
    with blicket.Reasoner.open(kb, "tabletop") as reasoner:
        cube, sphere = made_up.scenes(
            reasoner, [[["red", shape, "small", "metal"]] for shape in TABLE[1][:2]], noise=0.1
        )

        def found(limit=None):
            return [(Path(one.picture), one.probability > 0.5) for one in reasoner.find("a cube", limit=limit)]

        outer, inner = tmp_path / "all", tmp_path / "all" / "trip"
        made_up.index(reasoner, tmp_path / "sorted", {"a.png": cube}, searchable=False)
        with pytest.raises(BlicketError, match="blicket index"):
            found()
        made_up.index(reasoner, outer, {})
        assert found() == found(5) == []

        made_up.index(reasoner, outer, {"z.png": cube, "trip/a.png": cube, "trip/b.png": cube, "gone.png": cube})
        made_up.index(reasoner, inner, {"a.png": cube, "b.png": sphere})
        with reasoner._store.writing(outer, "made up") as writer:
            writer.remove(["gone.png"])
        *cubes, last = found()
        assert (sorted(cubes), last) == ([(inner / "a.png", True), (outer / "z.png", True)], (inner / "b.png", False))
        assert found(1) in ([cube] for cube in cubes)
