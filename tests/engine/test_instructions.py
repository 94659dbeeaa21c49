"""Each instruction on each back end, before any stage that makes an answer exact."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from blicket import Program
from blicket.engine import Executor, backends
from blicket.engine import instructions as ops
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.engine.compiler import compile_tape
from blicket.engine.words import Words
from blicket.engine.world import NEVER, World
from tests.engine.batches import CUBE, RED, embedded

pytestmark = pytest.mark.parametrize("backend", ["torch", "fused", "triton"], indirect=True)
A, B = "Filter(Scene(), a)", "Filter(Scene(), b)"
WORDS = Words(["a", "b"], {}, [])
RARE = [  # none uses a fact twice
    f"Count(Exclude(RelateAny({RED}, left), {CUBE}))",
    *(f"Exist(RelateAtLeast({RED}, Times({times}), left))" for times in (1, 2, 5)),
    f"Query(Extreme({CUBE}, left), color)",
    f"Exist(Side({CUBE}, behind))",
    f"Query(Nearest({CUBE}, {RED}), size)",
    f"Farthest({CUBE}, Object(Scene(), 1))",
    f"Middle({CUBE})",
    f"Count(Between({RED}))",
    f"AtLeast(CountValues({CUBE}, color), 2)",
    f"Difference(Count({RED}), Count({CUBE}))",
    f"Or(Not(Exist({RED})), Equals(Count({CUBE}), 1))",
    f"And(Exist({RED}), AtLeast(Count({CUBE}), 17))",
    f"Shared({RED}, shape)",
    f"MostCommon({CUBE}, color)",
    f"LeastCommon({RED}, shape)",
    f"Choose(Option(Exist({RED}), red), Option(Exist({CUBE}), cube), Option(Exist(Filter(Scene(), metal)), metal))",
]


def run(op, first, second, backend):
    """One instruction on two sets. It takes the place of another, which gives a register of its shape."""
    size, gives_set = len(first), ops.GIVES_SET[op]
    text = f"Count(Intersection({A}, {B}))" if gives_set else f"CountEqual({A}, {B})"
    tape = compile_tape([Program.parse(text)], WORDS, [size])
    code = tape.code._replace(**{name: getattr(tape.code, name).copy() for name in ("op", "a", "b", "width", "offset")})
    code.op[-1], (code.a[-1], code.b[-1]) = op, np.flatnonzero(code.op == ops.FILTER)
    code.width[-1] = width = size if gives_set else 2
    world = World.given(torch.stack([first, second]), first.new_empty(0, size * size))
    return backends.run(replace(tape, code=code), world, backend)[:width]


def chances(size):
    """Of a gain and of a loss."""
    torch.manual_seed(size)
    return [row.requires_grad_() for row in (3 * torch.randn(3, size, dtype=torch.float64)).log_softmax(0)[:2]]


def assert_same(found, expected, inputs):
    weights = torch.arange(len(found)).to(found).cos()
    gradients = [
        torch.autograd.grad(each @ weights, inputs, retain_graph=True, materialize_grads=True)
        for each in (found, expected)
    ]
    torch.testing.assert_close((found, gradients[0]), (expected, gradients[1]))


@pytest.mark.parametrize("soft", [False, True])
def test_the_rare_instructions_agree_with_the_reference(backend, soft, request):
    torch.manual_seed(0)
    executor = Executor("hypercone", 6, kinds=CLEVR_KINDS, relations=[*CLEVR_RELATIONS, "nearness"]).double()
    sizes = [0, 3] if "triton" in request.node.name else [0, 1, 2, 5, 15, 16, 17]
    programs, scenes = zip(*itertools.product(map(Program.parse, RARE), range(len(sizes))), strict=True)
    tape, objects, pairs = embedded(executor, programs, sizes, scenes)
    assert set(range(ops.FIRST_RARE, len(ops.INSTRUCTIONS))) <= set(tape.code.op)
    embeddings = objects, pairs, *executor.parameters()
    world = World(
        executor.measure, *embeddings, objects.new_empty(0, len(objects)), objects.new_empty(0, tape.pair_count)
    )
    found, expected = (
        backends.run(tape, world, name, soft)[: tape.answer_starts[-1]].exp() for name in (backend, "reference")
    )
    assert_same(found, expected, embeddings)


@pytest.mark.parametrize("size", [1, 7, 8, 17])
@pytest.mark.parametrize(("op", "holds"), [(ops.FEWER, torch.lt), (ops.AS_MANY, torch.eq)])
def test_gains_against_losses(backend, size, op, holds):
    gains, losses = inputs = chances(size)
    balances = torch.eye(2 * size + 1, dtype=torch.float64)[size]
    for gain, loss in zip(gains.exp(), losses.exp(), strict=True):
        balances = gain * balances.roll(1) + loss * balances.roll(-1) + (1 - gain - loss) * balances
    yes = holds(torch.arange(-size, size + 1), 0)
    assert_same(run(op, *inputs, backend), torch.stack([balances[~yes].sum(), balances[yes].sum()]).log(), inputs)


def test_an_unlikely_balance_keeps_its_probability_and_gradient(backend):
    gains, losses = torch.tensor([[-0.7, -900, -3000], [-3000, -2000, -2500]]).requires_grad_()
    fewer = run(ops.FEWER, gains, losses, backend)[1]
    assert fewer.item() == pytest.approx(-2000 + math.log(1 - math.exp(-0.7)))
    assert torch.autograd.grad(fewer, losses)[0].tolist() == pytest.approx([0, 1, 0], abs=1e-3)


def test_balances_of_facts_and_of_nothing(backend):
    for size in 0, 2:
        for world in itertools.product((-1, 0, 1), repeat=size):
            gains, losses = (torch.where(torch.tensor(world) == sign, 0, NEVER) for sign in (1, -1))
            for op, holds in (ops.FEWER, sum(world) < 0), (ops.AS_MANY, sum(world) == 0):
                assert run(op, gains, losses, backend).exp().tolist() == pytest.approx([1 - holds, +holds], abs=1e-6)


def test_sums_are_not_capped_and_scale_only_above_one(backend):
    first, second = inputs = [(row + 1).detach().requires_grad_() for row in chances(17)]
    assert_same(run(ops.PLUS, *inputs, backend), (first.exp() + second.exp()).log(), inputs)
    assert_same(run(ops.SCALED, *inputs, backend), (first.exp() / second.exp().clamp(min=1)).log(), inputs)


@pytest.mark.parametrize(
    ("weights", "expected"), [([1e-7, 1 - 1e-7], 0), ([1e-5, 1 - 1e-5], NEVER), ([1, 1e-9], NEVER)]
)
def test_picks_coincide_only_where_both_are_sure(backend, weights, expected):
    first, second = torch.tensor([[1e-9, 1], weights], dtype=torch.float64).log()
    assert run(ops.COINCIDE, first, second, backend).tolist() == [expected] * 2
