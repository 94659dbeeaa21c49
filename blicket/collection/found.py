"""What a search gives back."""

from dataclasses import dataclass

from blicket.answers.records import Box
from blicket.common.serializing import Serializable


@dataclass(frozen=True)
class Found(Serializable):
    picture: str
    """The file's absolute path."""
    probability: float
    """That the picture holds what was described."""
    boxes: tuple[Box, ...]
    """The objects that fit the description, the likeliest first."""
    box_probabilities: tuple[float, ...]
