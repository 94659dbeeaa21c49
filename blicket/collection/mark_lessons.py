"""Learning from a search result that was marked right or wrong."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from blicket.collection.corrections import LabelLesson, quoted
from blicket.collection.finding import written_search
from blicket.collection.lookup import IndexedScenes
from blicket.collection.marks import Marking, SearchedSet
from blicket.collection.query import Query, Run
from blicket.collection.regions import Regions, to_deny
from blicket.collection.teaching import Teaching, concept_of, lineage_of, short_name
from blicket.common.tables import one_line
from blicket.errors import BlicketError, UnseenWord
from blicket.grammar.names import fold
from blicket.grammar.programs import SCENE, Program
from blicket.ontology.definitions import expand, meanings
from blicket.ontology.examples import ANY_MARK, MARK, Stored
from blicket.perception.geometry import overlaps
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.relation_scores import Seen
from blicket.reasoning.spare_regions import SAME, whole_of
from blicket.reasoning.state import State

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.perception.pictures import Picture

LIKELY = 0.5
# A wrong result's regions are denied in rounds of so many, until it has this probability, and has fallen so many times.
ROUNDS, REMAINING, FALL = (2, 6, 24), 0.05, 4
STILL_FOUND = 0.1  # the probability from which a picture that was marked wrong can be marked again


def mark(
    state: State,
    indexed: IndexedScenes,
    search: str | Program,
    picture: Picture | PictureScene,
    right: bool,
    word: str | None,
) -> LabelLesson:
    question, knowledge = written_search(state, search).program, state.knowledge
    assert question
    with knowledge.transaction():
        marking = Marking.of(knowledge, question)
        sought = _chosen(state, marking, right, word)
    with state.same_model():
        scene = next(indexed.of(picture), None)
        regions = Regions(state, picture, state.scene_of(picture) if scene is None else scene)
        if not len(regions.scene):
            raise BlicketError(f"No object was found in {short_name(picture)}. Nothing was changed.")
        if not regions.scene.crops:
            _ = regions.image  # decoded before the lock is taken
        text = MARK.format(short_name(regions.file), "right" if right else "wrong", one_line(search))
        if len(sought) < len(marking.sought) or not (right or marking.is_plain):
            text += f': it is {"" if right else "not "}"{sought[0].word}"'
        with knowledge.transaction(write=True):
            teaching = Teaching(state, text)
            marked = _Marked(state, teaching, regions, sought)
            if right:
                marked.confirm()
            else:
                marked.deny()
            return teaching.lesson()


def _chosen(state: State, marking: Marking, right: bool, word: str | None) -> list[SearchedSet]:
    """Raises unless it is certain what the mark says."""
    if not (words := marking.words):
        raise BlicketError(
            "A mark on this search teaches nothing: it does not tell which object is or is not which word. "
            'Search for one word, such as "dog", and mark those results.'
        )
    if word is not None:
        names = {fold(word), *(fold(found.name) for found in state.vocabulary().matches(word))}
        if sought := [one for one in marking.sought if fold(one.word) in names]:
            return sought
        raise BlicketError(f'A mark on this search can teach {quoted(words, "or")}, but not "{one_line(word)}".')
    if right and marking.is_plain and words[1:]:
        raise BlicketError(f"Say which word the object is: {quoted(words, 'or')}.")
    if not right and not marking.is_plain:
        raise BlicketError(
            f"This result may be wrong for several reasons. If the boxed object is not {quoted(words, 'or')}, "
            "name that word. Otherwise there is nothing to teach."
        )
    return marking.sought


class _Scores:
    """Of a picture's regions, as `find` has them until the next change."""

    def __init__(self, state: State, scene: PictureScene) -> None:
        self._state, self._scene = state, scene
        self._known = state.model().known_words(state.knowledge)
        self._seen = Seen.of([scene], state.model())

    def members(self, objects: Program) -> np.ndarray:
        """[regions]: the probabilities. A spare region that no word claims has none."""
        program, grounding = self._grounded(objects)
        chances, kept = np.zeros(len(self._scene)), np.arange(len(self._scene))
        if self._state.model().has_regions:
            kept = np.flatnonzero(grounding.kept(program, self._seen))
        scene = self._scene.only(kept.tolist(), int(kept.searchsorted(self._scene.prominent)))
        chances[kept] = Run(program, grounding, Seen.of([scene], self._state.model())).members(program)
        return chances

    def parts(self, sought: SearchedSet) -> tuple[np.ndarray, np.ndarray]:
        """[regions]: the probabilities of the word, where no region gives way to another, and of all else."""
        _, grounding = self._grounded(sought.objects)
        chances = grounding.logits(self._seen.points, [sought.word])[:, 0].sigmoid().numpy(force=True)
        return chances, np.ones_like(chances) if sought.others == SCENE else self.members(sought.others)

    def _grounded(self, objects: Program) -> tuple[Program, Grounding]:
        knowledge = self._state.knowledge
        (program,) = Query.of(Program("Exist", (expand(objects, meanings(knowledge)),))).shown
        grounding = Grounding(knowledge, self._state.model(), self._known)
        grounding.include(program)
        return program, grounding


