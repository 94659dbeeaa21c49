"""The weakest step, on traces that are given."""

import pytest

from blicket import Answer, Program
from blicket.answers.records import Step, step_tree
from blicket.answers.weakest import weakest
from blicket.grammar.programs import steps


def answered(text, *outcomes, **fields):
    """Each step's objects, or its (value, probability), in the order of execution."""
    program = Program.parse(text)
    trace = tuple(
        Step(part.operation, part.word, *([tuple(outcome)] if isinstance(outcome, list) else [None, *outcome]))
        for part, outcome in zip(steps(program), outcomes, strict=True)
    )
    return Answer(trace[-1].value, trace[-1].probability, program, trace, **fields)


def weakness(answer):
    return weakest(answer, step_tree(answer))


RED_CUBE = "Filter(Filter(Scene(), red), cube)"


@pytest.mark.parametrize(
    ("answer", "title", "detail"),
    [
        pytest.param(
            answered(f"Count({RED_CUBE})", [1, 1], [0.5, 1], [0, 0.8], (1, 0.8)),
            "Filter cube",
            'It is 80.0% sure that object 1 is "cube".',
            id="a toss-up that a later step drops counts for nothing",
        ),
        pytest.param(
            answered(f"Count({RED_CUBE})", [1, 1], [0.3, 1], [0.3, 0.9], (1, 0.66)),
            "Filter red",
            'It is 70.0% sure that object 0 is not "red".',
            id="a step is not blamed for the doubt that it was handed",
        ),
        pytest.param(
            answered(f"Exist({RED_CUBE})", [1, 1], [0.5, 1], [0.5, 0.9], (True, 0.95)),
            "Filter red",
            'object 0 is "red"',
            id="either object would do",
        ),
        pytest.param(
            answered("Count(Relate(Filter(Scene(), red), left))", [1, 1], [0.02, 0.99], [0.6, 0], (1, 0.6)),
            "Relate left",
            "It is 60.0% sure that object 0 is left of object 1.",
            id="a relation",
        ),
        pytest.param(
            answered("Query(Filter(Scene(), cube), color)", [1, 1], [0.95, 0], ("red", 0.6)),
            "Query color",
            'It is 60.0% sure of "red".',
            id="a value",
        ),
        pytest.param(
            answered("Count(Extreme(Filter(Scene(), red), left))", [1, 1], [0.7, 1], [0.7, 0], (1, 0.7)),
            "Filter red",
            'object 0 is "red"',
            id="a selection passes the blame on",
        ),
        pytest.param(
            answered(
                "And(Exist(Filter(Scene(), red)), Exist(Filter(Scene(), cube)))",
                *([1], [0.6], (True, 0.6), [1], [0.01], (False, 0.99), (False, 0.994)),
            ),
            "Filter cube",
            'object 0 is not "cube". Even that hardly bears on the answer.',
            id="the side that decides",
        ),
        pytest.param(
            answered(
                "And(MetaVerify(Word(bird), Word(wug), hypernym), MetaVerify(Word(crest), Word(wug), meronym))",
                *((), (), (True, 1), (), (), (True, 0.7), (True, 0.7)),
            ),
            "MetaVerify meronym",
            'Nothing that is stated settles it, and the model is 70.0% sure of "yes".',
            id="a prediction beside a stated fact",
        ),
    ],
)
def test_the_weakest_step_is_the_one_whose_doubt_bears_most(answer, title, detail):
    found = weakness(answer)
    assert found.node.title == title
    assert detail in found.detail


def test_a_doubt_that_cannot_change_the_answer_is_no_weakness():
    assert weakness(answered("Exist(Filter(Scene(), red))", [1, 1], [0.5, 1], (True, 1))).headline == "No weak step"


@pytest.mark.parametrize(("confidence", "headline"), [(0.6, "reading the question"), (0.95, "Filter red")])
def test_a_doubtful_parse_competes_with_the_steps(confidence, headline):
    answer = answered("Exist(Filter(Scene(), red))", [1], [0.8], (True, 0.8), parser="neural", confidence=confidence)
    assert weakness(answer).headline == f"Weakest step: {headline}"
