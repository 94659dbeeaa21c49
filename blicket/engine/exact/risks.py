"""How far each fact can put a tape off, which takes every use of it for a new fact.

In a world, a use of a fact is live if the filters and the relations between it and the answer all hold. A fact with one
live use does no harm. With m > 1, the tape differs from the truth at most m times as often as the fact is wrong.
"""

from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np

from blicket.engine.exact.scopes import Block
from blicket.grammar.operations import OBJECTS, Logic
from blicket.grammar.programs import Program, steps

SPREADING = {"RelateAny", "AERelateAny", "RelateAtLeast", "Extreme"}  # one member of the input bears on many objects


class Uses(NamedTuple):
    """The moments of the numbers of live uses of a set's members."""

    means: np.ndarray
    """[scenes, objects]"""
    products: np.ndarray
    """[scenes, objects, objects]"""

    @property
    def squares(self) -> np.ndarray:
        return self.products.diagonal(axis1=1, axis2=2)

    def within(self, members: np.ndarray, are_independent: bool) -> "Uses":
        """Those that are left if each object must be in a further set."""
        ones, others, each = members[:, :, None], members[:, None], np.arange(members.shape[1])
        both = (np.multiply if are_independent else np.minimum)(ones, others)
        both[:, each, each] = members
        return Uses(self.means * members, self.products * both)

    def through(self, links: np.ndarray) -> "Uses":
        """Those of the objects that these are linked to. `links` are [scenes, those, these]."""
        products, each = links @ self.products @ links.transpose(0, 2, 1), np.arange(links.shape[1])
        products[:, each, each] += ((links * (1 - links)) @ self.squares[:, :, None])[:, :, 0]
        return Uses((links @ self.means[:, :, None])[:, :, 0], products)

    def beside(self, other: "Uses") -> "Uses":
        """Their sums, by Cauchy and Schwarz, since the two may go together."""
        mixed = np.sqrt(self.squares[:, :, None] * other.squares[:, None])
        return Uses(self.means + other.means, self.products + other.products + mixed + mixed.transpose(0, 2, 1))


def risks_of(program: Program, chances: dict[Block, np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
    """[scenes, facts]: the error that each may cause, and the error given that it is used.

    The program picks nothing. `chances` are [scenes, objects] or [scenes, anchors, others], in the order of the facts.
    """
    walk, shape = _Walk(program, chances, size), (len(next(iter(chances.values()))), size, size)
    # A set's members are answers of their own, so they are never used together.
    together = np.eye(size, dtype=np.float32) if program.type is OBJECTS else np.float32(1)
    walk.visit(program, Uses(np.ones(shape[:2], np.float32), np.broadcast_to(together, shape)))
    flat, means, norms = (
        np.concatenate([table.reshape(shape[0], -1) for table in tables.values()], 1)
        for tables in (chances, walk.means, walk.norms)
    )
    doubts, squares = np.minimum(flat, 1 - flat), norms**2
    uses = np.divide(squares, means, out=np.ones_like(means), where=means > 0)
    return (doubts * (squares - means).clip(0, means)).astype(float), doubts * uses


def block_of(step: Program) -> Block | None:
    if step.operation in SPREADING:
        return Block("relation", step.word or "")
    return Block("concept", step.concept) if step.concept else None


class _Walk:
    """From the answer down, it adds up each fact's mean number of live uses, and the root of its mean square."""

    def __init__(self, program: Program, chances: dict[Block, np.ndarray], size: int) -> None:
        counts, self._size = Counter(map(block_of, steps(program))), size
        # The conditions of a use must be independent, so a word that is read twice is taken to hold wherever it can.
        self._chances = {block: own if counts[block] == 1 else np.ceil(own) for block, own in chances.items()}
        self.means, self.norms = ({block: np.zeros_like(own) for block, own in chances.items()} for _ in range(2))
        self._members = cache(self._upper_bounds)

    def visit(self, step: Program, uses: Uses) -> None:
        inputs, block = step.inputs, block_of(step)
        if block and step.concept:
            members = self._members(inputs[0])
            self._note(block, uses.means * members, uses.squares * members)
            self.visit(inputs[0], uses.within(self._chances[block], True))
        elif block:
            is_rivalry = step.operation == "Extreme"  # where the object in question is the anchor
            axes, own = ((0, 2, 1), self._within(uses, inputs[0])) if is_rivalry else ((0, 1, 2), uses)
            members = self._members(inputs[0])[:, :, None]
            self._note(block, *((members * moment[:, None]).transpose(axes) for moment in (own.means, own.squares)))
            linked = own.through(self._chances[block].transpose(axes))
            self.visit(inputs[0], uses.beside(linked) if is_rivalry else linked)
        elif step.type is OBJECTS and step.traits.logic in (Logic.AND, Logic.AND_NOT):
            self.visit(inputs[0], self._within(uses, inputs[1]) if step.traits.logic is Logic.AND else uses)
            self.visit(inputs[1], self._within(uses, inputs[0]))
        else:
            for part in inputs:
                self.visit(part, uses)

    def _note(self, block: Block, means: np.ndarray, squares: np.ndarray) -> None:
        self.means[block] += means
        self.norms[block] += np.sqrt(squares)

    def _within(self, uses: Uses, objects: Program) -> Uses:
        return uses.within(self._members(objects), SPREADING.isdisjoint(objects.shape))

    def _upper_bounds(self, objects: Program) -> np.ndarray:
        """[scenes or 1, objects]: upper bounds on the probabilities of being in the set."""
        if objects.operation == "Object":
            return (np.arange(self._size)[None] == int(objects.word or 0)).astype(np.float32)
        if not objects.inputs:
            return np.ones((1, self._size), np.float32)
        members, logic = self._members(objects.inputs[0]), objects.traits.logic
        if (block := block_of(objects)) and objects.operation != "Extreme":
            own = self._chances[block]
            members = members * own if objects.concept else (members[:, None] @ own)[:, 0]
        elif logic in (Logic.AND, Logic.OR):
            members = (np.multiply if logic is Logic.AND else np.add)(members, self._members(objects.inputs[1]))
        return members.clip(max=1)
