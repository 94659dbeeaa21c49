"""A user's own encoder, detector, measure, learner and functions in a Reasoner, and the built-in ones alike."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from scipy import ndimage
from torch.nn.functional import logsigmoid

from blicket import BlicketError, Conflict, MissingPart, Reasoner, UnknownWord, UnseenWord
from blicket.engine.measures import MEASURES
from blicket.perception import Detection
from blicket.perception.encoders.backbones import find_checkpoint
from blicket.perception.encoders.crops import CropEncoder
from tests.drawings import draw_things

COLOURS = {"wug": (220, 40, 40), "dax": (40, 60, 220), "toma": (40, 190, 60), "fep": (220, 90, 40)}


def draw(*things):
    """Squares from left to right. One whose name ends in ^ is in the upper half."""
    image = Image.new("RGB", (100 * len(things), 200), "white")
    for place, thing in enumerate(things):
        top = 20 if thing.endswith("^") else 120
        colour = tuple(level + 4 * place for level in COLOURS[thing.rstrip("^")])
        ImageDraw.Draw(image).rectangle((100 * place + 20, top, 100 * place + 80, top + 60), colour)
    return image


class Blobs:
    exhaustive = True

    def __call__(self, image):
        blobs, _ = ndimage.label(np.asarray(image).min(-1) < 255)
        return sorted(Detection((x.start, y.start, x.stop, y.stop)) for y, x in ndimage.find_objects(blobs))


class MeanColour:
    def __init__(self, convert=lambda features: features, name="mean colour"):
        self.convert, self.name = convert, name

    def __call__(self, image, boxes):
        return self.convert(np.array([np.mean(image.crop(box), (0, 1)) for box in boxes]))


def waves(colours):
    """Many features around 0, as a network's are."""
    angles = colours @ np.random.default_rng(0).normal(size=(3, 32)) / 60
    return np.hstack([np.sin(angles), np.cos(angles)])


class Ball:
    def embed(self, features):
        return features / 255

    def score(self, objects, concepts):
        return logsigmoid(30 * (concepts[..., -1] - (objects - concepts[..., :-1]).norm(dim=-1)))

    def entailment(self, specific, general):
        return self.score(specific[..., :-1], general)

    def prior(self, count, dim):
        return torch.cat([torch.rand(count, dim), torch.ones(count, 1)], -1)


class SmallBall:
    def predict(self, examples, graph):
        return torch.cat([examples.mean(0), examples.new_tensor([0.3])])[None]


class Prototype:
    def predict(self, examples, graph):
        return examples.mean(0, keepdim=True)


FUNCTIONS = {
    "concept_functions": {"high": lambda boxes: boxes[:, 3] < 100, "low": lambda boxes: (boxes[:, 3] >= 100).numpy()},
    "relation_functions": {"beyond": lambda one, other: one[:, 0] > other[:, 0] + 150},
}
SEEING = {"encoder": MeanColour(), "detector": Blobs()}
ALL = SEEING | {"measure": Ball, "learner": SmallBall()} | FUNCTIONS
CASES = {
    "encoder": {},
    "huge features": {"encoder": MeanColour(lambda features: torch.tensor(features) * 1e9)},
    "tiny features": {"encoder": MeanColour(lambda features: features * 1e-9)},
    "bytes": {"encoder": MeanColour(lambda features: features.astype(np.uint8))},
    "bfloat16": {"encoder": MeanColour(lambda features: torch.tensor(features).bfloat16().requires_grad_())},
    "own learner": {"learner": Prototype},
    "own measure": {"measure": Ball()},
    "both": {"measure": Ball, "learner": SmallBall()},
    "many features": {"encoder": MeanColour(waves)},
    **{name: {"measure": name} for name in MEASURES},
}


def teach(reasoner):
    for word in ("wug", "dax", "toma"):
        reasoner.teach(f"This is a {word}.", draw(word))


@pytest.fixture
def own(kb):
    with Reasoner.open(kb, **ALL) as reasoner:
        teach(reasoner)
        yield reasoner


@pytest.fixture
def album(tmp_path):
    (folder := tmp_path / "album").mkdir()
    pictures = {"a": ["wug"], "b": ["dax^"], "c": ["toma"], "d": ["wug^", "wug", "dax"]}
    for name, things in pictures.items():
        draw(*things).save(folder / f"{name}.png")
    Image.new("RGB", (50, 50), "white").save(folder / "0.png")
    return folder


def stems(found):
    return "".join(sorted(one.picture[-5] for one in found if one.probability > 0.5))


# ---- The contract


