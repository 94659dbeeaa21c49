"""The compiler's marks, and its factoring, against the enumeration of worlds."""

import math
import pickle
from collections import Counter
from random import Random

import numpy as np
import pytest
import torch

from blicket import BlicketError, Program
from blicket.engine import backends
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.engine.compiler import compile_tape, repeat_tape
from blicket.engine.lowering import relations_needed
from blicket.engine.sharing import ENTANGLED, FACTORED, INDEPENDENT, OFF_TAPE
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.grammar.operations import CIRCUIT, NEARNESS, OPERATIONS, Operation, Type
from blicket.grammar.programs import SCENE, reworded, steps
from blicket.grammar.rules import Rules
from blicket.grammar.vocabulary import Role
from blicket.research.bench import load_workload
from blicket.research.datasets.synthetic import random_question
from tests.engine import semantics
from tests.engine.semantics import PICKED
from tests.strategies import ON_SCENES, random_program

pytestmark = pytest.mark.cpu

KINDS = {"color": ["red", "blue", "green"], "shape": ["cube", "ball"]}
KIND_OF = {value: kind for kind, values in KINDS.items() for value in values}
WORDS = Words(["shiny"], KINDS, ["left", "above", NEARNESS])
FEW = {Role.CONCEPT: [*WORDS.concepts], Role.ATTRIBUTE: [*KINDS], Role.RELATION: ["left", "left", "above"]}
READ_WHOLE = "Query", "AEQuery", "Identify", "Shared"


def mark(text, words=WORDS):
    return compile_tape([Program.parse(text)], words, [3]).sharing[0]


class Undecided(Exception):
    """The world does not yet say this: a variable, and the probability of each of its values."""


class PartialWorld(semantics.World):
    """It raises `Undecided` for a variable that has no value in `decided`."""

    def __init__(self, scene, scope, decided):
        self.scene, self.scope, self.decided, self.things = scene, scope, decided, scene.objects

    def is_true(self, variable, p):
        if variable not in self.decided:
            raise Undecided(variable, {True: p, False: 1 - p})
        return self.decided[variable]

    def value(self, attribute, x):
        if (attribute, x) not in self.decided:
            raise Undecided((attribute, x), self.scene.chances(attribute, x, self.scope))
        return self.decided[attribute, x]

    def holds(self, concept, x):
        if concept in KIND_OF:
            return self.value(KIND_OF[concept], x) == concept
        return self.is_true((concept, x), self.scene.concepts[WORDS.concepts[concept], x])

    def is_related(self, word, x, anchor):
        name = f"same_{word}" if word in KINDS else word
        return self.is_true((name, anchor, x), self.scene.relations[WORDS.relations[name], anchor, x])

    def distance(self, anchor, x):
        return 0 if anchor == x else -math.log(self.scene.relations[WORDS.relations[NEARNESS], anchor, x])

    def pick(self, objects):
        return self.scene.pick(objects)


