import json
import shutil
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

import blicket
from blicket import BlicketError, Program, Scene
from blicket.cli.querying import concepts
from blicket.engine.scene import PictureScene
from blicket.grammar.operations import Type
from blicket.grammar.programs import SCENE, steps
from blicket.grammar.statements import Defines, KindOf, Shows
from blicket.perception.encoders.backbones import DINOV2_SMALL
from blicket.perception.encoders.crops import crop_fingerprint
from tests.lessons import defines, teach
from tests.strategies import clevr_record, fact_scenes, programs

ROW = Scene.from_clevr(
    clevr_record("small red metal cube", "large red rubber cube", "small red rubber cube", "small blue metal sphere")
)


@pytest.fixture
def tabletop(kb):
    with blicket.Reasoner.open(kb, "tabletop") as reasoner:
        teach(reasoner, defines("blicket", "small red cube"))
        yield reasoner


def count(reasoner, word, scene=ROW):
    return reasoner.ask(f'Count(Filter(Scene(), "{word}"))', scene)


def import_turtle(reasoner, folder, text):
    prefixes = "@prefix : <http://example.org/> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .\n"
    (folder / "words.ttl").write_text(prefixes + text)
    reasoner.import_ontology(folder / "words.ttl")


def test_a_definition_is_usable_at_once_and_after_reopening(tabletop, kb):
    lesson = teach(tabletop, defines("dax", "shiny blicket"))
    assert (lesson.new_words, lesson.facts) == (("dax",), ('"dax" means Filter(Filter(Scene(), shiny), blicket)',))
    with blicket.Reasoner.open(kb) as reopened:
        assert reopened.ask("How many blickets are there?", ROW).value == 2
        answer = count(reopened, "dax")
    assert answer.value == 1
    assert str(answer.program) == "Count(Filter(Filter(Filter(Filter(Scene(), metal), small), red), cube))"
    assert [step.word for step in answer.trace] == [step.word for step in steps(answer.program)]


def test_a_defined_word_picks_what_its_definition_does(tabletop):
    sets = programs().map(lambda program: program if program.type is Type.OBJECTS else program.inputs[0])

    @settings(max_examples=30)
    @given(sets, sets, fact_scenes)
    def check(objects, scope, scene):
        teach(tabletop, Defines("dax", objects))
        named, spelt = tabletop.ask_many(
            (Program("Count", (found,)), scene)
            for found in (Program("Filter", (scope,), "dax"), Program("Intersection", (objects, scope)))
        )
        assert named.program is not None
        assert named.value == spelt.value

    check()


def test_redefining_replaces_the_word_in_other_definitions_too(tabletop):
    teach(tabletop, defines("dax", "metal blicket"))
    assert "no longer Filter(" in teach(tabletop, defines("blicket", "small")).facts[0]
    assert count(tabletop, "dax").value == 2


def test_concepts_shows_the_definition(tabletop, kb, capsys):
    notation = "Filter(Filter(Filter(Scene(), small), red), cube)"
    concepts(kb=kb)
    assert capsys.readouterr().out.split("\n")[0].split(maxsplit=3) == ["blicket", "defined", "=", notation]
    concepts(kb=kb, as_json=True)
    assert [row["definition"] for row in json.loads(capsys.readouterr().out)[:2]] == [notation, None]


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ([defines("blicket", "red blicket")], 'circular: "blicket" needs "blicket"'),
        ([defines("dax", "blicket"), defines("blicket", "big dax")], '"blicket" needs "dax" needs "blicket"'),
        ([defines("dax", "red"), defines("cube", "red ball")], '"cube" came with the model'),
        ([defines("color", "red")], "is an attribute"),
        ([defines("dax", "striped cube")], 'Unknown word "striped"'),
        ([defines("dax", "Exist(Scene())")], "must describe objects"),
        ([defines("w0", "red"), *(defines(f"w{n + 1}", f"w{n} w{n}") for n in range(99))], '"w8" takes more than 200'),
        ([defines("dax", "blicket " * 50), defines("blicket", "red " * 5)], '"dax" takes more than 200'),
    ],
)
def test_a_refused_definition_changes_nothing(tabletop, kb, statements, message):
    before = kb.read_bytes()
    with pytest.raises(BlicketError, match=message):
        teach(tabletop, *statements)
    assert kb.read_bytes() == before


