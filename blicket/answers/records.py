"""An answer as plain data: its value and its steps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from blicket.common.serializing import Serializable
from blicket.grammar.programs import Program

Box = tuple[float, ...]
Value = bool | int | str | tuple[str, ...] | None


def spoken(value: Value) -> str:
    if isinstance(value, tuple):
        return ", ".join(value) or "none is known"
    return ("no", "yes")[value] if isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class Step(Serializable):
    """One operation of a program. `objects` is each object's probability of being in the set that it gave."""

    operation: str
    word: str | None
    objects: tuple[float, ...] | None
    """None for a step that gives no set. It has a `value` and a `probability` instead, as an answer has."""
    value: Value = None
    probability: float | None = None


@dataclass(frozen=True)
class AnswerData(Serializable):
    """The fields of an `Answer`, which documents them. The renderers take this, so they need not import it."""

    value: Value
    probability: float
    program: Program | None = None
    trace: tuple[Step, ...] = field(default=(), repr=False)
    boxes: tuple[Box, ...] = field(default=(), repr=False)
    reason: str | None = None
    parser: str | None = field(default=None, compare=False)
    confidence: float = field(default=1.0, compare=False)
    source: str | None = field(default=None, compare=False)
    facts: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __str__(self) -> str:
        if self.value is None:
            return f"no answer: {self.reason}"
        if isinstance(self.value, tuple):
            return spoken(self.value)
        note = ", predicted" if self.source == "predicted" else ""
        return f"{spoken(self.value)} ({self.probability:.1%}{note})"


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
