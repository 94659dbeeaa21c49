"""One contract for every measure, and each one's own formula."""

import math

import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cosine_similarity, logsigmoid, softplus

from blicket import BlicketError, Program
from blicket.engine import Executor, Measure, backends
from blicket.engine.measures import MEASURES, Box, HalfSpace, Hypercone, Hyperplane, find_measure
from tests.engine.batches import EVERY_OPERATION, Ball, clevr_executor, embedded, outcomes_and_gradients


@pytest.mark.parametrize("kind", [*MEASURES.values(), Ball])
class TestContract:
    def test_scores_are_log_probabilities_that_broadcast(self, kind):
        measure = kind()
        objects, concepts = measure.embed(torch.randn(5, 1, 9)), measure.prior(3, 9)
        scores = measure.score(objects, concepts)
        assert isinstance(measure, Measure)
        assert (objects.shape, scores.shape, scores.dtype) == ((5, 1, 9), (5, 3), torch.float32)
        assert scores.isfinite().all() and (scores <= 0).all()
        torch.testing.assert_close(scores[4, 2], measure.score(objects[4, 0], concepts[2]))

    def test_a_concept_entails_itself_most(self, kind):
        measure = kind()
        concepts = measure.prior(6, 50)
        entailments = measure.entailment(concepts[:, None], concepts)
        assert entailments.isfinite().all() and (entailments <= 0).all()
        assert entailments.argmax(1).tolist() == [*range(6)]

    def test_entailment_by_name(self, kind):
        executor = clevr_executor(kind)
        for names, rows in (
            (executor.concepts, executor.concept_embeddings),
            (executor.relations, executor.relation_embeddings),
        ):
            assert executor.entailment(names[2], names[0]) == executor.measure.entailment(rows[2], rows[0]).exp()
        with pytest.raises(BlicketError, match="must both be"):
            executor.entailment("red", "left")

    def test_the_default_back_end_agrees_with_the_reference(self, kind):
        executor = clevr_executor(kind)
        inputs = embedded(executor, EVERY_OPERATION, [5] * 8)
        results = [outcomes_and_gradients(executor, backend, *inputs) for backend in ("auto", "reference")]
        torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)
        assert all(gradient.abs().sum() > 0 for gradient in results[0][1])

    def test_concepts_and_relations_are_learned_from_answers_alone(self, kind, device):
        with torch.device("cpu"):  # the same start on every device
            executor, network = Executor(kind, 40, concepts=["blue"], relations=["left"]), torch.nn.Linear(2, 120)
            blue, x = torch.eye(3)[torch.randint(3, (48,))], torch.rand(48, 3).argsort(-1).float()
        executor, network, blue, x = (each.to(device) for each in (executor, network, blue, x))
        texts = ["Count(Filter(Scene(), blue))", "Count(Relate(Filter(Scene(), blue), left))"]
        tape = executor.compile([*map(Program.parse, texts)] * 48, [3] * 48, [i // 2 for i in range(96)])
        answers = [answer for place in x[blue == 1] for answer in (1, int(place))]

        def run():
            embeddings = network(torch.stack([2 * blue - 1, x - 1], -1).flatten(0, 1)).view(-1, 3, 40)
            return executor(tape, embeddings[:, 0], embeddings[:, 1:])

        optimiser = torch.optim.Adam([*executor.parameters(), *network.parameters()], 0.03)
        for _ in range(300):
            optimiser.zero_grad()
            run().loss(answers).backward()
            optimiser.step()
        executor.eval()
        assert run().values() == answers


def test_a_measure_is_found_by_name_class_or_instance():
    assert {type(find_measure(way)) for way in ("halfspace", "Half-space", "half_space", HalfSpace, HalfSpace())} == {
        HalfSpace
    }
    with pytest.raises(BlicketError, match="box, hyperplane"):
        find_measure("ball")


def test_the_hyperplane_and_the_hypercone_are_falcons():
    objects, concepts = 2 * torch.randn(2, 200, 4)
    plane, cone = (
        8 * ((objects * concepts).mean(-1) - 0.2).clamp(-1, 1),
        10 * (cosine_similarity(objects, concepts) - 0.2),
    )
    torch.testing.assert_close(Hyperplane().score(objects, concepts), logsigmoid(plane))
    torch.testing.assert_close(Hypercone().score(objects, concepts), logsigmoid(cone))


def at_an_angle(a, b, cosine):
    return torch.tensor([[a, 0], [b * cosine, b * math.sqrt(1 - cosine**2)]], dtype=torch.float64)


@given(st.floats(1e-3, 6), st.floats(1e-3, 6), st.floats(-0.999999, 0.999999))
def test_the_half_space_joint_is_the_bivariate_normal(a, b, cosine):
    expected = scipy.stats.multivariate_normal(cov=[[1, cosine], [cosine, 1]]).cdf([-a, -b])
    first, second = at_an_angle(a, b, cosine)
    assert HalfSpace().joint(first, second).exp().item() == pytest.approx(expected, abs=1e-7)
    conditional = HalfSpace().joint(first, second) - HalfSpace().marginal(first)
    assert HalfSpace().score(first, second).exp().item() == pytest.approx(conditional.exp().item(), abs=1e-6)


@pytest.mark.parametrize("a", [0.5, 8, 40, 300])
def test_the_half_space_is_finite_and_ordered_in_the_tails(a):
    def joints(cases):
        return HalfSpace().joint(*torch.stack([at_an_angle(a, b, cosine) for b, cosine in cases], 1))

    closer = joints([(a, cosine) for cosine in torch.linspace(-1, 1, 201).tolist()])
    further = joints([(b, 0.3) for b in (a * torch.linspace(0.5, 3, 200)).tolist()])
    assert closer.isfinite().all() and (closer.diff() > 0).all()
    assert further.isfinite().all() and (further.diff() < 0).all()
    assert joints([(2 * a, 0)]).item() == pytest.approx(scipy.stats.norm.logsf([a, 2 * a]).sum(), abs=1e-6)


def test_the_box_measure_is_the_papers_formula():
    objects, boxes = torch.randn(20, 1, 30).double() / 5, Box().prior(7, 30).double()
    centres, halves = boxes.chunk(2, -1)
    overlap = torch.minimum(objects + 1e-4, centres + halves) - torch.maximum(objects - 1e-4, centres - halves)
    expected = (softplus(overlap / 2, beta=5) / softplus(torch.tensor(1e-4).double(), beta=5)).log().sum(-1)
    torch.testing.assert_close(Box().score(objects, boxes), expected)


@pytest.mark.parametrize("scale", [0.01, 0.3, 3, 100, 1e12])
def test_the_fused_box_score_is_accurate_near_and_far(scale):
    objects, boxes = scale * torch.randn(50, 100), Box().prior(9, 100)
    exact = Box().score(objects[:, None].double(), boxes.double()).float().clamp(min=-1e5)
    torch.testing.assert_close(backends.score_all(Box(), objects, boxes), exact, atol=1e-4, rtol=1e-5)


def test_a_box_entails_the_boxes_around_it():
    small, large = torch.tensor([0.1, 0.1, 0.02, 0.02]), torch.tensor([0.0, 0.0, 0.24, 0.24])
    assert Box().entailment(small, large).item() == pytest.approx(0, abs=1e-6)
    assert Box().entailment(large, small) < -1
