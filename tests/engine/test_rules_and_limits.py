"""Rules in the executor, and what happens past the size of a circuit."""

import os
import sys
from itertools import permutations
from pathlib import Path

import networkx as nx
import pytest
import torch

from blicket import BlicketError, Program, Scene
from blicket.engine import Executor
from blicket.engine.exact.compiling import FEW_NODES
from blicket.engine.exact.diagrams import Diagrams
from blicket.engine.exact.limits import Budget

PATHS = "reached(X) :- start(X). reached(Y) :- reached(X), edge(X, Y). edge(X, Y) :- edge(Y, X)."
REACHED = Program.parse("Exist(Filter(Filter(Scene(), reached), goal))")


def reach(size, edges, starts=(0,), goals=(-1,)):
    executor = Executor(concepts=["start", "goal"], relations=["edge"], rules=PATHS).eval()
    start, goal = (torch.eye(size)[[*ends]].flatten() for ends in (starts, goals))
    tape = executor.compile([REACHED] * len(starts), [size] * len(starts))
    return executor(tape, probabilities={"start": start, "goal": goal, "edge": edges})


def grid(side):
    return [*nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side)).edges]


@pytest.mark.parametrize("shuffled", [False, True])
def test_corner_to_corner_in_a_grid(shuffled):
    names = torch.randperm(16).tolist() if shuffled else range(16)
    result = reach(16, [(names[x], names[y], 0.5) for x, y in grid(4)], [names[0]], [names[15]])
    assert result.approximations() == {}
    assert result.distribution(0)[1].item() == pytest.approx(3329245 / 2**24)  # as a count of all subgraphs gives


def test_scenes_with_different_graphs_are_each_exact():
    graphs = [nx.random_labeled_tree(30, seed=seed) for seed in range(12)]
    edges = [(30 * k + x, 30 * k + y, 0.9) for k, graph in enumerate(graphs) for x, y in graph.edges]
    result = reach(30, edges, [0] * 12, [29] * 12)
    expected = [0.9 ** nx.shortest_path_length(graph, 0, 29) for graph in graphs]
    assert [result.distribution(k)[1].item() for k in range(12)] == pytest.approx(expected)
    assert result.approximations() == {}


def test_a_sudoku_whose_cells_are_nearly_sure():
    rules = "clash :- peer(X, Y), digit(X, D), digit(Y, D). valid :- not clash."
    executor = Executor(kinds={"digit": range(1, 5)}, relations=["peer"], rules=rules)
    groups = [(cell // 4, cell % 4, (cell // 8, cell % 4 // 2)) for cell in range(16)]
    peers = [(x, y) for x, y in permutations(range(16), 2) if any(map(lambda a, b: a == b, groups[x], groups[y]))]
    solution = torch.eye(4)[[0, 1, 2, 3, 2, 3, 0, 1, 1, 0, 3, 2, 3, 2, 1, 0]]
    digits = torch.cat([0.95 * solution + 0.05 / 3 * (1 - solution), torch.full((16, 4), 0.25)])
    peers += [(x + 16, y + 16) for x, y in peers]
    result = executor(
        executor.compile([Program.parse("Holds(valid)")] * 2, [16] * 2), probabilities={"digit": digits, "peer": peers}
    )
    assert result.distribution(0)[1].item() == pytest.approx(0.440, abs=5e-4)
    assert result.distribution(1)[1].item() == pytest.approx(288 / 4**16)


def test_certain_facts_need_no_circuit():
    scenes = [
        Scene.from_facts([["start"], *[[]] * 498, ["goal"]], [(k, "edge", k + 1) for k in range(499) if k != gap])
        for gap in (None, 250)
    ]
    executor = Executor(concepts=["start", "goal"], relations=["edge"], rules=PATHS)
    result = executor(executor.compile([REACHED] * 2, [500] * 2), scenes)
    assert (result.values(), result.probabilities().tolist(), result.approximations()) == ([True, False], [1, 1], {})


def test_rules_past_the_limit_are_sampled_with_gradients():
    edges = torch.full((40, 40), 0.5).triu(1)
    edges[0, 2:], edges[0, 1] = 0, 0.3  # the only way out
    result = reach(40, edges.requires_grad_())
    assert "random worlds" in result.approximations()[0]
    result.distribution(0)[1].backward()
    assert (result.distribution(0)[1].item(), edges.grad[0, 1].item()) == pytest.approx((0.3, 1), abs=0.05)


def test_a_tapes_program_past_the_limit_says_that_it_is_approximate():
    executor, sizes = Executor(concepts=["red"], relations=["left"]), [3, 30, 300]
    tape = executor.compile([Program.parse("Exist(RelateAny(Filter(Scene(), red), left))")] * 3, sizes)
    given = {"red": torch.full((333,), 0.5), "left": torch.full((sum(size**2 for size in sizes),), 0.5)}
    result = executor(tape, probabilities=given)
    assert [*result.approximations()] == [1, 2]
    assert result.distribution(0)[0].item() == pytest.approx((0.5 + 0.5 / 4) ** 3)
    assert result.values() == [True] * 3
    assert result.loss([False, True, True]).item() == pytest.approx(-torch.tensor(0.625).log().item(), abs=1e-4)


@pytest.mark.parametrize(("head", "message"), [("some", r"ask Holds\(some\)"), ("twice", "is a helper")])
def test_a_head_that_is_no_concept_says_so(head, message):
    executor = Executor(kinds={"digit": range(3)}, rules="some :- digit(X, 1). twice(S) :- digit(X, A), S = 2 * A.")
    with pytest.raises(BlicketError, match=message):
        executor.compile([Program.parse(f"Exist(Filter(Scene(), {head}))")], [1])


def test_a_recursion_without_end_is_refused():
    executor = Executor(concepts=["red"], rules="n(0). n(M) :- n(N), M = N + 1. odd(X) :- red(X), n(N), N < 0.")
    with pytest.raises(BlicketError, match="more than"):
        executor(executor.compile([Program.parse("Count(Filter(Scene(), odd))")], [1]), probabilities={"red": [1]})


def test_too_many_uncertain_facts_are_refused():
    with pytest.raises(BlicketError, match="more than 20,000 uncertain facts"):
        reach(200, torch.full((200, 200), 0.5))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_diagrams_reserve_little_memory():
    def reserved():
        return int(Path("/proc/self/statm").read_text().split()[5]) * os.sysconf("SC_PAGE_SIZE")

    before = reserved()
    kept = [Diagrams({}, [], FEW_NODES, Budget()) for _ in range(4)]
    assert reserved() - before < len(kept) * 2**27
