"""What a tape runs against: embeddings for the measure to score, and scores that are given."""

from typing import NamedTuple

from torch import Tensor, aminmax, is_grad_enabled, stack

from blicket.engine.measures import Box, Measure
from blicket.errors import BlicketError

# Stand-ins for log 0 and log 1, so that no infinity reaches a sum or a gradient.
NEVER = -1e5
ALMOST_SURE = -1e-12
IMPOSSIBLE = NEVER / 2  # what lies below this has NEVER among its factors
CERTAIN = -1e-9  # what lies above this has an impossible opposite
# When one object of a set is picked, all beyond either bound tie, so that rounding does not choose.
PICK_BOUNDS = (IMPOSSIBLE, CERTAIN)
# It stands for an answer that no embeddings could make right, which would otherwise dominate a mean loss.
ALMOST_NEVER = -27.6
LEAST_CHANCE = 1e-280  # below it, a circuit's doubles may have lost terms, so a loss is worked out in logarithms
LARGEST = 2.0**50  # in an embedding, so that a sum of squares fits single precision

TIE = 1e-5  # distances that differ by this share of their sum are equal
DETOUR = 0.2  # a path through what lies between two objects is longer than the direct one by less than this share
LOGISTIC_SCALE = 1.7  # sigmoid(1.7 z) is within 0.01 of the normal distribution function
LEAST_VARIANCE = 1e-3  # of a tally; small enough that a lead of one among facts is CERTAIN


class World(NamedTuple):
    """The words that have embeddings are numbered first, then those whose log probabilities are given.

    A scene's pairs (anchor, other) go row by row, and the scenes end to end.
    """

    measure: Measure
    objects: Tensor
    """[objects, dim]"""
    pairs: Tensor
    """[pairs, dim]; or factored, [objects, 2, dim], where the pair (i, j) is pairs[i, 0] + pairs[j, 1]."""
    concepts: Tensor
    """[embedded concepts, width]"""
    relations: Tensor
    """[embedded relations, width]"""
    given_concepts: Tensor
    """[given concepts, objects]"""
    given_relations: Tensor
    """[given relations, pairs]"""
    verdicts: Tensor | None = None
    """[questions about words, 2]: no and yes."""

    @staticmethod
    def given(concepts: Tensor, relations: Tensor) -> "World":
        """One in which nothing is embedded."""
        points, boxes = concepts.new_empty(0, 1), concepts.new_empty(0, 2)
        return World(Box(), points, points, boxes, boxes, concepts, relations)

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """Those that scores come from."""
        return self[1:-1]

    @property
    def needs_gradients(self) -> bool:
        return is_grad_enabled() and any(tensor is not None and tensor.requires_grad for tensor in self[1:])

    @property
    def factored(self) -> bool:
        return self.pairs.ndim == 3

    def check_numbers(self) -> None:
        """Reads from the device once."""
        names = "objects", "pairs", "concept_embeddings", "relation_embeddings"
        filled = {name: tensor.detach() for name, tensor in zip(names, self.tensors, strict=False) if tensor.numel()}
        extremes = stack([stack(aminmax(tensor)) for tensor in filled.values()]).tolist() if filled else []
        for name, (low, high) in zip(filled, extremes, strict=True):
            if not -LARGEST < low <= high < LARGEST:
                raise BlicketError(f"`{name}` holds NaN or infinite numbers, or numbers beyond {LARGEST:.0e}.")