class Enumeration:
    """A scene of random scores. Its worlds branch on a variable when a program first reads it."""

    def __init__(self, draw, size):
        self.objects, self.picks = range(size), {}
        self.concepts = np.array([[draw.uniform(0.05, 0.8) for _ in range(size)] for _ in WORDS.concepts])
        self.relations = np.array([draw.uniform(0.05, 0.95) for _ in range(len(WORDS.relations) * size**2)])
        self.relations = self.relations.reshape(-1, size, size)

    def outcomes(self, program):
        """The probability of each answer, or of each object being in the set."""
        scope, totals, worlds = [*self.scope(program)], Counter(), [({}, 1.0)]
        while worlds:
            world, weight = worlds.pop()
            try:
                answer = PartialWorld(self, scope, world).evaluate(program)
            except Undecided as undecided:
                variable, chances = undecided.args
                worlds += [(world | {variable: value}, weight * p) for value, p in chances.items() if p > 1e-12]
            else:
                totals.update(dict.fromkeys(answer if program.type is Type.OBJECTS else [answer], weight))
        return totals

    def scope(self, program):
        """Its steps, without those of the sets that are picked from."""
        yield program
        for place, part in enumerate(program.inputs):
            if place not in PICKED.get(program.operation, ()) and program.operation != "Object":
                yield from self.scope(part)

    def pick(self, program):
        if program not in self.picks:
            marginals = self.outcomes(program)
            self.picks[program] = max(self.objects, key=lambda i: round(marginals[i], 9))
        return self.picks[program]

    def chances(self, kind, i, scope):
        scores = {value: self.concepts[WORDS.concepts[value], i] for value in KINDS[kind]}
        if any(step.operation in READ_WHOLE and (step.word or "shape") == kind for step in scope):
            odds = {value: p / (1 - p) for value, p in scores.items()}
            return {value: own / sum(odds.values()) for value, own in odds.items()}
        named = {value: p for value, p in scores.items() if any(step.concept == value for step in scope)}
        total = sum(named.values())
        return {value: p / max(1, total) for value, p in named.items()} | {None: 1 - total}

    def distribution(self, program, width):
        """As a register has it."""
        places = range(width)
        if program.operation == "Choose":
            places = [*(option.word for option in program.inputs), None]
        elif program.type is Type.VALUE:
            places = [*KINDS[program.word or "shape"], None][:width]
        outcomes = self.outcomes(program)
        return [outcomes[place] for place in places]


def random_set(draw, depth):
    """Any Boolean function of filters, relations and picks, which is what the compiler factors."""
    name = draw.choice(["Filter", "Filter", "Union", "Union", "Intersection", "Exclude", "Relate", "Unique"])
    if depth == 0:
        return draw.choice([SCENE, *[Program("Filter", (SCENE,), "red")] * 5])
    inputs = [random_set(draw, depth - 1 if name not in PICKED else 0) for _ in OPERATIONS[name].inputs]
    return Program(name, tuple(inputs), "word" if OPERATIONS[name].word else None)


def random_programs(draw, count):
    names = [name for name in ON_SCENES if OPERATIONS[name].result not in (Type.OPTION, Type.TIMES)]
    for _ in range(count):
        sets = random_set(draw, draw.randint(1, 3)), random_set(draw, draw.randint(1, 2))
        for program in (
            *(random_program(draw, draw.choice(names), draw.randint(0, 2)) for _ in range(3)),
            random_question(draw, draw.randint(0, 2)),
            Program(draw.choice(["CountEqual", "CountLessThan", "Union", "Exclude"]), sets),
        ):
            yield reworded(program, lambda word, role: draw.choice(FEW.get(role, [word])))


def check_against_enumeration(seed, count):
    draw = Random(seed)
    programs = [*random_programs(draw, count)]
    scenes = [Enumeration(draw, 2 if len(program.postfix) > 9 else draw.randint(2, 3)) for program in programs]
    tape = compile_tape(programs, WORDS, [len(scene.objects) for scene in scenes], keep_sets=True)
    concepts = np.concatenate([scene.concepts for scene in scenes], 1)
    relations = np.concatenate([scene.relations.reshape(len(WORDS.relations), -1) for scene in scenes], 1)
    world = World.given(torch.from_numpy(concepts).log(), torch.from_numpy(relations).log())
    registers, results = backends.run(tape, world, "torch").exp().numpy(), iter(tape.step_results())
    for number, (program, scene) in enumerate(zip(programs, scenes, strict=True)):
        places = [(step, next(results)) for step in steps(program)] + [(program, tape.code.start[number + 1] - 1)]
        for step, place in dict.fromkeys(places) if tape.sharing[number] <= FACTORED else ():
            got = registers[tape.code.offset[place] :][: tape.code.width[place]]
            assert got == pytest.approx(scene.distribution(step, len(got)), abs=1e-6), (step, program)
    return np.bincount(tape.sharing)


