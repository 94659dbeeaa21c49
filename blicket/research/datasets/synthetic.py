"""Random programs in CLEVR's words, about as long as CLEVR's own."""

from random import Random

from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.grammar.operations import FALCON_OPERATIONS, Type
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.vocabulary import Role

QUESTIONS = [operation for operation, signature in FALCON_OPERATIONS.items() if signature.result is not Type.OBJECTS]
LINKS = ["Relate"] * 5 + ["AERelate", "Intersection", "Union"]


def random_question(draw: Random, hops: int) -> Program:
    """`hops` is how many relations or set operations lead to the objects that it asks about."""
    return _apply(draw, draw.choice(QUESTIONS), hops)


def _apply(draw: Random, operation: str, hops: int) -> Program:
    sets, role = FALCON_OPERATIONS[operation].inputs, FALCON_OPERATIONS[operation].word
    inputs = tuple(_objects(draw, hops if index == 0 else 0) for index in range(len(sets)))
    word = role and draw.choice(CLEVR_RELATIONS if role is Role.RELATION else list(CLEVR_KINDS))
    return Program(operation, inputs, word)


def _objects(draw: Random, hops: int) -> Program:
    objects = _apply(draw, draw.choice(LINKS), hops - 1) if hops else SCENE
    for values in draw.sample(list(CLEVR_KINDS.values()), draw.randint(1, 3)):
        objects = Program("Filter", (objects,), draw.choice(values))
    return objects
