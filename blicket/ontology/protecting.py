"""Keeping a result from being written over a file that the knowledge base has imported."""

from blicket.common.saving import path_of_uri, protect
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase


def protect_sources(knowledge: KnowledgeBase) -> None:
    with knowledge.transaction():
        imported, sources = knowledge.history.texts(Origin.IMPORTED), knowledge.sources
        protect([*map(path_of_uri, imported), *sources.files()], sources.digests_of_missing())
