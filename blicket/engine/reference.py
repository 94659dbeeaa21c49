"""What programs mean, said plainly: one program at a time, in log probabilities and double precision.

This is the oracle of the tests, so it reads the programs, not their instructions. It takes each operation's inputs as
independent. Where they share facts, exact/meanings.py gives the answer.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.common.devices import in_double
from blicket.engine.sharing import OFF_TAPE
from blicket.engine.tape import Tape
from blicket.engine.words import NOUNS
from blicket.engine.world import (
    ALMOST_SURE,
    CERTAIN,
    DETOUR,
    IMPOSSIBLE,
    LEAST_VARIANCE,
    LOGISTIC_SCALE,
    NEVER,
    PICK_BOUNDS,
    TIE,
    World,
)
from blicket.grammar.operations import NEARNESS, Type, half
from blicket.grammar.programs import Program


def run(tape: Tape, world: World, soft: bool) -> Tensor:
    """The log probabilities of each program's possible answers, end to end."""
    answers = [in_double(world.concepts[:0].flatten())]  # so that there is a gradient even where nothing is scored
    worlds, sizes = _by_scene(tape, world), tape.scene_sizes.tolist()
    for number, (program, scene) in enumerate(zip(tape.programs, tape.scenes.tolist(), strict=True)):
        interpreter = _Interpreter(tape, worlds[scene], sizes[scene], soft)
        if tape.sharing[number] == OFF_TAPE:
            answers.append(answers[0].new_zeros(int(tape.answer_starts[number + 1] - tape.answer_starts[number])))
        elif program.type is Type.OBJECTS:
            answers.append(interpreter.pick(program))
        else:
            answers.append(interpreter.evaluate(program))
    return torch.cat(answers).to(world.concepts)


def word_scores(tape: Tape, world: World, wanted: Iterable[tuple[str, str, np.ndarray]]) -> Iterator[Tensor]:
    """For each role, word and scenes: the log probabilities of those scenes' objects or pairs, end to end."""
    worlds = _by_scene(tape, world)
    for role, word, scenes in wanted:
        each = (_Interpreter(tape, worlds[scene], tape.scene_sizes[scene], False) for scene in scenes)
        yield torch.cat([own.holds(word) if role == "concept" else own.related(word).flatten() for own in each])


def _by_scene(tape: Tape, world: World) -> list[World]:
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
    return [
        World(world.measure, objects, pairs, world.concepts, world.relations, *given)._replace(verdicts=world.verdicts)
        for objects, pairs, *given in scenes
    ]


def _split(rows: Tensor, lengths: list[int]) -> list[Tensor]:
    return [*rows.split(lengths)] if len(rows) else [rows] * len(lengths)


