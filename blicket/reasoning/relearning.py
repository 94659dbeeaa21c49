"""Learning again what a change has touched. Callers hold a write transaction."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from blicket.grammar.statements import KindOf, SameKind, ValueOf
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import KnowledgeBase, Relation

if TYPE_CHECKING:
    from blicket.models.model import Model


def learn_anew(knowledge: KnowledgeBase, model: Callable[[], Model], words: Iterable[int]) -> None:
    """One after the other, from all their examples."""
    for word in words:
        from blicket.reasoning.showing import learn

        learn(knowledge, model(), Neighbourhoods(knowledge).concept_graph(word))


@contextmanager
def relearning(
    knowledge: KnowledgeBase, model: Callable[[], Model], around: Iterable[int] | None = None
) -> Iterator[None]:
    """Afterwards, learn each word anew whose relatives, or their embeddings, have changed. `around` says where."""
    words = {*knowledge.examples.taught()}
    if words and around is not None:
        words &= set().union(*map(Neighbourhoods(knowledge).within_reach, around))
    before = _relatives(knowledge, words)
    yield
    after = _relatives(knowledge, [word for word in knowledge.examples.taught() if word in before])
    learn_anew(knowledge, model, [word for word in after if after[word] != before[word]])


def as_statement(subject: str, relation: Relation, other: str) -> KindOf | ValueOf | SameKind:
    """The lesson that would store this fact."""
    if relation is Relation.SAME_KIND:
        return SameKind((other, subject))
    return (KindOf if relation is Relation.KIND_OF else ValueOf)(subject, other)


def _relatives(knowledge: KnowledgeBase, words: Iterable[int]) -> dict[int, set[tuple[int, str, int]]]:
    """What each is learned from, beside its examples."""
    graphs = map(Neighbourhoods(knowledge).concept_graph, words)
    return {
        graph.graph["concept"]: {
            (node, kind, hash(graph.nodes[node]["embedding"].tobytes())) for _, node, kind in graph.edges(data="type")
        }
        for graph in graphs
    }
