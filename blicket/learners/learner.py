"""What a learner is, and how it scores words unless it says otherwise."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from blicket.common.lazy import lazy_imports
from blicket.engine.measures import Measure, find_measure
from blicket.engine.metaconcepts import entailment_features
from blicket.learners.calibrated import logit_table
from blicket.learners.known import KnownWords
from blicket.learners.relation_head import PAIRS_AT_ONCE
from blicket.ontology.embeddings import Embedding

with lazy_imports(__name__):
    import networkx as nx

CROWD = 10  # objects; beyond this, a scene's size no longer lowers each one's prior
CAP_SHARPNESS = 20  # log odds, for each unit of the log of a ratio of distances
LEAST_DISTANCE = 0.01  # smaller ones are rounding
COUNTER_EXAMPLE_RATIO = 0.85  # see `distance_cap`
LOGIT_SCALE = 4  # brings the asinh of log odds to the range of a cosine


@runtime_checkable
class Learner(Protocol):
    """All that a learner of one's own must have. `find_learner` gives it the defaults of `BaseLearner`.

    >>> class Prototype:
    ...     def predict(self, examples, graph):
    ...         return examples.mean(0, keepdim=True)
    >>> isinstance(Prototype(), Learner)
    True
    """

    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        """A new concept's embeddings [forms, width]. An object falls under the concept if it falls under any form.

        Args:
            examples: Its embedded examples [examples, dim].
            graph: `graph.graph["concept"]` is the concept's node. Its edges have the `type` "hypernym", "hyponym" or
                "same_kind", and lead to nodes that have an `embedding`.
        """


class UpperBound(NamedTuple):
    """Log odds that a word never exceeds, by which a search passes over pictures. It outlives the transaction.

    >>> weights, biases = torch.eye(2), torch.zeros(2)
    >>> UpperBound(lambda points: points @ weights.T + biases, (weights, biases)).logits(torch.ones(1, 2))
    tensor([[1., 1.]])
    """

    logits: Callable[[Tensor], Tensor]
    """Takes points [objects, dim] to [objects, columns]. An object's bound is the highest in its row."""
    linear: tuple[Tensor, Tensor] | None = None
    """Weights [columns, dim] and biases [columns], if that is all that `logits` does. A search is faster with them."""


