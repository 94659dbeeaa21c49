"""Remembering what was forgotten, so that a merge does not bring it back. Callers hold a transaction.

A tombstone holds only a digest of what was forgotten.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import product

from blicket.grammar.names import fold
from blicket.ontology.database import AMONG
from blicket.ontology.examples import Box, Pair, box_of
from blicket.ontology.history import NOT_IMPORTED
from blicket.ontology.knowledge import KnowledgeBase

Item = tuple[object, ...]
"""Something that can be forgotten, but for the concepts that it is about: its sort, and what else tells it apart."""

WORD, DEFINITION = ("word",), ("definition",)


def example_item(picture_hash: str, box: Box, holds: bool) -> Item:
    return "example", holds, picture_hash, [*map(float, box)]


def pair_item(relation: str, pair: Pair, picture_hash: str) -> Item:
    return "pair", relation, pair.holds, picture_hash, [*map(float, pair.subject + pair.anchor)]


def identifiers(knowledge: KnowledgeBase, concept: int) -> list[str]:
    """What another file may know it by. Each file mints its own IRIs for its words, so the name counts too."""
    return [*knowledge.iris(concept), *map(fold, knowledge.labels_bundled_first(concept)[:1])]


def bury(knowledge: KnowledgeBase, item: Item) -> None:
    """For an item that is about no concept. Record the event first."""
    _store(knowledge, _digests(item, []))


def is_buried(knowledge: KnowledgeBase, item: Item, concepts: Sequence[Collection[str]] = ()) -> bool:
    """Each concept is given by its identifiers."""
    sql = "SELECT 1 FROM tombstone WHERE digest = ?"
    return any(knowledge.database.rows(sql, digest) for digest in _digests(item, concepts))


@contextmanager
def burying(knowledge: KnowledgeBase, words: Collection[int | str]) -> Iterator[None]:
    """Leave a tombstone for all that the block drops about these concepts and relations. It records an event."""
    before = {*_held(knowledge, words)}
    yield
    _store(knowledge, before.difference(_held(knowledge, words)))


def _held(knowledge: KnowledgeBase, words: Collection[int | str]) -> Iterator[bytes]:
    known_as = cache(partial(identifiers, knowledge))
    for item, concepts in _items(knowledge, json.dumps([*words])):
        yield from _digests(item, [*map(known_as, concepts)])


def _items(knowledge: KnowledgeBase, words: str) -> Iterator[tuple[Item, Sequence[int]]]:
    def rows(sql: str) -> list:
        return knowledge.database.rows(sql.replace("?", "?1"), words)

    about_them = f"(subject {AMONG} OR object {AMONG}) AND {NOT_IMPORTED}"
    yield from ((WORD, row) for row in rows(f"SELECT id FROM concept WHERE id {AMONG}"))
    yield from ((DEFINITION, row) for row in rows(f"SELECT concept FROM definition WHERE concept {AMONG}"))
    yield from ((("label", key), ()) for (key,) in rows(f"SELECT key FROM label WHERE concept {AMONG}"))
    for relation, *ends in rows(f"SELECT relation, subject, object FROM fact WHERE {about_them}"):
        yield ("fact", relation), ends
    for metaconcept, holds, *ends in rows(f"SELECT metaconcept, holds, subject, object FROM link WHERE {about_them}"):
        yield ("link", metaconcept, bool(holds)), ends
    for holds, table in ((True, "example"), (False, "counter_example")):
        for concept, box, picture_hash in rows(f"SELECT concept, box, picture_hash FROM {table} WHERE concept {AMONG}"):
            yield example_item(picture_hash, box_of(box), holds), [concept]
    sql = f"SELECT relation, picture_hash, holds, subject, anchor FROM pair WHERE relation {AMONG}"
    for relation, picture_hash, *pair in rows(sql):
        yield pair_item(relation, Pair.stored(*pair), picture_hash), ()


def _digests(item: Item, concepts: Sequence[Collection[str]]) -> Iterator[bytes]:
    for chosen in product(*concepts):
        yield hashlib.blake2b(json.dumps([item, chosen]).encode(), digest_size=16).digest()


def _store(knowledge: KnowledgeBase, digests: Iterable[bytes]) -> None:
    sql = "INSERT OR IGNORE INTO tombstone SELECT ?, max(id) FROM event"
    knowledge.database.many(sql, ((digest,) for digest in digests))
