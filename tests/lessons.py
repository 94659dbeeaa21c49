"""Lessons as statements, for the tests that are not about English."""

from functools import reduce

from blicket import Program
from blicket.grammar.programs import SCENE
from blicket.grammar.statements import Defines
from blicket.reasoning.teach import teach_statements


def defines(name, objects):
    """`objects` is a program's notation, or words that all hold: "small red cube"."""
    if "(" in objects:
        return Defines(name, Program.parse(objects))
    return Defines(name, reduce(lambda scope, word: Program("Filter", (scope,), word), objects.split(), SCENE))


def teach(reasoner, *statements, scenes=()):
    return teach_statements(reasoner._state, "a lesson", statements, scenes)
