"""Lessons as statements, for the tests that are not about English."""

from functools import reduce

from blicket import Program, teaching
from blicket.grammar.programs import SCENE
from blicket.grammar.statements import Defines


def defines(name, objects):
    """`objects` is a program's notation, or words that all hold: "small red cube"."""
    if "(" in objects:
        return Defines(name, Program.parse(objects))
    return Defines(name, reduce(lambda scope, word: Program("Filter", (scope,), word), objects.split(), SCENE))


def teach(reasoner, *statements, scenes=()):
    with reasoner._knowledge.transaction(write=True):
        return teaching.teach(reasoner._knowledge, lambda: reasoner._model, "a lesson", statements, scenes)
