"""A private copy of a knowledge base, so that a long read does not block writers."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from blicket.ontology.database import Database
from blicket.ontology.knowledge import KnowledgeBase


@contextmanager
def snapshot(original: Database) -> Iterator[KnowledgeBase]:
    """An in-memory copy in the current format, inside a transaction. Writers wait only while it is copied."""
    copy = KnowledgeBase(None)
    with closing(copy.database):
        copy.database.copy_from(original)
        with copy.transaction(write=True):
            yield copy
