"""The learner for an attribute space: it decides which attributes a word is about, and puts it at its examples."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from blicket.common.lazy import lazy_imports
from blicket.learners.attributes import (
    WIDTH,
    AttributeSpace,
    Sameness,
    by_attribute,
    distances,
    narrow_attributes,
    value_embedding,
)
from blicket.learners.calibrated import CalibratedBox, centres, logit_table
from blicket.learners.known import KnownWords
from blicket.learners.learner import BaseLearner, UpperBound, both_same, distance_cap
from blicket.ontology.embeddings import Embedding

with lazy_imports(__name__):
    import networkx as nx

# In the units of `distances`. Of a known value's objects, 98% are within 0.3 of it; of a practice value that the space
# was not fitted to, a tenth are that near a known one.
KNOWN = 0.3  # examples this near a known value are of that value
AGREEMENT = 0.45  # examples this near their mean have one value
UNLIKE = 0.7  # two examples this far apart have two values
# A taught value reaches less far than a trained one, so that other new values stay outside. It is steeper, so that
# it holds its own near its example, which is itself off centre. Both figures suit held-out practice values.
TAUGHT_REACH, TAUGHT_GAIN = 0.8, 25.0
FURTHER_REACH = 0.1  # for each further attribute, since their distances add up


class AttributeLearner(BaseLearner):
    """A word is a calibrated box. Of the words that are about the same one attribute, at most one holds."""

    name, measure_names, reuses_embeddings = "attribute", ("box",), True
    values: Tensor
    """[values, 2 * dim + 2]: the model's own, by which it tells what is new in an example."""

    def __init__(self, values: Tensor, sameness: Sameness | None = None) -> None:
        super().__init__(CalibratedBox(), centres(values).shape[1])
        self.register_buffer("values", values)
        self.sameness = sameness or Sameness(self.dim // WIDTH)

    @classmethod
    def for_weights(cls, settings: Mapping[str, Any], weights: Mapping[str, Tensor]) -> tuple[nn.Module, Self]:
        space = AttributeSpace(len(weights["projection.mean"]), len(settings["attributes"]))
        return space, cls(weights["learner.values"])

    # ---- Learning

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

    # ---- Scoring

    def logits(self, points: Tensor, embeddings: Sequence[Embedding], known: KnownWords) -> Tensor:
        """A value's odds are against all the other values of its attribute, whether they were asked about or not."""
        places = {vector: place for place, vector in enumerate(known.cached(_distinct, known))}
        table = self._exclusive_logits(points, known)[:, [places[row.vector.tobytes()] for row in embeddings]]
        for column, vector, embedding in zip(table.T, known.vectors(embeddings), embeddings, strict=True):
            if (denied := known.counter_examples(embedding.concept)) is not None:
                own = narrow_attributes(vector).repeat_interleave(WIDTH)
                column.clamp_(max=distance_cap(points[:, own], centres(vector)[None, own], denied[:, own]))
        return table

    def upper_bound(self, embeddings: Sequence[Embedding], known: KnownWords) -> UpperBound:
        """An embedding that was first another word's scores as the best of all that word's."""
        distinct = known.cached(_distinct, known)
        words = {distinct[embedding.vector.tobytes()].concept for embedding in embeddings}
        return super().upper_bound([embedding for embedding in distinct.values() if embedding.concept in words], known)

    def scene_prior(self, size: int) -> float:
        """Its words are calibrated in whole scenes."""
        return 0

    def same_value(self, logits: Tensor, points: Tensor, values: Tensor, pairs: Tensor) -> Tensor:
        """Where no word names either object's value, the learned relation decides."""
        named = torch.cat([logits.sigmoid(), 1 - logits.sigmoid().sum(-1, keepdim=True).clamp(max=1)], -1)
        named = named / named.sum(-1, keepdim=True)
        alike: Tensor = self.sameness(points, *pairs)[:, narrow_attributes(values).any(0)].amin(-1).sigmoid()
        return both_same(named[:, :-1], pairs) + both_same(named[:, -1:], pairs) * alike

    def _exclusive_logits(self, points: Tensor, known: KnownWords) -> Tensor:
        """The log odds [objects, distinct embeddings]. Those of one word compete as one."""
        distinct = [*known.cached(_distinct, known).values()]
        vectors = known.vectors(distinct)
        table, narrow = logit_table(self.measure, points, vectors), narrow_attributes(vectors)
        words = torch.tensor([embedding.concept for embedding in distinct], device=points.device)
        for members in (narrow & (narrow.sum(-1, keepdim=True) == 1)).T:
            rivals, places = words[members].unique(return_inverse=True)
            best = table.new_full((len(points), len(rivals)), -math.inf)
            best.scatter_reduce_(1, places.expand(len(points), -1), table[:, members], "amax")
            table[:, members] = _against_the_rest(best)[:, places]
        return table


def _distinct(known: KnownWords) -> dict[bytes, Embedding]:
    """Of equal embeddings, the oldest."""
    return {embedding.vector.tobytes(): embedding for embedding in reversed(known.embeddings)}


def _against_the_rest(logits: Tensor) -> Tensor:
    """[objects, values]: each one's log odds against all the others and "none of them", whose own are 0."""
    none = logits.new_zeros(len(logits), 1)
    before = torch.cat([none, logits], -1).logcumsumexp(-1)[:, :-1]
    after = torch.cat([none - math.inf, logits.flip(-1)], -1).logcumsumexp(-1)[:, :-1].flip(-1)
    return logits - before.logaddexp(after)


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
