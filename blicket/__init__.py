"""Learn a visual word from one picture and a sentence, and reason with it."""

from typing import TYPE_CHECKING, Any

from blicket.answer import Answer
from blicket.errors import BlicketError
from blicket.grammar.programs import Program
from blicket.reasoner import Reasoner

if TYPE_CHECKING:
    from blicket.engine import Scene

__all__ = ["Answer", "BlicketError", "Program", "Reasoner", "Scene"]


def __getattr__(name: str) -> Any:
    if name == "Scene":  # the engine imports torch, which reading a knowledge base does not need
        from blicket.engine import Scene

        return Scene
    raise AttributeError(f"module 'blicket' has no attribute {name!r}")
