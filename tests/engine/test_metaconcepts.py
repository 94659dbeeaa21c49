import math
from itertools import permutations

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from blicket import BlicketError, Program
from blicket.engine import Executor, fused
from blicket.engine.measures import MEASURES, HalfSpace
from blicket.engine.metaconcepts import entailment_features

KINDS = {"color": ["red", "green", "blue"], "shape": ["cube", "sphere", "cone"]}
SYNONYM = "MetaVerify(Word(red), Word(green), synonym)"
HYPERNYM = "MetaVerify(Word(red), Word(green), hypernym)"
RED = "Exist(Filter(Scene(), red))"


class Distance:
    """Has the protocol's methods and no more."""

    def embed(self, features):
        return features

    def score(self, objects, concepts):
        return -(objects - concepts).square().sum(-1)

    entailment = score

    def prior(self, count, dim):
        return torch.randn(count, dim) / 3


def executor_of(measure="halfspace", **options):
    torch.manual_seed(0)
    return Executor(measure, 6, **{"kinds": KINDS, "metaconcepts": ["synonym", "hypernym"]} | options)


def run(executor, texts):
    """All on one scene of three objects."""
    objects = torch.randn(3, 6, generator=torch.Generator().manual_seed(1), device="cpu") / 4
    objects = objects.to(executor.concept_embeddings)
    return executor(executor.compile([*map(Program.parse, texts)], [3], [0] * len(texts)), objects)


@pytest.mark.cpu
def test_features_are_the_papers():
    first, second = torch.tensor([[0.5, 0.0], [0.6, 0.8]], dtype=torch.float64)
    points = torch.randn(400_000, 2, generator=torch.Generator().manual_seed(0)).double()
    a, b = (((points - x) @ x > 0).double() for x in (first, second))
    both = (a * b).mean()
    sampled = [(both / b.mean()).logit(), (both / a.mean()).logit(), (both / a.mean() / b.mean()).log()]
    assert entailment_features(HalfSpace(), first, second).tolist() == pytest.approx([*map(float, sampled)], abs=0.03)


@pytest.mark.parametrize("measure", [*MEASURES.values(), Distance])
@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 99), scale=st.sampled_from([0, 1e-3, 1, 30, 1e6]))
def test_features_are_finite_and_mirror_each_other(measure, seed, scale):
    torch.manual_seed(seed)
    concepts = (measure().prior(4, 5) * scale).requires_grad_()
    features = entailment_features(measure(), concepts[:, None], concepts)
    features.sum().backward()
    assert features.shape == (4, 4, 3) and features.isfinite().all() and concepts.grad.isfinite().all()
    torch.testing.assert_close(features, features.transpose(0, 1)[..., [1, 0, 2]])


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("further", [[], [f"And({RED}, Not({SYNONYM}))"]])
@pytest.mark.parametrize("backend", ["torch", "fused", "triton"], indirect=True)
def test_back_ends_agree_on_a_mixed_batch(backend, measure, further):
    texts = [SYNONYM, RED, HYPERNYM, "Query(Scene(), shape)", SYNONYM, *further]
    answers, outcomes = [True, False, False, "cone", "yes", True][: len(texts)], []
    for name in (backend, "reference"):
        executor = executor_of(measure, backend=name)
        result = run(executor, texts)
        result.loss(answers).backward()
        gradients = [p.grad for p in (executor.concept_embeddings, *executor.metaconcept_operators.parameters())]
        assert all(gradient.any() for gradient in gradients)
        outcomes.append([*map(result.distribution, range(len(texts))), *gradients])
    torch.testing.assert_close(*outcomes, atol=1e-4, rtol=1e-3)


@pytest.mark.cpu
def test_a_mixed_batch_answers_as_its_parts_do_and_stays_fused(monkeypatch):
    executor, tapes, original = executor_of(), [], fused.run
    monkeypatch.setattr(fused, "run", lambda tape, *rest: tapes.append(tape) or original(tape, *rest))
    texts = [SYNONYM, RED, HYPERNYM]
    together = run(executor, texts)
    assert len(tapes) == 1
    for index, text in enumerate(texts):
        torch.testing.assert_close(together.distribution(index), run(executor, [text]).distribution(0))
    synonym, red, hypernym = (together.distribution(index)[1].item() for index in range(3))
    assert synonym != hypernym
    either = run(executor, [f"Or({SYNONYM}, {RED})"]).distribution(0)[1].item()
    assert either == pytest.approx(1 - (1 - synonym) * (1 - red), abs=1e-5)


@pytest.mark.parametrize("measure", [*MEASURES, Distance])
def test_a_users_metaconcept_is_learned_from_questions_alone(measure):
    executor = executor_of(measure, metaconcepts=["goes with"])
    pairs = [*permutations(executor.concepts, 2)]
    programs = [Program.parse(f'MetaVerify(Word({a}), Word({b}), "goes with")') for a, b in pairs]
    answers = [(a in KINDS["color"]) == (b in KINDS["color"]) for a, b in pairs]
    tape, optimizer = executor.compile(programs, [0] * len(pairs)), torch.optim.Adam(executor.parameters(), 0.03)
    for _ in range(80):
        optimizer.zero_grad()
        executor(tape, torch.empty(0, 6)).loss(answers).backward()
        optimizer.step()
    assert executor(tape, torch.empty(0, 6)).values() == answers


def test_operators_leave_the_rest_of_an_executor_as_it_is():
    plain, extended = executor_of(metaconcepts=[]), executor_of()
    assert [*plain.state_dict()] == ["concept_embeddings", "relation_embeddings"]
    assert torch.equal(plain.concept_embeddings, extended.concept_embeddings)
    with pytest.raises(BlicketError, match="with these words"):
        plain(extended.compile([Program.parse(SYNONYM)], [0]), torch.empty(0, 6))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MetaVerify(Word(red), Word(blue), meronym)", "There are: synonym, hypernym"),
        ("MetaVerify(Word(red), Word(bleu), synonym)", 'nearest known words are "blue"'),
        ("MetaVerify(Word(red), Word(color), synonym)", "an attribute or a relation"),
        ("MetaVerify(Word(red), Word(high), synonym)", "is a function"),
        ("Word(red)", "Put it in MetaVerify"),
        ("Kinds(Word(red))", "answered from a knowledge base"),
    ],
)
def test_what_an_operator_cannot_judge_is_refused(text, message):
    with pytest.raises(BlicketError, match=message):
        run(executor_of(concept_functions={"high": lambda objects: objects[:, 0] > 0}), [text])


def test_bad_names_and_numbers_are_refused():
    with pytest.raises(BlicketError, match="list of names"):
        executor_of(metaconcepts="synonym")
    executor = executor_of()
    executor.concept_embeddings.data[0, 0] = math.nan
    with pytest.raises(BlicketError, match="NaN"):
        run(executor, [SYNONYM])
