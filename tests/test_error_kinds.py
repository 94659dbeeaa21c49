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
