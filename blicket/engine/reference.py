"""What programs mean, said plainly: one program at a time, in log probabilities and double precision.

This is the oracle of the tests, so it reads the programs, not their instructions.
"""

import torch
from torch import Tensor

from blicket.engine.tape import Tape
from blicket.engine.world import ALMOST_SURE, NEVER, PICK_BOUNDS, World
from blicket.grammar.programs import Program, Type


def run(tape: Tape, world: World, soft: bool) -> Tensor:
    """The log probabilities of each program's possible answers, end to end."""
    answers = [world.concepts[:0].flatten().double()]  # so that there is a gradient even where nothing is scored
    # Split once, since the gradient of each slice of the whole would be as large as the whole.
    sizes = tape.scene_sizes.tolist()
    squares = [size * size for size in sizes]
    scenes = zip(
        _split(world.objects, sizes),
        _split(world.pairs, sizes if world.factored else squares),
        world.given_concepts.split(sizes, 1) if sizes else [],
        world.given_relations.split(squares, 1) if sizes else [],
        strict=True,
    )
    worlds = [
        World(world.measure, objects, pairs, world.concepts, world.relations, *given)
        for objects, pairs, *given in scenes
    ]
    for program, scene in zip(tape.programs, tape.scenes.tolist(), strict=True):
        interpreter = _Interpreter(tape, worlds[scene], sizes[scene], soft)
        answers.append(interpreter.pick(program) if program.type is Type.OBJECTS else interpreter.evaluate(program))
    return torch.cat(answers).to(world.concepts.dtype)


def _split(rows: Tensor, lengths: list[int]) -> list[Tensor]:
    return [*rows.split(lengths)] if len(rows) else [rows] * len(lengths)


class _Interpreter:
    def __init__(self, tape: Tape, world: World, size: int, soft: bool) -> None:
        self.words, self.world, self.size, self.soft = tape.words, world, size, soft
        self.everything = world.concepts.new_zeros(size, dtype=torch.float64)

    def evaluate(self, program: Program) -> Tensor:
        """For each object that it is in the set, or for each answer that it is right."""
        word = program.word or ""
        match program.operation, program.inputs:
            case "Scene", ():
                return self.everything
            case "Filter", (a,):
                return self.evaluate(a) + self.holds(word)
            case "Relate", (a,):
                return _sum(self.pick(a)[:, None] + self.related(word))
            case "AERelate", (a,):
                return _sum(self.pick(a)[:, None] + self.related(f"same_{word}"))
            case "Intersection", (a, b):
                return self.evaluate(a) + self.evaluate(b)
            case "Union", (a, b):
                first = self.evaluate(a)
                return first.logaddexp(_not(first) + self.evaluate(b))
            case "Query", (a,):
                return self.value(a, word)
            case "AEQuery", (a, b):
                return _no_yes(self.value(a, word), "==", self.value(b, word))
            case "Exist", (a,):
                members = self.evaluate(a)
                none_before = torch.cat([members.new_zeros(1), _not(members).cumsum(0)])
                return torch.stack([none_before[-1], _sum(none_before[:-1] + members)])
            case "Count", (a,):
                return self.count(a)
            case "CountLessThan", (a, b):
                return _no_yes(self.count(a), "<", self.count(b))
            case "CountGreaterThan", (a, b):
                return _no_yes(self.count(b), "<", self.count(a))
            case "CountEqual", (a, b):
                return _no_yes(self.count(a), "==", self.count(b))
        raise NotImplementedError(program.operation)

    def holds(self, concept: str) -> Tensor:
        """[objects]"""
        world, number = self.world, self.words.concepts[concept]
        if number >= len(world.concepts):
            return world.given_concepts[number - len(world.concepts)].double()
        return world.measure.score(world.objects, world.concepts[number]).double().clamp(min=NEVER)

    def related(self, relation: str) -> Tensor:
        """[anchors, others]. No object is related to itself."""
        world, number = self.world, self.words.relations[relation]
        if number >= len(world.relations):
            scores = world.given_relations[number - len(world.relations)]
        else:
            pairs = world.pairs[:, None, 0] + world.pairs[:, 1] if world.factored else world.pairs
            scores = world.measure.score(pairs, world.relations[number]).clamp(min=NEVER)
        itself = torch.eye(self.size, dtype=torch.bool, device=scores.device)
        return scores.double().reshape(self.size, self.size).masked_fill(itself, NEVER)

    def pick(self, program: Program) -> Tensor:
        members = self.evaluate(program).clamp(*PICK_BOUNDS)
        if self.soft or self.size == 0:
            return _exactly_one(members)
        return (self.everything + NEVER).index_fill(0, members.argmax(), 0)

    def value(self, program: Program, attribute: str) -> Tensor:
        values = torch.stack([self.holds(value) for value in self.words.kinds[attribute]], -1)
        if self.size == 0:
            return values.new_zeros(values.shape[1]).log_softmax(0)
        return _sum(self.pick(program)[:, None] + _exactly_one(values))

    def count(self, program: Program) -> Tensor:
        """Of each size from 0 up, with objects in or out independently."""
        members = self.evaluate(program)
        counts, never = members.new_zeros(1), members.new_full((1,), NEVER)
        for inside, outside in zip(members, _not(members), strict=True):
            counts = torch.cat([counts + outside, never]).logaddexp(torch.cat([never, counts + inside]))
        return counts


def _not(log_p: Tensor) -> Tensor:
    return (-log_p.clamp(max=ALMOST_SURE).expm1()).log()


def _sum(terms: Tensor) -> Tensor:
    """Over the first dimension, which may be empty."""
    return terms.logsumexp(0).clamp(min=NEVER)


def _exactly_one(log_p: Tensor) -> Tensor:
    """Which one holds, given that exactly one does: in proportion to the odds."""
    return (log_p - _not(log_p)).log_softmax(-1)


def _no_yes(left: Tensor, comparison: str, right: Tensor) -> Tensor:
    outcomes, joint = torch.arange(len(left), device=left.device), left[:, None] + right
    yes = outcomes[:, None] == outcomes if comparison == "==" else outcomes[:, None] < outcomes
    return torch.stack([_sum(joint[~yes]), _sum(joint[yes])])