def test_nesting_is_bounded_by_size_and_not_by_depth(tabletop):
    teach(tabletop, defines("w0", "blicket"), *(defines(f"w{n + 1}", f"w{n}") for n in range(1100)))
    assert count(tabletop, "w1100").value == 2
    objects = reduce(lambda scope, _: Program("Filter", (scope,), "blicket"), range(70), SCENE)
    with pytest.raises(BlicketError, match="this sentence takes more than 200"):
        tabletop.ask(Program("Exist", (objects,)), ROW)


def test_a_word_is_forgotten_after_the_definitions_that_use_it(tabletop):
    teach(tabletop, defines("dax", "AERelate(Filter(Scene(), blicket), color)"))
    for name, user in [("block", "blicket"), ("blicket", "dax"), ("colour", "dax")]:
        with pytest.raises(BlicketError, match=f'part of the definition of "{user}"'):
            tabletop.forget(name)
    assert [tabletop.forget(name) for name in ("dax", "blicket", "block")] == ["dax", "blicket", "cube"]
    assert not any(concept.definition for concept in tabletop.concepts())


def test_a_definition_outlasts_a_clash_of_names(tabletop, tmp_path):
    import_turtle(
        tabletop, tmp_path, ':a a skos:Concept; skos:prefLabel "cube". :b a skos:Concept; skos:prefLabel "cube".'
    )
    assert count(tabletop, "blicket").value == 2


def test_which_word_wins_in_a_scene_of_facts(reasoner, tmp_path):
    import_turtle(reasoner, tmp_path, ':s a skos:Concept; skos:prefLabel "orb"; skos:altLabel "sphere".')
    teach(reasoner, defines("cube", "blue"), defines("tiny", "large"), defines("dax", "red cube"))
    assert {word: count(reasoner, word).value for word in ("cube", "dax", "tiny", "orb", "http://example.org/s")} == {
        "cube": 3,
        "dax": 3,
        "tiny": 1,
        "orb": 1,
        "http://example.org/s": 1,
    }
    teach(reasoner, defines("fep", "red bicycle"), defines("zib", "Relate(Scene(), front)"))
    for word, scene, message in [
        ("bicycle", ROW, "The knowledge base has it"),
        ("daz", ROW, 'nearest known words are "dax"'),
        ("fep", ROW, 'uses the concept "bicycle", which this scene of facts lacks'),
        ("zib", Scene.from_facts([["red"]]), 'uses the relation "front"'),
    ]:
        with pytest.raises(BlicketError, match=message):
            count(reasoner, word, scene)
    with pytest.raises(BlicketError, match="is a defined word"):
        reasoner.ask("Classify(Scene(), dax)", ROW)


@pytest.fixture
def seen(kb):
    """A reasoner that was taught a wug and a dax, and a scene of the two. No encoder runs."""
    shutil.copy(Path(__file__).parents[1] / "fixtures/format-1.kb", kb)
    with blicket.Reasoner.open(kb) as reasoner:
        knowledge = reasoner._state.knowledge
        with knowledge.transaction():
            features = [knowledge.examples.features(knowledge.concept(name))[0] for name in ("wug", "dax")]
        boxes = ((0.0, 0.0, 9.0, 9.0), (20.0, 0.0, 29.0, 9.0))
        teach(reasoner, defines("blicket", "Relate(Filter(Scene(), dax), left)"))
        yield (
            reasoner,
            PictureScene(boxes, 1, np.stack(features), crop_fingerprint(DINOV2_SMALL), (b"", b""), "", (99, 99)),
        )


def test_a_lesson_points_with_a_defined_word(seen):
    reasoner, scene = seen
    lesson = teach(reasoner, Shows("fep", defines("", "blicket").objects), defines("zib", "fep"), scenes=[scene])
    assert [example.object for example in lesson.learned] == [0]
    assert count(reasoner, "zib", scene) == count(reasoner, "fep", scene)


def test_kinds_count_for_a_word_whichever_of_them_is_defined(seen):
    reasoner, scene = seen
    teach(reasoner, KindOf("blicket", "gadget"), KindOf("gadget", "tool"), defines("gift", "tool"))
    assert count(reasoner, "gift", scene) == count(reasoner, "blicket", scene)
    assert count(reasoner, "gift", scene).value == 1
    teach(reasoner, KindOf("dax", "blicket"))
    assert count(reasoner, "blicket", scene).value == 2


def test_a_kind_that_is_defined_by_its_hypernym_is_no_circle(seen):
    reasoner, scene = seen
    before = count(reasoner, "wug", scene)
    teach(reasoner, defines("fep", "toy wug"), KindOf("fep", "wug"))
    assert count(reasoner, "wug", scene) == before