@pytest.mark.parametrize("case", CASES)
def test_any_parts_learn_answer_and_search(case, album):
    with Reasoner.open(":memory:", **SEEING | CASES[case]) as reasoner:
        assert reasoner.concepts() == []
        teach(reasoner)
        reasoner.teach("A wug is a kind of animal. A dax is a kind of animal.")
        picture = draw("wug", "dax", "wug", "toma")
        counts = [reasoner.ask(f"How many {word} are there?", picture).value for word in ("wugs", "daxes", "animals")]
        assert counts == [2, 1, 3]
        assert reasoner.ask("What is left of the dax?", picture).value == "wug"
        assert reasoner.index(album).objects == 6
        assert stems(reasoner.find("a wug", limit=3)) == "ad"
        assert [row.concept for row in reasoner.classify(album)][:4] == [None, "wug", "dax", "toma"]
        assert len(reasoner.uncertain("wug", limit=2)) == 2
        reasoner.teach("This is not a wug.", draw("fep"))
        assert reasoner.ask("How many wugs are there?", draw("fep", "wug")).value == 1
        assert reasoner.check() == []


def test_one_word_alone_does_not_hold_of_everything():
    with Reasoner.open(":memory:", **SEEING) as reasoner:
        reasoner.teach("This is a wug.", draw("wug"))
        assert reasoner.ask("How many wugs are there?", draw("dax", "wug", "toma")).value == 1


@pytest.mark.parametrize("parts", [{"learner": Prototype()}, *({"measure": name} for name in MEASURES), FUNCTIONS])
def test_one_part_alone_works_with_the_bundled_encoder(parts, drawn):
    with Reasoner.open(":memory:", **parts) as reasoner:
        for word in ("wug", "dax", "toma"):
            reasoner.teach(f"This is a {word}.", drawn(word))
        scene = drawn("wug", "dax", "wug", seed=1)
        assert [reasoner.ask(f"How many {word} are there?", scene).value for word in ("wugs", "daxes")] == [2, 1]
        assert reasoner.ask("Is red a color?").value is True
        if parts is not FUNCTIONS:
            with pytest.raises(UnseenWord):
                reasoner.ask("Is there a red thing?", scene)
        assert reasoner.check() == []


def test_a_built_in_encoder_keeps_the_protocol():
    with Reasoner.open(":memory:", encoder=CropEncoder(find_checkpoint("dinov2"), torch.device("cpu"))) as own:
        for word in ("wug", "dax"):
            own.teach(f"This is a {word}.", own.see(*draw_things([word], 0)))
        assert own.ask("How many wugs are there?", own.see(*draw_things(["wug", "dax", "wug"], 1))).value == 2


# ---- Functions


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("How many high things are there?", 2),
        ("Is there a high wug left of a dax?", True),
        ("Is there a high dax?", False),
        ("Is the toma high?", True),
        ("How many wugs are not high?", 1),
        ("How many things are beyond the dax?", 1),
        ("Is the toma beyond the high wug?", True),
        ("Is the dax beyond the toma?", False),
        ("What is beyond the dax?", "toma"),
        ("How many things is the toma beyond?", 2),
    ],
)
def test_functions_are_words(own, question, value):
    answer = own.ask(question, draw("wug^", "dax", "wug", "toma^"))
    assert (answer.value, round(answer.probability, 1)) == (value, 1)


def test_functions_in_lessons_searches_and_explanations(own, album):
    picture = draw("wug^", "dax", "wug", "fep^")
    assert own.teach("The high thing beyond the dax is a fep.", picture).learned[0].object == 3
    own.teach("A flier is a high wug.")
    own.teach("Lofty means high.")
    answer = own.ask("How many fliers are there?", picture)
    assert answer.value == 1
    assert "computed from the boxes" in answer.to_html() and "high" in answer.tree()
    assert own.ask("How many things are lofty?", picture).value == 2
    own.index(album)
    assert stems(own.find("a high thing", limit=2)) == "bd"
    assert stems(own.find("a dax beyond a flier", limit=1)) == "d"
    assert [row.concept for row in own.classify(album, ["high", "low"])][:3] == [None, "low", "high"]


def test_functions_are_kinds_and_values(own):
    own.teach("High and low are heights. High is a kind of mark. A dax is a kind of mark.")
    picture = draw("wug^", "dax", "toma^")
    assert own.ask("How many marks are there?", picture).value == 3
    assert own.ask("What height is the dax?", picture).value == "low"
    assert own.ask("How many things have the same height as the wug?", picture).value == 1


