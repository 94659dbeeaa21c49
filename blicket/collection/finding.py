"""Ranking the indexed pictures: by a description, by an example, or by how much their labels would teach a word."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from blicket.answers.answer import Reading
from blicket.collection.index import Index, is_missing
from blicket.collection.reports import Findings, Found
from blicket.collection.store import Store
from blicket.common.lazy import lazy_imports
from blicket.errors import BlicketError
from blicket.grammar import open_words
from blicket.grammar.captions import Checks
from blicket.grammar.open_phrases import converse
from blicket.grammar.programs import Program
from blicket.grammar.searches import as_truth, parse_search
from blicket.grammar.vocabulary import Role
from blicket.ontology.definitions import expand, meanings
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.state import State

with lazy_imports(__name__):
    from blicket.collection import classifying, likeness, search, uncertainty

if TYPE_CHECKING:
    from blicket.engine.scene import Scene
    from blicket.perception.pictures import Picture

GROWTH = 8  # times as many are ranked when too few of them are left
FIRST_RANKED = 512  # pictures, where only a threshold says how many are wanted

Ranking = Callable[[int], list[Found]]
"""Gives so many of the best pictures, or else all that are wanted."""


def find(state: State, store: Store, text: str | Program, limit: int | None, threshold: float) -> Findings:
    store.searchable()  # a missing index is reported before the slow imports
    question, confidence = search_program(state, text)
    with state.same_model():
        indexes = _available(store)
        pictures = search.Searched(store, indexes, state.model().has_regions)

        def rank(asked: int) -> list[Found]:
            ranking = search.Search(state.knowledge, state.model(), pictures, question)
            return ranking.best(limit and asked, confidence, threshold)

        findings = _best_present(indexes, rank, limit, threshold)
        return Findings(findings, findings.best_probability, question)


def find_like(state: State, store: Store, picture: Picture | Scene, limit: int | None, threshold: float) -> Findings:
    store.searchable()
    with state.same_model():
        example = likeness.example_of(state.scene_of(picture))
        indexes = _available(store)
        pictures = search.Searched(store, indexes, state.model().has_regions)
        rank = likeness.Likeness(state.knowledge, state.model(), pictures, example).best
        return _best_present(indexes, rank, limit, threshold)


def search_program(state: State, text: str | Program) -> tuple[Program, float]:
    """The yes-or-no program to run on each picture, and the parser's confidence in it."""
    reading = search_reading(state, text)
    assert reading.program
    return reading.program, reading.confidence


def search_reading(state: State, text: str | Program) -> Reading:
    with state.knowledge.transaction():
        vocabulary = state.vocabulary()
        reading: Reading | BlicketError
        if program := parse_search(text, vocabulary, _checks(state)):
            reading = Reading(program, "grammar", 1.0)
        else:
            (reading,) = state.parser.questions([(text, vocabulary, True)])
        if isinstance(reading, BlicketError):
            raise reading
        assert reading.program
        return replace(reading, program=expand(as_truth(reading.program), meanings(state.knowledge)))


def present_pictures(store: Store) -> list[str]:
    """The paths of all that `find` looks through."""
    indexes = _available(store)
    pictures = search.Searched(store, indexes, has_regions=True)
    everything = [Found(pictures.path(number), 1.0, (), ()) for number in pictures.live.nonzero()[0].tolist()]
    return sorted(one.picture for one in _best_present(indexes, lambda _: everything, None))


def _checks(state: State) -> Checks:
    taught = state.knowledge.examples.relations()
    return Checks(
        detected=state.settings.get("classes", ()),
        kind_of=partial(_visible_kind, state.knowledge),
        relations={*taught, *map(converse, taught)},
    )


def _visible_kind(knowledge: KnowledgeBase, name: str) -> str | None:
    """The word's nearest hypernym whose name a text encoder knows."""
    links = knowledge.hierarchy.links_above([knowledge.concept(name)])
    return next(filter(open_words.word_class, (knowledge.name(parent) for _, parent in links)), None)


def uncertain(state: State, store: Store, name: str, limit: int) -> list[Found]:
    def rank(limit: int) -> list[Found]:
        shards = ((index.folder, shard) for index in indexes for shard in index.chunks())
        with state.knowledge.transaction():
            concept = classifying.concept_named(state.knowledge, name, Role.CONCEPT)
            return uncertainty.most_instructive(state.knowledge, model, concept, shards, limit)

    with state.same_model():
        indexes, model = _available(store), state.model()
        return [*_best_present(indexes, rank, limit)]


def _available(store: Store) -> list[Index]:
    """The indexes whose folders are there. If all the folders are missing, the indexes still tell what they held."""
    indexes = store.searchable()
    return [*filter(_is_present, indexes)] or indexes


def _is_present(index: Index) -> bool:
    return len(index) > 0 and not is_missing(index)


def _best_present(indexes: Sequence[Index], rank: Ranking, limit: int | None, threshold: float = 0) -> Findings:
    """The best that reach the threshold, without those whose files are gone from a folder that is there."""
    any_present = any(map(_is_present, indexes))
    asked = limit or (FIRST_RANKED if threshold else sum(map(len, indexes)) + 1)
    while True:
        found = rank(asked)
        kept = [one for one in found if not any_present or os.path.exists(one.picture)]  # noqa: PTH110 (never raises)
        has_enough = limit is not None and len(kept) >= limit
        if has_enough or len(found) != asked or (kept and found[-1].probability < threshold):
            likely = [one for one in kept if one.probability >= threshold]
            return Findings(likely[:limit], kept[0].probability if kept else None)
        asked *= GROWTH
