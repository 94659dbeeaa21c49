"""Heads of rules in questions, searches and explanations."""

import json

import pytest
from typer.testing import CliRunner

import blicket
from blicket import BlicketError, Program, Scene
from blicket.cli.commands import app
from blicket.grammar.statements import Defines
from blicket.perception import Detection
from tests.drawings import draw_things
from tests.lessons import teach
from tests.table import TABLE

REACH = "reached(X) :- start(X). reached(Y) :- reached(X), edge(X, Y)."


@pytest.fixture
def tabletop():
    with blicket.Reasoner.open(":memory:", "tabletop") as reasoner:
        yield reasoner


def members(reasoner, word, scene=TABLE):
    return reasoner.ask(f'Count(Filter(Scene(), "{word}"))', scene).trace[-2].objects


def holding(reasoner, word, scene=TABLE):
    return [number for number, chance in enumerate(members(reasoner, word, scene)) if chance > 0.5]


def test_heads_answer_english_questions_about_facts(tabletop):
    tabletop.add_rules("""
        gem(X) :- color(X, red), not big(X).
        guarding(X, Y) :- gem(Y), left(X, Y), same_color(X, Y).
        all_clear :- not guarding(_, 0).
    """)
    tabletop.teach("A sentry is a cube guarding a gem.")
    assert tabletop.ask("How many gems are there?", TABLE).value == 2
    assert tabletop.ask("What shape is the thing that the cube guarding a gem is guarding?", TABLE).value == "cylinder"
    assert tabletop.ask("Is there a blue thing guarding a gem?", TABLE).value is False
    assert tabletop.ask("Holds(all_clear)", TABLE).value is True
    assert holding(tabletop, "sentry") == [2]


@pytest.mark.parametrize(
    "definition",
    [
        "Filter(Filter(Scene(), small), red)",
        "Union(Filter(Scene(), cube), Filter(Scene(), cylinder))",
        "RelateAny(Filter(Scene(), cube), left)",
        "AERelateAny(Filter(Scene(), cube), color)",
        "Exclude(Filter(Scene(), red), Filter(Scene(), cube))",
        "Filter(Relate(Filter(Scene(), green), left), red)",
        "Extreme(Filter(Scene(), cube), left)",
    ],
)
def test_a_defined_word_means_in_a_rule_what_it_does_in_a_question(tabletop, definition):
    teach(tabletop, Defines("blicket", Program.parse(definition)))
    tabletop.add_rules("dax(X) :- blicket(X). rest(X) :- object(X), not blicket(X).")
    expected = holding(tabletop, "blicket")
    assert 0 < len(expected) < 6
    assert holding(tabletop, "dax") == expected
    assert holding(tabletop, "rest") == sorted({*range(6)} - {*expected})


def test_nothing_is_left_of_what_is_not_there(tabletop):
    teach(tabletop, Defines("blicket", Program.parse("Relate(Filter(Scene(), purple), left)")))
    tabletop.add_rules("dax(X) :- blicket(X).")
    assert holding(tabletop, "dax") == []


def test_uncertain_facts_give_the_exact_probability_and_the_rules_that_fired(tabletop):
    edges = [(0, "edge", 1, 0.9), (1, "edge", 2, 0.8), (1, "edge", 3, 0.6), (3, "edge", 2, 0.4)]
    scene = Scene.from_facts([["start"], [], ["goal"], []], edges)
    tabletop.add_rules(REACH, scene)
    answer = tabletop.ask("Is there a reached goal?", scene)
    assert answer.probability == pytest.approx(0.9 * (1 - 0.2 * (1 - 0.6 * 0.4)), abs=1e-5)
    assert [(one.fact, one.conditions) for one in answer.fired] == [
        ("reached(2)", ("reached(1)", "edge(1, 2)")),
        ("reached(1)", ("reached(0)", "edge(0, 1)")),
        ("reached(0)", ("start(0)",)),
    ]
    fired = next(one for one in json.loads(json.dumps(answer.to_json()))["fired"] if one["fact"] == "reached(2)")
    assert (fired["rule"], fired["bindings"]) == ("reached(Y) :- reached(X), edge(X, Y).", {"Y": 2, "X": 1})
    for text in (answer.tree(), answer.to_html()):
        assert "reached(1), edge(1, 2)" in text


