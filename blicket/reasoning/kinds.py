"""Which of a hypernym's kinds an object was taken for. Callers hold a transaction."""

from collections.abc import Iterator, Sequence

import numpy as np

from blicket.answers.grounds import Match
from blicket.models.model import Model
from blicket.ontology.knowledge import KnowledgeBase

AT_ONCE = 1024  # objects


class Matcher:
    """Good for one revision of the knowledge base."""

    def __init__(self, knowledge: KnowledgeBase, model: Model) -> None:
        self._knowledge, self._model = knowledge, model
        self._known = model.known_words(knowledge)

    def matches(self, word: str, objects: Sequence[int], features: Sequence[np.ndarray]) -> Iterator[Match | None]:
        """For each object. None if the word's only seen kinds are its equivalents."""
        own = self._knowledge.concept(word)
        embeddings = self._knowledge.embeddings_under(own)
        is_own = np.array([embedding.concept == own for embedding in embeddings])
        for start in range(0, len(objects), AT_ONCE):
            points = self._model.embed(np.stack(features[start : start + AT_ONCE]))
            table = self._model.learner.logits(points, embeddings, self._known).numpy(force=True)
            for number, logits in zip(objects[start : start + AT_ONCE], table, strict=True):
                best = int(np.where(is_own, -np.inf, logits).argmax())
                kind, decides = self._knowledge.name(embeddings[best].concept), bool(logits[best] >= logits.max())
                yield None if is_own[best] else Match(word, number, kind, decides)