class _Marked(NamedTuple):
    state: State
    teaching: Teaching
    regions: Regions
    sought: Sequence[SearchedSet]

    def confirm(self) -> None:
        """Each set's best box is an example of its words. If an earlier mark denied it, that is taken back first."""
        members = self._members()
        if min(chances.max() for chances in members.values()) < LIKELY and (denials := [*self._marks_denials()]):
            self.teaching.withdraw(denials)
            members = self._members()
        best = max(chances.max() for chances in members.values())
        boxed = [one for one in self.sought if members[one.objects].max() >= min(best, LIKELY)]  # as the search showed
        places = {one: self._teach_best(one.word, members[one.objects]) for one in boxed}
        members = self._members()
        for (objects, word), place in places.items():
            # A spare region gives way to a detected object of the same thing, if the example made that one hold.
            if members[objects][place] == 0 and members[objects].max() >= LIKELY:
                self._teach_best(word, members[objects])

    def _teach_best(self, word: str, members: np.ndarray) -> int:
        """A likely one that is an example already goes first, so that a repeated mark adds nothing."""
        concept = concept_of(self.state.knowledge, word)
        taught = self._regions_of(one for one in self._stored() if one.holds and one.concept == concept)
        place = int((members + (taught & (members >= LIKELY))).argmax())
        self.teaching.show(word, [self.regions.example(place)])
        return place

    def deny(self) -> None:
        """The boxed objects are counter-examples, and so are those that take their place."""
        scores = _Scores(self.state, self.regions.scene)
        matches = [(sought, scores.members(sought.objects)) for sought in self.sought]
        for sought, members in matches:
            earlier = self._denied(sought.word)
            if earlier.any() and members.sum() < STILL_FOUND:  # the mark is repeated
                continue
            is_boxed = (members >= min(LIKELY, members.max())) & ~earlier
            self.teaching.withdraw(self._contradicted(sought, np.flatnonzero(is_boxed).tolist()))
            self._show(sought.word, np.flatnonzero(is_boxed))
            with suppress(UnseenWord):  # it has lost its last example, so nothing is taken for it
                self._deny_successors(sought, is_boxed, min(REMAINING, members.sum() / FALL))
            if sought.others == SCENE and self.regions.is_spare.any():  # `classify` goes by the whole picture
                self._show(sought.word, np.array([whole_of(self.regions.scene)]))

    def _deny_successors(self, sought: SearchedSet, is_boxed: np.ndarray, goal: float) -> None:
        """A few at first, since a counter-example also takes away the regions that are like it."""
        boxes = np.array(self.regions.scene.boxes)
        is_same = (overlaps(boxes[:, None], boxes[is_boxed])[0] > SAME).any(-1)
        for count in ROUNDS:
            scores = _Scores(self.state, self.regions.scene)
            if scores.members(sought.objects).sum() <= goal:
                return
            chances, others = scores.parts(sought)
            chances = np.where((is_same | (others > LIKELY)) & ~self._denied(sought.word), chances * others, 0)
            if not len(places := to_deny(chances, goal)[:count]):
                return
            self._show(sought.word, places)

    def _show(self, word: str, places: np.ndarray) -> None:
        self.teaching.show(word, map(self.regions.example, places.tolist()), holds=False)

    def _denied(self, word: str) -> np.ndarray:
        """[regions]: whether each is a counter-example of the word."""
        lineage = lineage_of(self.state.knowledge, word)
        return self._regions_of(one for one in self._stored() if not one.holds and one.concept in lineage)

    def _regions_of(self, stored: Iterable[Stored]) -> np.ndarray:
        boxes = {one.box for one in stored}
        return np.array([box in boxes for box in self.regions.scene.boxes])

    def _contradicted(self, sought: SearchedSet, places: Sequence[int]) -> Iterator[Stored]:
        """The examples of the word and its kinds: all in a picture that holds none, else those that are denied."""
        concept, boxes = (
            concept_of(self.state.knowledge, sought.word),
            {self.regions.scene.boxes[place] for place in places},
        )
        for one in self._stored():
            is_denied = sought.others == SCENE or one.box in boxes
            if one.holds and is_denied and concept in self.state.knowledge.hierarchy.lineage(one.concept):
                yield one

    def _marks_denials(self) -> Iterator[Stored]:
        concepts = set().union(*(lineage_of(self.state.knowledge, word) for _, word in self.sought))
        for one in self._stored():
            if not one.holds and one.concept in concepts and fnmatchcase(one.lesson, ANY_MARK):
                yield one

    def _members(self) -> dict[Program, np.ndarray]:
        scores = _Scores(self.state, self.regions.scene)
        return {objects: scores.members(objects) for objects in {objects for objects, _ in self.sought}}

    def _stored(self) -> list[Stored]:
        return self.state.knowledge.examples.in_picture(self.regions.scene.picture_hash)
