"""One program's instructions, while it is compiled. A node comes after its inputs, and no two nodes are alike."""

from typing import NamedTuple

import numpy as np

from blicket.engine.cpu.compiling import inlined
from blicket.engine.instructions import ALL, AND, EXCLUDE, FILTER, OR

NODE = np.dtype(
    [
        # As in `Code`, but the width leaves out the scene's size.
        *((name, np.int64) for name in ("op", "a", "b", "word", "width")),
        ("reads", np.int64),  # the number of the variable that it reads, as in engine/sharing.py
        ("exact", np.int64),  # the node that gives its exact marginals
        ("place", np.int64),  # on the tape, from its program's start
        # Masks of bits. A fact is one concept, or one relation to one pick. A variable has the bit of its first fact.
        ("fact", np.int64),  # what it reads itself
        ("variable", np.int64),
        ("facts", np.int64),  # what it and its inputs read, within its scope
        ("variables", np.int64),
        ("shared", np.int64),  # the variables that reach it twice
        ("repeated", np.int64),  # those shared by it, or below it through Boolean instructions
        ("opaque", np.int64),  # those that reach it through any other instruction, which mixes objects
        ("dependent", np.bool_),  # whether its members depend on each other
    ],
    align=True,
)
CAPACITY = 1200  # the longest program lowers to 600 nodes, and factoring may take the rest


def constants(*numbers: int) -> list[int]:
    """As int64. numba would compile a function anew for each plain int that it is given."""
    return [*np.array(numbers, np.int64)]


ABSENT, EVERYTHING, NOTHING, FIRST = constants(0, 1, 2, 3)  # every graph starts with three nodes
SIZE, SPLITS = range(2)


class Graph(NamedTuple):
    nodes: np.ndarray
    counts: np.ndarray
    """Its SIZE, and how many SPLITS into cases factoring has made."""


@inlined
def begin(graph: Graph) -> None:
    """Once for all the programs. Each then sets the size back to FIRST."""
    for index, op, inputs in ((ABSENT, -1, ABSENT), (EVERYTHING, ALL, ABSENT), (NOTHING, EXCLUDE, EVERYTHING)):
        _write(graph, index, op, inputs, inputs, -1, 0)
    graph.nodes[ABSENT].place = -1


@inlined
def is_boolean(op: int) -> bool:
    """Whether it is a Boolean function of each object's own memberships and facts."""
    return op in (FILTER, AND, OR, EXCLUDE)


@inlined
def add(graph: Graph, op: int, a: int, b: int, word: int, width: int) -> int:
    """The node with these fields. A full graph takes no more, which its size shows."""
    size = graph.counts[SIZE]
    for index in range(max(a, b) + 1, size):
        node = graph.nodes[index]
        if node.a == a and node.op == op and node.b == b and node.word == word and node.width == width:
            return index
    if size == CAPACITY:
        return NOTHING
    _write(graph, size, op, a, b, word, width)
    graph.counts[SIZE] += 1
    return int(size)


@inlined
def _write(graph: Graph, index: int, op: int, a: int, b: int, word: int, width: int) -> None:
    node = graph.nodes[index]
    node.op, node.a, node.b, node.word, node.width, node.exact = op, a, b, word, width, index
    node.fact = node.variable = node.facts = node.variables = node.shared = node.repeated = node.opaque = 0
    node.dependent = False
