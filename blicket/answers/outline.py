"""An answer's steps as a tree, with the last step at the root."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from blicket.answers.records import AnswerData, Step, spoken
from blicket.grammar.programs import Program

DEEPEST = 12  # levels that are indented
FORK, LAST, THROUGH, CLEAR = "├", "└", "│", " "
LIKELY, POSSIBLE = 0.5, 0.05


@dataclass(frozen=True, eq=False)
class Node:
    number: int
    """Its place in the trace."""
    program: Program
    step: Step
    inputs: tuple[Node, ...]

    @property
    def title(self) -> str:
        return f"{self.step.operation} {self.step.word or ''}".rstrip()

    @cached_property
    def members(self) -> tuple[float, ...]:
        """Its set or, where it gives none, the objects that it is about."""
        if self.step.objects is not None:
            return self.step.objects
        return tuple(map(max, zip(*filter(None, (node.members for node in self.inputs)), strict=True)))

    @property
    def result(self) -> str:
        """Of a step that gives no set."""
        step = self.step
        if step.probability is None:
            return ""
        return "no answer" if step.value is None else f"{spoken(step.value)} ({step.probability:.1%})"

    def likeliest(self, most: int, besides: Iterable[int] = ()) -> list[int]:
        """All of its objects if they are few, or else the likeliest of those that may be in its set."""
        members = self.members
        if len(members) <= most:
            return [*range(len(members))]
        ranked = sorted(range(len(members)), key=lambda number: -members[number])
        return sorted({ranked[0], *besides, *(number for number in ranked[:most] if members[number] >= POSSIBLE)})

    def rows(self, guides: str = "") -> Iterator[tuple[str, Node]]:
        """Each step from here down, after the lines that join it to those above."""
        yield guides[-DEEPEST:], self
        above = guides.replace(FORK, THROUGH).replace(LAST, CLEAR)
        for node in self.inputs:
            yield from node.rows(above + (LAST if node is self.inputs[-1] else FORK))


def outline(answer: AnswerData) -> Node | None:
    """None for a question that was never run."""
    steps = enumerate(answer.trace)

    def node(program: Program) -> Node:
        inputs = tuple(map(node, program.inputs))
        number, step = next(steps)
        return Node(number, program, step, inputs)

    return node(answer.program) if answer.program and answer.trace else None
