"""Ranking the indexed pictures: by a description, by an example, or by how much their labels would teach a word."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from blicket.answers.answer import Reading
from blicket.collection.freshness import are_fresh, named, without_twins
from blicket.collection.index import Index
from blicket.collection.locating import is_missing
from blicket.collection.marks import Marking
from blicket.collection.reports import Findings, Found
from blicket.collection.stamps import Stamp
from blicket.collection.store import Store
from blicket.common.lazy import lazy_imports
from blicket.common.tables import counted
from blicket.errors import BlicketError, with_command
from blicket.grammar import open_words
from blicket.grammar.captions import Checks
from blicket.grammar.open_phrases import converse
from blicket.grammar.programs import Program
from blicket.grammar.searches import as_truth, parse_search
from blicket.grammar.vocabulary import Role
from blicket.ontology.definitions import expand, meanings
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rules import Sort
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


def find(
    state: State, store: Store, text: str | Program, limit: int | None, threshold: float, listed: float = 0
) -> Findings:
    """Files that are less likely than `listed` are only counted by the caller, and are never read."""
    store.searchable()  # a missing index is reported before the slow imports
    with state.knowledge.transaction():
        reading = written_search(state, text)
        assert reading.program
        question, confidence = expand(reading.program, meanings(state.knowledge)), reading.confidence
        marking = Marking.of(state.knowledge, reading.program)
    with state.same_model():
        available = Available(store)
        pictures = search.Searched(store, available.indexes, state.model().has_regions)

        def rank(asked: int) -> list[Found]:
            ranking = search.Search(state.knowledge, state.model(), pictures, question)
            return ranking.best(limit and asked, confidence, threshold)

        findings = available.best(rank, limit, threshold, listed)
        notes = [*findings.notes, *_approximate(findings)]
        return Findings(findings, findings.best_probability, question, notes, marking.words, not marking.is_plain)


def find_like(state: State, store: Store, picture: Picture | Scene, limit: int | None, threshold: float) -> Findings:
    store.searchable()
    with state.same_model():
        example = likeness.example_of(state.scene_of(picture))
        available = Available(store)
        pictures = search.Searched(store, available.indexes, state.model().has_regions)
        rank = likeness.Likeness(state.knowledge, state.model(), pictures, example).best
        return available.best(rank, limit, threshold)


def search_reading(state: State, text: str | Program) -> Reading:
    """With its defined words written out."""
    with state.knowledge.transaction():
        reading = written_search(state, text)
        assert reading.program
        return replace(reading, program=expand(reading.program, meanings(state.knowledge)))


def written_search(state: State, text: str | Program) -> Reading:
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
        return replace(reading, program=as_truth(reading.program))


def present_pictures(store: Store) -> tuple[list[str], list[str]]:
    """The paths of all the indexed files that are still there, and notes on the indexes."""
    available = Available(store)
    paths = (str(index.folder / name) for index in available.indexes for name in index.places)
    return sorted(path for path in paths if available.are_away or Stamp.at(path)), available.notes


def _checks(state: State) -> Checks:
    taught = [*state.knowledge.examples.relations(), *(head.key for head in state.knowledge.rules.heads(Sort.RELATION))]
    return Checks(
        detected=state.settings.get("classes", ()),
        kind_of=partial(_visible_kind, state.knowledge),
        relations={*taught, *map(converse, taught)},
    )


def _visible_kind(knowledge: KnowledgeBase, name: str) -> str | None:
    """The word's nearest hypernym whose name a text encoder knows."""
    links = knowledge.hierarchy.links_above([knowledge.concept(name)])
    return next(filter(open_words.word_class, (knowledge.name(parent) for _, parent in links)), None)


def uncertain(state: State, store: Store, name: str, limit: int) -> Findings:
    def rank(limit: int) -> list[Found]:
        shards = ((index.folder, shard) for index in available.indexes for shard in index.chunks())
        with state.knowledge.transaction():
            concept = classifying.concept_named(state.knowledge, name, Role.CONCEPT)
            words[:] = [state.knowledge.name(concept)]
            return uncertainty.most_instructive(state.knowledge, model, concept, shards, limit)

    words: list[str] = []
    with state.same_model():
        available, model = Available(store), state.model()
        findings = available.best(rank, limit)
    findings.words = tuple(words)
    return findings


class Available:
    """The indexes whose folders are there. If all the folders are away, the indexes still tell what they held."""

    def __init__(self, store: Store) -> None:
        indexes = store.searchable()
        missing = [*filter(is_missing, indexes)]
        present = [index for index in indexes if len(index) and index not in missing]
        away = [index for index in missing if not os.path.lexists(index.folder)]
        self.are_away = bool(away) and not present
        self.indexes = without_twins(away if self.are_away else present)
        self.notes = [*map(_missing_note, missing), *(_outdated_note(one) for one in present if one.is_outdated)]

    def best(self, rank: Ranking, limit: int | None, threshold: float = 0, listed: float = 0) -> Findings:
        """The best that reach the threshold, without those whose files have changed or are gone."""
        asked = limit or (FIRST_RANKED if threshold else sum(map(len, self.indexes)) + 1)
        while True:
            found = rank(asked)
            likely = [one for one in found if one.probability >= threshold]
            kept, stale = self._fresh(likely, limit, listed)
            best = kept or self._fresh(found[len(likely) :], 1, listed)[0]
            if len(kept) == limit or len(found) != asked or (best and len(likely) < len(found)):
                notes = [*self.notes, _stale_note(stale)] if stale else self.notes
                return Findings(kept, best[0].probability if best else None, notes=notes)
            asked *= GROWTH

    def _fresh(self, found: list[Found], limit: int | None, listed: float) -> tuple[list[Found], list[Index]]:
        """The first that are as they were indexed, and the index of each that was passed over on the way."""
        limit = limit or len(found)
        if self.are_away:
            return found[:limit], []
        kept: list[Found] = []
        stale: list[Index] = []
        while batch := found[len(kept) + len(stale) : limit + len(stale)]:
            pictures = named(self.indexes, [one.picture for one in batch])
            count = sum(one.probability >= listed for one in batch)
            verdicts = are_fresh(pictures[:count]) + are_fresh(pictures[count:], read=False)
            kept += [one for one, is_fresh in zip(batch, verdicts, strict=True) if is_fresh]
            stale += [index for (index, _), is_fresh in zip(pictures, verdicts, strict=True) if not is_fresh]
        return kept, stale


def _command(index: Index) -> str:
    return f"blicket index {shlex.quote(str(index.folder))}"


def _missing_note(index: Index) -> str:
    advice = "Is its drive mounted? If it has moved, index it in its new place, and then delete this index."
    return with_command(f"The pictures of {index.folder} are missing. {advice}", f"{_command(index)} --drop")


def _outdated_note(index: Index) -> str:
    return with_command(f"Another release of Blicket indexed {index.folder}. Update its index.", _command(index))


def _approximate(found: Sequence[Found]) -> list[str]:
    reasons = [one.approximation for one in found if one.approximation]
    return [f"The search is approximate in {counted(len(reasons), 'picture')}. {reasons[0]}"] if reasons else []


def _stale_note(stale: Sequence[Index]) -> str:
    commands = " && ".join(dict.fromkeys(map(_command, stale)))
    note = f"Left out {counted(len(stale), 'picture')} that changed or went after indexing. Update the index."
    return with_command(note, commands)
