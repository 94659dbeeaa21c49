import json
import pickle
from pathlib import Path

import pytest

import blicket

ERRORS = [
    (blicket.BlicketError("No."), "bad_input", {}),
    (blicket.UnreadableText("No.", "Is cube?", 3), "unreadable_text", {"text": "Is cube?", "position": 3}),
    (
        blicket.UnknownWord("No.", "cueb", ["cube"], "A cueb?", 2),
        "unknown_word",
        {"word": "cueb", "nearest": ["cube"], "text": "A cueb?", "position": 2},
    ),
    (blicket.UnseenWord("No.", "dax"), "unseen_word", {"word": "dax"}),
    (blicket.BadPicture("No.", Path("a.png")), "bad_picture", {"path": "a.png"}),
    (blicket.MissingPart("No.", "encoder", "mine"), "missing_part", {"part": "encoder", "name": "mine"}),
    (blicket.Conflict("No.", ["a dax is a cube"]), "conflict", {"facts": ["a dax is a cube"]}),
    (blicket.KnowledgeBaseError("No."), "knowledge_base", {"path": None}),
    (blicket.DamagedKnowledgeBase("No.", Path("a.kb")), "damaged_knowledge_base", {"path": "a.kb"}),
    (blicket.BusyKnowledgeBase("No.", "a.kb"), "busy_knowledge_base", {"path": "a.kb"}),
    (blicket.ReadOnly("No.", "a.kb"), "read_only", {"path": "a.kb"}),
    (blicket.NeedlessPicture("No."), "needless_picture", {}),
    (blicket.HubError("No."), "download_failed", {}),
    (blicket.ModelChanged(), "model_changed", {}),
]


@pytest.mark.parametrize(("error", "kind", "fields"), ERRORS)
def test_an_error_keeps_its_kind_and_fields_in_json_in_a_pickle_and_with_context(error, kind, fields):
    expected = {"kind": kind, "message": str(error), **fields}
    assert error.to_json() == json.loads(json.dumps(error.to_json())) == expected

    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), copy.to_json()) == (type(error), expected)

    wrapped = error.with_message(f"Line 3: {error}")
    assert (type(wrapped), wrapped.to_json()) == (type(error), expected | {"message": f"Line 3: {error}"})
    assert error.to_json() == expected


@pytest.fixture(scope="module")
def tabletop(tmp_path_factory):
    with blicket.Reasoner.open(tmp_path_factory.mktemp("errors") / "words.kb", "tabletop") as reasoner:
        yield reasoner


@pytest.mark.parametrize(
    ("method", "text", "position"),
    [
        ("parse", "Is there a cylindre?", 11),
        ("teach", "The red cylindre left of the cube is a wug.", 8),
        ("parse", "Exist(Filter(Scene(), cylindre))", None),
    ],
)
def test_an_unknown_word_comes_with_the_nearest_ones_and_its_place(tabletop, method, text, position):
    with pytest.raises(blicket.UnknownWord) as caught:
        getattr(tabletop, method)(text)
    error = caught.value
    assert (error.word, error.nearest[0], error.position) == ("cylindre", "cylinder", position)
    assert error.text == (None if position is None else text)


@pytest.mark.parametrize(
    ("text", "position"), [("Exist(Scene()", 13), ("Not(Count(Scene(), red))", 4), ("Is cube the?", 11)]
)
def test_unreadable_text_comes_with_its_place(tabletop, text, position):
    with pytest.raises(blicket.UnreadableText) as caught:
        tabletop.parse(text)
    fields = json.loads(json.dumps(pickle.loads(pickle.dumps(caught.value)).to_json()))
    assert fields == {"kind": "unreadable_text", "message": str(caught.value), "text": text, "position": position}


def test_a_programs_error_does_not_hold_the_parser():
    with pytest.raises(blicket.UnreadableText) as caught:
        blicket.Program.parse("Exist(Scene()")
    assert (caught.value.position, caught.value.__context__) == (13, None)