@pytest.mark.parametrize(
    "lesson", ["This is high.", "This is not high.", "The wug is beyond the dax.", "High means wug."]
)
def test_a_functions_word_is_not_taught(own, lesson):
    before = own.history()
    with pytest.raises(BlicketError):
        own.teach(lesson, *[draw("dax", "wug")] * ("means" not in lesson))
    assert own.history() == before


@pytest.mark.parametrize("sort", FUNCTIONS)
@pytest.mark.parametrize("name", ["wug", "left", "high", "beyond", "the", "", "a.b"])
def test_a_function_needs_a_new_name(own, kb, sort, name):
    if name not in FUNCTIONS[sort]:
        before = own.history()
        with pytest.raises(BlicketError, match="name"):
            Reasoner.open(kb, **{sort: {name: len}})
        assert own.history() == before


def test_a_clash_leaves_no_file(kb):
    with pytest.raises(Conflict, match='"red" is a known word'):
        Reasoner.open(kb, concept_functions={"red": len})
    assert not kb.exists()


def test_functions_join_an_existing_file(kb):
    with Reasoner.open(kb, **SEEING) as reasoner:
        teach(reasoner)
    with Reasoner.open(kb, **SEEING, **FUNCTIONS) as reasoner:
        assert reasoner.ask("Is there a high wug beyond a dax?", draw("dax", "toma", "wug^")).value is True
        assert [event.text for event in reasoner.undo()] == ["This is a toma."]
        assert [concept.name for concept in reasoner.concepts()] == ["dax", "high", "low", "wug"]
        assert reasoner.ask("Is there a high wug beyond a dax?", draw("dax", "dax", "wug^")).value is True
    for word in ("dax", "wug"):
        with Reasoner.open(kb, **SEEING, **FUNCTIONS) as reasoner:
            assert [event.text for event in reasoner.undo()] == [f"This is a {word}."]
            assert reasoner.check() == []
    with Reasoner.open(kb) as reasoner:
        assert [concept.name for concept in reasoner.concepts()] == ["high", "low"]
        with pytest.raises(BlicketError, match="nothing to undo"):
            reasoner.undo()


def test_an_undo_without_the_functions_leaves_a_sound_file(kb):
    with Reasoner.open(kb, **SEEING) as reasoner:
        teach(reasoner)
    Reasoner.open(kb, **SEEING, **FUNCTIONS).close()
    with Reasoner.open(kb, **SEEING) as reasoner:
        assert [event.text for event in reasoner.undo()] == ["This is a toma."]
        assert reasoner.check() == []
        assert reasoner.ask("How many wugs are there?", draw("wug", "dax")).value == 1


@pytest.mark.parametrize(("word", "argument"), [("high", "concept_functions"), ("beyond", "relation_functions")])
def test_a_functions_word_is_forgotten_only_without_the_function(own, kb, word, argument):
    own.teach("High is a kind of position.")
    with pytest.raises(BlicketError, match=f"Leave the function out of `{argument}=`"):
        own.forget(word)
    with Reasoner.open(kb, **ALL | {argument: None}) as reasoner:
        assert reasoner.forget(word) == word
        reasoner.teach("A wug is a kind of animal.")
    for text in ("A wug is a kind of animal.", word):
        with Reasoner.open(kb, **ALL) as reasoner:
            assert [event.text for event in reasoner.undo()] == [text]
            assert reasoner.ask("Is there a high wug beyond a dax?", draw("dax", "toma", "wug^")).value is True
            assert reasoner.check() == []
    assert own.concept("high").parents == ("position",)


def test_undo_brings_back_a_word_whose_name_a_function_took(own, kb):
    own.forget("wug")
    with Reasoner.open(kb, **ALL | {"concept_functions": {"wug": len}}) as reasoner:
        reasoner.undo()
        assert reasoner.ask("How many wugs are there?", draw("wug", "dax")).value == 1
        assert reasoner.check() == []


def test_functions_are_answers_to_what_kind(own):
    own.teach("High is a kind of position.")
    assert own.ask("What position is the dax?", draw("wug", "dax^")).value == "high"
    own.teach("Low is a kind of position. A toma is a kind of high.")
    picture = draw("wug", "dax^", "toma^")
    answers = [own.ask(f"What position is the {word}?", picture) for word in ("wug", "dax", "toma")]
    assert [answer.value for answer in answers] == ["low", "high", "toma"]
    assert "high" in answers[1].tree() and "high" in answers[1].to_html()


def test_nothing_says_that_a_functions_word_is_unseen(own, kb):
    with pytest.raises(BlicketError, match="computed by a function"):
        own.suggest("high")
    assert [concept.name for concept in own.concepts() if concept.computed] == ["high", "low"]
    assert own.concept("high").computed
    command = [sys.executable, "-m", "blicket", "concepts", "--kb", kb]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert ["high", "computed"] in map(str.split, lines)


