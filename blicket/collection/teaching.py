"""Storing many objects as examples and counter-examples, in one change. Callers hold a write transaction."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from blicket.collection.corrections import LabelLesson
from blicket.collection.reports import Skipped
from blicket.common.lazy import lazy_imports
from blicket.common.tables import counted, one_line
from blicket.errors import BlicketError, attempt
from blicket.grammar.lesson_names import MAX_NAME_CHARACTERS
from blicket.grammar.names import fold
from blicket.grammar.programs import SCENE
from blicket.grammar.statements import Shows
from blicket.grammar.tokens import check_text
from blicket.grammar.vocabulary import Role
from blicket.ontology.examples import Stored
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.tombstones import burying
from blicket.perception.detectors.choice import WHOLE_PICTURES
from blicket.reasoning.state import State

with lazy_imports(__name__):
    from blicket.reasoning import lesson_storing, relearning

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.perception.scenes import Perception

Refusal = Callable[[str, str], BlicketError]
"""From a name and what is wrong with it."""


def words_for(state: State, names: Collection[str], refusal: Refusal, typed: bool = True) -> dict[str, str]:
    """The known word that each name is, or else the name. `cats` is the word "cat", unless `cat` is there too.

    If the names were `typed`, and are no result's, one with two senses goes by the others: "orange" beside "lemon".
    """
    for name in names:
        if len(name) > MAX_NAME_CHARACTERS or isinstance(attempt(check_text, name), BlicketError) or not fold(name):
            raise refusal(name, f"needs a name in UTF-8, of at most {MAX_NAME_CHARACTERS} printable characters")
    vocabulary, words, spellings = state.vocabulary(), {}, dict[str, str]()
    spelt = {word for name in names for word in vocabulary.matches(name, inflect=False)}
    for name in names:
        noun = state.knowledge.noun_named(name, beside=names) if typed else name
        found = vocabulary.matches(noun, inflect=False) or [w for w in vocabulary.matches(noun) if w not in spelt]
        if len(found) > 1:
            raise refusal(name, f"names {len(found)} concepts: {' and '.join(word.name for word in found)}")
        if found and found[0].role is not Role.CONCEPT:
            raise refusal(name, f"names {found[0].role.with_article}, which is not learned from one object")
        words[name] = found[0].name if found else spellings.setdefault(fold(name), " ".join(name.split()))
    return words


def glancing(state: State) -> Perception:
    """It sees what `classify` needs among nouns: whole pictures, without a detector."""
    perception = state.perception()
    if state.model().has_regions and state.parts.detector is None:
        return replace(perception, detector=WHOLE_PICTURES)
    return perception


def concept_of(knowledge: KnowledgeBase, word: str) -> int | None:
    """The one that holds the word's examples. None if the word is not stored yet."""
    return knowledge.meant(knowledge.concept(word)) if knowledge.is_known(word) else None


def lineage_of(knowledge: KnowledgeBase, word: str) -> set[int]:
    concept = concept_of(knowledge, word)
    return set() if concept is None else knowledge.hierarchy.lineage(concept)


def short_name(picture: object) -> str:
    """For the history."""
    return one_line(os.path.basename(picture)) if isinstance(picture, str | os.PathLike) else "a picture"  # noqa: PTH119


class Teaching:
    """`text` goes into the history, unless nothing changes."""

    def __init__(self, state: State, text: str) -> None:
        self._state, self._knowledge, self._text = state, state.knowledge, text
        self._gains = {True: Counter[str](), False: Counter[str]()}
        self._withdrawn = Counter[tuple[int, bool]]()
        self._facts: list[str] = []
        self._new_words: dict[str, None] = {}
        self._repeated = 0

    @cached_property
    def _event(self) -> int:
        return self._knowledge.history.record(Origin.TAUGHT, self._text)

    def show_all(self, objects: Iterable[tuple[str, PictureScene]], holds: bool = True) -> None:
        """Each with its word."""
        by_word: dict[str, list[PictureScene]] = defaultdict(list)
        for word, scene in objects:
            by_word[word].append(scene)
        for word, scenes in by_word.items():
            self.show(word, scenes, holds)

    def show(self, word: str, objects: Iterable[PictureScene], holds: bool = True) -> None:
        """Each scene is one object, with its crop. The word is learned once, from all of them."""
        knowledge, concept = self._knowledge, concept_of(self._knowledge, word)
        untaught: dict[object, PictureScene] = {}
        for scene in objects:
            key = scene.picture_hash, scene.boxes[0]
            stored = knowledge.examples.in_picture(scene.picture_hash)
            if key in untaught or any(one[:3] == (concept, holds, scene.boxes[0]) for one in stored):
                self._repeated += 1
            else:
                untaught[key] = scene
        if not (scenes := [*untaught.values()]):
            return
        for scene in scenes:
            if file := self._state.files.get(scene):
                knowledge.examples.note_file(scene.picture_hash, file, self._event)
        scenes = [*map(self._state.scene_of, scenes)]  # the model may have changed since they were seen
        lesson = lesson_storing.teach(knowledge, self._state.model, self._event, [Shows(word, SCENE, holds)], scenes)
        self._gains[holds][word] += len(scenes)
        self._facts += lesson.facts
        self._new_words |= dict.fromkeys(lesson.new_words)

    def withdraw(self, earlier: Iterable[Stored]) -> None:
        """Drop examples and counter-examples that no longer stand, and learn their words again."""
        if not (dropped := {*earlier}):
            return
        knowledge, _ = self._knowledge, self._event  # which begins the undo log
        with burying(knowledge, {one.concept for one in dropped}):
            for one in dropped:
                knowledge.examples.delete(one.row)
        self._withdrawn.update((one.concept, one.holds) for one in dropped)
        relearning.relearn(knowledge, self._state.model, sorted({one.concept for one in dropped if one.holds}))

    def lesson(self, skipped: Sequence[Skipped] = ()) -> LabelLesson:
        facts = tuple(dict.fromkeys([*self._withdrawals(), *self._facts]))
        examples, counter_examples = ({**self._gains[holds]} for holds in (True, False))
        return LabelLesson(examples, counter_examples, (*self._new_words,), self._repeated, facts, (*skipped,))

    def _withdrawals(self) -> Iterator[str]:
        for (concept, holds), count in sorted(self._withdrawn.items()):
            lost = counted(count, "earlier example" if holds else "earlier counter-example")
            yield f'"{self._knowledge.name(concept)}" lost {lost}'
