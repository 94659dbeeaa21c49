"""The learner for an attribute space: it decides which attributes a word is about, and puts it at its examples."""

import math
from collections.abc import Iterator

import networkx as nx
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from blicket.learners.attributes import by_attribute, distances, narrow_attributes, value_embedding
from blicket.learners.embeddings import centres

# In the units of `distances`. Of a known value's objects, 98% are within 0.3 of it; of a practice value that the space
# was not fitted to, a tenth are that near a known one.
KNOWN = 0.3  # examples this near a known value are of that value
AGREEMENT = 0.45  # examples this near their mean have one value
UNLIKE = 0.7  # two examples this far apart have two values
# A taught value reaches less far than a trained one, so that other new values stay outside. It is steeper, so that
# it holds its own near its example, which is itself off centre. Both figures suit held-out practice values.
TAUGHT_REACH, TAUGHT_GAIN = 0.8, 25.0
FURTHER_REACH = 0.1  # for each further attribute, since their distances add up


class AttributeLearner(nn.Module):
    values: Tensor
    """[values, 2 * dim + 2]: the model's own, by which it tells what is new in an example."""

    def __init__(self, values: Tensor) -> None:
        super().__init__()
        self.register_buffer("values", values)

    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        centre = _centre(examples)
        edges = graph.edges(graph.graph["concept"], data="type")
        rows = [examples.new_tensor(graph.nodes[node]["embedding"]) for _, node, kind in edges if kind == "same_kind"]
        siblings = torch.stack(rows) if rows else self.values[:0]

        agreed = distances(examples, centre).mean(0) < AGREEMENT
        novelty = _nearest(centre, self.values)[0].where(agreed, 0)
        novel = (novelty > KNOWN) & (novelty >= novelty.max() / 2)  # a new shape shifts a known colour a little too
        guesses = _shared_attributes(siblings), novel, agreed, torch.ones_like(agreed)
        narrow = next(guess for guess in guesses if guess.any())

        known = siblings if len(siblings) else self.values
        return torch.stack([self._embedding(_centre(form), narrow, known) for form in _forms(examples, narrow)])

    def _embedding(self, centre: Tensor, narrow: Tensor, known: Tensor) -> Tensor:
        gaps, nearest = _nearest(centre, known)
        if narrow.sum() == 1 and gaps[narrow] <= KNOWN:  # a second name for a value that is known far better
            return known[nearest[narrow][0]]
        return value_embedding(centre, narrow, TAUGHT_REACH + FURTHER_REACH * (int(narrow.sum()) - 1), TAUGHT_GAIN)


def _centre(examples: Tensor) -> Tensor:
    return normalize(by_attribute(examples.mean(0)), dim=-1).flatten()


def _forms(examples: Tensor, narrow: Tensor) -> Iterator[Tensor]:
    """The examples in groups that have one value of each attribute that `narrow` marks."""
    while len(examples):
        alike = distances(examples, examples[0])[:, narrow].amax(-1) < UNLIKE
        yield examples[alike]
        examples = examples[~alike]


def _shared_attributes(siblings: Tensor) -> Tensor:
    """[attributes]: those that most of the siblings are about."""
    return 2 * narrow_attributes(siblings).sum(0) > len(siblings)


def _nearest(point: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
    """For each attribute, the distance to the nearest of its values, and that one's row."""
    narrow = narrow_attributes(embeddings)
    own = narrow & (narrow.sum(-1, keepdim=True) == 1)
    gaps, rows = distances(point, centres(embeddings)).where(own, math.inf).min(0)
    return gaps, rows
