"""A lesson's sentences that point at objects, and learning from those objects. Callers hold a write transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from blicket.answers.answer import Answer, Learned
from blicket.answers.records import Box
from blicket.engine.scene import PictureScene
from blicket.errors import BlicketError
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.statements import Absent, Relates, Shows
from blicket.grammar.vocabulary import Role
from blicket.learners.calibrated import logit_table
from blicket.models.model import Model
from blicket.ontology import handover
from blicket.ontology.conflicts import contradicted
from blicket.ontology.definitions import expand, meanings
from blicket.ontology.examples import Example, Pair
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.tombstones import burying
from blicket.reasoning.execution import answer_all
from blicket.reasoning.functions import computed, computed_relations
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.referents import answer_settled
from blicket.reasoning.relation_scores import GEOMETRIC
from blicket.reasoning.relearning import learn_examples, relearn
from blicket.reasoning.spare_regions import subject

SURE_ENOUGH = 0.45  # of the object that a description points at
NEGLIGIBLE = 0.1  # a probability below which one more counter-example would change nothing


@dataclass
class Showing:
    """One lesson's pictures, and what was learned from them."""

    knowledge: KnowledgeBase
    model: Model
    scenes: Sequence[PictureScene]
    event: int
    learned: list[Learned]
    facts: list[str]
    _pointed: dict[tuple[int, bool], int] = field(default_factory=dict)
    """For each picture, the region that "this" last was in an example and in a counter-example."""

    def store(self, statement: Shows | Relates) -> None:
        if isinstance(statement, Shows):
            self._store_examples(statement)
        else:
            self._store_pairs(statement)

    def _store_examples(self, shows: Shows) -> None:
        knowledge, concept = self.knowledge, self.knowledge.meant(self.knowledge.concept(shows.name))
        news, corrected = [], set[int]()
        for number, scene, place in self._objects_shown(shows, concept):
            example = Example(scene.features[place], scene.crops[place], scene.boxes[place], scene.picture_hash)
            corrected.update(self._withdraw_contradictions(concept, example, shows.holds))
            if knowledge.examples.add(concept, example, shows.holds, self.event):
                handover.note_example(knowledge, knowledge.concept(shows.name), example, shows.holds, self.event)
                news.append(example.features)
            self.learned.append(Learned(shows.name, number, place, scene.boxes[place], shows.holds))
        relearn(knowledge, lambda: self.model, sorted(corrected))
        if not shows.holds:
            return
        learn_examples(knowledge, self.model, concept, news)  # now, since the next sentence may use the word
        self._note_look_alikes(knowledge.name(concept))

    def _objects_shown(self, shows: Shows, concept: int) -> Iterator[tuple[int, PictureScene, int]]:
        """Each with its picture's number and a scene that has it. The caller stores one before it takes the next."""
        role = f'is the "{shows.name}"' if shows.holds else f'is not the "{shows.name}"'
        for number in range(len(self.scenes)):
            if isinstance(shows, Absent):
                yield from ((number, *found) for found in self._taken_for(shows.name, number))
            elif shows.referent == SCENE and self.model.has_regions and len(scene := self.scenes[number]):
                # "That is a baby, not a man" tells of one thing.
                place = self._pointed.get((number, not shows.holds))
                place = subject(scene, partial(self._fits, concept, shows.holds)) if place is None else place
                self._pointed[number, shows.holds] = place
                yield number, scene.with_spare(), place
            else:
                yield number, *self._locate(self._with_noun(shows, concept), number, role)

    def _with_noun(self, shows: Shows, concept: int) -> Program:
        """What the man is wearing may be any of several things, of which "a flat cap" tells one by its name."""
        referent, known = shows.referent, self.model.known_words(self.knowledge)
        has_name = shows.holds and concept not in known.graph.adjectives and known.name_form(concept) is not None
        is_related = referent.traits.word is Role.RELATION and not referent.traits.subset
        if has_name and is_related and referent.word not in GEOMETRIC:
            return Program("Filter", (referent,), shows.name)
        return referent

    def _taken_for(self, name: str, number: int) -> Iterator[tuple[PictureScene, int]]:
        """The likeliest object, and all that the word more likely holds of than not.

        Once those are denied, regions that had given way to them may take their place, so it asks again.
        """
        denied: set[Box] = set()
        while True:
            scene, answer = self._run(Program("Exist", (Program("Filter", (SCENE,), name),)), number)
            if not (chances := answer.trace[-2].objects):
                raise BlicketError(f"No object was found in picture {number + 1}. Nothing was changed.")
            left = {place: chance for place, chance in enumerate(chances) if scene.boxes[place] not in denied}
            if not left or (denied and not answer.value):
                return
            best = max(left.values())
            if denied and best < NEGLIGIBLE:
                return
            for place in (place for place, chance in left.items() if chance > 0.5 or chance == best):
                denied.add(scene.boxes[place])
                yield scene, place

    def _run(self, program: Program, number: int) -> tuple[PictureScene, Answer]:
        """The answer, and the scene that its objects are numbered in."""
        program, grounding = expand(program, meanings(self.knowledge)), Grounding(self.knowledge, self.model)
        scene = grounding.narrowed(program, self.scenes[number])
        run = partial(answer_all, new_grounding=lambda: grounding)
        (answer,) = answer_settled([(program, scene)], run, lambda: self.model)
        if isinstance(answer, BlicketError):
            raise answer
        return scene, answer

    def _withdraw_contradictions(self, concept: int, example: Example, holds: bool) -> Iterator[int]:
        """The later word about an object stands. Gives the concepts that lose an example."""
        for other, held in contradicted(self.knowledge, concept, example, holds):
            with burying(self.knowledge, [other]):
                self.knowledge.examples.withdraw(other, example, held)
            role = "an example" if held else "a counter-example"
            self.facts.append(f'this object is no longer {role} of "{self.knowledge.name(other)}"')
            if held:
                yield other

    def _note_look_alikes(self, name: str) -> None:
        """A user who meant to teach a new value must learn that it was taken for a known one."""
        knowledge, concept = self.knowledge, self.knowledge.concept(name)
        forms = knowledge.embeddings.of(concept, Origin.TAUGHT) if self.model.learner.reuses_embeddings else []
        share = "the same objects as" if len(forms) == 1 else "all that is"
        for twin in (twin for form in forms for twin in knowledge.embeddings.owners(form) if twin != concept):
            self.facts.append(f'"{name}" holds of {share} "{knowledge.name(twin)}"')

    def _store_pairs(self, relates: Relates) -> None:
        name, model = relates.relation, self.model
        if name in GEOMETRIC or (model.fixed_relations and name in model.relations):
            raise BlicketError(
                f'"{name}" follows from where the objects are, so it is not taught. Nothing was changed.'
            )
        if name in computed_relations(self.knowledge):
            raise computed(name)
        for number in range(len(self.scenes)):
            scene, place = self._locate(relates.subject, number, f'comes before "{name}"')
            other, anchor = self._locate(relates.anchor, number, f'comes after "{name}"')
            if scene.boxes[place] == other.boxes[anchor]:
                raise BlicketError(
                    f'In picture {number + 1}, the same object stands on both sides of "{name}". Nothing was changed.'
                )
            pair = Pair(relates.holds, scene.boxes[place], other.boxes[anchor])
            self.knowledge.examples.add_pair(name, pair, scene.picture_hash, self.event)
            self.learned.append(Learned(name, number, place, pair.subject, relates.holds, anchor))

    def _locate(self, referent: Program, number: int, role: str) -> tuple[PictureScene, int]:
        """The object that a description points at, in a scene that has it."""
        if referent == SCENE and len(scene := self.scenes[number]):
            return (scene.with_spare(), subject(scene)) if self.model.has_regions else (scene, scene.prominent)
        scene, answer = self._run(Program("Unique", (referent,)), number)
        if not isinstance(answer.value, int) or answer.probability < SURE_ENOUGH:
            raise BlicketError(
                f"Cannot tell which object {role}: in picture {number + 1}, {answer.reason or 'none clearly fits'}. "
                'Describe it another way, or give its box and say "This is". Nothing was changed.'
            )
        return scene, answer.value

    def _fits(self, word: int, holds: bool, scene: PictureScene) -> np.ndarray | None:
        """A noun's log odds [objects]. An example fits its name or its parent's. A counter-example was taken for it."""
        known = self.model.known_words(self.knowledge)
        forms: list[np.ndarray | None] = [embedding.vector for embedding in known.embeddings_of(word)]
        if holds:
            words = [word, *(above for below, above in self.knowledge.hierarchy.stated_above([word]) if below == word)]
            words = words[: 1 if self.knowledge.is_bundled(word) else None]
            bundled = (form for one in words for form in self.knowledge.embeddings.of(one, Origin.BUNDLED))
            forms = [*map(known.name_form, words), *bundled]
        if word in known.graph.adjectives or not (rows := [f for f in forms if f is not None]):
            return None
        points = self.model.embed(scene.features)
        return (
            logit_table(self.model.learner.measure, points, points.new_tensor(np.stack(rows))).amax(1).numpy(force=True)
        )
