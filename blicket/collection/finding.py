"""Ranking the indexed pictures: by a description, or by how much their labels would teach a word."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from blicket.collection.index import Index, is_missing
from blicket.collection.reports import Found
from blicket.collection.store import Store
from blicket.common.lazy import lazy_imports
from blicket.errors import BlicketError
from blicket.grammar.programs import Program
from blicket.grammar.searches import as_truth, parse_search
from blicket.grammar.vocabulary import Role
from blicket.ontology.definitions import expand, meanings
from blicket.reasoning.state import State

with lazy_imports(__name__):
    from blicket.collection import classifying, search, uncertainty

GROWTH = 8  # times as many are ranked when too few of them are left

Ranking = Callable[[Sequence[Index], int], list[Found]]


def find(state: State, store: Store, text: str | Program, limit: int | None) -> list[Found]:
    store.searchable()  # a missing index is reported before the slow imports
    question, confidence = search_program(state, text)

    def rank(indexes: Sequence[Index], limit: int) -> list[Found]:
        pictures = search.Searched(store, indexes)
        return search.Search(state.knowledge, state.model(), pictures, question).best(limit, confidence)

    with state.same_model():
        return _best_present(store.searchable(), limit, rank)


def search_program(state: State, text: str | Program) -> tuple[Program, float]:
    """The yes-or-no program to run on each picture, and the parser's confidence in it."""
    with state.knowledge.transaction():
        vocabulary, confidence = state.vocabulary(), 1.0
        program = parse_search(text, vocabulary)
        if program is None:
            (reading,) = state.parser.questions([(text, vocabulary, True)])
            if isinstance(reading, BlicketError):
                raise reading
            assert reading.program
            program, confidence = reading.program, reading.confidence
        return expand(as_truth(program), meanings(state.knowledge)), confidence


def uncertain(state: State, store: Store, name: str, limit: int) -> list[Found]:
    def rank(indexes: Sequence[Index], limit: int) -> list[Found]:
        shards = ((index.folder, shard) for index in indexes for shard in index.chunks())
        with state.knowledge.transaction():
            concept = classifying.concept_named(state.knowledge, name, Role.CONCEPT)
            return uncertainty.most_instructive(state.knowledge, model, concept, shards, limit)

    with state.same_model():
        indexes = store.searchable()
        model = state.model()
        return _best_present(indexes, limit, rank)


def _best_present(indexes: Sequence[Index], limit: int | None, rank: Ranking) -> list[Found]:
    """The best whose files are there. If all the folders are missing, the indexes still tell what they held."""
    asked = limit or sum(map(len, indexes)) + 1
    if not (available := [index for index in indexes if len(index) and not is_missing(index)]):
        return rank(indexes, asked)
    while True:
        found = rank(available, asked)
        kept = [one for one in found if os.path.exists(one.picture)]  # noqa: PTH110 (Path's raises without permission)
        if len(found) < asked or len(kept) >= (limit or 0):
            return kept[:limit]
        asked *= GROWTH
