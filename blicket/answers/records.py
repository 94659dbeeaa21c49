"""An answer as plain data, and its steps arranged as a tree for the renderers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from blicket.common.serializing import Serializable
from blicket.grammar.programs import Program

Box = tuple[float, ...]
Value = bool | int | float | str | tuple[str, ...] | None

LIKELY, POSSIBLE = 0.5, 0.05  # thresholds on an object's probability of being in a set
FORK, LAST, THROUGH, CLEAR = "├", "└", "│", " "  # the guides that draw a tree's lines
MAX_INDENT = 12  # levels of the tree


def value_text(value: Value) -> str:
    if isinstance(value, tuple):
        return ", ".join(value) or "none is known"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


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
class Item(Serializable):
    """One object of an answer that lists. `object` is its number in the trace."""

    name: str
    object: int
    box: Box | None
    """None in a scene of facts."""
    probability: float
    """That it belongs in the list, and has this name."""


@dataclass(frozen=True)
class Fired(Serializable):
    """A rule that derived a fact in the likeliest world. Objects go by their numbers in the trace.

    In that world, each fact holds if it is more likely than not. So a head that is likely only through many doubtful
    derivations has no such record.
    """

    fact: str
    rule: str
    bindings: dict[str, int | float | str]
    """The value of each of the rule's variables."""
    conditions: tuple[str, ...]
    """The rule's body, with those values put in."""

    def __str__(self) -> str:
        reason = f", since {', '.join(self.conditions)}" if self.conditions else ""
        return f"{self.fact} holds by `{self.rule}`{reason}."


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
    rests_on: dict[str, tuple[str, ...]] = field(default_factory=dict, compare=False, repr=False)
    notes: tuple[str, ...] = field(default=(), compare=False, repr=False)
    items: tuple[Item, ...] = field(default=(), repr=False)
    fired: tuple[Fired, ...] = field(default=(), compare=False, repr=False)
    approximation: str | None = field(default=None, compare=False)
    failed_step: int | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        if self.value is None:
            return f"no answer: {self.reason}"
        if isinstance(self.value, tuple) and self.trace[1:] and self.trace[-2].objects is not None:
            counts = Counter(item.name for item in self.items)
            return ", ".join(name + f" ({count})" * (count > 1) for name, count in counts.items()) or "nothing"
        if isinstance(self.value, tuple):
            return value_text(self.value)
        note = ", predicted" if self.source == "predicted" else ", approximate" if self.approximation else ""
        return f"{value_text(self.value)} ({self.probability:.1%}{note})"


@dataclass(frozen=True, eq=False)
class Node:
    """A step with its part of the program and the nodes of its inputs."""

    number: int
    """Its index in the trace."""
    program: Program
    step: Step
    inputs: tuple[Node, ...]

    @property
    def title(self) -> str:
        return f"{self.step.operation} {self.step.word or ''}".rstrip()

    @cached_property
    def members(self) -> tuple[float, ...]:
        """Each object's probability of being in its set. If it gives no set, the maximum over its inputs."""
        if self.step.objects is not None:
            return self.step.objects
        return tuple(map(max, zip(*filter(None, (node.members for node in self.inputs)), strict=True)))

    @property
    def said(self) -> str:
        """Its value as text. An empty list of objects is a finding, where one of words is a gap in what is known."""
        lists_objects = any(node.step.objects is not None for node in self.inputs)
        return "nothing" if lists_objects and self.step.value == () else value_text(self.step.value)

    @property
    def result(self) -> str:
        """Its value and probability as text. Empty for a step that gives a set."""
        step = self.step
        if step.probability is None:
            return ""
        return "no answer" if step.value is None else f"{self.said} ({step.probability:.1%})"

    def likeliest_objects(self, limit: int, including: Iterable[int] = ()) -> list[int]:
        """The objects to display: all if there are at most `limit`, or else the likeliest and `including`."""
        members = self.members
        if len(members) <= limit:
            return [*range(len(members))]
        ranked = sorted(range(len(members)), key=lambda number: -members[number])
        return sorted({ranked[0], *including, *(number for number in ranked[:limit] if members[number] >= POSSIBLE)})

    def rows(self, guides: str = "") -> Iterator[tuple[str, Node]]:
        """This node and all below it in display order, each with the guides that go before it."""
        yield guides[-MAX_INDENT:], self
        above = guides.replace(FORK, THROUGH).replace(LAST, CLEAR)
        for node in self.inputs:
            yield from node.rows(above + (LAST if node is self.inputs[-1] else FORK))


def step_tree(answer: AnswerData) -> Node | None:
    """The root of the answer's tree of steps, or None if the question was never run."""
    steps = enumerate(answer.trace)

    def node(program: Program) -> Node:
        inputs = tuple(map(node, program.inputs))
        number, step = next(steps)
        return Node(number, program, step, inputs)

    return node(answer.program) if answer.program and answer.trace else None
