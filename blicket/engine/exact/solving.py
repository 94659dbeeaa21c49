"""One scope's probabilities in scenes of one size, by the first way that is within the limits.

It tries one circuit for the whole batch, then one for each scene's own pattern of possible facts, and then
approximates. With a tolerance, a program with relations is first conditioned on its riskiest facts, or has its surest
facts rounded to 0 or 1.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from blicket.common.devices import in_double
from blicket.engine.exact import conditioning, sampling
from blicket.engine.exact.answers import Answers, Approximated
from blicket.engine.exact.compiling import ANSWER, FEW_NODES, Problem, compiled
from blicket.engine.exact.diagrams import check_variables
from blicket.engine.exact.evaluating import Evaluation, evaluate, patterns_of, survey
from blicket.engine.exact.limits import MAX_NODES, TooLarge
from blicket.engine.exact.ordering import OF_PAIRS
from blicket.engine.exact.scopes import MOST_WEIGHED, Block, Scope
from blicket.engine.exact.weights import Table, Weigher, Weight
from blicket.engine.words import exact_value

CERTAIN_AT_ONCE = 256  # scenes
FEW_OBJECTS = 6  # up to which the circuit of a relation is quick to compile
# These follow from picks and comparisons, so their zeros move from batch to batch, and are not worth a new circuit.
VARYING = ("row", "value", "closer", "central")
FACTS = ("concept", "relation")


class Solver:
    """`has_fallback` says that the tape has an approximation, which then stands in place of sampling."""

    def __init__(self, scope: Scope, table: Table, backend: str, has_fallback: bool) -> None:
        self.scope, self.table, self.backend, self.has_fallback = scope, table, backend, has_fallback
        self.approximation: str | None = None

    def _weigher(self) -> Weigher:
        """It is not kept, since that circle would hold a run's tensors until the next garbage collection."""
        return Weigher(self.scope, self.table, self._members)

    @cached_property
    def weights(self) -> dict[Block, Weight]:
        weigher = self._weigher()
        weights = {block: weigher.weight(block) for block in self.scope.depths if block.kind != "quantity"}
        if self.table.tolerance and self.table.size and any(block.kind == "relation" for block in weights):
            return _rounded(weights, self.table.scenes, self.table.tolerance)
        return weights

    def answers(self) -> list[Answers | Approximated]:
        """Their `programs` count among the table's scenes. Raises `TooLarge` where there is no way."""
        if self.table.tolerance and self.table.size and (plan := conditioning.plan_of(self.scope)):
            return [*self._by_conditioning(plan)]
        rows = np.arange(self.table.scenes)
        if not self.table.quantities:
            return self._together(rows, self.weights)
        return [
            answers
            for own in _alike(map(self._quantities, rows.tolist()))
            for answers in self._together(own, self._only(own))
        ]

    def _by_conditioning(self, plan: conditioning.Plan) -> Iterator[Answers | Approximated]:
        for part in conditioning.answers(plan, self._weigher()):
            if part.approximation and self.table.size <= FEW_OBJECTS:
                yield from self._together(part.programs, self._only(part.programs))
            else:
                yield part._replace(approximation=part.approximation or self.approximation)

    def _together(self, rows: np.ndarray, weights: dict[Block, Weight]) -> list[Answers | Approximated]:
        """One circuit serves scenes that have the same quantities, unless together they leave too much open."""
        problem, is_uncertain = self._problem(rows, weights)
        if not is_uncertain:
            return [*self._certain(rows, weights, problem)]
        try:
            return [self._by_circuit(rows, _opened(problem) if len(rows) > 1 else problem)]
        except TooLarge:
            if len(rows) == 1:
                return self._apart(rows, problem)
        each = {block: self._without_loops(block, patterns_of(own, len(rows))) for block, own in weights.items()}
        flat = np.concatenate([own.reshape(len(rows), -1) for own in each.values()], 1)
        groups = sorted(_alike(map(np.ndarray.tobytes, flat)), key=lambda own: flat[own[0]].sum())
        problems = (
            problem._replace(patterns={block: own[first] for block, own in each.items()}) for first, *_ in groups
        )
        return [part for own, problem in zip(groups, problems, strict=True) for part in self._apart(rows[own], problem)]

    def _apart(self, rows: np.ndarray, problem: Problem) -> list[Answers | Approximated]:
        try:
            return [self._by_circuit(rows, problem)]
        except TooLarge as error:
            if self.has_fallback:
                return [Approximated(rows, f"It {error}, so facts that it uses twice count as independent.")]
            check_variables(problem.patterns.values())
            return [
                self._by_sampling(row, problem, f"It {error}, so it was run in {sampling.WORLDS:,} random worlds.")
                for row in rows
            ]

    def _problem(self, rows: np.ndarray, weights: dict[Block, Weight]) -> tuple[Problem, bool]:
        patterns, is_uncertain, size = {}, False, self.table.size
        for block, weight in weights.items():
            pattern, in_doubt = survey(weight, len(rows))
            patterns[block], is_uncertain = self._without_loops(block, pattern), is_uncertain or in_doubt
            if block.kind == "central" and size > MOST_WEIGHED and in_doubt:
                self.approximation = (
                    f"Among more than {MOST_WEIGHED} objects, distances are weighed by their probabilities."
                )
        quantities = dict(self._quantities(rows[0])) if self.table.quantities else {}
        # Whoever allows a tolerance is waiting, and would rather have the tape's figure than a slow failure.
        is_hurried = self.table.tolerance and self.has_fallback and size > FEW_OBJECTS
        return Problem(self.scope, size, patterns, quantities, FEW_NODES if is_hurried else MAX_NODES), is_uncertain

    def _without_loops(self, block: Block, pattern: np.ndarray) -> np.ndarray:
        """No object is related to itself."""
        if block.kind in OF_PAIRS:
            pattern[..., :: self.table.size + 1, :] = False, True
        return pattern

    def _by_circuit(self, rows: np.ndarray, problem: Problem) -> Answers:
        circuit, outcomes, places = compiled(problem, lambda: len(rows) > 1 and self._is_too_varied(rows, problem))
        tensors = [weight.tensor for weight in self._only(rows).values()]
        evaluation = evaluate(circuit, tensors, len(rows), self.table.like, self.backend)
        if not places:
            return Answers(rows, evaluation, outcomes, self.approximation)
        pattern = np.tile(np.arange(11) < 10, (places + 1, 1))
        pattern[-1, 2:] = False
        is_answer = compiled(problem._replace(patterns={**problem.patterns, ANSWER: pattern})).circuit

        def check(numbers: Sequence[Any]) -> Evaluation:
            digits = torch.from_numpy(_one_hot_digits(numbers, places)).to(self.table.like)
            return evaluate(is_answer, [*tensors, digits], len(rows), self.table.like, self.backend)

        return Answers(rows, Evaluation(evaluation.chances.view(len(rows), -1, 10)), None, self.approximation, check)

    def _is_too_varied(self, rows: np.ndarray, problem: Problem) -> bool:
        """As when each scene is a graph of its own."""
        facts = {block: own for block, own in self._only(rows).items() if block.kind in (*FACTS, "values")}
        together = sum(problem.patterns[block].sum() - len(problem.patterns[block]) for block in facts)
        each = sum((patterns_of(own, len(rows)).sum(2) - 1).sum(1) for own in facts.values())
        return bool(together > 2 * np.median(each))

    def _certain(self, rows: np.ndarray, weights: dict[Block, Weight], problem: Problem) -> Iterator[Answers]:
        drawn = {
            block: patterns_of(own, len(rows))[:, problem.patterns[block].sum(1) > 1].argmax(2)
            for block, own in weights.items()
        }
        # Joined to the weights, so that a loss has a gradient.
        nothing = in_double(self.table.like.new_zeros(())) + sum(
            in_double(own.tensor.flatten()[:0]).sum() for own in weights.values()
        )
        for start in range(0, len(rows), CERTAIN_AT_ONCE):
            part = slice(start, start + CERTAIN_AT_ONCE)
            worlds = {block: sampling.SampledBlock(problem.patterns[block], own[part]) for block, own in drawn.items()}
            holds, outcomes = sampling.run_in(self.scope, problem.size, worlds, len(rows[part]), problem.quantities)
            yield Answers(
                rows[part], Evaluation(torch.from_numpy(holds).to(nothing) + nothing), outcomes, self.approximation
            )

    def _by_sampling(self, row: int, problem: Problem, reason: str) -> Answers:
        rows = np.array([row])
        weights = {block: own.tensor.reshape(-1, own.listed) for block, own in self._only(rows).items()}
        seed = int(torch.randint(2**62, (), device="cpu")) if self.table.soft else 0
        chances, outcomes = sampling.estimate(
            self.scope, problem.size, weights, problem.patterns, problem.quantities, seed
        )
        return Answers(rows, Evaluation(chances.to(in_double(self.table.like.new_zeros(())))), outcomes, reason)

    def _members(self, scope: Scope) -> Tensor:
        parts = []
        for part in Solver(scope, self.table, self.backend, self.has_fallback).answers():
            if isinstance(part, Approximated):
                raise PickTooLarge(part.approximation)
            self.approximation = self.approximation or part.approximation
            parts.append(part)
        if len(parts) == 1:
            return parts[0].chances
        order = np.concatenate([part.programs for part in parts]).argsort()
        return torch.cat([part.chances for part in parts])[torch.from_numpy(order).to(parts[0].chances.device)]

    def _quantities(self, row: int) -> tuple[tuple[str, tuple[Any, ...]], ...]:
        names = (block.word for block in self.scope.depths if block.kind == "quantity")
        return tuple((name, tuple(map(_measured, self.table.quantities[name][row]))) for name in names)

    def _only(self, rows: np.ndarray) -> dict[Block, Weight]:
        scenes = self.table.scenes
        if len(rows) == scenes:
            return self.weights
        return {
            block: own._replace(tensor=own.tensor.reshape(scenes, own.tensor.numel() // scenes)[torch.from_numpy(rows)])
            for block, own in self.weights.items()
        }


class PickTooLarge(Exception):
    """A set that an object is picked from is too large for a circuit, and the tape has an approximation."""


def _alike(keys: Iterable[Hashable]) -> list[np.ndarray]:
    places: dict[Any, list[int]] = {}
    for place, key in enumerate(keys):
        places.setdefault(key, []).append(place)
    return [*map(np.array, places.values())]


def _rounded(weights: dict[Block, Weight], scenes: int, tolerance: float) -> dict[Block, Weight]:
    """Each scene's surest facts are made certain, which costs a circuit nothing. Their doubts add up to `tolerance`.

    Each concept's likeliest object is spared, so that unlikely scenes can still be told apart.
    """
    facts = {block: own.tensor.reshape(scenes, -1) for block, own in weights.items() if block.kind in FACTS}
    chances = torch.cat([*facts.values()], 1)
    is_spared = torch.cat([(own == own.amax(1, True)) & (block.kind == "concept") for block, own in facts.items()], 1)
    doubts, order = torch.minimum(chances, 1 - chances).masked_fill(is_spared, 1).sort(stable=True)
    is_sure = torch.zeros_like(chances, dtype=torch.bool).scatter(1, order, doubts.cumsum(1) <= tolerance)
    parts = chances.round().where(is_sure, chances).split([own.shape[1] for own in facts.values()], 1)
    return weights | dict(zip(facts, map(Weight, parts), strict=True))


def _opened(problem: Problem) -> Problem:
    for block, pattern in problem.patterns.items():
        if block.kind in VARYING:
            pattern[:, : -1 if block.kind == "value" else None] = True
        if block.kind == "closer":
            pattern[:: problem.size + 1, 0] = False
    return problem


def _measured(number: Any) -> Any:
    return None if number != number else exact_value(number)


def _one_hot_digits(numbers: Sequence[Any], places: int) -> np.ndarray:
    """[numbers, places + 1, 10]. It is all 0 for what the number cannot be, which makes its probability 0."""
    digits = np.zeros((len(numbers), places + 1, 10), np.float32)
    for own, number in zip(digits, numbers, strict=True):
        if number is not None and abs(number) < 10**places:
            own[np.arange(places), [number // 10**place % 10 for place in range(places)]] = 1
            own[places, int(number < 0)] = 1
    return digits
