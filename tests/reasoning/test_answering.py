"""The operations beyond FALCON's through a reasoner: reasons, loose synonyms, and pictures."""

import pytest

from blicket import BlicketError, Program, Scene
from tests.strategies import clevr_record, placed_record

RED, CUBE, SPHERE, GREEN = (f"Filter(Scene(), {word})" for word in ("red", "cube", "sphere", "green"))
WUG, DAX, TOMA = (f"Filter(Scene(), {word})" for word in ("wug", "dax", "toma"))
ROW = [("large red metal cube", (-2, 0)), ("small blue metal sphere", (0, 0)), ("large cyan rubber cube", (2, 0))]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Query(Extreme(Scene(), larger), color)", "there is more than one largest object"),
        (f"Identify(Exclude({SPHERE}, Scene()))", "there is no sphere other than the objects"),
        (f"Query(Nearest({CUBE}, {SPHERE}), color)", "there is more than one cube nearest to the sphere"),
        (f"Query(Farthest(Scene(), {CUBE}), color)", "there is more than one cube"),
        (f"Identify(Between(Union({RED}, {SPHERE})))", "there is no object between the red object and the sphere"),
        (f"Count(Between({SPHERE}))", "there is only one sphere"),
        (f"Identify(Side({SPHERE}, left))", "there is no sphere in the left half"),
        ("Identify(Filter(Middle(Scene()), cube))", "there is no cube among the objects in the middle"),
        (f"Identify(RelateAny({CUBE}, hidden))", "there is no object partly hidden by any cube"),
        (f"Identify(AERelateAny({CUBE}, color))", "there is no object of the same color as any other cube"),
        (f"Not(Exist(Exclude(Some({GREEN}), {CUBE})))", "there is no green object"),
        (f"Shared(Exactly({CUBE}, 3), size)", "there are 2 cubes, not 3"),
        (f"Shared({CUBE}, color)", "the cubes have no color in common"),
        ("MostCommon(Scene(), color)", "no one color is the most common among the objects"),
        (f"LeastCommon({GREEN}, size)", "there is no green object"),
        (f"Choose(Option(Exist({RED}), red), Option(Exist({CUBE}), cube))", 'fits: "red" and "cube"'),
        (f"Choose(Option(Exist({GREEN}), green), Option(Not(Exist({RED})), red))", 'neither "green" nor "red" fits'),
    ],
)
def test_a_missing_answer_has_its_reason(reasoner, text, reason):
    answer = reasoner.ask(Program.parse(text), Scene.from_clevr(placed_record(ROW)))
    assert (answer.value, answer.probability) == (None, pytest.approx(1))
    assert answer.reason.endswith(reason)


def test_loose_synonyms_give_way_to_a_scenes_own_words():
    plain, own = (Scene.from_clevr(clevr_record(f"small {color} metal cube")) for color in ("yellow", "gold"))
    names = [plain.vocabulary.require(word) for word in ("gold", "boxes", "light blue", "finish")]
    assert names == ["yellow", "cube", "cyan", "material"]
    assert (own.vocabulary.require("gold"), own.vocabulary.require("golden")) == ("gold", "yellow")


def test_operations_on_a_picture(reasoner, drawn):
    for name in ("wug", "dax", "toma"):
        reasoner.teach(f"This is a {name}.", drawn(name))
    expected = {
        "Identify(Extreme(Scene(), left))": "wug",
        "Identify(Middle(Scene()))": "dax",
        f"Identify(Nearest(Scene(), {TOMA}))": "dax",
        f"Identify(Farthest(Scene(), {TOMA}))": "wug",
        f"Count(Between(Union({WUG}, {TOMA})))": 1,
        f"Difference(Count(Scene()), Count({DAX}))": 2,
        f"Not(Exist(Exclude(Some(Scene()), {WUG})))": False,
        f"Choose(Option(Exist(Relate({WUG}, left)), left), Option(Exist(Relate({WUG}, right)), right))": "right",
    }
    scene = drawn("wug", "dax", "toma", seed=5)
    answers = reasoner.ask_many([(Program.parse(text), scene) for text in expected])
    assert dict(zip(expected, (answer.value for answer in answers), strict=True)) == expected
    assert min(answer.probability for answer in answers) > 0.8

    reasoner.teach("A wug is a kind of fep. A dax is a kind of fep.")
    assert reasoner.ask(Program.parse("Classify(Middle(Scene()), fep)"), scene).value == "dax"
    with pytest.raises(BlicketError, match='No kind of "toma"'):
        reasoner.ask(Program.parse(f"Classify({TOMA}, toma)"), scene)