def test_a_relation_is_not_to_be_forgotten_for_a_function():
    with pytest.raises(Conflict, match=r'"left" is a relation already. Give the function another name\. Nothing'):
        Reasoner.open(":memory:", relation_functions={"left": len})


def test_a_merge_names_the_relation_function_that_it_lacks(own, kb):
    own.teach("A leader is a wug beyond a dax.")
    with Reasoner.open(":memory:", **ALL | {"relation_functions": None}) as other:
        (conflict,) = other.merge(kb).conflicts
    assert 'relation_functions={"beyond": ...}' in conflict


# ---- Detectors


def first_blobs(count, image):
    return Blobs()(image)[:count]


def named(count):
    detector = partial(first_blobs, count)
    detector.name = f"first {count}"
    return detector


@pytest.mark.parametrize(
    "make", [lambda count: lambda image: first_blobs(count, image), lambda count: partial(first_blobs, count), named]
)
def test_an_index_is_not_current_for_another_detector(kb, album, make):
    for count, objects in ((3, 7), (1, 5)):  # the blank picture counts as one object
        with Reasoner.open(kb, encoder=MeanColour(), detector=make(count)) as reasoner:
            reports = [reasoner.index(album), reasoner.index(album)]
        assert [(report.unchanged, report.objects) for report in reports] == [(0, objects), (5, objects)]
    draw("fep").save(album / "e.png")
    if make is not named:
        with Reasoner.open(kb, encoder=MeanColour()) as reasoner, pytest.raises(MissingPart, match="detector="):
            reasoner.index(album)


@pytest.mark.parametrize("make", [Blobs, partial(named, 3)])
def test_an_index_stays_current_for_a_named_detector(kb, album, make):
    for unchanged in (0, 5):
        with Reasoner.open(kb, encoder=MeanColour(), detector=make()) as reasoner:
            assert reasoner.index(album).unchanged == unchanged


# ---- Upkeep


def test_upkeep(own, kb, tmp_path):
    picture = draw("wug^", "dax", "fep")
    own.rename("high", "lofty")
    own.teach("A wug is a kind of animal. A flier is a lofty wug.")
    own.teach("This is a fep.", draw("fep"))
    assert own.suggest("fep").parents[0].name == "animal"
    assert own.suggest().contradicted == ()
    assert own.relearn().words == 4
    own.backup(tmp_path / "copy.kb")
    own.export(tmp_path / "words.safetensors")
    with Reasoner.open(kb, **ALL | {"relation_functions": None}) as reasoner:
        reasoner.forget("beyond")
    own.forget("dax")
    with pytest.raises(UnknownWord):
        own.ask("Is there a dax?", picture)
    own.undo()
    assert own.ask("Is there a flier left of a dax?", picture).value is True
    with Reasoner.open(":memory:", **ALL) as other:
        assert other.merge(tmp_path / "copy.kb").conflicts == ()
        assert other.ask("Is there a flier left of a dax?", picture).value is True
        assert other.check() == own.check() == []


@pytest.mark.parametrize(
    ("argument", "part", "name"),
    [
        ("encoder", "encoder", "mean colour"),
        ("detector", "detector", "Blobs"),
        ("measure", "measure", "Ball"),
        ("learner", "learner", "SmallBall"),
        ("concept_functions", "concept_function", "high"),
        ("relation_functions", "relation_function", "beyond"),
    ],
)
def test_without_a_part_the_file_is_browsed_and_the_part_is_named(own, kb, tmp_path, argument, part, name):
    own.teach("A wug is a kind of animal.")
    with Reasoner.open(kb, **ALL | {argument: None}) as reasoner:
        assert reasoner.ask("Is a wug a kind of animal?").value is True
        assert reasoner.concept("wug").neighbours
        assert len(reasoner.sparql("SELECT * { ?s ?p ?o }")) > 10
        reasoner.export(tmp_path / "words.ttl")
        assert reasoner.check() == []
        with pytest.raises(MissingPart, match=name) as raised:
            reasoner.ask("Is there a high wug beyond a dax?", draw("wug"))
        assert (raised.value.part, raised.value.name) == (part, name)


def test_the_command_line_names_the_missing_part(own, kb, album):
    command = [sys.executable, "-m", "blicket", "ask", "Is there a wug?", album / "a.png", "--kb", kb]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode and 'the encoder "mean colour"' in result.stderr


