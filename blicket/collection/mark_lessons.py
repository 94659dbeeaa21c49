"""Learning from a search result that was marked right or wrong."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from blicket.collection.corrections import LabelLesson, quoted
from blicket.collection.finding import written_search
from blicket.collection.lookup import IndexedScenes
from blicket.collection.marks import Marking, Sought
from blicket.collection.query import Query, Run
from blicket.collection.regions import Regions, to_deny
from blicket.collection.teaching import Teaching, concept_of, lineage_of, short_name
from blicket.common.tables import one_line
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.programs import SCENE, Program
from blicket.ontology.definitions import expand, meanings
from blicket.ontology.examples import Stored
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.relation_scores import Seen
from blicket.reasoning.state import State

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.perception.pictures import Picture

MARKED = "Marked "  # begins a mark's text in the history, by which a later mark finds what to take back
LIKELY = 0.5
# Of a wrong result, the likeliest regions are denied, until the rest have this probability or so many are.
REMAINING, MOST_DENIED = 0.01, 12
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
        text = f'{MARKED}{short_name(regions.file)} {"right" if right else "wrong"} for "{one_line(search)}"'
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


def _chosen(state: State, marking: Marking, right: bool, word: str | None) -> list[Sought]:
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

    def suspects(self, sought: Sought) -> np.ndarray:
        """[regions]: how surely each would be in the set, were it not for the others. 0 unless it fits all else."""
        _, grounding = self._grounded(sought.objects)
        chances = grounding.logits(self._seen.points, [sought.word])[:, 0].sigmoid().numpy(force=True)
        if sought.others == SCENE:
            return chances
        others = self.members(sought.others)
        return np.where(others > LIKELY, chances * others, 0)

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
    sought: Sequence[Sought]

    def confirm(self) -> None:
        """Each set's best box is an example of its words. If an earlier mark denied it, that is taken back first."""
        members = self._members()
        if min(chances.max() for chances in members.values()) < LIKELY and (denials := [*self._marks_denials()]):
            self.teaching.withdraw(denials)
            members = self._members()
        best = max(chances.max() for chances in members.values())
        for objects, word in self.sought:
            if members[objects].max() >= min(best, LIKELY):  # or else the search showed no box for this set
                self.teaching.show(word, [self.regions.example(int(members[objects].argmax()))])

    def deny(self) -> None:
        """The boxed objects are counter-examples, and so are those that would take their place."""
        scores = _Scores(self.state, self.regions.scene)
        denied = [(sought, self._denied(scores, sought)) for sought in self.sought]
        self.teaching.withdraw(one for sought, places in denied for one in self._contradicted(sought, places))
        for sought, places in denied:
            self.teaching.show(sought.word, map(self.regions.example, places), holds=False)

    def _denied(self, scores: _Scores, sought: Sought) -> list[int]:
        members, boxes = scores.members(sought.objects), self.regions.scene.boxes
        lineage = lineage_of(self.state.knowledge, sought.word)
        earlier = {one.box for one in self._stored() if not one.holds and one.concept in lineage}
        if earlier and members.max() < STILL_FOUND:  # the mark is repeated
            return []
        boxed = [int(members.argmax()), *np.flatnonzero(members >= LIKELY).tolist()]
        places = dict.fromkeys([*boxed, *to_deny(scores.suspects(sought), REMAINING)[:MOST_DENIED].tolist()])
        return [place for place in places if boxes[place] not in earlier]

    def _contradicted(self, sought: Sought, places: Sequence[int]) -> Iterator[Stored]:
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
            if not one.holds and one.concept in concepts and one.lesson.startswith(MARKED):
                yield one

    def _members(self) -> dict[Program, np.ndarray]:
        scores = _Scores(self.state, self.regions.scene)
        return {objects: scores.members(objects) for objects in {objects for objects, _ in self.sought}}

    def _stored(self) -> list[Stored]:
        return self.state.knowledge.examples.in_picture(self.regions.scene.picture_hash)
