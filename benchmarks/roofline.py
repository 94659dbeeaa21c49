"""The box kernel beside this CPU's arithmetic limit, on one thread: `python benchmarks/roofline.py [Q.json S.json]`."""

import sys
from pathlib import Path

import numpy as np
import torch
from numba import njit

from blicket.engine import backends
from blicket.engine.clevr import CLEVR_KINDS
from blicket.engine.cpu.lanes import WIDTH, load, total
from blicket.grammar.programs import steps
from blicket.research.bench import DIM, Batch, Setup, best_seconds, load_workload

# For each vector: three subtractions, an absolute value, a maximum, a comparison, four multiply-adds, a product, a sum.
INSTRUCTIONS = 12
VECTORS = -(-DIM // WIDTH)
TURNS, CHAINS = 100_000, 16


@njit(fastmath={"contract"})
def arithmetic(numbers):
    """Multiply-adds and sums, which some CPUs run side by side, in enough independent chains to hide their latency."""
    x = load(numbers, 0, WIDTH, 0.0)
    a, b, c, d, e, f, g, h = x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8
    i, j, k, m, n, p, q, r = x - 1, x - 2, x - 3, x - 4, x - 5, x - 6, x - 7, x - 8
    for _ in range(TURNS):
        a, b, c, d, i, j, k, m = a * x + x, b * x + x, c * x + x, d * x + x, i + x, j + x, k + x, m + x
        e, f, g, h, n, p, q, r = e * x + x, f * x + x, g * x + x, h * x + x, n + x, p + x, q + x, r + x
    return total(a + b + c + d + e + f + g + h + i + j + k + m + n + p + q + r)


def scores_needed(program, size):
    """At most: a relation or a query that comes twice may share its scores."""
    filters = {step.word for step in steps(program) if step.operation == "Filter"}
    relations = sum(step.operation in ("Relate", "AERelate") for step in steps(program))
    queries = [step for step in steps(program) if step.operation in ("Query", "AEQuery")]
    values = sum(len(step.inputs) * len(set(CLEVR_KINDS[step.word]) - filters) for step in queries)
    return len(filters) * size + relations * (size - 1) + values


def main():
    setup = Setup(*load_workload(*map(Path, sys.argv[1:])))
    batch, count, halves = Batch(setup), len(setup.programs), np.full(WIDTH, 0.5, np.float32)
    executor, cached = batch.executor.eval(), batch.objects[:1000].detach()
    boxes = executor.concept_embeddings.detach().repeat(10, 1)
    torch.set_grad_enabled(False)
    peak, scoring, reading, kernel, whole = best_seconds(
        lambda: arithmetic(halves),
        lambda: backends.score_all(executor.measure, cached, boxes),
        lambda: (batch.objects.amax(), batch.pairs.amax()),
        lambda: executor(batch.tape, batch.objects, batch.pairs),
        batch.forward,
        repeats=15,
    )
    instruction, score = peak / (TURNS * CHAINS), scoring / (len(cached) * len(boxes))
    limit = instruction * INSTRUCTIONS * VECTORS
    scores = sum(map(scores_needed, setup.programs, setup.sizes))
    print(f"limit: {1e-9 / instruction:.1f} billion instructions on {WIDTH} floats a second")
    print(f"a score: {score * 1e9:.1f} ns, against {limit * 1e9:.1f} ns at the limit: {limit / score:.0%}")
    print(f"a program: {scores / count:.1f} scores in {whole / count * 1e6:.2f} µs: {scores * limit / whole:.0%}")
    parts = {"scores": scores * score, "reading every embedding": reading, "answers as Python values": whole - kernel}
    for name, seconds in (parts | {"the rest": whole - sum(parts.values())}).items():
        print(f"  {name}: {seconds / count * 1e6:.2f} µs, {seconds / whole:.0%}")


if __name__ == "__main__":
    main()