class _Interpreter:
    def __init__(self, tape: Tape, world: World, size: int, soft: bool) -> None:
        self.words, self.world, self.size, self.soft = tape.words, world, size, soft
        self.word_questions, self.code = tape.word_questions, tape.code
        self.everything = in_double(world.concepts.new_zeros(size))
        self.itself = torch.eye(size, dtype=torch.bool, device=self.everything.device)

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
                return torch.stack([_not(members).sum(), _any(members)])
            case "Count", (a,):
                return self.count(a)
            case "CountLessThan", (a, b):
                return _no_yes(self.count(a), "<", self.count(b))
            case "CountGreaterThan", (a, b):
                return _no_yes(self.count(b), "<", self.count(a))
            case "CountEqual", (a, b):
                return _no_yes(self.count(a), "==", self.count(b))
            case "Some" | "Exactly" | "Option", (a,):
                return self.evaluate(a)
            case "Unique" | "Any", (a,):
                return self.pick(a)
            case "Object", _:
                return _one_hot(self.everything, int(word))
            case "Times", ():
                return _one_hot(self.everything.new_zeros(self.size + 1), int(word))
            case "Identify", (a,):
                return self.value(a, NOUNS if NOUNS in self.words.kinds else "shape")
            case "Classify", (a,):
                return self.value(a, word)
            case "CountValues", (a,):
                return _size(self.first_of_each_value(a, word))
            case "Difference", (a, b):
                joint = self.evaluate(a)[:, None] + self.evaluate(b)
                counts = torch.arange(len(joint), device=joint.device)
                return torch.stack([_sum(joint[(counts[:, None] - counts).clamp(min=0) == n]) for n in counts])
            case "AtLeast", (a,):
                counts = self.evaluate(a)
                return torch.stack([_sum(counts[: int(word)]), _sum(counts[int(word) :])])
            case "Equals", (a,):
                counts, n = self.evaluate(a), int(word)
                return torch.stack([_sum(torch.cat([counts[:n], counts[n + 1 :]])), _sum(counts[n : n + 1])])
            case "Not", (a,):
                return self.evaluate(a).flip(0)
            case "And", (a, b):
                return _both(self.evaluate(a), self.evaluate(b))
            case "Or", (a, b):
                return _both(self.evaluate(a).flip(0), self.evaluate(b).flip(0)).flip(0)
            case "MetaVerify", (a, b) if self.world.verdicts is not None:
                pair = self.words.concepts[a.word or ""], self.words.concepts[b.word or ""]
                return in_double(self.world.verdicts[self.word_questions[*pair, self.words.metaconcepts[word]]])
            case "Shared", (a,):
                return self.shared(a, word)
            case "MostCommon" | "LeastCommon", (a,):
                return self.commonest(a, word, most=program.operation == "MostCommon")
            case "Choose", options:
                no, yes = torch.stack([*map(self.evaluate, options)], 1)
                return _or_none(torch.stack([no[:i].sum() + yes[i] + no[i + 1 :].sum() for i in range(len(no))]))
        return self.select(program, self.evaluate(program.inputs[0]))

    def select(self, program: Program, members: Tensor) -> Tensor:
        """The sets beyond FALCON's, given their first input. Matrices are [a member, the object in question]."""
        word, chances = program.word or "", members.exp()
        match program.operation:
            case "Exclude":
                return members + _outside(self.evaluate(program.inputs[1]))
            case "RelateAny":
                return _any(members[:, None] + self.related(word))
            case "RelateAtLeast":
                wanted, links = self.evaluate(program.inputs[1]), members[:, None] + self.related(word)
                tails = [_size(own).flip(0).logcumsumexp(0).flip(0) for own in links.T]
                return torch.stack([_sum(wanted + tail) for tail in tails]) if tails else members
            case "Half":
                return members + self.holds(half(word))
            case "AERelateAny":
                return _any(members[:, None] + self.related(f"same_{word}"))
            case "Extreme":
                return _unbeaten(members, self.related(word).T)
            case "Side":
                holds = self.related(word).exp()
                one_way = holds * (1 - holds.T)
                against = -_majority(chances[:, None] * one_way, chances[:, None] * one_way.T)
                return members + _outside(logsigmoid(against))
            case "Nearest" | "Farthest":
                anchor = self.pick(program.inputs[1])
                distances = -_sum(anchor[:, None] + self.related(NEARNESS))
                costs = distances if program.operation == "Nearest" else -distances
                return self.cheapest(members + _outside(anchor), costs)
            case "Middle":
                return self.cheapest(members, chances @ self.distances() ** 2)
            case "Between":
                paths, count = chances @ self.distances(), chances.sum().clamp(min=2)
                longest = (chances @ paths) / count * (1 + DETOUR / (count - 1))
                return _outside(members) + self.less(paths, longest)
        raise NotImplementedError(program.operation)

    def distances(self) -> Tensor:
        return torch.where(self.itself, 0, -self.related(NEARNESS))

    def less(self, left: Tensor, right: Tensor) -> Tensor:
        if self.soft:
            return logsigmoid(right - left)
        return torch.where(right - left > TIE * (left.abs() + right.abs()), 0, NEVER).double()

    def cheapest(self, members: Tensor, costs: Tensor) -> Tensor:
        return _unbeaten(members, torch.where(self.itself, NEVER, self.less(costs[:, None], costs)))

    def values_held(self, attribute: str) -> Tensor:
        """[objects, values]. What facts rule out stays so, though they leave an object no value at all."""
        values = self.value_scores(attribute)
        return torch.where(values < IMPOSSIBLE, NEVER, _exactly_one(values))

    def first_of_each_value(self, program: Program, attribute: str) -> Tensor:
        having = self.evaluate(program)[:, None] + self.values_held(attribute)
        firsts = [_sum(having[i] + _outside(having[:i]).sum(0)) for i in range(self.size)]
        return torch.stack(firsts) if firsts else self.everything

    def shared(self, program: Program, attribute: str) -> Tensor:
        """Every object is outside the set or has the value, and not all of them are outside."""
        members = self.evaluate(program)
        agree = (members[:, None] + self.values_held(attribute)).logaddexp(_outside(members)[:, None]).sum(0)
        return _or_none(agree + _outside(_outside(members).sum() - agree))

    def commonest(self, program: Program, attribute: str, most: bool) -> Tensor:
        having = (self.evaluate(program)[:, None] + self.values_held(attribute)).exp().unbind(1)
        odds = []
        for own in having:
            conditions = [_majority(own, 0 * own)]
            for rival in (other for other in having if other is not own):
                absent = -_majority(rival, 0 * rival)
                conditions.append(_majority(own, rival) if most else _majority(rival, own).maximum(absent))
            odds.append(torch.stack(conditions).amin())
        return torch.stack([*odds, self.everything.sum()]).log_softmax(0)

    def value_scores(self, attribute: str) -> Tensor:
        number = self.words.attributes[attribute]
        first, last = self.code.value_starts[number : number + 2]
        return torch.stack([*map(self.scores, self.code.values[first:last].tolist())], -1)

    def holds(self, concept: str) -> Tensor:
        return self.scores(self.words.concept_numbers[concept])

    def scores(self, number: int) -> Tensor:
        """[objects]"""
        world = self.world
        if number >= len(world.concepts):
            return in_double(world.given_concepts[number - len(world.concepts)])
        return in_double(world.measure.score(world.objects, world.concepts[number])).clamp(min=NEVER)

    def related(self, relation: str) -> Tensor:
        """[anchors, others]. No object is related to itself."""
        world, number = self.world, self.words.relations[relation]
        if number >= len(world.relations):
            scores = world.given_relations[number - len(world.relations)]
        else:
            pairs = world.pairs[:, None, 0] + world.pairs[:, 1] if world.factored else world.pairs
            scores = world.measure.score(pairs, world.relations[number]).clamp(min=NEVER)
        return in_double(scores).reshape(self.size, self.size).masked_fill(self.itself, NEVER)

    def pick(self, program: Program) -> Tensor:
        members = self.evaluate(program).clamp(*PICK_BOUNDS)
        if self.soft or self.size == 0:
            return _exactly_one(members)
        return (self.everything + NEVER).index_fill(0, members.argmax(), 0)

    def value(self, program: Program, attribute: str) -> Tensor:
        values = self.value_scores(attribute)
        if self.size == 0:
            return values.new_zeros(values.shape[1]).log_softmax(0)
        return _sum(self.pick(program)[:, None] + _exactly_one(values))

    def count(self, program: Program) -> Tensor:
        return _size(self.evaluate(program))