class BaseLearner(nn.Module, ABC):
    """One kind of learner: it learns a word, scores it through its `measure`, bounds that score, and compares words.

    Only `predict` is abstract. The other methods have defaults that work with any measure.

    Args:
        measure: A `blicket.engine.Measure`, its class or its name.
        dim: The length of an object's point.

    >>> class Prototype(BaseLearner):
    ...     def predict(self, examples, graph):
    ...         return examples.mean(0, keepdim=True)
    >>> wug = Prototype("hypercone", 2).predict(torch.eye(2), nx.DiGraph(concept="wug"))
    >>> wug
    tensor([[0.5000, 0.5000]])
    """

    name: ClassVar[str]
    """A built-in learner's name in a model's settings."""
    measure_names: ClassVar[tuple[str, ...]] = ()
    """What those settings may give as its measure."""
    is_online: ClassVar[bool] = False
    """Whether it has `update`."""
    reuses_embeddings: ClassVar[bool] = False
    """Whether a second name for a known concept gets that concept's very embedding."""

    def __init__(self, measure: str | Measure | type[Measure] = "hypercone", dim: int = 100) -> None:
        super().__init__()
        self.measure, self.dim = find_measure(measure), dim

    @classmethod
    def for_weights(cls, settings: Mapping[str, Any], weights: Mapping[str, Tensor]) -> tuple[nn.Module, Self]:
        """A projection from features to points, and a learner, into which a stored model's `weights` can be loaded."""
        raise NotImplementedError

    # ---- Learning

    @abstractmethod
    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        """See `Learner.predict`."""

    def update(self, embeddings: Tensor, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        """If it `is_online`: a word's embeddings after further examples and edges. Either may be empty."""
        raise NotImplementedError

    # ---- Scoring

    def logits(self, points: Tensor, embeddings: Sequence[Embedding], known: KnownWords) -> Tensor:
        """The log odds [objects, embeddings] that each of `points` [objects, dim] falls under each embedding.

        Every probability of a word in `ask`, `find` and `classify` comes from here. To change it, override `compete`.
        """
        vectors = known.vectors(embeddings)
        return self.compete(logit_table(self.measure, points, vectors), points, embeddings, vectors, known)

    def compete(
        self, table: Tensor, points: Tensor, embeddings: Sequence[Embedding], vectors: Tensor, known: KnownWords
    ) -> Tensor:
        """Lower the measure's log odds `table` by what else each object could be. It may work in place.

        By default, a word's odds are against its strongest rival as well as against "none", and it gives up the
        objects that are nearer to a counter-example than to its examples.
        """
        self.against_rivals(table, points, embeddings, known)
        for column, (concept, _, _) in zip(table.T, embeddings, strict=True):
            denied = known.counter_examples(concept)
            if denied is not None and (examples := known.examples(concept)) is not None:
                unit = torch.cat([examples, denied]).norm(dim=-1).mean().clamp(min=1e-30)  # points may have any scale
                column.clamp_(max=distance_cap(points / unit, examples / unit, denied / unit))
        return table

    def against_rivals(self, table: Tensor, points: Tensor, embeddings: Sequence[Embedding], known: KnownWords) -> None:
        """The part of `compete` that lowers `table`, in place, by each word's rivals."""
        for column, (concept, _, _) in zip(table.T, embeddings, strict=True):
            if (rivals := known.cached(_rival_vectors, known, concept)) is not None:
                column += logsigmoid(-logit_table(self.measure, points, rivals).amax(-1))

    def upper_bound(self, embeddings: Sequence[Embedding], known: KnownWords) -> UpperBound:
        """A bound on the highest `logits` of one word's embeddings. Competition only lowers the measure's log odds."""
        return UpperBound(partial(logit_table, self.measure, concepts=known.vectors(embeddings)))

    def rests_on(self, embeddings: Sequence[Embedding], known: KnownWords) -> tuple[str, ...]:
        """What one word's embeddings were made from, for an answer to say."""
        return ("examples",)

    def scene_prior(self, size: int) -> float:
        """What is added to an object's log odds in a scene of `size` objects.

        Words are calibrated on one object at even odds. This keeps "is there one" at even odds among several.
        """
        return math.log(2 ** (1 / min(size, CROWD)) - 1)

    def choose(self, logits: Tensor, points: Tensor, words: Sequence[int], known: KnownWords) -> Tensor:
        """The probabilities [objects, words] if at most one of the words holds, from their `logits` with the prior.

        By default a word keeps its own probability, unless together they would have more than 1.
        """
        chances = logits.sigmoid()
        return chances / chances.sum(-1, keepdim=True).clamp(min=1)

    def among_nouns(self, logits: Tensor, points: Tensor, wholes: Tensor | None, nouns: Tensor) -> Tensor:
        """The `logits` [objects, nouns], for saying which one noun each object is. `nouns` has an embedding of each.

        `wholes` [objects, dim] are the points of the objects' pictures, where those may bear on it.
        """
        return logits

    def same_value(self, logits: Tensor, points: Tensor, values: Tensor, pairs: Tensor) -> Tensor:
        """The probability that each of `pairs` [2, pairs] has the same value of an attribute.

        `values` [values, width] has an embedding of each value, and `logits` [objects, values] their log odds.
        """
        return both_same(logits.softmax(-1), pairs)

    # ---- Comparing

    def compare(self, first: Tensor, second: Tensor) -> Tensor:
        """Two tables of embeddings to [first, second, channels], for the metaconcept operators.

        The channels begin with VCML's g2 (the lift), and its g1 (the entailment) both ways.
        """
        return entailment_features(self.measure, first[:, None], second[None]).flip(-1).asinh() / LOGIT_SCALE


def distance_cap(points: Tensor, own: Tensor, rivals: Tensor, ratio: float = COUNTER_EXAMPLE_RATIO) -> Tensor:
    """The highest log odds [objects] that the points `rivals` [n, dim] leave to a word at the points `own` [m, dim].

    The odds are even where the distance to the nearest rival is `ratio` times that to the nearest of its own.
    """
    distances = torch.cdist(points, torch.cat([own, rivals]), compute_mode="donot_use_mm_for_euclid_dist")
    to_own, to_rival = (part.amin(-1) for part in distances.clamp(min=LEAST_DISTANCE).split([len(own), len(rivals)], 1))
    return CAP_SHARPNESS * (to_rival / to_own / ratio).log()


def both_same(chances: Tensor, pairs: Tensor) -> Tensor:
    """The probability that two objects draw the same value, from each one's `chances` [objects, values]."""
    parts = pairs.split(PAIRS_AT_ONCE, 1)
    return torch.cat([(chances.index_select(0, one) * chances.index_select(0, other)).sum(-1) for one, other in parts])


def _rival_vectors(known: KnownWords, concept: int) -> Tensor | None:
    rivals = known.graph.rivals(concept, known.taught)
    embeddings = [embedding for embedding in known.embeddings if embedding.concept in rivals]
    return known.vectors(embeddings) if embeddings else None
