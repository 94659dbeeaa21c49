"""Learning a word's embeddings from its examples and its relatives, and again when those change.

Callers hold a write transaction. `model` is a function, so that torch is loaded only if there is a word to learn.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np

from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase

if TYPE_CHECKING:
    from blicket.models.model import Model

Relatives = dict[int, tuple[str, int]]
"""For each relative of a word, the type of its edge and a hash of its embedding."""


def relearn(
    knowledge: KnowledgeBase,
    model: Callable[[], Model],
    words: Iterable[int],
    before: Mapping[int, Container[int]] | None = None,
) -> None:
    """Learn the words one after the other, from all their examples and today's relatives.

    `before` has the relatives that a word was learned with. An online learner then takes in only the new ones.
    """
    neighbourhoods = Neighbourhoods(knowledge)
    for word in words:
        graph = neighbourhoods.concept_graph(word)
        if before and word in before:
            news = graph.subgraph(node for node in graph if node not in before[word])
            if _update_online(knowledge, model(), [], news):
                neighbourhoods = Neighbourhoods(knowledge)
                continue
        features = knowledge.examples.features(word)
        if features and (name := model().known_words(knowledge).name_form(word)) is not None:
            graph.graph["name"] = name
        forms = model().learn(np.stack(features), graph) if features else np.empty((0, 0))
        neighbourhoods = neighbourhoods.with_taught(word, forms)


def learn_examples(knowledge: KnowledgeBase, model: Model, word: int, features: Sequence[np.ndarray]) -> None:
    """Learn a word after examples with these features were stored for it."""
    if not _update_online(knowledge, model, features, nx.DiGraph({word: {}}, concept=word)):
        relearn(knowledge, lambda: model, [word])


@contextmanager
def relearning(
    knowledge: KnowledgeBase, model: Callable[[], Model], around: Iterable[int] | None = None
) -> Iterator[None]:
    """After the block, relearn each taught word whose relatives, or their embeddings, have changed in it.

    If the change touches only some concepts, pass them as `around`: then only the words near them are compared.
    """
    words = {*knowledge.examples.taught()}
    if words and around is not None:
        words &= set().union(*map(Neighbourhoods(knowledge).within_reach, around))
    before, revision = relatives(knowledge, words), knowledge.database.revision()
    yield
    if knowledge.database.revision() != revision:
        after = relatives(knowledge, [word for word in knowledge.examples.taught() if word in before])
        relearn(knowledge, model, [word for word in after if after[word] != before[word]])


def relatives(knowledge: KnowledgeBase, words: Iterable[int]) -> dict[int, Relatives]:
    """What each of the words is learned from, beside its examples. Those that were not taught are left out."""
    neighbourhoods, hashes = Neighbourhoods(knowledge), dict[int, int]()
    found: dict[int, Relatives] = {word: {} for word in words if knowledge.embeddings.of(word, Origin.TAUGHT)}
    for word, of_word in found.items():
        for node, kind, embedding in neighbourhoods.embedded_relatives(word):
            if node not in hashes:
                hashes[node] = hash(embedding.tobytes())
            of_word[node] = kind, hashes[node]
    return found


def _update_online(knowledge: KnowledgeBase, model: Model, features: Sequence[np.ndarray], news: nx.DiGraph) -> bool:
    """An online learner needs only the new examples and edges. Gives False if the word must be learned from all."""
    word = news.graph["concept"]
    if not model.is_online or not (old := knowledge.embeddings.of(word, Origin.TAUGHT)):
        return False
    knowledge.embeddings.replace(word, Origin.TAUGHT, model.update(np.stack(old), features, news))
    return True
