"""What a learner may read of a knowledge base while it scores words."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from blicket.ontology.embeddings import Embedding
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase

Result = TypeVar("Result")
CATEGORIES = (
    "animal",
    "vehicle",
    "furniture",
    "food",
    "clothing",
    "appliance",
    "electronics",
)  # nothing is two of them


class KnownWords:
    """The words of a knowledge base, by their numbers. Use it within transactions, until something changes.

    A learner is handed one in `compete`, `upper_bound` and `choose`. This one says no to a word with one example:

        def compete(self, table, points, embeddings, vectors, known):
            for column, embedding in zip(table.T, embeddings):
                if len(known.examples(embedding.concept)) < 2:
                    column.clamp_(max=-1)
            return table

    Args:
        knowledge: The knowledge base.
        embed: Takes stored features [objects, features] to points [objects, dim].
        device: Where the points are.
    """

    def __init__(self, knowledge: KnowledgeBase, embed: Callable[[np.ndarray], Tensor], device: torch.device) -> None:
        self._knowledge, self._embed, self._device = knowledge, embed, device
        self._results: dict[Hashable, Any] = {}
        self.graph = Neighbourhoods(knowledge)
        """How the words are related: each one's `rivals`, `siblings`, `companions` and `lineage`."""

    @cached_property
    def embeddings(self) -> list[Embedding]:
        """Those of all words, the oldest first."""
        return self._knowledge.embeddings.all()

    @cached_property
    def taught(self) -> set[int]:
        """The words that were learned from the user's examples."""
        return {embedding.concept for embedding in self.embeddings if embedding.origin is Origin.TAUGHT}

    @cached_property
    def far_from_taught(self) -> set[int]:
        """Words with an embedding that surely have no taught sibling. Looking for each one's siblings is slow."""
        hierarchy, properties = self._knowledge.hierarchy, self.graph.properties
        near = hierarchy.seen_under({*self.taught, *(parent for _, parent in hierarchy.links_above(self.taught))})
        return {one.concept for one in self.embeddings}.difference(near, properties if properties & self.taught else ())

    @cached_property
    def bundled_hypernyms(self) -> set[int]:
        """The words of which the model has seen a kind."""
        return self._knowledge.facts.bundled_hypernyms()

    @cached_property
    def categories(self) -> tuple[dict[int, int], dict[int, int]]:
        """The one of `CATEGORIES` that a class of the detector falls under, and that a word with an embedding does."""
        knowledge, of_words, shared = self._knowledge, dict[int, int](), set[int]()
        for category in self.bundled(CATEGORIES):
            words = knowledge.hierarchy.seen_under([category])
            shared.update(of_words.keys() & words)
            of_words.update(dict.fromkeys(words, category))
        of_words = {word: category for word, category in of_words.items() if word not in shared}
        classes = knowledge.model.settings().get("classes", {})
        of_classes = {classes[name]: of_words.get(word, 0) for name in classes for word in self.bundled([name])}
        return of_classes, of_words

    def embeddings_of(self, concept: int) -> list[Embedding]:
        """Those by which a word is scored: its own, its equivalents' and its kinds'."""
        return self.cached(self._knowledge.embeddings.under, concept)

    def recognised_under(self, concept: int, bundled: bool = True) -> list[int]:
        """The word and its kinds, as far as each is recognised by itself.

        Without `bundled`, a model that knows names leaves out those of its own kinds that have no examples.
        """
        return self._knowledge.hierarchy.seen_under([concept])

    def name_form(self, concept: int) -> np.ndarray | None:
        """The embedding that its name alone gives, if the model knows names and can see this one."""
        return None

    def bundled(self, names: Iterable[str]) -> set[int]:
        """The words with these names that still have the model's own embedding."""
        return self._knowledge.embeddings.pretrained(names)

    def examples(self, concept: int) -> Tensor | None:
        """[examples, dim], of the word and its equivalents. None if it has none."""
        return self.cached(self._examples, concept)

    def has_only_marks(self, concept: int) -> bool:
        """Whether its examples are all search results that were marked right."""
        return self._knowledge.examples.has_only_marks(concept)

    def counter_examples(self, concept: int) -> Tensor | None:
        """[counter-examples, dim], of the word and its hypernyms: what is no vireo is no kind of vireo either."""
        return self.counter_examples_of(denied) if (denied := self.denied(concept)) else None

    def denied(self, concept: int) -> frozenset[int]:
        """Those of the word and its hypernyms that have counter-examples."""
        return self.cached(self._denied_above, concept)

    def counter_examples_of(self, words: frozenset[int]) -> Tensor:
        """[counter-examples, dim], of words that have some. The kinds of one hypernym share them."""
        return self.cached(self._counter_examples, words)

    def vectors(self, embeddings: Sequence[Embedding]) -> Tensor:
        """[embeddings, width], on the device."""
        rows = np.stack([embedding.vector for embedding in embeddings])
        return torch.tensor(rows, dtype=torch.float32, device=self._device)

    def cached(self, function: Callable[..., Result], *arguments: Hashable) -> Result:
        """`function(*arguments)`, computed once for this state of the knowledge base."""
        key = function, arguments
        if key not in self._results:
            self._results[key] = function(*arguments)
        result: Result = self._results[key]
        return result

    def _examples(self, concept: int) -> Tensor | None:
        words = self._knowledge.alignments.with_equivalents([concept])
        features = [row for word in words for row in self._knowledge.examples.features(word)]
        return self._embed(np.stack(features)) if features else None

    def _counter_examples(self, words: frozenset[int]) -> Tensor:
        return self._embed(np.stack(self._knowledge.examples.counter_features(words)))

    def _denied_above(self, concept: int) -> frozenset[int]:
        return frozenset(self._denied and self._denied & self.graph.lineage(concept))

    @cached_property
    def _denied(self) -> set[int]:
        return set(self._knowledge.examples.denied())
