"""What a lesson can use: several forms, counter-examples, later siblings, and related pairs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import blicket
from blicket import BlicketError
from blicket.engine.scene import PictureScene
from blicket.grammar.vocabulary import Role
from blicket.models.folder import ModelFolder
from blicket.ontology.facts import Relation
from blicket.ontology.history import Origin
from blicket.ontology.vectors import vectors
from blicket.perception.encoders.crops import colours
from blicket.perception.encoders.region_features import NAMED, widths
from tests.drawings import draw_things
from tests.earlier import EARLIER, open_earlier

BOXES = Path(__file__).parents[1] / "fixtures/model-1"
MODELS = ("photos", "birds", EARLIER, BOXES)


class World:
    """Made-up features. A look is a word, and one with a + blends those of its parts."""

    def __init__(self, reasoner):
        knowledge = reasoner._state.knowledge
        with knowledge.transaction():
            self.settings, self.heads = knowledge.model.settings(), safetensors.numpy.load(knowledge.model.heads())
        self.size, self.fingerprint = self.heads["projection.mean"].size, self.settings["features"]

    def laid_out(self, looks):
        """For a model with names: three unit vectors around its means, and no evidence of a detector."""
        if "names" not in self.settings:
            return looks
        means = np.concatenate([self.heads["projection.mean"][:NAMED], self.heads["projection.looks.mean"]])
        features, ends = np.zeros_like(looks), np.cumsum([0, *widths(self.size)[:3]])
        for view in map(slice, ends[:-1], ends[1:]):
            directions = looks[:, view] / np.linalg.norm(looks[:, view], axis=1, keepdims=True)
            features[:, view] = means[view] + (1 - means[view] @ means[view]) ** 0.5 * directions
        return features

    def look(self, name):
        parts = [np.random.default_rng([*part.encode()]).standard_normal(self.size) for part in name.split("+")]
        return sum(parts) / len(parts) ** 0.5

    def __call__(self, *looks, seed=0, boxes=None):
        noise = np.random.default_rng([seed, *repr(looks).encode()]).standard_normal((len(looks), self.size))
        features = self.laid_out(np.array([*map(self.look, looks)]) + 0.4 * noise).astype(np.float32)
        boxes = boxes or tuple((30.0 * n, 0.0, 30.0 * n + 20, 20.0) for n in range(len(looks)))
        return PictureScene(
            boxes, 0, features, self.fingerprint, (b"",) * len(looks), repr((looks, seed, boxes)), (400, 400)
        )


@pytest.fixture
def reasoner(kb, request):
    model = getattr(request, "param", "photos")
    with open_earlier(kb, taught=False) if model is EARLIER else blicket.Reasoner.open(kb, model) as reasoner:
        reasoner.see = World(reasoner)
        yield reasoner


def on(*models):
    return pytest.mark.parametrize("reasoner", models, indirect=True, ids=lambda model: Path(model).name)


def chance(reasoner, word, look, seed=9):
    return reasoner.ask(f"Is there a {word}?", reasoner.see(look, seed=seed)).trace[1].objects[0]


NEAR, OWN = "a+b+c+d+near", "a+b+c+d+own"


@on("photos", "birds", EARLIER)
@pytest.mark.parametrize("lesson", ["This is not a wug.", "This is a dax. Wug and dax are kinds of toma."])
def test_a_later_lesson_sharpens_a_word(reasoner, lesson):
    reasoner.teach("This is a wug.", reasoner.see(OWN))
    assert chance(reasoner, "wug", NEAR) > 0.5
    reasoner.teach(lesson, reasoner.see(NEAR))
    assert chance(reasoner, "wug", NEAR) < 0.5 < chance(reasoner, "wug", OWN)


@on("photos", "birds", EARLIER)
def test_unlike_forms_do_not_swallow_what_lies_between(reasoner):
    reasoner.teach("This is a wug.", *(reasoner.see(look, seed=n) for look in ("a+b+c", "d+e+f") for n in range(2)))
    assert (
        len(
            reasoner._state.knowledge.database._pool.idle[-1]
            .own.execute("SELECT 1 FROM embedding WHERE origin = 'taught'")
            .fetchall()
        )
        == 2
    )
    assert min(chance(reasoner, "wug", "a+b+c"), chance(reasoner, "wug", "d+e+f")) > 0.9
    between = chance(reasoner, "wug", "a+d+g+h+i+j+k+l")
    reasoner.forget("wug")
    reasoner.teach(
        "This is a wug.", *(reasoner.see("a+b+c+d+e+f", seed=n) for n in range(4))
    )  # one form, at their mean
    joined = chance(reasoner, "wug", "a+d+g+h+i+j+k+l")
    assert between / (1 - between) < 0.9 * joined / (1 - joined)


@on(*MODELS)
def test_the_later_word_about_an_object_stands(reasoner):
    first, second = reasoner.see("a"), reasoner.see("a", seed=1)
    reasoner.teach("This is a fep. It is a kind of zib.", first, second)
    lesson = reasoner.teach("This isn't a zib.", second)
    assert lesson.facts == ('this object is no longer an example of "fep"',)
    assert not lesson.learned[0].holds
    assert [reasoner.ask("Is there a fep?", scene).value for scene in (first, second)] == [True, False]
    assert {c.name: (c.examples, c.counter_examples) for c in reasoner.concepts()}["zib"] == (0, 1)
    reasoner.teach("This is a fep.", second)
    assert reasoner.ask("Is there a zib?", second).value is True
    reasoner.teach("This is not a fep.", first, second)
    with pytest.raises(BlicketError, match="none has been seen"):
        reasoner.ask("Is there a fep?", first)


@pytest.mark.parametrize(
    ("lesson", "learned"),
    [
        ("This is not a wug. It is a fep.", [("wug", 0, False), ("fep", 0, True)]),
        ("This is a fep. It is not a wug.", [("fep", 0, True), ("wug", 0, False)]),
        ("This is a fep, not a wug.", [("fep", 0, True), ("wug", 0, False)]),
        ("This is not a kind of wug, it is a fep.", [("wug", 0, False), ("fep", 0, True)]),
        ("The dax is not a wug", [("wug", 1, False)]),
        ("THESE ARE NOT WUGS", [("wug", 0, False)]),
        ("That's not red.", [("red", 0, False)]),
    ],
)
def test_ways_to_deny(reasoner, lesson, learned):
    for name in ("wug", "dax"):
        reasoner.teach(f"This is a {name}.", reasoner.see(name))
    assert [
        (one.name, one.object, one.holds) for one in reasoner.teach(lesson, reasoner.see("x", "dax")).learned
    ] == learned


def test_there_is_no_wug_denies_whatever_was_taken_for_one(reasoner):
    reasoner.teach("This is a wug.", reasoner.see(OWN))
    scene = reasoner.see("x", NEAR, "y", NEAR)
    assert reasoner.ask("How many wugs are there?", scene).value == 2
    lesson = reasoner.teach("No, there is no wug.", scene)
    assert [(one.object, one.holds) for one in lesson.learned] == [(1, False), (3, False)]
    assert reasoner.ask("Is there a wug?", scene).value is False


def test_a_description_shadows_no_known_word(reasoner):
    lesson = reasoner.teach("This is a metal cup.", reasoner.see("cup"))
    assert ([one.name for one in lesson.learned], lesson.new_words) == (["metal", "cup"], ())
    assert str(lesson).startswith('"metal cup" was read as the words "metal" and "cup".')


def test_a_later_fact_withdraws_a_counter_example(reasoner):
    reasoner.teach("This is a toma.", reasoner.see("toma"))
    reasoner.teach("This is a dax. It is not a toma.", reasoner.see("dax"))
    assert "no longer a counter-example" in reasoner.teach("A dax is a kind of toma.").facts[-1]
    assert reasoner.ask("Is there a dax?", reasoner.see("dax")).value is True


def test_a_bundled_word_takes_counter_examples(reasoner, drawn):
    house = drawn("toma")
    word = reasoner.ask("What is this?", house).value
    reasoner.teach(f'This is not a "{word}".', house)
    assert reasoner.ask("What is this?", house).value != word


@settings(max_examples=5)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "not a"]),
            st.sampled_from(["wug", "dax", "toma"]),
            st.sampled_from([OWN, NEAR, "a+e"]),
        ),
        max_size=5,
    )
)
def test_a_species_is_never_likelier_than_its_genus(tmp_path_factory, lessons):
    with blicket.Reasoner.open(tmp_path_factory.mktemp("kinds") / "kinds.kb", "birds") as reasoner:
        see = reasoner.see = World(reasoner)
        reasoner.teach("Wug and dax are kinds of toma. A toma is a kind of bird.")
        reasoner.teach("This is a wug.", see(OWN, seed=7))
        for article, word, look in lessons:
            reasoner.teach(f"This is {article} {word}.", see(look))
        scene = see(OWN, NEAR, "a+e", seed=9)
        wug, toma, bird = (
            np.array(reasoner.ask(f"Is there a {w}?", scene).trace[1].objects) for w in ("wug", "toma", "bird")
        )
        assert (wug <= toma + 1e-5).all()
        assert (toma <= bird + 1e-5).all()


def test_a_lesson_reads_no_more_of_a_large_knowledge_base(reasoner):
    knowledge, statements = reasoner._state.knowledge, []
    reasoner.teach("This is a wug. It is a kind of toma.", reasoner.see("wug"))
    reasoner.teach("This is a toma.", reasoner.see("toma"))
    knowledge.database._pool.idle[-1].own.set_trace_callback(statements.append)

    def cost(words):
        with knowledge.transaction(write=True):
            (vector,) = knowledge.embeddings.of(knowledge.concept("wug"))
            for word in words:
                concept = knowledge.intern(f"word {word}", Role.CONCEPT, 1)
                knowledge.embeddings.replace(
                    concept, Origin.TAUGHT, [*np.roll(vector[:NAMED], word + 9), *vector[NAMED:]]
                )
                knowledge.facts.add(concept, Relation.KIND_OF, knowledge.concept("toma"), 1)
        statements.clear()
        lesson = f'The leftmost thing that is not a wug is a "fep {word}". It is a kind of toma.'
        reasoner.teach(lesson, reasoner.see("x", "wug", seed=word))
        return len(statements)

    assert cost(range(100, 900)) <= cost(range(100)) + 10


def test_what_a_refused_lesson_learned_is_not_remembered(reasoner):
    reasoner.teach("This is a wug.", reasoner.see(OWN))
    before = chance(reasoner, "wug", NEAR)
    with pytest.raises(BlicketError, match="Cannot tell which object"):
        reasoner.teach("This is a dax. The thing left of the dax is a fep.", reasoner.see(NEAR))
    reasoner.teach("This is a zib.", reasoner.see("far"))
    assert chance(reasoner, "wug", NEAR) == pytest.approx(before, abs=0.01)


PLATE, ON, BESIDE, UNDER = (100, 200, 220, 250), (135, 160, 185, 220), (260, 190, 310, 250), (135, 235, 185, 295)


@pytest.fixture
def table(reasoner):
    for name in ("wug", "dax"):
        reasoner.teach(f"This is a {name}.", reasoner.see(name))

    def scene(wug, scale=1.0):
        return reasoner.see("wug", "dax", seed=1, boxes=tuple(tuple(scale * x for x in box) for box in (wug, PLATE)))

    return scene


@on("photos", "birds")
@pytest.mark.parametrize("relation", ["on", "perched on", "blicking", "sitting in", "part of"])
def test_a_relation_from_one_example(reasoner, table, relation):
    (learned,) = reasoner.teach(f"The wug is {relation} the dax.", table(ON)).learned
    assert (learned.name, learned.object, learned.anchor) == (relation, 0, 1)
    asked = [table((150, 150, 205, 215), 0.5), table(BESIDE), table(UNDER)]
    assert [reasoner.ask(f"Is the wug {relation} the dax?", scene).value for scene in asked] == [True, False, False]
    assert reasoner.ask(f"Is there a dax {relation} a wug?", asked[0]).value is False
    assert reasoner.ask(f"What is the wug {relation}?", asked[0]).value == "dax"


def test_a_relation_is_corrected_used_and_forgotten(reasoner, table):
    edge = table((185, 165, 235, 225))
    assert reasoner.teach('The wug is "zorped on" the dax. It is red.', table(ON)).new_words == ("zorped on",)
    assert reasoner.ask("Is the wug zorped on the dax?", edge).value is True
    assert reasoner.teach("The wug is not zorped on the dax.", edge).new_words == ()
    reasoner.teach("A fep is a thing zorped on a dax.")
    assert [reasoner.ask("Is there a fep?", scene).value for scene in (edge, table(ON, 2))] == [False, True]
    with pytest.raises(BlicketError, match='definition of "fep"'):
        reasoner.forget("zorped on")
    reasoner.forget("fep")
    assert reasoner.forget("Zorped on") == "zorped on"
    with pytest.raises(BlicketError, match="Unknown word"):
        reasoner.ask("Is the wug zorped on the dax?", edge)


@pytest.mark.parametrize(
    ("lesson", "message"),
    [
        ("This is not a wugg.", 'nearest known words are "wug"'),
        ("The wug is left of the dax.", "is not taught"),
        ("The wug is on the right of the dax.", '"right" follows from'),
        ("The wug is hardly a dax.", "Cannot understand"),
        ("The wug is not quite a dax.", "Cannot understand|Unknown word"),
        ("The wug is not blicking the dax.", "Unknown relation"),
        ("The wug is on the wug.", "both sides"),
        ("The wug is at the dax.", "cannot be a relation's name"),
        ("The wug is on the dax. The wug is blicking the bicycle.", "Cannot tell which object comes after"),
    ],
)
def test_a_refused_lesson_changes_nothing(reasoner, kb, table, lesson, message):
    before = kb.read_bytes()
    with pytest.raises(BlicketError, match=message):
        reasoner.teach(lesson, table(ON))
    assert kb.read_bytes() == before


def test_a_scene_of_another_encoder_of_photographs_is_encoded_again(kb, drawn):
    with blicket.Reasoner.open(kb, BOXES) as reasoner:
        reasoner.teach("This is a wug.", drawn("wug"))
        stored = (
            reasoner._state.knowledge.database._pool.idle[-1].own.execute("SELECT features FROM example").fetchone()[0]
        )
        own = reasoner.see(*draw_things(["wug"], 0))
        assert np.corrcoef(vectors([stored])[0], own.features[0])[0, 1] > 0.9
        with pytest.raises(BlicketError, match="another encoder"):
            reasoner.teach(
                "This is a wug.", replace(drawn("wug"), encoder=ModelFolder.read("tabletop").settings["features"])
            )


def test_colours_compare_by_hue_and_lightness():
    red, crimson, blue, white = (
        colours(Image.new("RGB", (30, 7), name)) for name in ("#c02020", "#d03030", "blue", "white")
    )
    assert red @ red == pytest.approx(1)
    assert red @ crimson > 0.8 > 0.1 > max(red @ blue, red @ white)
