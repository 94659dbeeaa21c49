"""Bounded conditioning: the probabilities of a program with relations, to a tolerance and without a circuit.

The tape errs only where a doubtful fact is used twice in one world, and in a picture few facts are likely to be. So it
is run once for each likely case of those few, and the results are weighed. The other facts stay independent.

Where two objects fit a description within the tolerance of each other, either may be picked. On photographs, the cases
mostly run out where a question uses one word on both sides of a relation. `MostCommon`, `CountValues` and `Middle` of
more than eight objects are also approximate there.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from blicket.common.devices import in_double
from blicket.engine import backends
from blicket.engine.compiler import repeat_tape
from blicket.engine.exact.answers import Answers
from blicket.engine.exact.evaluating import Evaluation
from blicket.engine.exact.outcomes import Outcomes
from blicket.engine.exact.risks import SPREADING, risks_of
from blicket.engine.exact.scopes import Block, Scope
from blicket.engine.exact.weights import Weigher
from blicket.engine.words import Words
from blicket.engine.world import NEVER, World
from blicket.grammar.operations import OBJECTS, Logic, Size, half
from blicket.grammar.programs import SCENE, Program, steps

MOST_CASES = 2**11  # of one scene
MOST_FACTS = 64  # that one scene's cases are about
LEAST_GAIN = 1e-3  # a case is split in two only if that removes this share of the tolerance
SCENES_AT_ONCE, SCORES_AT_ONCE = 2**10, 2**20
RELATING = {"Relate", "AERelate", "RelateAny", "AERelateAny"}
COUNTING = {"CountLessThan", "CountGreaterThan", "CountEqual", "Difference", "AtLeast", "Equals", "Times"}
EXACT_ON_TAPE = {*SPREADING, *RELATING, *COUNTING, "Half", "Object", "Unique", "Any"}  # beside those of plain logic


class Plan(NamedTuple):
    """A scope as a program that picks nothing. Each pick is a concept, which holds of just the object picked."""

    program: Program
    words: Words
    picks: dict[str, Program]


@lru_cache(1024)
def plan_of(scope: Scope) -> Plan | None:
    """None if a circuit suits the scope better, or if independent facts would not make its tape exact."""
    operations = {step.operation for step in scope.steps if step.traits.logic is Logic.OTHER}
    is_plain = operations <= EXACT_ON_TAPE and not (scope.has_rules or scope.alike or scope.values)
    if not (is_plain and any(step.operation in SPREADING for step in scope.steps)):
        return None
    names: dict[Program, str] = {}

    def picked(objects: Program) -> Program:
        return Program("Filter", (SCENE,), names.setdefault(objects, f"\0pick {len(names)}"))

    def plain(step: Program) -> Program:
        if step.operation == "Object":
            return Program("Object", (SCENE,), step.word)
        if step.traits.picks:
            return picked(step.inputs[0])
        is_pick = Size.ONE in step.traits.presumes.values() and step.inputs[0].operation != "Object"
        inputs = tuple(map(picked if is_pick else plain, step.inputs))
        if step.operation in RELATING:
            return Program("RelateAny", inputs, scope.relation_of(step))
        if step.operation == "Half":
            return Program("Filter", inputs, half(step.word or ""))
        return Program(step.operation, inputs, step.word)

    program = plain(scope.root)
    concepts = [step.concept for step in steps(program) if step.concept]
    relations = [step.word or "" for step in steps(program) if step.operation in SPREADING]
    return Plan(program, Words(concepts, {}, relations), {name: objects for objects, name in names.items()})


def answers(plan: Plan, weigher: Weigher) -> Iterator[Answers]:
    """There are no gradients, and picks are hard."""
    scope, table = weigher.scope, weigher.table
    rows = [
        weigher.pick(plan.picks[name]).log() if name in plan.picks else weigher.scores(Block("concept", name))
        for name in plan.words.concepts
    ]
    rows += [weigher.pairs(Block("relation", name)).flatten(1) for name in plan.words.relations]
    scores = torch.cat(rows, 1).clamp(NEVER, 0).float().numpy(force=True)
    parts = np.split(scores, range(SCENES_AT_ONCE, len(scores), SCENES_AT_ONCE))
    solved = (_Conditioner(plan, table.size, table.tolerance).solve(part) for part in parts)
    chances, errors = map(np.concatenate, zip(*solved, strict=True))
    outcomes = None if scope.root.type is OBJECTS else Outcomes(scope, table.size, ())
    too_many = "It has too many doubtful facts to weigh every case, so some that it uses twice count as independent."
    for kept, reason in (errors <= table.tolerance, None), (errors > table.tolerance, too_many):
        if kept.any():
            own = torch.from_numpy(chances[kept]).to(in_double(table.like.new_zeros(())))
            yield Answers(np.flatnonzero(kept), Evaluation(own), outcomes, reason)


class _Conditioner(NamedTuple):
    """Its `scores` are [scenes, facts]: the log probabilities of each concept's objects, then each relation's pairs."""

    plan: Plan
    size: int
    tolerance: float

    def solve(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[scenes, outcomes], and [scenes] how far off they may be."""
        risks, stakes = risks_of(self.plan.program, self._by_word(np.exp(scores)), self.size)
        chances, errors = self._run(scores), risks.sum(1)
        if len(rows := np.flatnonzero(errors > self.tolerance / 2)):
            facts, errors[rows] = self._riskiest(risks[rows])
            chances[rows], unsplit = self._weighed(scores[rows], facts, np.take_along_axis(stakes[rows], facts, 1))
            errors[rows] += unsplit
        return chances, errors

    def _riskiest(self, risks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[scenes, facts], with -1 for none: so many that the others' risks are half the tolerance. And their sum."""
        order = np.argsort(-risks, 1, kind="stable")
        ranked = np.take_along_axis(risks, order, 1)
        is_chosen = ranked[:, ::-1].cumsum(1)[:, ::-1] > self.tolerance / 2
        is_chosen[:, MOST_FACTS:] = False
        return np.where(is_chosen, order, -1)[:, : is_chosen.sum(1).max()], (ranked * ~is_chosen).sum(1)

    def _weighed(self, scores: np.ndarray, facts: np.ndarray, stakes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mixture of each scene's cases, and what may be lost where a case was not split."""
        owners, weights, errors = np.arange(len(scores)), np.ones(len(scores)), np.zeros(len(scores))
        cases = np.take_along_axis(scores, facts, 1)
        for column, stake in enumerate(np.where(facts >= 0, stakes, 0).T):
            gains = weights * stake[owners]
            splits = gains > LEAST_GAIN * self.tolerance
            splits &= (np.bincount(owners, 1 + splits) <= MOST_CASES)[owners]
            errors += np.bincount(owners, gains * ~splits)
            denied, log_p = cases[splits], cases[splits, column].astype(float)
            denied[:, column], cases[splits, column] = NEVER, 0
            others = weights[splits] * -np.expm1(log_p)
            weights[splits] *= np.exp(log_p)
            owners, weights = np.append(owners, owners[splits]), np.append(weights, others)
            cases = np.concatenate([cases, denied])
        found = []
        for start in range(0, len(owners), count := SCORES_AT_ONCE // scores.shape[1] + 1):
            own = owners[start : start + count]
            settled = scores[own]
            np.put_along_axis(settled, facts[own], cases[start : start + count], 1)  # at -1 is a pair that none reads
            found.append(self._run(settled))
        weighed = np.concatenate(found) * weights[:, None]
        return np.stack([np.bincount(owners, column) for column in weighed.T], 1), errors

    def _by_word(self, table: np.ndarray) -> dict[Block, np.ndarray]:
        words, size = self.plan.words, self.size
        concepts, relations = np.split(table, [len(words.concepts) * size], 1)
        rows = concepts.reshape(len(table), -1, size), relations.reshape(len(table), -1, size, size)
        return {Block("concept", name): rows[0][:, k] for name, k in words.concepts.items()} | {
            Block("relation", name): rows[1][:, k] for name, k in words.relations.items()
        }

    def _run(self, scores: np.ndarray) -> np.ndarray:
        """[scenes, outcomes], by the tape."""
        (program, words, _), rows = self.plan, [own.ravel() for own in self._by_word(scores).values()]
        tape, count = repeat_tape(program, words, np.full(len(scores), self.size), keep_sets=True), len(words.concepts)
        concepts = np.array(rows[:count], np.float32).reshape(count, tape.object_count)
        registers = backends.run(tape, World.given(*map(torch.from_numpy, (concepts, np.array(rows[count:])))))
        return np.exp(registers.numpy()[: tape.answer_starts[-1]].astype(float)).clip(max=1).reshape(len(tape), -1)