@pytest.mark.parametrize(
    "change", [{"encoder": MeanColour(lambda rows: rows[:, :2], "two")}, {"measure": "hypercone", "learner": Prototype}]
)
def test_another_part_is_refused_until_relearning(own, kb, album, change):
    own.index(album)
    own.teach("This is a dax.", album / "b.png")
    picture = draw("wug^", "dax", "wug")
    with Reasoner.open(kb, **ALL | change) as reasoner:
        for call in (lambda: reasoner.ask("Is there a wug?", picture), lambda: reasoner.find("a wug")):
            with pytest.raises(MissingPart, match="relearn"):
                call()
        assert reasoner.relearn().words == 3
        assert reasoner.ask("Is there a wug beyond a high wug?", picture).value is True
        reasoner.index(album)
        assert stems(reasoner.find("a wug")) == "ad"
        assert reasoner.check() == []
        reasoner.undo()
    assert own.ask("How many wugs are there?", picture).value == 2


def test_a_file_moves_from_the_bundled_parts_and_back(reasoner, kb):
    reasoner.teach("This is a wug.", reasoner.see(draw("wug"), [(20, 120, 80, 180)]))
    with Reasoner.open(kb, **SEEING) as own:
        with pytest.raises(MissingPart, match="without `encoder=`"):
            own.ask("Is there a wug?", draw("wug"))
        assert own.relearn().encoded == 1
        assert [concept.name for concept in own.concepts()] == ["wug"]
        assert own.ask("How many wugs are there?", draw("wug", "dax")).value == 1
    with pytest.raises(MissingPart):
        reasoner.relearn()
    assert reasoner.relearn("photos").encoded == 1
    assert reasoner.ask("Is red a color?").value is True


def test_a_built_in_measure_need_not_be_named_again(kb):
    with Reasoner.open(kb, **SEEING, measure="hypercone") as reasoner:
        teach(reasoner)
    with Reasoner.open(kb, **SEEING) as reasoner:
        assert reasoner.ask("How many wugs are there?", draw("wug", "dax")).value == 1


# ---- Parts that misbehave


def broken(kind, method, result):
    return type(kind.__name__, (kind,), {method: lambda self, *arguments: result})()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"encoder": MeanColour(lambda rows: rows[0])}, r"shape \[1, dim\], not \[3\]"),
        ({"encoder": MeanColour(lambda rows: None)}, "not None"),
        ({"encoder": MeanColour(lambda rows: rows * np.nan)}, "NaN"),
        ({"encoder": MeanColour(lambda rows: rows[:, :2])}, "3 features for an object, and also 2"),
        ({"measure": broken(Ball, "embed", None)}, "`embed` must give"),
        ({"measure": broken(Ball, "score", torch.zeros(7))}, "`score` must give"),
        ({"measure": broken(Ball, "score", torch.full((1, 2), np.nan))}, "`score` must give"),
        ({"learner": broken(SmallBall, "predict", torch.zeros(1, 3))}, r"\[forms, 4\]"),
        ({"learner": broken(SmallBall, "predict", torch.full((1, 4), np.nan))}, "not finite"),
        ({"concept_functions": {"high": lambda boxes: boxes}}, "not the shape"),
        ({"concept_functions": {"high": lambda boxes: boxes[:, 0]}}, "outside 0 to 1"),
    ],
)
def test_a_part_that_misbehaves_changes_nothing(own, kb, change, message):
    before = own.history()
    with Reasoner.open(kb, **ALL | change) as reasoner, pytest.raises(BlicketError, match=message):
        reasoner.teach("The high thing is a fep.", draw("fep^"))
    assert own.history() == before


@pytest.mark.parametrize(
    "parts",
    [{"encoder": len}, {"encoder": MeanColour}, {"measure": "none"}, {"learner": 3}, {"learner": "falcon-g"}],
)
def test_what_is_no_part_leaves_no_file(kb, parts):
    with pytest.raises(BlicketError):
        Reasoner.open(kb, **parts)
    assert not kb.exists()


@pytest.mark.parametrize("parts", [{"encoder": MeanColour}, {"detector": Blobs}])
def test_a_class_is_told_from_its_instance(parts):
    with pytest.raises(BlicketError, match="Pass an instance"):
        Reasoner.open(":memory:", **parts)


def test_an_exception_in_a_part_passes_through(own, kb):
    with Reasoner.open(kb, **ALL | {"detector": lambda image: 1 / 0}) as reasoner, pytest.raises(ZeroDivisionError):
        reasoner.ask("Is there a wug?", draw("wug"))


def test_an_own_encoder_stays_off_a_cluster(own, album):
    with pytest.raises(BlicketError, match="without a scheduler"):
        own.index(album, scheduler="tcp://127.0.0.1:1")
    assert own.indexes() == []
