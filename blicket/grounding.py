"""The stage between the measure and the tape: how surely a knowledge base's words hold of seen objects."""

import math
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.engine.given import log_nearness
from blicket.engine.scene import PictureScene
from blicket.engine.tape import Tape
from blicket.engine.words import NEARNESS, NOUNS, Words, sameness
from blicket.engine.world import NEVER
from blicket.errors import BlicketError
from blicket.geometry import DIRECTIONS, FURTHER, Boxes
from blicket.grammar.programs import SIGNATURES, Program, steps
from blicket.grammar.vocabulary import Role
from blicket.learners.embeddings import centres, logit_table
from blicket.models.model import Model
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import Embedding, KnowledgeBase, Origin

CROWD = 10  # objects; beyond this, a scene's size no longer lowers each one's prior
# A word is a toss-up for an object whose distance to a rival is this share of its distance to the word.
RIVALRY_RATIO, RIVALRY_SHARPNESS = 0.7, 20
NEAREST = 0.01  # distances below this are rounding
NOUN_ATTRIBUTES = {"shape", "place"}  # the values of other attributes are adjectives
NO_FURTHER = "\0"  # before a noun: what it names and none of its kinds does. No word can be spelt so.


class Grounding:
    """Gathers the words of some programs, then scores them. It lives within one transaction."""

    def __init__(self, knowledge: KnowledgeBase, model: Model) -> None:
        self._knowledge, self._model = knowledge, model
        self._neighbourhoods = Neighbourhoods(knowledge)
        self._concepts: dict[str, None] = {}
        self._kinds: dict[str, list[str]] = {}
        self._embeddings = cache(lambda name: knowledge.embeddings_under(self._number(name)))

    def include(self, program: Program) -> None:
        """Raises if a word of the program cannot be recognised."""
        for step in steps(program):
            word, role = step.word or "", SIGNATURES[step.operation].word
            if step.operation == "Identify":
                self._include_nouns(NOUNS, self._nouns, "No noun has been seen yet.")
            elif step.operation == "Classify":
                concept = self._number(word)
                kinds = {embedding.concept for embedding in self._embeddings(word)} - {concept}
                self._include_nouns(word, kinds, f'No kind of "{word}" has been seen yet.')
            elif role is Role.CONCEPT:
                if not self._embeddings(word):
                    raise BlicketError(
                        f'"{word}" is a known word, but none has been seen yet. Teach it from a picture.'
                    )
                self._concepts[word] = None
            elif role is Role.ATTRIBUTE and word not in self._kinds:
                values = map(self._knowledge.name, sorted(self._neighbourhoods.values(self._number(word))))
                if not (seen := [value for value in values if self._embeddings(value)]):
                    raise BlicketError(f'No value of "{word}" has been seen yet. Teach one from a picture.')
                self._kinds[word] = seen

    def words(self) -> Words:
        spoken = {value: value.removeprefix(NO_FURTHER) for values in self._kinds.values() for value in values}
        relations = [*DIRECTIONS, *FURTHER, NEARNESS, *self._model.relations]
        return Words(self._concepts, self._kinds, relations, spoken=spoken)

    def scores(self, tape: Tape, scenes: Sequence[PictureScene]) -> tuple[Tensor, Tensor]:
        """Log probabilities [concepts, objects] and [relations, pairs]."""
        words, sizes = tape.words, tape.scene_sizes.tolist()
        points = self._model.embed(np.concatenate([scene.features for scene in scenes]))
        ceiling = cache(lambda concept: self._ceiling(concept, points))
        logits = points.new_empty(len(points), len(words.concepts))
        for concept, column in words.concepts.items():
            # Whatever is a kind of the concept counts for it, so a genus is never less likely than its species.
            name = concept.removeprefix(NO_FURTHER)
            embeddings = self._embeddings(name)
            table = logit_table(points, points.new_tensor(np.stack([embedding.vector for embedding in embeddings])))
            for place, embedding in enumerate(embeddings):
                if embedding.origin is Origin.TAUGHT:
                    table[:, place].clamp_(max=ceiling(embedding.concept))
            logits[:, column] = (
                table.amax(-1) if name == concept else _no_further(table, embeddings, self._number(name))
            )

        kinds = {sameness(kind): [words.concepts[value] for value in values] for kind, values in words.kinds.items()}
        relations = points.new_full((len(words.relations), tape.pair_count), NEVER)
        names, learned = list(words.relations), []
        if any(names[row] in self._model.relations for row in tape.relations_used):
            by_scene = zip(points.split(sizes), scenes, strict=True)
            learned = [self._model.relate(own, scene.boxes, scene.size) for own, scene in by_scene]
        for row in tape.relations_used:
            if names[row] in kinds:
                blocks = [_same_value(values) for values in logits[:, kinds[names[row]]].split(sizes)]
            elif names[row] in self._model.relations:
                blocks = [logsigmoid(tables[names[row]]).clamp(min=NEVER) for tables in learned]
            else:
                blocks = [_geometric(names[row], scene).to(points) for scene in scenes]
            relations[row] = torch.cat([block.flatten() for block in blocks])

        priors = points.new_tensor([_prior_logit(size) for size in sizes for _ in range(size)])
        return logsigmoid(logits.T + priors), relations

    def _include_nouns(self, attribute: str, nouns: set[int], problem: str) -> None:
        """They compete as an attribute's values do."""
        if not nouns:
            raise BlicketError(f"{problem} Teach one from a picture.")
        if attribute not in self._kinds:
            self._kinds[attribute] = [NO_FURTHER + self._knowledge.name(noun) for noun in sorted(nouns)]

    @cached_property
    def _nouns(self) -> set[int]:
        """Those that have an embedding of their own."""
        knowledge = self._knowledge
        seen = {knowledge.concept(concept.iri) for concept in knowledge.concepts() if concept.grounded}
        attributes = [self._number(name) for name in NOUN_ATTRIBUTES if knowledge.labelled(name)]
        return seen - set(knowledge.properties()).difference(*map(self._neighbourhoods.values, attributes))

    def _ceiling(self, concept: int, points: Tensor) -> Tensor:
        """[objects]: the highest log odds that a taught concept's rivals leave it.

        From one example, a word covers all that looks broadly like it: the whole genus or, in an unfamiliar
        domain, the whole domain. It gives up what is much nearer to a rival.
        """
        others = self._neighbourhoods.rivals(concept, self._taught.keys())
        if not others:
            return points.new_full((len(points),), math.inf)
        vectors = [
            self._taught[word] if word in self._taught else self._knowledge.embeddings(word)[0]
            for word in (concept, *others)
        ]
        distances = torch.cdist(points, centres(points.new_tensor(np.stack(vectors)))).clamp(min=NEAREST)
        return RIVALRY_SHARPNESS * (distances[:, 1:].amin(-1) / distances[:, 0] / RIVALRY_RATIO).log()

    @cached_property
    def _taught(self) -> dict[int, np.ndarray]:
        return self._knowledge.taught_embeddings()

    def _number(self, name: str) -> int:
        return self._knowledge.concept(self._knowledge.require(name))


def _no_further(table: Tensor, embeddings: Sequence[Embedding], noun: int) -> Tensor:
    """[objects, embeddings] to [objects]: the log odds that a noun holds and none of its kinds does."""
    own = table.new_tensor([embedding.concept == noun for embedding in embeddings]).bool()
    return table[:, own].amax(-1, keepdim=True).where(own, -table).amin(-1)


def _geometric(relation: str, scene: PictureScene) -> Tensor:
    """Log probabilities [anchors, others]."""
    boxes = Boxes(scene.boxes, scene.prominent)
    if relation == NEARNESS:
        return torch.from_numpy(log_nearness(boxes.distances()))
    return logsigmoid(torch.from_numpy(boxes.logits(relation))).clamp(min=NEVER)


def _same_value(logits: Tensor) -> Tensor:
    """[objects, values] to the log probability [objects, objects] that two have the same value."""
    values = logits.softmax(-1)
    return (values @ values.T).log().clamp(NEVER, 0)


def _prior_logit(size: int) -> float:
    """Words are calibrated on one object at even odds. This keeps "is there one" at even odds among several."""
    return math.log(2 ** (1 / min(size, CROWD)) - 1)
