"""Exact reasoning beside plain torch, in one run: `python benchmarks/reasoning.py`.

Each figure is one training step with no network, on one thread: the softmax or sigmoid of random logits, the mean
negative log probability of the answers, and its gradient. Each baseline is written for its one task.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import permutations, product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import conv1d, one_hot, pad

from blicket import BlicketError, Program
from blicket.common.devices import find_device
from blicket.engine import Executor
from blicket.research.bench import timings

REPEATS = 9
CELLS, GOAL = range(16), 15
EDGES = [(i, j) for i in CELLS for j, exists in ((i + 1, i % 4 < 3), (i + 4, i < 12)) if exists]
PATHS = """
    reached(X) :- start(X).
    reached(Y) :- reached(X), edge(X, Y).
    reached(Y) :- reached(X), edge(Y, X).
"""
SUDOKU = """
    peers(X, Y) :- object(X), object(Y), X div 4 = Y div 4.
    peers(X, Y) :- object(X), object(Y), X mod 4 = Y mod 4.
    peers(X, Y) :- object(X), object(Y), X div 8 = Y div 8, (X mod 4) div 2 = (Y mod 4) div 2.
    clash :- peers(X, Y), X < Y, digit(X, D), digit(Y, D).
    valid :- not clash.
"""


class Task(NamedTuple):
    """A batch. Each baseline gives its answers' probabilities from the logits."""

    executor: Executor
    program: str
    size: int
    logits: Tensor
    answers: list
    probabilities: Callable[[Tensor], dict]
    baselines: dict[str, Callable[[Tensor], Tensor]]

    def step(self, backend="auto"):
        """A function that makes one training step through the executor, and gives the loss."""
        batch = len(self.answers)
        tape = self.executor.compile([Program.parse(self.program)] * batch, [self.size] * batch)

        def loss():
            self.executor.backend = backend
            return self.executor(tape, probabilities=self.probabilities(self.logits)).loss(self.answers)

        return partial(self._train, loss)

    def baseline_steps(self):
        def loss(baseline):
            return -baseline(self.logits).log().mean()

        return {name: partial(self._train, partial(loss, baseline)) for name, baseline in self.baselines.items()}

    def _train(self, loss):
        self.logits.grad = None
        value = loss()
        value.backward()
        if not value.is_cpu:
            torch.accelerator.synchronize(value.device)
        return value.detach()


def random_logits(*shape, device):
    torch.manual_seed(0)
    return torch.randn(shape).to(device).requires_grad_()


def convolve(first, second):
    """Of each row with its partner. Both are [rows, width]."""
    rows, width = first.shape
    if width > 20:
        return conv1d(first[None], second.flip(1)[:, None], padding=width - 1, groups=rows)[0]
    places, products = torch.arange(width, device=first.device), first[:, :, None] * second[:, None]
    return first.new_zeros(rows, 2 * width - 1).index_add_(1, (places[:, None] + places).flatten(), products.flatten(1))


def convolve_by_fft(first, second):
    """Its error is absolute, about 1e-16, so it fails on answers that are less likely than that."""
    length = 2 * first.shape[1] - 1
    fast_length = 1 << length.bit_length()
    first, second = (torch.fft.rfft(rows.double(), fast_length) for rows in (first, second))
    return torch.fft.irfft(first * second, fast_length)[:, :length]


def digit_sum(count, batch=64, device="cpu"):
    """The logits are [batch, count, 10]."""
    logits, sums = random_logits(batch, count, 10, device=device), torch.randint(10, (batch, count)).sum(1).to(device)
    zeros = torch.eye(10, device=device)[0].expand(batch, (1 << (count - 1).bit_length()) - count, 10)

    def by_hand(convolve, logits):
        chances = logits.softmax(-1)
        chances = (torch.cat([chances, zeros], 1) if zeros.numel() else chances).flatten(0, 1)
        while len(chances) > batch:
            chances = convolve(*chances.unflatten(0, (-1, 2)).unbind(1))
        return chances.gather(1, sums[:, None])

    def probabilities(logits):
        return {"digit": logits.softmax(-1)}

    baselines = {"torch": partial(by_hand, convolve), "torch, by FFT": partial(by_hand, convolve_by_fft)}
    executor = Executor(kinds={"digit": range(10)})
    return Task(executor, "Sum(Scene(), digit)", count, logits, sums.tolist(), probabilities, baselines)


def frontier_tables():
    """For each edge in turn, where it leads each state when shut and when open: [states, 2 * next states].

    A state says which of the cells that still matter are joined, or is True or False once the answer is settled.
    """
    states, tables = [frozenset(frozenset([cell]) for cell in CELLS)], []
    for number, edge in enumerate(EDGES):
        live = {cell for later in EDGES[number + 1 :] for cell in later}
        moves = [[next_state(state, opened, live) for opened in ((), edge)] for state in states]
        states = [*dict.fromkeys(state for move in moves for state in move)] if live else [False, True]
        places = torch.tensor([[*map(states.index, move)] for move in moves])
        tables.append(one_hot(places, len(states)).flatten(1).float())
    return tables


def next_state(state, opened, live):
    if isinstance(state, bool):
        return state
    touched = {group for group in state if not group.isdisjoint(opened)}
    groups = (state - touched) | {frozenset().union(*touched)}
    if any({0, GOAL} <= group for group in groups):
        return True
    if any(group & {0, GOAL} and not group & live for group in groups):
        return False
    return frozenset(group & (live | {0, GOAL}) for group in groups if group & live)


