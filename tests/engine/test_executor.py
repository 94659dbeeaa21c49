import pytest
import torch
from torch.nn.functional import logsigmoid

from blicket import BlicketError, Program, Scene
from blicket.engine import Executor, backends
from blicket.engine.measures import Box
from tests.strategies import clevr_record

KINDS = {"color": ["red", "blue"], "shape": ["cube", "sphere"]}
RED = "Filter(Scene(), red)"


@pytest.fixture(params=backends.BACKENDS)
def line(request):
    """On a line, red is [-1, 1] and blue [99, 101]; j is right of i where x[j] - x[i] is from 1 to 999."""
    executor = Executor("box", 1, kinds={"color": ["red", "blue"]}, relations=["right"], backend=request.param).eval()
    executor.concept_embeddings.data = torch.tensor([[0.0, 1], [100, 1]])
    executor.relation_embeddings.data = torch.tensor([[500.0, 499], [0, 2]])

    def run(texts, places, sizes=None, scenes=None):
        objects = torch.tensor(places, dtype=torch.float32)[:, None]
        tape = executor.compile([*map(Program.parse, texts)], sizes or [len(places)], scenes or [0] * len(texts))
        return executor(tape, objects, torch.stack([-objects, objects], 1))

    return run


def test_values_have_their_types(line):
    texts = [f"Exist({RED})", f"Count(Relate({RED}, right))", f"Query(Relate({RED}, right), color)", RED]
    assert [*map(repr, line(texts, [-50, 0, 100, 100.5]).values())] == ["True", "2", "'blue'", "1"]


def test_no_object_is_related_to_itself(line):
    assert line([f"Count(AERelate({RED}, color))"], [0, 0.5, 100]).values() == [1]


def test_programs_share_scenes_in_any_order(line):
    assert line([f"Count({RED})"] * 3, [0, 0, 0, 100, 0], sizes=[3, 2], scenes=[1, 0, 1]).values() == [1, 3, 1]


def test_an_empty_scene_and_an_empty_batch_have_answers(line):
    result = line([f"Exist({RED})", f"Count({RED})", f"Query({RED}, color)", RED], [])
    assert result.values() == [False, 0, None, None]
    assert result.probabilities().tolist() == [1, 1, 0, 0]
    nothing = line([], [0.0])
    assert (nothing.values(), nothing.loss([]).item()) == ([], 0)


def test_is_there_agrees_with_how_many(line):
    result = line([f"Exist({RED})", f"Count({RED})"], [1.55, 1.55])  # each is red with a chance of about 0.33
    counts = result.distribution(1)
    assert counts.argmax() == 0
    assert counts[0] < 0.5
    assert result.values() == [True, 1]
    assert result.distribution(0)[1].item() == pytest.approx(counts[1:].sum().item())


def test_the_loss_is_the_mean_negative_log_probability(line):
    result = line([f"Exist({RED})", f"Count({RED})", "Query(Scene(), color)"], [1.5])
    right = torch.stack([result.distribution(0)[0], result.distribution(1)[1], result.distribution(2)[0]])
    for answers in ([False, 1, "red"], ["no", "1", "red"], [False, 7, "red"]):
        torch.testing.assert_close(result.loss(answers), -right.log().mean())
    for answers in ([True, 1], [2, 1, "red"], [True, -1, "red"], [True, True, "red"], [True, 1, "cube"]):
        with pytest.raises(BlicketError, match="answer"):
            result.loss(answers)


def test_an_impossible_answer_does_not_drown_the_loss(line):
    assert line([f"Count(Relate({RED}, right))"], [0, 5]).loss([2]).item() == pytest.approx(27.6)


def test_a_subclass_of_a_measure_scores_its_own_way():
    class Dot(Box):
        def score(self, objects, concepts):
            return logsigmoid((objects * concepts).sum(-1))

        def prior(self, count, dim):
            return 20 * torch.eye(count, dim)

    executor = Executor(Dot, 4, kinds=KINDS).eval()
    tape = executor.compile([Program.parse("Query(Filter(Scene(), sphere), color)")], [2])
    assert executor(tape, torch.tensor([[1.0, -1, 1, -1], [-1, 1, -1, 1]])).values() == ["blue"]


