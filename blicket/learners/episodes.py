"""Episodes: a concept is taught as if it were new, and then asked about."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from blicket.grammar.vocabulary import Role
from blicket.learners.embeddings import SHAPE_SIZE, shaped_embedding
from blicket.learners.graph_learner import MAX_SHOTS, read_graph
from blicket.learners.projection import Projection
from blicket.learners.samples import QUESTIONS, Samples
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import KnowledgeBase, Origin

SHOTS = (1, 1, 1, 1, 2, 3, MAX_SHOTS)
# Of the negatives. One picture cannot tell a concept from its relatives without missing many of its own, so
# they are left to be told apart as rivals.
RELATIVE_SHARE = 0.02
NO_SUPPLEMENT = 0.3  # of episodes
DROPPED_RELATIVE = 0.2  # as in FALCON, C.1
TAUGHT_RELATIVES = 0.3  # of episodes, in which relatives are known from one picture each, as a user's own are


class Episode(NamedTuple):
    """The learner's inputs, then the objects [2 * QUESTIONS, dim] to ask about: first yes, then no."""

    mean: Tensor
    shots: Tensor
    relatives: Tensor
    edges: Tensor
    questions: Tensor


def batch(episodes: Sequence[Episode]) -> Episode:
    mean, shots, relatives, edges, questions = zip(*episodes, strict=True)
    return Episode(
        torch.stack(mean),
        torch.stack(shots),
        pad_sequence(list(relatives), batch_first=True),
        pad_sequence([rows.T for rows in edges], batch_first=True).mT,
        torch.stack(questions),
    )


class Task:
    """The episodes of one concept."""

    def __init__(
        self,
        samples: Samples,
        points: Tensor,
        concept: str,
        graph: tuple[Tensor, Tensor],
        kin: list[np.ndarray],
    ) -> None:
        self._points, self._pictures = points, samples.pictures
        self._positives = np.flatnonzero(samples.members[concept])
        self._negative_weights = samples.negative_weights(concept, RELATIVE_SHARE)
        (self._relatives, self._edges), self._kin = graph, kin

    def draw(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The objects to teach with and to ask about. No picture is on both sides."""
        positives, pictures = random.permutation(self._positives), self._pictures
        examples = positives[pictures[positives] != pictures[positives[-1]]][: random.choice(SHOTS)]
        unseen = ~np.isin(pictures, pictures[examples])
        weights = self._negative_weights * unseen
        yes = random.choice(positives[unseen[positives]], QUESTIONS)
        return examples, np.concatenate([yes, random.choice(len(weights), QUESTIONS, p=weights / weights.sum())])

    def episode(self, random: np.random.Generator) -> Episode:
        examples, questions = self.draw(random)
        kept = (random.random(len(self._kin)) > DROPPED_RELATIVE) & (random.random() > NO_SUPPLEMENT)
        relatives = self._relatives
        if random.random() < TAUGHT_RELATIVES:
            relatives = self._points[[int(random.choice(objects)) for objects in self._kin]]
        shots = torch.tensor(float(len(examples)))
        return Episode(
            self._points[examples].mean(0),
            shots,
            relatives,
            self._edges & torch.from_numpy(kept),
            self._points[questions],
        )


def tasks(samples: Samples, projection: Projection, new: Collection[str]) -> list[Task]:
    """Tasks for the `new` concepts, in a knowledge base that knows the others without the new ones' objects."""
    points, seen = projection(samples.features), ~np.isin(samples.names, list(new))
    knowledge = KnowledgeBase(None)
    with knowledge.transaction(write=True):
        event = knowledge.create("episodes", {}, b"")

        def number(name: str) -> int:
            return knowledge.intern(name, Role.CONCEPT, event)

        for subject, relation, other in samples.facts:
            knowledge.add_fact(number(subject), relation, number(other), event)
        known = {
            number(concept): np.flatnonzero(members & seen)
            for concept, members in samples.members.items()
            if concept not in new and (members & seen).any()
        }
        for concept, objects in known.items():
            embedding = shaped_embedding(points[objects].mean(0), torch.zeros(SHAPE_SIZE))
            knowledge.set_embedding(concept, Origin.BUNDLED, embedding.numpy())
        neighbourhoods = Neighbourhoods(knowledge)
        graphs = {concept: neighbourhoods.concept_graph(number(concept)) for concept in new}
    knowledge.database.close()
    return [
        Task(
            samples,
            points,
            concept,
            read_graph(graph, points.shape[1]),
            [known[node] for node in graph[graph.graph["concept"]]],
        )
        for concept, graph in graphs.items()
    ]
