"""The parts of FALCON's learners."""

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from blicket import BlicketError, Program
from blicket.engine import Executor
from blicket.learners import FalconG, FalconR, NsclGnn
from blicket.learners.falcon import paper_learners
from blicket.learners.falcon.graph_network import EXAMPLE, RELATIVES, VALUE, batch
from blicket.learners.falcon.paper_learners import DirichletPrior, GaussianPrior
from tests.learners.test_contract import PAPER_LEARNERS, PAPERS, make, star


@settings(max_examples=20)
@given(
    st.sampled_from([case for case in PAPERS if case[0] != "falcon-r"]),  # whose order of edges is drawn for the batch
    st.lists(
        st.tuples(st.integers(1, 4), st.sampled_from([*RELATIVES[:3], VALUE]), st.integers(0, 3)),
        min_size=1,
        max_size=3,
    ),
)
def test_a_batch_gives_what_its_episodes_give_alone(case, shapes):
    learner, examples, known = make(case)
    episodes = [{EXAMPLE: examples[-shots:], kind: torch.stack(known)[:count]} for shots, kind, count in shapes]
    alone = torch.cat([learner(batch([episode])) for episode in episodes])
    torch.testing.assert_close(learner(batch(episodes)), alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", PAPER_LEARNERS)
def test_a_type_two_graph_reaches_the_values_through_their_attribute(name):
    learner, examples, known = make((name, "box"))

    def learned(values):
        graph = nx.DiGraph({"new": {"color": {"type": "attribute"}}}, concept="new")
        graph.add_nodes_from((number, {"embedding": row}) for number, row in enumerate(values))
        graph.add_edges_from(("color", number) for number in range(len(values)))
        return learner.predict(examples, graph)

    assert not torch.equal(learned(known), learned(known[:1]))
    assert not torch.equal(learned(known), learner.predict(examples, star(known, ["same_kind"] * 3)))


def test_in_a_type_two_graph_the_values_arrive_only_in_the_second_layer():
    learner, examples, known = make(("nscl-gnn", "box"))
    for weight in learner.concepts.layers[1].update[-1].parameters():
        torch.nn.init.zeros_(weight)

    def differ(kind):
        return not torch.equal(*(learner(batch([{EXAMPLE: examples, kind: row[None]}])) for row in known[:2]))

    assert differ("same_kind")
    assert not differ(VALUE)


def test_falcon_r_goes_on_from_its_embedding_alone(monkeypatch):
    monkeypatch.setattr(paper_learners, "CANDIDATES", 1)  # or a further example might choose another
    learner, examples, known = make(("falcon-r", "box"))
    first = learner.predict(examples[:1], star(known[:1]))
    later = learner.update(first, examples[:1], star([]))
    torch.testing.assert_close(later, learner.predict(examples[[0, 0]], star(known[:1])))
    assert not torch.equal(later, learner.update(later, examples[:0], star(known)))
    torch.testing.assert_close(later, learner.update(later, examples[:0], star([])))


def test_the_chosen_candidate_is_the_one_under_which_the_example_is_likeliest():
    learner = FalconG("box", 4).eval()
    for layer in learner.examples.layers:
        torch.nn.init.zeros_(layer.update[-1].weight)
        torch.nn.init.zeros_(layer.update[-1].bias)
    candidates = learner.prior.sample(paper_learners.CANDIDATES, 4, np.random.default_rng(0))
    torch.testing.assert_close(learner.predict(candidates[[77], :4], star([]))[0], candidates[77], atol=0.06, rtol=0)


def test_without_relatives_nscl_gnn_is_a_prototypical_network():
    examples = torch.tensor([[3.0, 0], [0, 1]])
    assert NsclGnn("hypercone", 2).predict(examples, star([]))[0].tolist() == pytest.approx([0.5**0.5] * 2)
    assert NsclGnn("box", 2).predict(examples / 10, star([]))[0].tolist() == pytest.approx([0.15, 0.05, 0.15, 0.1])


@pytest.mark.parametrize(("prior", "shift"), [(DirichletPrior, [-1, -1, 1.0]), (GaussianPrior, -1.0)])
def test_a_prior_learns_its_parameters(prior, shift):
    true, learned = prior(), prior()
    (wanted,), (found,) = true.parameters(), learned.parameters()
    wanted.data += torch.tensor(shift)
    known, optimiser = true.sample(200, 10, np.random.default_rng(0)).detach(), torch.optim.Adam([found], 0.1)
    for _ in range(120):
        optimiser.zero_grad()
        learned.loss(known).backward()
        optimiser.step()
    torch.testing.assert_close(found, wanted, atol=0.15, rtol=0)


def test_a_learner_is_trained_through_the_executor():
    executor, learner = Executor("box", 4, concepts=["wug"], backend="torch"), FalconR("box", 4)
    tape, objects = executor.compile([Program.parse("Exist(Filter(Scene(), wug))")], [1]), torch.rand(2, 4) / 2
    weights = {"concept_embeddings": learner.predict(objects[:1], star([]))}
    torch.func.functional_call(executor, weights, (tape, objects[1:])).loss([True]).backward()
    assert learner.examples.layers[0].update[0].weight.grad.any()


def test_bad_input_is_named():
    learner, examples, known = make(("falcon-g", "box"))
    for message, arguments in {
        "needs an example": (examples[:0], star([])),
        "shape": (examples[:, :3], star([])),
        "16 numbers": (examples, star([known[0][:5]])),
        "'cousin'": (examples, star(known, ["cousin"])),
    }.items():
        with pytest.raises(BlicketError, match=message):
            learner.predict(*arguments)