def test_every_step_of_a_program_that_is_marked_exact_has_the_weight_of_its_worlds():
    assert min(check_against_enumeration(seed=0, count=120)[: ENTANGLED + 1]) > 80


@pytest.mark.parametrize(("backend", "count"), [("torch", 60), ("fused", 60), ("triton", 3)], indirect=["backend"])
@pytest.mark.parametrize("soft", [False, True])
def test_factored_programs_keep_their_answers_and_gradients_in_single_precision(backend, count, soft):
    """A slope along a random direction stands for the gradient."""
    draw, _ = Random(1), torch.manual_seed(1)
    programs = [program for program in random_programs(draw, count) if mark(str(program)) == FACTORED]
    tape = compile_tape(programs, WORDS, [draw.randint(0, 4) for _ in programs])
    shapes = (len(WORDS.concepts), tape.object_count), (len(WORDS.relations), tape.pair_count)
    scores, directions = ([make(shape, dtype=torch.float64) for shape in shapes] for make in (torch.rand, torch.randn))

    def answers(distance, backend, dtype):
        moved = [(0.05 + 0.9 * own).log() + distance * way for own, way in zip(scores, directions, strict=True)]
        world = World.given(*(part.to(dtype) for part in moved))
        return backends.run(tape, world, backend, soft)[: tape.answer_starts[-1]].exp().double()

    distance, weights = torch.zeros((), requires_grad=True), torch.randn(tape.answer_starts[-1]).double()
    found = answers(distance, backend, torch.float32)
    ahead, behind = (answers(step, "torch", torch.float64) for step in (1e-7, -1e-7))
    torch.testing.assert_close(found, ahead, atol=1e-5, rtol=0)
    (found @ weights).backward()
    assert distance.grad.item() == pytest.approx(float((ahead - behind) @ weights) / 2e-7, rel=1e-3)


RED, BLUE, CUBE = (f"Filter(Scene(), {word})" for word in ("red", "blue", "cube"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Count(Filter(Relate({RED}, left), red))", INDEPENDENT),
        (f"Query(Filter(Relate(Relate({RED}, left), left), blue), color)", INDEPENDENT),
        (f"And(Exist({RED}), Not(Exist({CUBE})))", INDEPENDENT),
        (f"Query(Filter(RelateAny({RED}, left), cube), color)", INDEPENDENT),
        (f"Query(Nearest({RED}, {RED}), color)", INDEPENDENT),
        ("Count(RelateAny(Scene(), left))", INDEPENDENT),
        ("Count(Between(Scene()))", INDEPENDENT),
        (f"Shared({CUBE}, color)", INDEPENDENT),
        (f"Count(Filter({RED}, blue))", FACTORED),
        (f"CountEqual({CUBE}, {CUBE})", FACTORED),
        (f"CountLessThan(Relate({RED}, left), Filter(Relate({CUBE}, left), red))", FACTORED),
        (f"AEQuery({RED}, {CUBE}, color)", FACTORED),
        (f"And(Exist(Union({RED}, {BLUE})), Exist({CUBE}))", FACTORED),
        (f"And(Exist({RED}), Exist({BLUE}))", ENTANGLED),
        (f"Exist(RelateAny({RED}, left))", ENTANGLED),
        (f"Query(Filter(Extreme({RED}, left), red), shape)", ENTANGLED),
        (f"Shared({RED}, color)", ENTANGLED),
        ("MostCommon(Scene(), color)", ENTANGLED),
        (f"Middle({RED})", ENTANGLED),
        (f"Union(Relate({RED}, left), Union(Relate({BLUE}, left), Relate({CUBE}, left)))", ENTANGLED),
        (f"LessThan(Count({RED}), Number(2))", OFF_TAPE),
    ],
)
def test_the_marks(text, expected):
    assert mark(text) == expected
    assert repeat_tape(Program.parse(text), WORDS, np.array([2, 0, 3])).sharing.tolist() == [expected] * 3