@pytest.mark.parametrize(
    ("objects", "pairs", "message"),
    [
        (torch.zeros(3, 4), torch.zeros(2, 2, 4), r"`objects` must be a tensor of shape \[2, 4\]"),
        (torch.zeros(2, 4), torch.zeros(2, 4), r"`pairs` must be a tensor of shape \[2, 2, 4\] or \[4, 4\]"),
        (torch.zeros(2, 4).to_sparse(), torch.zeros(2, 2, 4), "dense"),
        (torch.zeros(2, 4), torch.tensor([[0.0] * 4] * 3 + [[0, 0, 0, -torch.inf]]), "`pairs` holds NaN or infinite"),
        (torch.full((2, 4), 1e30), torch.zeros(2, 2, 4), "beyond"),
        (None, None, "must be a tensor"),
        (torch.zeros(2, 4), None, "give `pairs`"),
        (torch.full((2, 4), torch.nan), torch.zeros(2, 2, 4), "NaN"),
        (torch.zeros(2, 4, device="meta"), torch.zeros(2, 2, 4), "is on meta"),
        ([Scene.from_clevr(clevr_record())], None, "sizes"),
    ],
)
@pytest.mark.parametrize("backend", backends.BACKENDS)
def test_bad_inputs_are_refused(backend, objects, pairs, message, device):
    objects, pairs = (each.to(device) if getattr(each, "is_cpu", False) else each for each in (objects, pairs))
    executor = Executor("box", 4, kinds=KINDS, relations=["left"], backend=backend)
    tape = executor.compile([Program.parse(f"Count(Relate({RED}, left))")], [2])
    with pytest.raises(BlicketError, match=message):
        executor(tape, objects, pairs)


@pytest.mark.parametrize(
    ("program", "sizes", "scenes", "message"),
    [
        ("Count(Filter(Scene(), spere))", [1], None, 'Unknown word "spere".*"sphere"'),
        ("Query(Scene(), red)", [1], None, "is a concept"),
        ("Count(Scene())", [1, 2], None, "1 programs, but 2 sizes"),
        ("Count(Scene())", [-1], None, "negative"),
        ("Count(Scene())", [1.5], None, "whole numbers"),
        ("Count(Scene())", [4097], None, "at most 4,096"),
        ("Count(Scene())", [1], [1], "about scene 1"),
    ],
)
def test_bad_batches_are_refused(program, sizes, scenes, message):
    with pytest.raises(BlicketError, match=message):
        Executor(kinds=KINDS).compile([Program.parse(program)], sizes, scenes)


@pytest.mark.parametrize("backend", backends.BACKENDS)
def test_spoilt_parameters_are_refused(backend):
    executor = Executor("box", 4, kinds=KINDS, backend=backend)
    tape = executor.compile([], [])
    executor.concept_embeddings.data[3, 7] = torch.nan
    with pytest.raises(BlicketError, match="`concept_embeddings` holds NaN"):
        executor(tape, torch.zeros(0, 4))
    executor.concept_embeddings.data = torch.zeros(4, 4)
    with pytest.raises(BlicketError, match=r"shape \[4, 8\]"):
        executor(tape, torch.zeros(0, 4))


def test_a_tape_of_other_words_is_refused():
    tape = Executor(kinds=KINDS).compile([Program.parse("Count(Filter(Scene(), sphere))")], [1])
    with pytest.raises(BlicketError, match="with these words"):
        Executor(concepts=["sphere"])(tape, torch.zeros(1, 100))


@pytest.mark.parametrize(
    "change", [{"objects": [{"color": "red"}]}, {"relationships": {"left": [[5]]}}, {"objects": 3}]
)
def test_bad_clevr_scenes_are_refused(change):
    with pytest.raises(BlicketError, match="A CLEVR scene"):
        Scene.from_clevr(clevr_record("small red metal cube") | change)
