"""A lesson's sentences that point at objects, and learning from those objects. Callers hold a write transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np

from blicket.answers.answer import Learned
from blicket.engine.scene import PictureScene
from blicket.errors import BlicketError
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.statements import Relates, Shows
from blicket.models.kinds import AttributeModel
from blicket.models.model import Model
from blicket.ontology.chains import Chains
from blicket.ontology.definitions import expand, meanings
from blicket.ontology.examples import Example, Pair
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.answering import answer_all
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.relating import GEOMETRIC


def learn(knowledge: KnowledgeBase, model: Model, graph: nx.DiGraph) -> None:
    """Predict the embeddings of the graph's concept anew, from all its examples."""
    concept = graph.graph["concept"]
    features = knowledge.examples.features(concept)
    forms = model.learn(np.stack(features), graph) if features else np.empty((0, 0))
    knowledge.set_embedding(concept, Origin.TAUGHT, forms)


def update(knowledge: KnowledgeBase, model: Model, features: Sequence[np.ndarray], news: nx.DiGraph) -> bool:
    """An online learner needs only the new examples and edges. Gives whether it could do with them."""
    concept = news.graph["concept"]
    if not model.is_online or not (old := knowledge.embeddings(concept, Origin.TAUGHT)):
        return False
    knowledge.set_embedding(concept, Origin.TAUGHT, model.update(np.stack(old), features, news))
    return True


def contradicted(knowledge: KnowledgeBase, concept: int, example: Example, holds: bool) -> Iterator[tuple[int, bool]]:
    """What was shown of this very object and cannot stand beside this: each concept, and whether it was to hold."""
    lineage = Neighbourhoods(knowledge).lineage
    for other in knowledge.examples.shown_as(example, not holds):
        if other in lineage(concept) if holds else concept in lineage(other):
            yield other, not holds
    for other in knowledge.examples.shown_as(example, True) if holds else ():
        # An ontology may itself put a class under two disjoint ones.
        is_related = other in lineage(concept) or concept in lineage(other)
        if not is_related and Chains(knowledge).exclusion(concept, other):
            yield other, True


@dataclass
class Showing:
    """One lesson's pictures, and what was learned from them."""

    knowledge: KnowledgeBase
    model: Model
    scenes: Sequence[PictureScene]
    event: int
    learned: list[Learned]
    facts: list[str]

    def store(self, statement: Shows | Relates) -> None:
        if isinstance(statement, Shows):
            self._store_examples(statement)
        else:
            self._store_pairs(statement)

    def _store_examples(self, shows: Shows) -> None:
        knowledge, concept = self.knowledge, self.knowledge.meant(self.knowledge.concept(shows.name))
        if knowledge.is_defined(concept):
            raise BlicketError(
                f'"{shows.name}" has a definition, so it is not learned from pictures. Teach the words that define it, '
                "or forget it first. Nothing was changed."
            )
        news, corrected = [], set[int]()
        for number, scene in enumerate(self.scenes):
            place = self._locate(shows.referent, number, f'is {"not " * (not shows.holds)}the "{shows.name}"')
            example = Example(scene.features[place], scene.crops[place], scene.boxes[place], scene.picture_hash)
            corrected.update(self._withdraw_contradictions(concept, example, shows.holds))
            if knowledge.examples.add(concept, example, shows.holds, self.event):
                news.append(example.features)
            self.learned.append(Learned(shows.name, number, place, scene.boxes[place], shows.holds))
        for word in sorted(corrected):
            learn(knowledge, self.model, Neighbourhoods(knowledge).concept_graph(word))
        if not shows.holds:
            return
        # Now, since the next sentence may use the word.
        if not update(knowledge, self.model, news, nx.DiGraph({concept: {}}, concept=concept)):
            learn(knowledge, self.model, Neighbourhoods(knowledge).concept_graph(concept))
        self._note_look_alikes(knowledge.name(concept))

    def _withdraw_contradictions(self, concept: int, example: Example, holds: bool) -> Iterator[int]:
        """The later word about an object stands. Gives the concepts that lose an example."""
        for other, held in contradicted(self.knowledge, concept, example, holds):
            self.knowledge.examples.withdraw(other, example, held)
            role = "an example" if held else "a counter-example"
            self.facts.append(f'this object is no longer {role} of "{self.knowledge.name(other)}"')
            if held:
                yield other

    def _note_look_alikes(self, name: str) -> None:
        """A user who meant to teach a new value must learn that it was taken for a known one."""
        knowledge, concept = self.knowledge, self.knowledge.concept(name)
        forms = knowledge.embeddings(concept, Origin.TAUGHT) if isinstance(self.model, AttributeModel) else []
        share = "the same objects as" if len(forms) == 1 else "all that is"
        for twin in (twin for form in forms for twin in knowledge.embedded_as(form) if twin != concept):
            self.facts.append(f'"{name}" holds of {share} "{knowledge.name(twin)}"')

    def _store_pairs(self, relates: Relates) -> None:
        name, model = relates.relation, self.model
        if name in GEOMETRIC or (isinstance(model, AttributeModel) and name in model.relations):
            raise BlicketError(
                f'"{name}" follows from where the objects are, so it is not taught. Nothing was changed.'
            )
        for number, scene in enumerate(self.scenes):
            subject = self._locate(relates.subject, number, f'comes before "{name}"')
            anchor = self._locate(relates.anchor, number, f'comes after "{name}"')
            if subject == anchor:
                raise BlicketError(
                    f'In picture {number + 1}, the same object stands on both sides of "{name}". Nothing was changed.'
                )
            pair = Pair(relates.holds, scene.boxes[subject], scene.boxes[anchor])
            self.knowledge.examples.add_pair(name, pair, scene.picture_hash, self.event)
            self.learned.append(Learned(name, number, subject, pair.subject, relates.holds, anchor))

    def _locate(self, referent: Program, number: int, role: str) -> int:
        """The object that a description points at."""
        scene = self.scenes[number]
        if referent == SCENE and len(scene):
            return scene.prominent
        question = expand(referent, meanings(self.knowledge)), scene
        (answer,) = answer_all([question], lambda: Grounding(self.knowledge, self.model))
        if isinstance(answer, BlicketError):
            raise answer
        if not isinstance(answer.value, int):
            raise BlicketError(
                f"Cannot tell which object {role}: in picture {number + 1}, {answer.reason}. "
                'Describe it another way, or give its box and say "This is". Nothing was changed.'
            )
        return answer.value