def test_no_program_like_clevrs_needs_a_circuit():
    programs, sizes = load_workload()
    assert compile_tape(programs, Words([], CLEVR_KINDS, CLEVR_RELATIONS), sizes).sharing.max() == FACTORED


def test_a_value_of_two_attributes_has_the_rivals_of_the_first():
    words = Words([], {"color": ["red", "orange"], "fruit": ["orange", "lime"]}, [])
    assert mark("Count(Filter(Filter(Scene(), orange), lime))", words) == INDEPENDENT
    assert mark("Count(Filter(Filter(Scene(), orange), red))", words) == FACTORED


@pytest.mark.parametrize(("count", "expected"), [(3, FACTORED), (24, ENTANGLED)])
def test_factoring_gives_up_on_exponentially_many_cases(count, expected):
    text = "Scene()"
    for number in range(count):
        text = f"Intersection({text}, Union(Filter(Scene(), w{number}), Exclude(Scene(), Filter(Scene(), w{number}))))"
    assert mark(f"Filter({text}, w0)", Words([f"w{number}" for number in range(count)], {}, [])) == expected


def test_a_program_with_more_facts_than_bits_is_left_to_a_circuit():
    words, text = Words([f"w{number}" for number in range(70)], {}, []), "Scene()"
    for word in words.concepts:
        text = f"Filter({text}, {word})"
    assert mark(f"Count({text})", words) == ENTANGLED


def test_the_words_of_a_program_off_the_tape_are_checked():
    words = Words([], {"digit": range(10)}, ["left"], quantities=["width"])
    assert mark("Add(Sum(Filter(Scene(), 3), digit), Max(Scene(), width))", words) == OFF_TAPE
    assert relations_needed(Program.parse("Sum(Relate(Scene(), left), digit)"), words) == ["left"]
    for text, problem in [
        ("Sum(Scene(), digits)", "digits"),
        ("Sum(Filter(Scene(), red), digit)", "red"),
        ("Query(Scene(), width)", "no list of values"),
    ]:
        with pytest.raises(BlicketError, match=problem):
            mark(text, words)


def test_a_word_that_rules_derive_takes_a_program_off_the_tape():
    rules = Rules("tall(X) :- red(X). beside(X, Y) :- left(X, Y).", [], ["left"], KINDS)
    words = Words([], KINDS, ["left"], rules=rules)
    texts = "Filter(Scene(), tall)", f"Query(Relate({RED}, beside), shape)", f"Relate({RED}, left)"
    assert [mark(text, words) for text in texts] == [OFF_TAPE, OFF_TAPE, INDEPENDENT]
    with pytest.raises(BlicketError, match="beside"):
        mark("Filter(Scene(), beside)", words)


def test_a_step_that_was_lowered_before_is_still_no_question():
    mark(f"Choose(Option(Exist({RED}), red), Option(Exist({CUBE}), cube))")
    with pytest.raises(BlicketError, match="is no question"):
        mark(f"Option(Exist({RED}), red)")


def test_an_operation_that_is_defined_anew_is_lowered_anew(monkeypatch):
    for count in 3, 1:
        monkeypatch.setitem(OPERATIONS, "Own", Operation((Type.TRUTH,) * count, None, Type.TRUTH, CIRCUIT))
        program = Program("Own", (Program.parse(f"Exist({RED})"),) * count)
        assert compile_tape([program, SCENE], WORDS, [2, 2]).sharing.tolist() == [OFF_TAPE, INDEPENDENT]
    monkeypatch.undo()
    with pytest.raises(BlicketError, match="not defined in this process"):
        compile_tape([program], pickle.loads(pickle.dumps(WORDS)), [2])


def test_programs_that_differ_in_words_have_one_shape():
    red, cube = (Program.parse(f"Count({text})") for text in (RED, CUBE))
    assert red.shape == cube.shape == ("Scene", "Filter", "Count")
    assert (red.words, red != cube) == ((None, "red", None), True)
    assert {pickle.loads(pickle.dumps(red))} == {red}