def grid(batch=64, device="cpu"):
    """Whether the open edges of a 4 x 4 grid join two opposite corners. The logits are [batch, 24], for `EDGES`."""
    logits, joined = random_logits(batch, len(EDGES), device=device), torch.randint(2, (batch,)).to(device)
    start, goal = torch.eye(16, device=device)[[0, GOAL]].repeat(1, batch)
    pairs = (torch.tensor(EDGES) + 16 * torch.arange(batch)[:, None, None]).flatten(0, 1)
    tables = [table.to(device) for table in frontier_tables()]

    def by_hand(logits):
        states = logits.new_ones(batch, 1)
        for table, chance in zip(tables, logits.sigmoid()[..., None].unbind(1), strict=True):
            states = torch.lerp(*(states @ table).chunk(2, 1), chance)
        return states.gather(1, joined[:, None])

    def probabilities(logits):
        return {"start": start, "goal": goal, "edge": (pairs, logits.sigmoid())}

    executor = Executor(concepts=["start", "goal"], relations=["edge"], rules=PATHS)
    program = "Exist(Filter(Filter(Scene(), reached), goal))"
    return Task(executor, program, 16, logits, joined.bool().tolist(), probabilities, {"torch": by_hand})


def long_addition(count, batch=64, device="cpu"):
    """Two numbers of `count` digits. The logits are [batch, 2, count, 10]."""
    logits, numbers = random_logits(batch, 2, count, 10, device=device), torch.randint(10**count, (batch, 2))
    sums, (first, second) = numbers.sum(1), torch.eye(2, device=device).repeat_interleave(count, 1).repeat(1, batch)
    digits = (sums[:, None] // 10 ** torch.arange(count, -1, -1) % 10).to(device)
    # What each column's two digits must add up to, by the carry in and the carry out, counted from -1.
    needed = (digits[:, 1:, None] + torch.tensor([1, 11, 0, 10], device=device)).flatten(0, 1)

    def by_hand(logits):
        columns = pad(convolve(*(number.flatten(0, 1) for number in logits.softmax(-1).unbind(1))), (1, 1))
        moves = columns.gather(1, needed).view(batch, count, 2, 2).unbind(1)
        carries = moves[-1][:, :1]
        for move in moves[-2::-1]:
            carries = carries @ move
        return carries[:, 0].gather(1, digits[:, :1])

    def probabilities(logits):
        return {"digit": logits.softmax(-1), "first": first, "second": second}

    executor = Executor(kinds={"digit": range(10)}, concepts=["first", "second"])
    program = "Add(Digits(Filter(Scene(), first), digit), Digits(Filter(Scene(), second), digit))"
    return Task(executor, program, 2 * count, logits, sums.tolist(), probabilities, {"torch": by_hand})


def solved_sudokus():
    """All 288, as [288, 16]."""
    rows = [*permutations(range(4))]
    halves = [top + bottom for top, bottom in product(rows, rows) if len({*top[:2], *bottom[:2]}) == 4]
    grids = (top + bottom for top, bottom in product(halves, halves))
    return torch.tensor([cells for cells in grids if all(len({*cells[column::4]}) == 4 for column in range(4))])


def sudoku(batch=64, device="cpu"):
    """Whether a 4 x 4 Sudoku is valid. The logits are [batch, 16, 4]."""
    logits, valid = random_logits(batch, 16, 4, device=device), torch.randint(2, (batch,)).bool().to(device)
    solutions = one_hot(solved_sudokus()).flatten(1).T.float().to(device)

    def by_hand(logits):
        chance = (logits.log_softmax(-1).flatten(1) @ solutions).exp().sum(1)
        return torch.where(valid, chance, 1 - chance)

    def probabilities(logits):
        return {"digit": logits.softmax(-1)}

    executor = Executor(kinds={"digit": range(1, 5)}, rules=SUDOKU)
    return Task(executor, "Holds(valid)", 16, logits, valid.tolist(), probabilities, {"torch": by_hand})


TASKS = {
    "sum2": partial(digit_sum, 2),
    "sum15": partial(digit_sum, 15),
    "sum1024": partial(digit_sum, 1024),
    "grid": grid,
    "add15": partial(long_addition, 15),
    "sudoku": sudoku,
}


def milliseconds(steps, repeats=REPEATS):
    """Each step's median. They take turns."""
    medians = map(statistics.median, timings(*steps.values(), repeats=repeats))
    return {name: 1e3 * median for name, median in zip(steps, medians, strict=True)}


def check_agreement(task, step):
    """That the baselines have the step's loss and gradient."""
    loss, gradient = step(), task.logits.grad
    for name, baseline in task.baseline_steps().items():
        torch.testing.assert_close(baseline().to(loss), loss, rtol=1e-5, atol=1e-5, msg=f"{name}: another loss")
        assert (task.logits.grad - gradient).norm() <= 1e-4 * gradient.norm(), f"{name}: another gradient"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=[*TASKS])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch", type=int, default=64)
    options = parser.parse_args()
    if options.batch < 1:
        parser.error("--batch must be 1 or more.")
    try:
        device = find_device(options.device)
    except BlicketError as error:
        parser.error(str(error))

    torch.set_num_threads(1)
    digit_sum(3, options.batch, device).step()()  # loads the kernels, so that a first call shows only its own work
    for name in options.tasks:
        task, start = TASKS[name](options.batch, device), time.perf_counter()
        step = task.step()
        loss, first_call = step().item(), time.perf_counter() - start
        check_agreement(task, step)
        times = milliseconds({"Blicket": step, **task.baseline_steps()}, REPEATS if first_call < 1 else 3)
        print(f"{name}: loss {loss:.4f}; the first call, which compiles, takes {first_call:.2f} s")
        for who, each in times.items():
            print(f"  {who:16} {each:10.3f} ms {each / times['Blicket']:8.2f} times Blicket's", flush=True)


if __name__ == "__main__":
    main()
