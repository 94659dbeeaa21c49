"""Learn a visual word from one picture and a sentence, and reason with it."""

from typing import TYPE_CHECKING, Any

from blicket.answers.answer import Answer
from blicket.collection.corrections import Label
from blicket.common.lazy import importing
from blicket.errors import (
    BadPicture,
    BlicketError,
    BusyKnowledgeBase,
    Conflict,
    DamagedKnowledgeBase,
    HubError,
    KnowledgeBaseError,
    MissingPart,
    ModelChanged,
    NeedlessPicture,
    ReadOnly,
    UnknownWord,
    UnreadableText,
    UnseenWord,
)
from blicket.grammar.own_operations import operation
from blicket.grammar.programs import Program
from blicket.reasoner import Reasoner

if TYPE_CHECKING:
    from blicket.collection.sheet import contact_sheet
    from blicket.engine import Scene

__all__ = [
    "Answer",
    "BadPicture",
    "BlicketError",
    "BusyKnowledgeBase",
    "Conflict",
    "DamagedKnowledgeBase",
    "HubError",
    "KnowledgeBaseError",
    "Label",
    "MissingPart",
    "ModelChanged",
    "NeedlessPicture",
    "Program",
    "ReadOnly",
    "Reasoner",
    "Scene",
    "UnknownWord",
    "UnreadableText",
    "UnseenWord",
    "contact_sheet",
    "operation",
]


def __getattr__(name: str) -> Any:
    if name == "Scene":  # the engine imports torch, which reading a knowledge base does not need
        with importing:
            from blicket.engine import Scene

        return Scene
    if name == "contact_sheet":
        with importing:
            from blicket.collection.sheet import contact_sheet

        return contact_sheet
    raise AttributeError(f"module 'blicket' has no attribute {name!r}")
