"""How `eval questions` splits GQA's questions, and what it blames a miss on."""

from blicket import Answer, BlicketError
from blicket.research.datasets.gqa import read_testdev
from blicket.research.photo_questions import outcome


def test_no_photograph_is_in_both_splits(data):
    val, test = (read_testdev(data / "gqa_testdev", split) for split in ("val", "test"))
    assert (len(val), len(test)) == (904, 650)
    assert {question.picture for question in val}.isdisjoint(question.picture for question in test)


def test_each_miss_has_one_cause(data):
    questions = {question.text: question for question in read_testdev(data / "gqa_testdev", "val")}
    brown, worn = questions["What is the door made of?"], questions["What does the boy hold?"]
    answers = [Answer(brown.answer, 1), Answer("cloth", 1), Answer(None, 1, reason="none"), BlicketError("no")]
    assert [outcome(brown, answer) for answer in answers] == ["right", "naming", "finding", "reading"]
    assert outcome(worn, Answer("zebra", 1)) == "relating"