def test_a_head_adds_to_the_scenes_word_and_to_its_converse(tabletop):
    tabletop.add_rules("left(X, Z) :- left(X, Y), left(Y, Z).")
    relations = [(0, "left", 1), (1, "left", 2), (1, "right", 0)]
    scene = Scene.from_facts([["cube"], ["cone"], ["sphere"]], relations)
    assert tabletop.ask("Is the cube left of the sphere?", scene).value is True
    assert tabletop.ask("Is the sphere right of the cube?", scene).value is True
    assert tabletop.ask("Is the sphere left of the cube?", scene).value is False


def test_a_scene_that_lacks_a_word_fails_alone(tabletop):
    scene = Scene.from_facts([{"width": 3}, {"width": 0.5}])
    tabletop.add_rules("broad(X) :- width(X, W), W > 2.")
    answers = tabletop.ask_many(("How many broad things are there?", one) for one in (scene, TABLE))
    assert [answer.value for answer in answers] == [1, None]
    assert 'rules for "broad"' in answers[1].reason
    assert '"width"' in answers[1].reason


def test_a_proposition_is_asked_in_english_and_a_helper_says_what_it_is(tabletop):
    lesson = tabletop.add_rules("""
        crowded :- cube(X), cube(Y), X != Y.  all_clear :- not crowded.
        span(X, W) :- width(X, W).  trio(X, Y, Z) :- left(X, Y), left(Y, Z).
    """)
    assert 'the proposition "crowded"' in str(lesson)
    assert 'the helper "span"' in str(lesson)
    scene = Scene.from_facts([[("cube", 0.9)], [("cube", 0.8)]])
    for text, value in (("Is it crowded?", True), ("Is the scene all clear?", False), ("Does all_clear hold?", False)):
        answer = tabletop.ask(text, scene)
        assert (answer.value, answer.probability) == (value, pytest.approx(0.72))
    refusals = {"crowded cubes": r"Holds\(crowded\)", "spans": "helper.*numbers", "trios": "helper.*3 places"}
    for things, message in refusals.items():
        with pytest.raises(BlicketError, match=message):
            tabletop.ask(f"How many {things} are there?", scene)


def test_a_quantity_that_is_also_a_concept_takes_the_role_that_is_due(tabletop):
    scene = Scene.from_facts([{"shape": "cube", "ripe": 0.7}, {"shape": "cube", "ripe": 0.2}])
    tabletop.add_rules("good(X) :- ripe(X). best(X) :- ripe(X, R), R > 0.5.", scene)
    for text in ("Is there a ripe cube?", "Exist(Filter(Scene(), ripe))", "Is there a good cube?"):
        answer = tabletop.ask(text, scene)
        assert (answer.value, answer.probability) == (True, pytest.approx(1 - 0.3 * 0.8))
    assert tabletop.ask("Sum(Scene(), ripe)", scene).value == pytest.approx(0.9)
    assert holding(tabletop, "best", scene) == [0]


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ("0.3::q.", "probabilities="),
        ("q(X) :- x(X, A), abs(A - (2)) < 3.", "blicket.operation"),
        ("q(B) :- x(_, A), B = max(A, 2).", "blicket.operation"),
        ("q(B) :- x(_, A), abs(A, B).", "blicket.operation"),
        ("q(N) :- N = count(red(X)).", r"Count\("),
        ("q(N) :- red(X), count(X, N).", r"Count\("),
    ],
)
def test_what_rules_lack_is_refused_with_what_to_do_instead(tabletop, rule, advice):
    with pytest.raises(BlicketError, match=advice):
        tabletop.add_rules(rule)


def test_a_recursion_without_end_is_refused(tabletop):
    tabletop.add_rules("n(2). n(N * N) :- n(N). odd(X) :- red(X), n(N), N < 0.")
    with pytest.raises(BlicketError, match="100 digits"):
        tabletop.ask("Is there an odd thing?", TABLE)


@pytest.fixture
def taught(kb, drawn):
    functions = {"concept_functions": {"early": lambda boxes: boxes[:, 0] < 200}}
    with blicket.Reasoner.open(kb, **functions) as reasoner:
        reasoner.teach("This is a wug. A wug is a kind of critter.", drawn("wug"))
        reasoner.teach("This is a dax.", drawn("dax"))
        yield reasoner


