import pytest
import torch
from PIL import Image

import blicket
from blicket import BlicketError, Program, Scene
from blicket.engine import batched
from tests.drawings import draw_things
from tests.strategies import clevr_record


@pytest.fixture
def taught(reasoner, drawn):
    for name in ("wug", "dax", "toma"):
        reasoner.teach(f"This is a {name}.", drawn(name))
    return reasoner


def by_name(reasoner):
    return {concept.name: concept for concept in reasoner.concepts()}


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("Is there a wug?", True),
        ("How many wugs are there?", 2),
        ("How many things are left of the toma?", 2),
        ("Is there a dax right of the toma?", False),
        ("Is there anything above the dax?", False),
        ("Are there more wugs than daxes?", True),
        ("How many things are either daxes or tomas?", 2),
        (Program.parse("Count(Filter(Scene(), Wugs))"), 2),
    ],
)
def test_questions_about_a_new_picture(taught, drawn, question, value):
    answer = taught.ask(question, drawn("wug", "dax", "toma", "wug", seed=5))
    assert repr(answer.value) == repr(value)
    assert 0.9 < answer.probability <= 1


def test_an_answer_shows_its_steps(taught, drawn):
    scene = drawn("dax", "wug", seed=1)
    answer = taught.ask("Is there a wug?", scene)
    assert str(answer.program) == "Exist(Filter(Scene(), wug))"
    assert [(step.operation, step.word) for step in answer.trace] == [
        ("Scene", None),
        ("Filter", "wug"),
        ("Exist", None),
    ]
    assert answer.trace[1].objects == pytest.approx((0, 1), abs=0.01)
    assert answer.boxes == scene.boxes


def test_on_a_cpu_asking_is_fused_and_teaching_takes_no_gradient(kb, drawn, monkeypatch):
    monkeypatch.delattr(batched, "run")
    with blicket.Reasoner.open(kb, device="cpu") as reasoner, torch.inference_mode():
        state = torch.get_rng_state()
        reasoner.teach("This is a wug.", drawn("wug"))
        assert reasoner.ask("Is there a wug?", drawn("wug")).value is True
        assert torch.equal(state, torch.get_rng_state())


def test_a_description_finds_the_example(taught, drawn):
    lesson = taught.teach(
        "The thing left of the toma is a fep.", drawn("wug", "toma", "dax", seed=2), drawn("dax", "toma", seed=2)
    )
    assert [(example.name, example.picture, example.object) for example in lesson.learned] == [
        ("fep", 0, 0),
        ("fep", 1, 0),
    ]
    assert by_name(taught)["fep"].examples == 2


def test_a_sentence_can_use_the_word_of_the_one_before(taught, drawn):
    lesson = taught.teach("The dax is a fep. The thing left of the fep is a zib.", drawn("wug", "dax", seed=3))
    assert [example.object for example in lesson.learned] == [1, 0]


@pytest.mark.parametrize(
    ("text", "things", "message"),
    [
        ("The dax is a fep. It is a kind of zib.", [("wug",)], "picture 1, there is no dax"),
        ("The wug is a fep.", [("wug",), ("wug", "dax", "toma", "wug")], "picture 2, there is more than one wug"),
        ("The thing left of the dax is a fep.", [("dax", "wug")], "there is no object left of the dax"),
        ("The wugg is a fep.", [("wug",)], 'nearest known words are "wug"'),
        ("This is a fep. It is a kind of zib. A zib is a kind of fep.", [("wug",)], "a kind of itself"),
        ("A wug is a kind of wug.", [], "a kind of itself"),
        ("This is a fep.", [], "needs a picture"),
        ("A fep is a kind of wug.", [("wug",)], "points at the picture"),
    ],
)
def test_a_refused_lesson_changes_nothing(taught, kb, drawn, text, things, message):
    before = kb.read_bytes()
    with pytest.raises(BlicketError, match=message):
        taught.teach(text, *(drawn(*row, seed=5) for row in things))
    assert kb.read_bytes() == before


def test_a_question_that_presumes_too_much_has_a_reason(taught, drawn):
    for things, reason in [
        (("dax", "toma"), "there is no wug"),
        (("wug", "dax", "toma", "wug"), "there is more than one wug"),
    ]:
        answer = taught.ask("How many things are left of the wug?", drawn(*things, seed=5))
        assert (answer.value, answer.reason) == (None, reason)
        assert answer.probability > 0.9


def test_what_is_a_kind_of_something_is_that_too(taught, drawn):
    taught.teach("Wug and dax are kinds of creature.")
    assert taught.ask("How many creatures are there?", drawn("wug", "dax", "toma", "wug", seed=5)).value == 3


def test_an_attribute_is_no_concept(taught, drawn):
    taught.teach("Wug, dax and toma are designs.")
    scene = drawn("wug", "dax", "toma", "wug", seed=5)
    assert taught.ask("What design is the thing right of the toma?", scene).value == "wug"
    assert taught.ask("Is there anything else of the same design as the thing right of the toma?", scene).value is True
    assert taught.ask("Does the dax have the same design as the toma?", scene).value is False
    with pytest.raises(BlicketError, match="is an attribute"):
        taught.ask("Is there a design?", scene)


