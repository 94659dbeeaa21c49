"""An answer as plain data: its value and its steps."""

from dataclasses import dataclass, field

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