def test_rules_in_pictures_use_any_word_and_count_a_fact_once(taught, drawn):
    scene = drawn("wug", "dax", "wug", seed=1)
    taught.teach("A fep is a wug left of a dax.")
    teach(taught, Defines("tufa", Program.parse("Extreme(Filter(Scene(), wug), left)")))
    taught.add_rules("""
        doubled(X) :- wug(X), critter(X).  doubled(X) :- wug(X).
        nix(X) :- wug(X), not wug(X).
        mix(X) :- fep(X), early(X), tufa(X).
        late(X) :- x(X, C), C > 224, width(X, W), height(X, H), area(X, A), A < (W + 1) * (H + 1).
        stray(X) :- critter(X), not mix(X).
    """)
    taught.teach("A stray is a kind of critter. A late is a kind of toma.")
    assert members(taught, "doubled", scene) == pytest.approx(members(taught, "wug", scene), abs=1e-4)
    assert max(members(taught, "nix", scene)) < 1e-6
    assert [holding(taught, word, scene) for word in ("mix", "late", "stray", "toma")] == [[0], [1, 2], [2], [1, 2]]
    answer = taught.ask("Is there a mix?", scene)
    assert [(one.fact, one.conditions) for one in answer.fired] == [("mix(0)", ("fep(0)", "early(0)", "tufa(0)"))]
    assert answer.rests_on == {"mix": ("rules",)}
    assert '"mix" is derived by 1 rule.' in answer.tree()
    assert "was taught from 1 example" in answer.to_html()


def test_programs_read_the_quantities_of_boxes(taught, drawn):
    scene = drawn("wug", "dax", "wug", seed=1)
    widths = [right - left for left, _, right, _ in scene.boxes]
    expected = {
        "Sum(Filter(Scene(), wug), width)": widths[0] + widths[2],
        "Min(Scene(), width)": min(widths),
        "Max(Scene(), x)": scene.boxes[2][0] + widths[2] / 2,
        "Value(Filter(Scene(), dax), width)": widths[1],
    }
    assert {program: taught.ask(program, scene).value for program in expected} == pytest.approx(expected)
    with pytest.raises(BlicketError, match="is measured"):
        taught.ask("Exist(AERelateAny(Scene(), width))", scene)


def test_a_head_adds_to_a_taught_word_and_points_in_a_lesson(taught, drawn):
    scene = drawn("wug", "dax", seed=1)
    taught.add_rules("dax(X) :- wug(X). tufa(X) :- left(_, X).")
    assert holding(taught, "dax", scene) == [0, 1]
    assert taught.teach("The thing left of the tufa is a blick.", scene).learned[0].object == 0


def test_searching_and_classifying_agree_with_asking(kb, tmp_path):
    class Cells:
        def __call__(self, image):
            return [Detection((left + 10, 10, left + 214, 214)) for left in range(0, image.width, 224)]

    (folder := tmp_path / "pictures").mkdir()
    rows = {"a": ("wug", "dax"), "b": ("dax", "wug"), "c": ("dax",), "d": ("wug", "wug", "dax")}
    for seed, (name, things) in enumerate(rows.items(), 1):
        draw_things(things, seed)[0].save(folder / f"{name}.png")
    with blicket.Reasoner.open(kb, detector=Cells()) as reasoner:
        for word in ("wug", "dax"):
            reasoner.teach(f"This is a {word}.", draw_things([word], 0)[0])
        reasoner.add_rules("heralds(X, Y) :- wug(X), left(X, Y), x(Y, C), C > 0. tufa(X) :- heralds(X, Y), dax(Y).")
        reasoner.index(folder)
        for text in ("Is there a tufa?", "Is there a thing heralding a dax?"):
            found = reasoner.find(text.removeprefix("Is there ").removesuffix("?"), limit=2)
            assert sorted(one.picture[-5] for one in found) == ["a", "d"]
            for one in found:
                assert one.probability == pytest.approx(reasoner.ask(text, one.picture).probability, abs=0.02)
        assert [row.concept for row in reasoner.classify(folder, "tufa")] == ["tufa", None, None, "tufa"]


def test_the_command_stores_a_file_and_lists_the_rules(kb, tmp_path):
    blicket.Reasoner.open(kb, "tabletop").close()
    (file := tmp_path / "gems.dl").write_text("% gems\r\ngem(X) <- red(X) and !big(X)", "utf-16")

    def run(*arguments):
        return CliRunner().invoke(app, ["rules", *map(str, arguments), "--kb", str(kb)]).stdout

    assert '"gem" is a new word.' in run(file)
    file.write_text("gem(X) :- blue(X).")
    run(file, "--replace")
    assert json.loads(run("--json")) == ["gem(X) :- blue(X)."]