@pytest.mark.parametrize(
    ("lesson", "seed"),
    [("This is a fep. It is a kind of wug.", 1), ("This is a fep.", 0), ("This is a fep. Fep and red are colors.", 1)],
    ids=["kind", "same object", "other property"],
)
def test_words_that_go_together_are_no_rivals(taught, drawn, lesson, seed):
    taught.teach(lesson, drawn("wug", seed=seed))
    assert taught.ask("Is the wug a fep?", drawn("wug", seed=seed)).value is True


def test_teaching_in_an_empty_vocabulary(reasoner, drawn):
    for concept in reasoner.concepts():
        reasoner.forget(concept.name)
    assert reasoner.concepts() == []
    reasoner.teach("This is a wug.", drawn("wug"), drawn("wug", seed=1))
    assert reasoner.ask("Is there a wug?", drawn("wug", seed=2)).value is True
    assert reasoner.ask("Is there a wug?", Image.effect_noise((99, 99), 60)).value is False


def test_lessons_outlast_the_reasoner_and_are_not_doubled(taught, kb, drawn):
    taught.teach("This is a wug.", drawn("wug"))
    with blicket.Reasoner.open(kb) as other:
        assert by_name(other)["wug"].examples == 1
        assert other.ask("Is there a wug?", drawn("wug", seed=1)) == taught.ask("Is there a wug?", drawn("wug", seed=1))


def test_forgetting(taught, drawn):
    taught.teach("A wug is a kind of dax. A toma is a kind of wug.")
    assert taught.forget("Wugs") == "wug"
    assert "wug" not in by_name(taught)
    assert by_name(taught)["toma"].parents == ()
    with pytest.raises(BlicketError, match='Unknown word "wug"'):
        taught.forget("wug")


def test_a_forgotten_parent_leaves_no_trace_in_its_kinds(reasoner, drawn):
    reasoner.teach("This is a wug.", drawn("wug"))
    alone = reasoner.ask("Is there a wug?", drawn("dax"))
    reasoner.teach("This is a dax. A wug is a kind of dax.", drawn("dax"))
    reasoner.forget("dax")
    assert reasoner.ask("Is there a wug?", drawn("dax")) == alone


def test_a_lesson_says_which_words_are_new(taught):
    assert taught.teach("Wug and dux are kinds of creature.").new_words == ("creature", "dux")


def test_arguments_of_the_wrong_type(reasoner):
    for call in (blicket.Reasoner.open, reasoner.import_ontology, reasoner.ask_many, reasoner.forget):
        with pytest.raises(BlicketError):
            call(None)


def test_names_stay_text(reasoner, drawn):
    name = "x'); DROP TABLE concept; -- [red]<b>"
    reasoner.teach(f'This is a "{name}".', drawn("wug"))
    answer = reasoner.ask(f'Is there a "{name}"?', drawn("wug"))
    assert (answer.value, Program.parse(str(answer.program)).inputs[0].word) == (True, name)


def test_ask_many_answers_what_it_can(taught, drawn, tmp_path):
    facts = Scene.from_clevr(clevr_record("small red metal cube", "large blue rubber sphere"))
    taught.teach("A fep is a kind of zib.")
    pairs = [
        ("Is there a wug?", drawn("wug", seed=1)),
        ("Is there a wugg?", drawn("wug")),
        ("What color is the ball?", facts),
        ("Is there a wug?", tmp_path / "absent.jpg"),
        ("Is there a fep?", drawn("wug")),
        "no pair",
        ("How many daxes are there?", drawn("dax", "toma")),
        ("What color is the cylinder?", facts),
    ]
    answers = taught.ask_many(iter(pairs))
    assert [answer.value for answer in answers] == [True, None, "blue", None, None, None, 1, None]
    assert [answer.reason is None for answer in answers] == [answer.value is not None for answer in answers]
    assert answers[-1].reason == "there is no cylinder"
    assert answers[6].probability == pytest.approx(taught.ask(*pairs[6]).probability, abs=1e-4)
    assert taught.ask_many([]) == []


def test_a_batch_of_many_parts_keeps_its_order(taught, drawn):
    pairs = [("Exist(Filter(Scene(), wug))", drawn("wug" if i % 3 else "dax")) for i in range(600)]
    assert [answer.value for answer in taught.ask_many(pairs)] == [bool(i % 3) for i in range(600)]


def test_whole_pictures_go_through_the_detector(reasoner):
    for name in ("wug", "dax"):
        reasoner.teach(f"This is a {name}.", draw_things([name], 0)[0])
    assert [reasoner.ask("Is there a wug?", draw_things([name], 1)[0]).value for name in ("wug", "dax")] == [
        True,
        False,
    ]


def test_nothing_is_learned_from_a_scene_of_facts(reasoner):
    with pytest.raises(BlicketError, match="Teach from a picture"):
        reasoner.teach("This is a wug.", Scene.from_clevr(clevr_record("small red metal cube")))