def _one_hot(zeros: Tensor, place: int) -> Tensor:
    return zeros.masked_fill(torch.arange(len(zeros), device=zeros.device) != place, NEVER)


def _size(members: Tensor) -> Tensor:
    """Of each size from 0 up, with objects in or out independently."""
    counts, never = members.new_zeros(1), members.new_full((1,), NEVER)
    for inside, outside in zip(members, _not(members), strict=True):
        counts = torch.cat([counts + outside, never]).logaddexp(torch.cat([never, counts + inside]))
    return counts


def _not(log_p: Tensor) -> Tensor:
    return (-log_p.clamp(max=ALMOST_SURE).expm1()).log()


def _sum(terms: Tensor) -> Tensor:
    """Over the first dimension, which may be empty."""
    return terms.logsumexp(0).clamp(min=NEVER)


def _outside(log_p: Tensor) -> Tensor:
    return torch.where(log_p > CERTAIN, NEVER, _not(log_p))


def _any(events: Tensor) -> Tensor:
    """Over the first dimension: some event is the first to happen."""
    none_before = torch.cat([torch.zeros_like(events[:1]), _not(events).cumsum(0)[:-1]])
    return _sum(none_before + events)


def _both(first: Tensor, second: Tensor) -> Tensor:
    return torch.stack([first[0].logaddexp(first[1] + second[0]), first[1] + second[1]])


def _unbeaten(members: Tensor, beats: Tensor) -> Tensor:
    return members + _outside(members[:, None] + beats).sum(0)


def _majority(ayes: Tensor, noes: Tensor) -> Tensor:
    """The log odds of more ayes than noes, where each row casts one vote at most, by the normal approximation."""
    mean, variance = ayes.sum(0) - noes.sum(0), (ayes * (1 - ayes) + noes * (1 - noes) + 2 * ayes * noes).sum(0)
    return LOGISTIC_SCALE * (mean - 0.5) * (variance + LEAST_VARIANCE).rsqrt()


def _or_none(outcomes: Tensor) -> Tensor:
    return torch.cat([outcomes, _outside(_sum(outcomes))[None]])


def _exactly_one(log_p: Tensor) -> Tensor:
    """Which one holds, given that exactly one does: in proportion to the odds."""
    return (log_p - _not(log_p)).log_softmax(-1)


def _no_yes(left: Tensor, comparison: str, right: Tensor) -> Tensor:
    outcomes, joint = torch.arange(len(left), device=left.device), left[:, None] + right
    yes = outcomes[:, None] == outcomes if comparison == "==" else outcomes[:, None] < outcomes
    return torch.stack([_sum(joint[~yes]), _sum(joint[yes])])
