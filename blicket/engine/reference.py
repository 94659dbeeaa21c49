"""What programs mean, said plainly: one program at a time, in probabilities and double precision.

This is the oracle of the tests, so it reads the programs, not their instructions.
"""

import torch
from torch import Tensor

from blicket.engine.tape import Tape
from blicket.engine.world import Scores, World
from blicket.grammar.programs import Program, Type


def run(tape: Tape, world: World, soft: bool) -> Tensor:
    """The log probabilities of each program's possible answers, end to end."""
    answers = [world.concepts.new_zeros(0, dtype=torch.float64)]
    for index, program in enumerate(tape.programs):
        interpreter = _Interpreter(tape, index, world, soft)
        answer = interpreter.pick(program) if program.type is Type.OBJECTS else interpreter.evaluate(program)
        answers.append(answer)
    return torch.cat(answers).clamp(min=1e-300).log().to(world.concepts.dtype)


class _Interpreter:
    def __init__(self, tape: Tape, index: int, world: World, soft: bool) -> None:
        self.words, self.world, self.soft = tape.words, world, soft
        self.size = int(tape.code.size[index])
        first_object, first_pair = int(tape.code.first_object[index]), int(tape.code.first_pair[index])
        self.objects = slice(first_object, first_object + self.size)
        self.pairs = slice(first_pair, first_pair + self.size**2)
        self.everything = world.concepts.new_ones(self.size, dtype=torch.float64)

    def evaluate(self, program: Program) -> Tensor:
        """Each object's probability of being in a set, or each answer's probability."""
        word = program.word or ""
        match program.operation, program.inputs:
            case "Scene", ():
                return self.everything
            case "Filter", (a,):
                return self.evaluate(a) * self.holds(word)
            case "Relate", (a,):
                return self.pick(a) @ self.related(word)
            case "AERelate", (a,):
                return self.pick(a) @ self.related(f"same_{word}")
            case "Intersection", (a, b):
                return self.evaluate(a) * self.evaluate(b)
            case "Union", (a, b):
                first = self.evaluate(a)
                return first + (1 - first) * self.evaluate(b)
            case "Query", (a,):
                return self.value(a, word)
            case "AEQuery", (a, b):
                return _no_yes(self.value(a, word).outer(self.value(b, word)), "==")
            case "Exist", (a,):
                counts = self.count(a)
                return torch.stack([counts[0], counts[1:].sum()])
            case "Count", (a,):
                return self.count(a)
            case "CountLessThan", (a, b):
                return _no_yes(self.count(a).outer(self.count(b)), "<")
            case "CountGreaterThan", (a, b):
                return _no_yes(self.count(a).outer(self.count(b)), ">")
            case "CountEqual", (a, b):
                return _no_yes(self.count(a).outer(self.count(b)), "==")
        raise NotImplementedError(program.operation)

    def holds(self, concept: str) -> Tensor:
        """[objects]"""
        world, number = self.world, self.words.concepts[concept]
        if isinstance(world, Scores):
            return world.concepts[self.objects, number].double().exp()
        return world.measure.score(world.objects[self.objects], world.concepts[number]).double().exp()

    def related(self, relation: str) -> Tensor:
        """[anchors, others]. No object is related to itself."""
        world, number = self.world, self.words.relations[relation]
        if isinstance(world, Scores):
            scores = world.relations[self.pairs, number].reshape(self.size, self.size)
        else:
            anchors, others = world.pairs[self.objects].unbind(1)
            scores = world.measure.score(anchors[:, None] + others, world.relations[number])
        return scores.double().exp() * (1 - self.everything.diag())

    def pick(self, program: Program) -> Tensor:
        members = self.evaluate(program).clamp(max=1 - 1e-9)  # all that are surer tie
        if self.soft or self.size == 0:
            return _exactly_one(members)
        return self.everything.diag()[members.argmax()]

    def value(self, program: Program, attribute: str) -> Tensor:
        values = torch.stack([self.holds(value) for value in self.words.kinds[attribute]], -1)
        if self.size == 0:
            return values.new_ones(values.shape[1]) / values.shape[1]
        return self.pick(program) @ _exactly_one(values)

    def count(self, program: Program) -> Tensor:
        """The probability of each size from 0 up, with objects in or out independently."""
        counts, zero = self.everything.new_ones(1), self.everything.new_zeros(1)
        for member in self.evaluate(program):
            counts = torch.cat([counts * (1 - member), zero]) + torch.cat([zero, counts * member])
        return counts


def _exactly_one(probabilities: Tensor) -> Tensor:
    """Which one holds, given that exactly one does: in proportion to the odds."""
    odds = probabilities.clamp(min=1e-300) / (1 - probabilities).clamp(min=1e-12)
    return odds / odds.sum(-1, keepdim=True)


def _no_yes(joint: Tensor, comparison: str) -> Tensor:
    """`joint[i, j]` is the probability that the two sides are i and j."""
    cases = {"<": joint.triu(1).sum(), "==": joint.diagonal().sum(), ">": joint.tril(-1).sum()}
    yes = cases.pop(comparison)
    return torch.stack([torch.add(*cases.values()), yes])
