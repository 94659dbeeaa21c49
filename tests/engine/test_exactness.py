"""Probabilities and gradients against the enumeration of worlds."""

from functools import cache
from random import Random

import pytest
import torch

from blicket.engine.backends import BACKENDS
from blicket.grammar.operations import Type
from blicket.grammar.programs import Program, steps
from tests.engine import enumeration
from tests.engine.enumeration import ASKED, WIDTHS, count_worlds, executor_of, random_program

EACH_BACKEND = pytest.mark.parametrize("backend", [*BACKENDS, "triton"], indirect=True)
MOST_WORLDS = 600


def random_logits(size, seed):
    generator, shapes = torch.Generator("cpu").manual_seed(seed), [(size,), (size, 3), (size, 3), (size * size,)]
    logits = [torch.randn(shape, generator=generator, dtype=torch.float64, device="cpu") for shape in shapes]
    return dict(zip(("big", "color", "digit", "on"), (own.requires_grad_() for own in logits), strict=True))


def chances(logits):
    return {word: own.softmax(1) if own.ndim == 2 else own.sigmoid() for word, own in logits.items()}


def score(distribution):
    """One number that depends on every outcome's probability."""
    return sum(chance * Random(str(answer)).random() for answer, chance in distribution.items())


def gradient(total, logits):
    parts = torch.autograd.grad(total + 0 * sum(map(torch.sum, logits)), logits)
    return torch.cat([part.flatten() for part in parts])


def plain(answer):
    return float(answer) if type(answer) is int else answer


@cache
def cases(seed, each):
    """Programs with their scenes' logits, distributions and gradients."""
    draw, found = Random(seed), []
    for name in ASKED * each:
        sizes = []
        while not sizes:
            program = random_program(draw, name, draw.randint(0, 2))
            least = max([0, *(int(step.word) for step in steps(program) if step.operation == "Object")]) + 1
            sizes = [size for size in (4, 3, 2, 1) if size >= least and count_worlds(program, size) <= MOST_WORLDS]
        size = sizes[0] if draw.random() < 0.9 else sizes[-1]
        program = Program("Count", (program,)) if program.type is Type.OBJECTS else program
        found.append(case(program, size, draw.randrange(10**6)))
    return found


def case(program, size, seed):
    with torch.device("cpu"):
        logits = random_logits(size, seed)
        expected = {plain(key): own for key, own in enumeration.distribution(program, size, chances(logits)).items()}
        slopes = gradient(score(expected), [*logits.values()])
    return program, size, logits, {key: own.item() for key, own in expected.items()}, slopes


def check(batch, backend, device, dtype=torch.float64):
    programs, sizes, logits, expected, slopes = zip(*batch, strict=True)
    executor, each = executor_of(backend=backend).eval(), [*map(chances, logits)]
    probabilities = {word: torch.cat([own[word] for own in each]).to(device, dtype) for word in each[0]}
    widths = [width for size in sizes for width in WIDTHS[:size]]
    result = executor(executor.compile(programs, sizes), probabilities=probabilities, quantities={"width": widths})
    assert result.approximations() == {}
    found = [dict(zip(map(plain, result.outcomes(k)), result.distribution(k), strict=True)) for k in range(len(batch))]
    for program, own, wanted in zip(programs, found, expected, strict=True):
        listed = {answer: chance.item() for answer, chance in own.items()}
        assert listed == pytest.approx(dict.fromkeys(listed, 0) | wanted, abs=1e-5), program
    leaves = [tensor for own in logits for tensor in own.values()]
    gradients = gradient(sum(map(score, found)).cpu(), leaves).split([*map(len, slopes)])
    for program, own, wanted in zip(programs, gradients, slopes, strict=True):
        assert own.tolist() == pytest.approx(wanted.tolist(), abs=1e-5), program


@EACH_BACKEND
def test_random_programs_agree_with_enumeration(backend, device, request):
    is_interpreted = "triton" in request.node.name and device.type == "cpu"
    check(cases(0, 4)[:: 12 if is_interpreted else 1], backend, device)


def test_they_do_in_single_precision(device):
    check(cases(0, 4), "auto", device, torch.float32)


@pytest.mark.parametrize("concept", ["big", "red"])
def test_a_pick_among_what_is_alike(concept, device):
    alike = f"Filter(AERelate(Filter(Scene(), big), color), {concept})"
    programs = [Program.parse(f"Count(Relate({alike}, on))"), Program.parse(f"Query({alike}, color)")]
    check([case(program, 2 + k, seed) for k, program in enumerate(programs) for seed in range(8)], "auto", device)
